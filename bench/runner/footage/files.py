"""What `bench predict` reads and writes, and keeping the two apart."""

from collections.abc import Sequence
from pathlib import Path

from bench.data.folders import images_in
from bench.data.images import IMAGE_SUFFIXES
from bench.errors import BenchError
from bench.report.outputs import check_outputs
from bench.runner.footage.frames import Stills
from bench.runner.footage.video import Video

COUNTS, CHART, RECORD = "counts.csv", "counts.png", "predict.json"
OVERLAYS, ANNOTATED = "overlays", "annotated.mp4"


def open_footage(source: str | Path, step: int) -> Stills | Video:
    """An image, a video, or a folder's own images, or else those in the folders under it."""
    path = Path(source).expanduser()
    if path.is_dir():
        for deep in (False, True):
            if found := [file for file in images_in(path, deep) if not _is_ours(file, path)]:
                return Stills(path, found, step)
        raise BenchError(f"{path}: holds no images. Give a folder of images, or one video file.")
    if not path.is_file():
        raise BenchError(f"{source}: no such file or folder. Give the path of a local one.")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return Stills(path.parent, [path], step)
    return Video(path, step)


def _is_ours(image: Path, root: Path) -> bool:
    """Whether an earlier count wrote this image among the footage."""
    parts = image.relative_to(root).parts
    return any(
        part in (OVERLAYS, CHART) and root.joinpath(*parts[:depth], RECORD).is_file()
        for depth, part in enumerate(parts)
    )


def overlay_path(folder: Path, name: str) -> Path:
    """Where an image's overlay goes; `a.png` and `a.jpg` stay apart."""
    return folder / OVERLAYS / (name if name.lower().endswith(".jpg") else f"{name}.jpg")


def check_targets(
    folder: Path, footage: Stills | Video, overlays: bool, inputs: Sequence[Path]
) -> None:
    """Refuse to replace an input, or any file that an earlier count did not write."""
    targets = [folder / name for name in (COUNTS, CHART, RECORD)]
    if isinstance(footage, Video):
        targets += [folder / ANNOTATED] * overlays
    elif overlays:
        targets += [overlay_path(folder, frame.name) for frame in footage]
    check_outputs(targets, [*inputs, *footage.files])
    if not (folder / RECORD).is_file() and (taken := next(filter(Path.exists, targets), None)):
        raise BenchError(f"{taken}: is there already, and would be lost. Choose another --out.")
