"""What makes a GPU fast: pinned uploads, JPEG decoding on the card, and CUDA graphs."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bench.data.images import ImageFile, header, opened
from bench.inference.inputs import ImageLike
from bench.inference.tiling import Canvas, lay_out
from bench.models.blueprint import Preprocessing

_DECODER = threading.Lock()
_MOST_GRAPHS = 4


def uploaded(canvas: Canvas, device: torch.device) -> Canvas:
    """The canvas with its 8-bit pixels on the card, sent without blocking from pinned memory."""
    pixels: Any = torch.tensor(canvas.pixels.copy()).pin_memory().to(device, non_blocking=True)
    return replace(canvas, pixels=pixels)


@cache
def _decoding_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def decoded_on(
    device: torch.device, image: ImageLike, preprocessing: Preprocessing
) -> Canvas | None:
    """An upright colour JPEG that needs no resizing, decoded by the device; else `None`.

    nvJPEG's pixels differ from libjpeg's by a level or two, so the exact path does not use it.
    """
    try:
        from torchvision.io import ImageReadMode, decode_jpeg, read_file
    except ImportError:  # torchvision has announced their removal.
        return None
    if isinstance(image, str | os.PathLike):
        image = ImageFile(Path(image))
    resized = preprocessing.zoom != 1 or preprocessing.longest_side or preprocessing.edge != "pad"
    if not isinstance(image, ImageFile) or image != ImageFile(image.path) or resized:
        return None
    with opened(image.path) as file:
        if (file.format, file.mode, header(image.path)[1]) != ("JPEG", "RGB", 1):
            return None
    mode = ImageReadMode.RGB if preprocessing.colour == "rgb" else ImageReadMode.GRAY
    # The decoder writes from a stream of its own, so its output must not be memory that the
    # network's stream has only just given back.
    stream = _decoding_stream(device)
    with _DECODER, torch.cuda.stream(stream):
        planes = decode_jpeg(read_file(str(image.path)), mode, device)
        stream.synchronize()
    planes.record_stream(torch.cuda.default_stream(device))
    return lay_out(planes.permute(1, 2, 0), preprocessing)


def graphed(forward: Callable[[Tensor], Any]) -> Callable[[Tensor], Any]:
    """`forward`, replayed from a CUDA graph once an input's shape has come up three times.

    An output is valid until the next call. A network that reads values back, as Faster R-CNN
    does, cannot be captured and runs as it is.
    """
    seen: Counter[torch.Size] = Counter()
    graphs: dict[torch.Size, Callable[[Tensor], Any]] = {}

    def run(inputs: Tensor) -> Any:
        seen[inputs.shape] += 1
        if seen[inputs.shape] == 3 and len(graphs) < _MOST_GRAPHS:
            graphs[inputs.shape] = _captured(forward, inputs.clone())
        return graphs.get(inputs.shape, forward)(inputs)

    return run


def _captured(forward: Callable[[Tensor], Any], static: Tensor) -> Callable[[Tensor], Any]:
    if _synchronises(forward, static):
        return forward
    graph = torch.cuda.CUDAGraph()
    try:
        with (
            _DECODER,
            torch.cuda.device(static.device),
            torch.cuda.graph(graph, capture_error_mode="thread_local"),
        ):
            output = forward(static)
    except RuntimeError:  # It does something else that a graph cannot hold.
        return forward

    def replay(inputs: Tensor) -> Any:
        static.copy_(inputs)
        graph.replay()
        return output

    return replay


def _synchronises(forward: Callable[[Tensor], Any], inputs: Tensor) -> bool:
    """Whether the network waits for a value from the card, judged by the operations it calls."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or the profiler logs its start and stop.
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        forward(inputs)
    waiting = {"aten::_local_scalar_dense", "aten::nonzero", "aten::lift_fresh", "torchvision::nms"}
    return any(event.key in waiting for event in profile.key_averages())
