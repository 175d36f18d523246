"""Decoding images, upright and in 8 bits, whatever way they were saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from bench.errors import BenchError
from bench.files import digest, file_hash

Colour = Literal["rgb", "grey"]
Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class ImageFile:
    """An image on disk, or one window of it."""

    path: Path
    window: tuple[int, int, int, int] | None = None
    """Left, top, right, bottom, for a frame that was cut into tiles."""

    @cached_property
    def sha256(self) -> str:
        """Identifies the pixels: the file's bytes, and the window if any."""
        whole = file_hash(self.path)
        return digest(whole, self.window) if self.window else whole

    def read(self, colour: Colour = "rgb") -> Pixels:
        """H×W×3 RGB or H×W grey pixels. A JPEG's grey is its luma plane."""
        with opened(self.path) as image:
            if colour == "grey":
                image.draft("L", None)
            ImageOps.exif_transpose(image, in_place=True)
            return pixels_of(image.crop(self.window) if self.window else image, colour)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Open an image; a failure to decode it, then or later, names the file."""
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise BenchError(f"{path}: cannot be read as an image ({error}). Replace it.") from None


def pixels_of(image: Image.Image, colour: Colour) -> Pixels:
    """A decoded image as H×W×3 RGB or H×W grey."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGB" if colour == "rgb" else "L"
    return np.asarray(image if image.mode == mode else image.convert(mode))
