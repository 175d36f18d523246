"""What makes a GPU fast: pinned uploads, JPEG decoding on the card, and CUDA graphs."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bench.data.images import ImageFile, opened
from bench.inference.inputs import ImageLike
from bench.inference.tiling import Canvas, lay_out
from bench.models.blueprint import Preprocessing

_ORIENTATION = 0x0112


def uploaded(canvas: Canvas, device: torch.device) -> Canvas:
    """The canvas with its 8-bit pixels on the card, sent without blocking from pinned memory."""
    pixels: Any = torch.tensor(canvas.pixels.copy()).pin_memory().to(device, non_blocking=True)
    return replace(canvas, pixels=pixels)


def decoded_on(
    device: torch.device, image: ImageLike, preprocessing: Preprocessing
) -> Canvas | None:
    """An upright colour JPEG that needs no resizing, decoded by the device; else `None`.

    nvJPEG's pixels differ from libjpeg's by a level or two, so the exact path does not use it.
    """
    from torchvision.io import ImageReadMode, decode_jpeg, read_file

    if isinstance(image, str | os.PathLike):
        image = ImageFile(Path(image))
    resized = preprocessing.zoom != 1 or preprocessing.longest_side or preprocessing.edge != "pad"
    if not isinstance(image, ImageFile) or image != ImageFile(image.path) or resized:
        return None
    with opened(image.path) as file:
        if (file.format, file.mode, file.getexif().get(_ORIENTATION, 1)) != ("JPEG", "RGB", 1):
            return None
    mode = ImageReadMode.RGB if preprocessing.colour == "rgb" else ImageReadMode.GRAY
    planes = decode_jpeg(read_file(str(image.path)), mode, device)
    return lay_out(planes.permute(1, 2, 0), preprocessing)


def graphed(forward: Callable[[Tensor], Any]) -> Callable[[Tensor], Any]:
    """`forward`, replayed from a CUDA graph once an input's shape has come up three times.

    An output is valid until the next call. A network that reads values back, as Faster R-CNN
    does, cannot be captured and runs as it is.
    """
    seen: dict[torch.Size, int] = {}

    @lru_cache(maxsize=2)
    def captured(shape: torch.Size, device: torch.device) -> Callable[[Tensor], Any]:
        static = torch.zeros(shape, device=device).contiguous(memory_format=torch.channels_last)
        if _synchronises(forward, static):
            return forward
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.device(device), torch.cuda.graph(graph, capture_error_mode="thread_local"):
            output = forward(static)

        def replay(inputs: Tensor) -> Any:
            static.copy_(inputs)
            graph.replay()
            return output

        return replay

    def run(inputs: Tensor) -> Any:
        seen[inputs.shape] = seen.get(inputs.shape, 0) + 1
        return (captured(inputs.shape, inputs.device) if seen[inputs.shape] > 2 else forward)(
            inputs
        )

    return run


def _synchronises(forward: Callable[[Tensor], Any], inputs: Tensor) -> bool:
    """Whether the network waits for a value from the card, judged by the operations it calls."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        forward(inputs)
    waiting = {"aten::_local_scalar_dense", "aten::nonzero", "aten::lift_fresh", "torchvision::nms"}
    return any(event.key in waiting for event in profile.key_averages())
