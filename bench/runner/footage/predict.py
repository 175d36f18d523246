"""`bench.predict`: counts over time, from images or a video."""

import csv
import json
import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.config import validate
from bench.errors import BenchError
from bench.files import atomic_path, atomic_write
from bench.models.code import versions
from bench.models.manifest import weights_hash
from bench.progress import note, track
from bench.records.settings import Scoring
from bench.records.tables import csv_cell
from bench.runner.folder import check_folder, make_folder
from bench.runner.footage import files
from bench.runner.footage.chart import write_chart
from bench.runner.footage.counter import Counter
from bench.runner.footage.frames import Frame, Stills
from bench.runner.footage.overlay import Painter
from bench.runner.footage.video import Video, VideoWriter
from bench.runner.footage.zones import read_zones
from bench.scoring.people import count_of

VERSION = 1
COLUMNS = ("image", "frame", "seconds", "time", "count")
_GENERATED = "weights trained on generated scenes"


@dataclass(frozen=True)
class Counted:
    """Counted footage."""

    folder: Path
    table: Path
    """counts.csv."""
    seconds: Sequence[float]
    """Each counted frame's time; NaN where it is not known."""
    counts: Sequence[float]
    zones: Mapping[str, Sequence[float]]
    warnings: Sequence[str]
    problems: Sequence[str]
    """Damage to a video, whose other frames were counted."""
    precisions: Mapping[str, str]
    """What each network ran in: `exact`, or a reduced precision such as `int8`."""


def predict(
    model: str,
    source: str | Path,
    *,
    out: str | Path | None = None,
    step: int = 1,
    zones: str | Path | None = None,
    mask: str | None = None,
    overlays: bool = True,
    scoring: Mapping[str, Any] | None = None,
    device: str = "auto",
    precision: str = "exact",
    trust: bool = False,
) -> Counted:
    """Count the people in an image, a folder of images or a video, in every `step`th frame.

    `model` and `mask` are `NAME[=WEIGHTS]`, and `zones` is a file of named polygons. Each row of
    counts.csv is written as soon as it is known. `precision="fast"` takes the fastest precision
    that hardly drifts on a few of the frames. `trust` lets a weights file run its code.
    """
    if step < 1:
        raise BenchError(f"step: {step} would count no frame. Give 1 or more.")
    if precision not in ("exact", "fast"):
        raise BenchError(f"precision: {precision!r} is not known. Give exact or fast.")
    settings = validate(Scoring, scoring, "scoring")
    check_folder(out)
    areas = None if zones is None else read_zones(Path(zones).expanduser())
    footage = files.open_footage(source, step)
    if areas:
        for size in footage.sizes:
            areas.placed(size)
    counter = Counter(
        model, mask, settings, device, trust, footage.examples() if precision == "fast" else ()
    )
    if out is not None:
        inputs = [areas.path if areas else None, *(c.weights for c in counter.choices)]
        files.check_targets(Path(out).expanduser(), footage, overlays, list(filter(None, inputs)))
    warnings = [
        f"{name} has {_GENERATED}, not on real footage. Do not rely on these counts; train it on "
        "your own labels with `bench train`."
        for name in dict.fromkeys(choice.name for choice in counter.choices if choice.generated)
    ]
    for warning in warnings:
        note(f"warning: {warning}")
    caveat = _GENERATED if warnings else ""

    def measured() -> Iterator[tuple[Frame, list[float], Image.Image | None]]:
        painter, threshold = Painter(areas, settings, caveat), settings.score_threshold
        for frame, prediction in counter.stream(footage):
            counts = [count_of(prediction, threshold) or 0.0]
            counts += areas.counts(prediction, frame.size, threshold) if areas else []
            yield frame, counts, painter.paint(frame, prediction, counts) if overlays else None

    # A model that cannot mask or count in zones shows it here, before anything is replaced.
    rest = measured()
    if (first := next(rest, None)) is None:
        raise BenchError(f"{source}: none of the chosen frames can be decoded. Lower --step.")
    folder, names = make_folder(out, "predict"), list(areas.polygons) if areas else []
    record = _record(counter, source, step, zones, warnings) | {"precision": precision}
    atomic_write(folder / files.RECORD, json.dumps(record, indent=1))
    seconds, *series = (array("d") for _ in range(2 + len(names)))
    try:
        with (
            _table(folder / files.COUNTS, names) as add_row,
            _pictures(folder, footage) if overlays else nullcontext() as add_picture,
        ):
            rows = chain([first], rest)
            for frame, counts, picture in track(rows, "counting", footage.total):
                add_row(frame, counts)
                time = math.nan if frame.seconds is None else frame.seconds
                for column, value in zip((seconds, *series), (time, *counts), strict=True):
                    column.append(value)
                if add_picture and picture:
                    add_picture(frame, picture)
    finally:
        if len(series[-1]) == len(seconds) > 1:
            lines = dict(zip(["whole frame", *(f"in {n}" for n in names)], series, strict=True))
            title = f"{Path(source).name}, counted by {counter.name}\n{caveat}"
            write_chart(folder / files.CHART, seconds, lines, title)
        else:
            (folder / files.CHART).unlink(missing_ok=True)
    record |= {"complete": not footage.problems, "problems": footage.problems}
    atomic_write(folder / files.RECORD, json.dumps(record, indent=1))
    by_zone = dict(zip(names, series[1:], strict=True))
    table = folder / files.COUNTS
    used = {choice.name: name for choice, name in counter.precisions.items()}
    return Counted(folder, table, seconds, series[0], by_zone, warnings, footage.problems, used)


def _record(
    counter: Counter, source: str | Path, step: int, zones: str | Path | None, warnings: list[str]
) -> dict[str, Any]:
    return {
        "version": VERSION,
        "complete": False,
        "source": str(source),
        "step": step,
        "zones": zones and str(zones),
        "models": [
            {
                "name": c.name,
                "weights_sha256": c.weights and weights_hash(c.weights),
                "precision": counter.precisions[c],
            }
            for c in counter.choices
        ],
        "settings": counter.settings.model_dump(
            include={"score_threshold", "valid", "pool_kernel"}
        ),
        "versions": versions(),
        "warnings": warnings,
    }


@contextmanager
def _table(path: Path, zones: Iterable[str]) -> Iterator[Callable[[Frame, list[float]], None]]:
    with path.open("w", buffering=1, encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*COLUMNS, *(f"zone:{name}" for name in zones)])

        def add(frame: Frame, counts: list[float]) -> None:
            seconds = None if frame.seconds is None else f"{frame.seconds:.6f}"
            time = frame.time and frame.time.isoformat()
            # Four places, so that no reader takes 1.234 for a thousand.
            figures = [int(count) if count.is_integer() else f"{count:.4f}" for count in counts]
            writer.writerow([csv_cell(frame.name), frame.number, seconds, time, *figures])

        yield add


@contextmanager
def _pictures(
    folder: Path, footage: Stills | Video
) -> Iterator[Callable[[Frame, Image.Image], None]]:
    def save(frame: Frame, picture: Image.Image) -> None:
        with atomic_path(files.overlay_path(folder, frame.name)) as scratch:
            picture.save(scratch, "JPEG", quality=90, subsampling=0)

    if isinstance(footage, Stills):
        yield save
        return
    with closing(VideoWriter(folder / files.ANNOTATED, footage.rate / footage.step)) as video:
        yield lambda frame, picture: video.write(np.asarray(picture), frame.seconds or 0)
