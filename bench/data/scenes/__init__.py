"""Generated helicopter-like scenes: the embedded dataset."""

from bench.data.scenes.dataset import embedded_dataset, write_scenes
from bench.data.scenes.frame import Frame, render

__all__ = ["Frame", "embedded_dataset", "render", "write_scenes"]
