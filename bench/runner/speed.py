"""Timing bench beside the plain PyTorch loop, in turn, each in a fresh process."""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from bench.data.images import ImageFile
from bench.errors import BenchError
from bench.progress import track
from bench.training.job import TrainingJob

Measured = tuple[float, list[float]]
"""Seconds, and the counts that came out."""


@dataclass
class Side:
    """One way of doing the job, and its time in each round."""

    name: str
    measure: Callable[[], Measured]
    items: int
    rounds: list[float] = field(default_factory=list)
    counts: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """The median round."""
        return median(self.rounds)


def race(sides: Sequence[Side], rounds: int) -> None:
    """Time the sides in turn. A process each keeps one side's tuning from helping another."""
    for side in track([*sides] * rounds, "timing", rounds * len(sides)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, side.counts = pool.submit(side.measure).result()
        side.rounds.append(seconds)


def inference_sides(
    model: str, weights: Path | None, size: str, images: Sequence[ImageFile], device: str
) -> list[Side]:
    """The plain loop and the Python API, from image files to counts, after loading."""
    return [
        Side(name, partial(_infer, plain, model, weights, size, images, device), len(images))
        for name, plain in (("plain loop", True), ("bench, Python API", False))
    ]


def command_side(arguments: Sequence[str], images: int) -> Side:
    """All of `bench run`: start-up, checks, inference, scoring and the report."""
    return Side("bench run, whole command", partial(_command, arguments), images)


def training_sides(job: TrainingJob, steps: int) -> list[Side]:
    """A float32 Adam loop and bench's own steps, on the same crops."""
    crops = steps * job.recipe.batch_size
    return [
        Side(name, partial(_train, plain, job, steps), crops)
        for name, plain in (("plain loop", True), ("bench", False))
    ]


def _infer(
    plain: bool,
    model: str,
    weights: Path | None,
    size: str,
    images: Sequence[ImageFile],
    device: str,
) -> Measured:
    import torch

    from bench.inference.model import Model
    from bench.inference.reference import Reference
    from bench.models.registry import find_adapter
    from bench.models.weights import blueprint_of, load_weights

    torch.manual_seed(0)
    kind = find_adapter(model)
    adapter = load_weights(model, weights) if weights else kind(blueprint_of(model, size))
    predictor = (Reference if plain else Model)(adapter, device)
    predictor.predict(images[0])
    began = time.perf_counter()
    counts = [found.count for found in predictor.stream(images) if found.count is not None]
    return time.perf_counter() - began, counts if weights else []


def _command(arguments: Sequence[str]) -> Measured:
    from bench.records.reading import read_results

    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "bench", "run", *arguments, "--no-cache", "--out", out]
        began = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - began
        if done.returncode:
            raise BenchError(f"`bench run` failed:\n{done.stderr}")
        counts = next(
            m.counts for m in read_results(Path(out)).models.values() if m.role == "model"
        )
    return seconds, [found for found in counts if found is not None]


def _train(plain: bool, job: TrainingJob, steps: int) -> Measured:
    from dataclasses import replace

    import torch

    from bench.inference.prefetch import prefetch
    from bench.training.crops import Crops
    from bench.training.setup import new_adapter
    from bench.training.stepper import Stepper, make_fabric, on_device

    adapter, _ = new_adapter(job, download=False)
    crops = Crops(job.train, job.recipe, adapter.blueprint.preprocessing, job.seed)
    if plain:
        network = adapter.network.to(job.device).train()
        optimizer = torch.optim.Adam(network.parameters(), 1e-5)
        batches = map(crops.batch, count())

        def step() -> object:
            batch = on_device(next(batches), torch.device(job.device))
            batch = replace(batch, images=batch.images.contiguous())
            loss = torch.stack([*adapter.loss(network, batch, job.recipe.loss).values()]).sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return loss.item()
    else:
        stepper = Stepper(make_fabric(job.device, job.recipe), adapter, job.recipe)
        ahead = prefetch(crops.batch, count())

        def step() -> object:
            return stepper.step(next(ahead), 0)

    step()
    step()
    began = time.perf_counter()
    for _ in range(steps):
        step()
    return time.perf_counter() - began, []
