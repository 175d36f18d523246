"""The one interface to every model: `predict` and `count`."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from PIL import Image, ImageOps

from bench.data.images import Colour, ImageFile, Pixels, pixels_of
from bench.errors import BenchError
from bench.inference.device import keep_freed_memory, resolve_device
from bench.inference.passes import tuned
from bench.inference.prefetch import prefetch
from bench.inference.stitching import stitch
from bench.inference.tiling import Canvas, Tile, lay_out, tile_input
from bench.models.adapter import Adapter
from bench.records.prediction import Prediction

ImageLike: TypeAlias = str | os.PathLike[str] | Image.Image | Pixels | ImageFile
"""A path, a PIL image, or an H×W×3 RGB (or H×W grey) uint8 array."""

# A batch pays on a CPU only while it is small enough for the cache.
_BATCH_PIXELS = {"cpu": 300_000, "cuda": 4_200_000}


class Predictor:
    """Anything that makes predictions; subclasses provide `stream`."""

    def stream(self, images: Iterable[ImageLike]) -> Iterator[Prediction]:
        """One prediction per image, lazily and in bounded memory."""
        raise NotImplementedError

    def predict(self, images: ImageLike | Iterable[ImageLike]) -> list[Prediction]:
        """One prediction per image, in that image's coordinates."""
        if isinstance(images, np.ndarray):
            return list(self.stream(images if images.ndim == 4 else [images]))
        if isinstance(images, str | os.PathLike | Image.Image | ImageFile):
            return list(self.stream([images]))
        return list(self.stream(images))

    def count(self, image: ImageLike) -> float:
        """The number of people in one image."""
        (prediction,) = self.stream([image])
        if prediction.count is None:
            raise BenchError(
                "This model segments and does not count. Mask a counter with it, "
                "as in csrnet+deeplabv3."
            )
        return prediction.count


class Model(Predictor):
    """An adapter on a device, run in exact float32 arithmetic."""

    def __init__(self, adapter: Adapter, device: str = "auto") -> None:
        keep_freed_memory()
        self.adapter = adapter
        self.device = torch.device(resolve_device(device))
        self._network = tuned(adapter.network, self.device)
        self._preprocessing = adapter.blueprint.preprocessing

    def stream(self, images: Iterable[ImageLike]) -> Iterator[Prediction]:
        limit = _BATCH_PIXELS.get(self.device.type, _BATCH_PIXELS["cpu"])
        workers = 1 if self.device.type == "cpu" else min(8, os.cpu_count() or 1)
        waiting: deque[Canvas] = deque()
        batch: list[tuple[Canvas, Tile]] = []
        done: list[Prediction] = []

        def flush() -> Iterator[Prediction]:
            done.extend(self._run(batch))
            batch.clear()
            while waiting and len(done) >= (tiles := len(waiting[0].tiles)):
                parts, done[:] = done[:tiles], done[tiles:]
                yield stitch(waiting.popleft(), parts)

        for canvas in prefetch(self._lay_out, images, workers):
            waiting.append(canvas)
            for tile in canvas.tiles:
                if batch and batch[0][1].size != tile.size:
                    yield from flush()
                batch.append((canvas, tile))
                if (len(batch) + 1) * tile.size[0] * tile.size[1] > limit:
                    yield from flush()
        if batch:
            yield from flush()

    def _lay_out(self, image: ImageLike) -> Canvas:
        return lay_out(read_pixels(image, self._preprocessing.colour), self._preprocessing)

    def _run(self, batch: Sequence[tuple[Canvas, Tile]]) -> list[Prediction]:
        inputs = np.stack([tile_input(*pair, self._preprocessing) for pair in batch])
        with torch.inference_mode(), true_float32(self.device):
            output = self._network(torch.from_numpy(inputs).to(self.device).permute(0, 3, 1, 2))
            predictions = self.adapter.decode(output, batch[0][1].size)
        if len(predictions) != len(batch):
            raise ValueError(f"decode gave {len(predictions)} predictions for {len(batch)} images")
        return predictions


@contextmanager
def true_float32(device: torch.device) -> Iterator[None]:
    """Suspend TF32, which is cuDNN's default, and whatever shortcuts the caller has turned on."""
    backends = torch.backends
    switches = [backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.conv]  # type: ignore[attr-defined]
    switches.append(backends.mkldnn.matmul)  # type: ignore[attr-defined]
    before = [switch.fp32_precision for switch in switches]
    try:
        for switch in switches:
            switch.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for switch, value in zip(switches, before, strict=True):
            switch.fp32_precision = value


def read_pixels(image: ImageLike, colour: Colour) -> Pixels:
    """Decode or convert any accepted kind of image."""
    if isinstance(image, str | os.PathLike):
        image = ImageFile(Path(image))
    if isinstance(image, ImageFile):
        return image.read(colour)
    if isinstance(image, Image.Image):
        return pixels_of(ImageOps.exif_transpose(image), colour)
    array = np.asarray(image)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise BenchError(
            f"An image array must be H×W×3 RGB or H×W grey, of uint8; this one is {array.shape} "
            f"of {array.dtype}. Convert it, or pass the file's path."
        )
    if array.size == 0:
        raise BenchError(f"The image array is empty ({array.shape}). Check how it was cropped.")
    if colour == "rgb" and array.shape[2:] == (3,):
        return array
    return pixels_of(Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array), colour)


def image_size(image: ImageLike) -> tuple[int, int]:
    """The upright width and height of any accepted kind of image."""
    height, width = (image if isinstance(image, np.ndarray) else read_pixels(image, "grey")).shape[
        :2
    ]
    return width, height
