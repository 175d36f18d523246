"""Time and peak memory of `bench run` on many small images: many_images.py IMAGES..."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from bench.data.scenes import render

SIDE = 128


def write_dataset(folder, images):
    frame, random = render(1, size=(1920, 1080), crowding=(0.9, 0.5)), np.random.default_rng(0)
    rows = ["image,x,y"]
    for index in range(images):
        x, y = corner = random.integers(0, (1920 - SIDE, 1080 - SIDE))
        Image.fromarray(frame.image[y : y + SIDE, x : x + SIDE]).save(folder / f"{index}.jpg")
        heads = frame.heads - corner
        inside = heads[((heads >= 0) & (heads < SIDE)).all(1)]
        rows += [f"{index}.jpg,{a:.1f},{b:.1f}" for a, b in inside] or [f"{index}.jpg,,"]
    (folder / "labels.csv").write_text("\n".join(rows))


if __name__ == "__main__":
    for number in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as out:
            write_dataset(Path(data), number)
            command = [sys.executable, "-m", "bench", "run", f"--data={data}", f"--out={out}"]
            start = time.perf_counter()
            process = subprocess.Popen(
                [*command, "--model=csrnet=demo"],
                env=os.environ | {"BENCH_CACHE": f"{out}/cache"},
                stdout=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            print(
                f"{number} images: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss >> 10} MB"
            )
