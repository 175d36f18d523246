"""Segmentation masks, read into the seven classes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.data.images import opened

CLASSES = ("building", "structure", "plant", "sidewalk", "vehicle", "road", "background")
UNLABELLED = 255


@dataclass(frozen=True)
class MaskFile:
    """A mask on disk. With only a path, its pixels are indices into `CLASSES`."""

    path: Path

    def read(self) -> NDArray[np.uint8]:
        """H×W indices into `CLASSES`, with `UNLABELLED` where no class applies."""
        with opened(self.path) as image:
            return np.asarray(image)
