"""What a file from `bench export` says about itself, beside its weights' header."""

from typing import Literal

from pydantic import PositiveFloat

from bench.config import Settings

EXPORT_KEY = "bench_export"


class Export(Settings):
    """The metadata that marks an ONNX file as taking plain pixels."""

    version: Literal[1] = 1
    stride: tuple[PositiveFloat, PositiveFloat]
    """A cell's width and height in the image's pixels."""
