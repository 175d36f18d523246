"""Decoding images, upright and in 8 bits, whatever way they were saved."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from bench.data.limits import MAX_PIXELS, check_pixels
from bench.errors import BenchError
from bench.files import digest, file_hash

Colour = Literal["rgb", "grey"]
Pixels = NDArray[np.uint8]
Window = tuple[int, int, int, int]

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm")
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_FEWEST_LEVELS = 64

# Pillow warns below our own limit, at sizes that aerial cameras really produce.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class ImageFile:
    """An image on disk, or one window of it."""

    path: Path
    window: Window | None = None
    """Left, top, right, bottom, for a frame that was cut into tiles."""

    @cached_property
    def sha256(self) -> str:
        """Identifies the pixels: the file's bytes, and the window if any."""
        whole = file_hash(self.path)
        return digest(whole, self.window) if self.window else whole

    @cached_property
    def size(self) -> tuple[int, int]:
        """The width and height of what `read` gives, from the file's header alone."""
        if self.window:
            return self.window[2] - self.window[0], self.window[3] - self.window[1]
        return header(self.path)[0]

    def read(self, colour: Colour = "rgb") -> Pixels:
        """H×W×3 RGB or H×W grey pixels. A JPEG's grey is its luma plane."""
        with opened(self.path) as image:
            if colour == "grey":
                image.draft("L", None)
            # Depth is reduced before cropping, so that a frame's tiles share one scale.
            whole = _eight_bit(upright(image))
            return pixels_of(whole.crop(self.window) if self.window else whole, colour)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Open an image; a failure to decode it, then or later, names the file."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            check_pixels(image.size, path)
            yield image
    except Image.DecompressionBombError:
        raise BenchError(
            f"{path}: over the limit of {MAX_PIXELS:,} pixels. Cut it into smaller images."
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise BenchError(f"{path}: cannot be read as an image ({error}). Replace it.") from None


def header(path: Path) -> tuple[tuple[int, int], int]:
    """An image's upright width and height, and its EXIF orientation, without decoding it."""
    with opened(path) as image:
        turn = _orientation(image)
        return ((image.height, image.width) if turn >= 5 else image.size), turn


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    # The PNG class's own method decodes the whole image in search of a late EXIF chunk.
    turn = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return int(turn) if turn in _TURNS else 1


def upright(image: Image.Image) -> Image.Image:
    """The image turned as its EXIF orientation asks."""
    turn = _orientation(image)
    return image.transpose(_TURNS[turn]) if turn in _TURNS else image


def pixels_of(image: Image.Image, colour: Colour) -> Pixels:
    """A decoded image as H×W×3 RGB or H×W grey. Wholly transparent pixels are black."""
    image = _eight_bit(image)
    mode = "RGB" if colour == "rgb" else "L"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        pixels = np.array(image.convert(mode))
        pixels[np.asarray(image.getchannel("A")) == 0] = 0
        return pixels
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _eight_bit(image: Image.Image) -> Image.Image:
    if not image.mode.startswith(("I", "F")):
        return image
    return Image.fromarray(_to_bytes(np.asarray(image)).astype(np.uint8))


def _to_bytes(values: NDArray[Any]) -> NDArray[Any]:
    """Scale deep pixels by the bit depth that they use, or stretch them if that leaves them flat.

    Sensors store 10 to 14 bits in 16, and a radiometric thermal frame spans a sliver of its range.
    """
    if values.dtype.kind != "f" and values.min() >= 0 and values.max() < 1 << 16:
        if not (values % 257).any() or not (values % 256).any():  # 8 bits, widened
            return np.asarray(values >> 8)
        low, high = int(values.min()), int(values.max())
        shift = next(bits - 8 for bits in (8, 10, 12, 14, 16) if high < 1 << bits)
        if shift == 0 or high == low or (high - low) >> shift >= _FEWEST_LEVELS:
            return np.asarray(values >> shift)
    finite = values[np.isfinite(values)]
    least, most = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    if least >= 0 and most <= 1:
        least, most = 0.0, 1.0
    scaled = (values.astype(np.float32) - least) * (255 / ((most - least) or 1))
    return np.asarray(np.nan_to_num(scaled).clip(0, 255).round())
