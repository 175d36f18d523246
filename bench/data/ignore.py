"""Regions that count neither for nor against any model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _no_boxes() -> NDArray[np.float64]:
    return np.zeros((0, 4))


@dataclass(frozen=True, eq=False)
class Ignore:
    """One image's ignore regions; boxes are left, top, right, bottom."""

    boxes: NDArray[np.float64] = field(default_factory=_no_boxes)
    crowds: NDArray[np.float64] = field(default_factory=_no_boxes)
    """COCO `iscrowd` boxes, for which AP, precision and recall follow COCO's own rule."""
    mask: Callable[[], NDArray[np.bool_]] | None = None
    """Reads a map of the image that is true where ignored, such as outside an ROI."""

    def raster(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        """An H×W map, true for each pixel whose centre is ignored."""
        raise NotImplementedError

    def contains(self, points: NDArray[np.floating[Any]]) -> NDArray[np.bool_]:
        """Which of N×2 points lie inside."""
        raise NotImplementedError

    def covers(self, boxes: NDArray[np.floating[Any]], crowds: bool = True) -> NDArray[np.bool_]:
        """Which of N×4 boxes lie at least half inside the regions' union, crowds optional."""
        raise NotImplementedError
