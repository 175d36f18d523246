"""The frames to be counted, and still images as a source of them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from PIL import ExifTags, Image

from bench.data.checks import verify
from bench.data.images import ImageFile, Pixels, opened
from bench.data.sample import Sample

EXAMPLES = 8
"""The frames on which a fast precision is calibrated and checked."""


@dataclass(frozen=True)
class Frame:
    """One upright picture, and when it was taken."""

    name: str
    image: ImageFile | Pixels
    number: int | None = None
    """Its place in a video, from 0."""
    seconds: float | None = None
    """Since the video's first frame, or the earliest still."""
    time: datetime | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        if isinstance(self.image, ImageFile):
            return self.image.size
        return self.image.shape[1], self.image.shape[0]

    def pixels(self) -> Pixels:
        """H×W×3 RGB."""
        return self.image.read() if isinstance(self.image, ImageFile) else self.image


class Stills:
    """Every `step`th of some images, all checked before any is counted."""

    def __init__(self, root: Path, paths: Sequence[Path], step: int) -> None:
        files = {path.relative_to(root).as_posix(): ImageFile(path) for path in paths[::step]}
        verify([Sample(name, file) for name, file in files.items()])
        times = [taken(file.path) for file in files.values()]
        self.frames = [
            Frame(name, file, None, seconds, time)
            for (name, file), time, seconds in zip(files.items(), times, _since(times), strict=True)
        ]
        self.files, self.total = list(paths), len(self.frames)
        self.sizes = {frame.size for frame in self.frames}
        self.problems: list[str] = []

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.frames)

    def examples(self) -> list[ImageFile | Pixels]:
        """A few pictures from start to end."""
        return spread(self)


def spread(frames: Iterable[Frame]) -> list[ImageFile | Pixels]:
    """Up to `EXAMPLES` evenly spaced pictures of a stream of unknown length."""
    kept, gap = [], 1
    for place, frame in enumerate(frames):
        if place % gap == 0:
            kept.append(frame.image)
        if len(kept) > EXAMPLES:
            kept, gap = kept[::2], gap * 2
    return kept


def taken(path: Path) -> datetime | None:
    """When EXIF says that the shutter fired; with a time zone only if the camera gave one."""
    with opened(path) as image:
        tags = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)
    names = ("DateTimeOriginal", "SubsecTimeOriginal", "OffsetTimeOriginal")
    stamp, fraction, offset = (str(tags.get(ExifTags.Base[n], "")).strip("\0 ") for n in names)
    stamp = stamp[:10].replace(":", "-").replace("/", "-") + stamp[10:]
    stamp += f".{fraction}" if fraction.isdecimal() else ""
    for text in (stamp + offset, stamp):
        with suppress(ValueError):  # A camera whose clock was never set writes zeros or blanks.
            return datetime.fromisoformat(text)
    return None


def _since(times: Sequence[datetime | None]) -> list[float | None]:
    if any(time and time.tzinfo is None for time in times):
        times = [time and time.replace(tzinfo=None) for time in times]
    first = min(filter(None, times), default=None)
    return [(time - first).total_seconds() if time and first else None for time in times]
