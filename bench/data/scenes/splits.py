"""Which frames make up each split of the embedded dataset."""

from typing import NamedTuple

import numpy as np

from bench.data.scenes.frame import SIZE, Frame, render

SPLITS = {"train": range(160), "val": range(1000, 1020), "test": range(2000, 2040)}
"""The scenes of each split. No place is in two of them."""
FRAMES_PER_SCENE = {"train": 3, "val": 2, "test": 3}


class Shot(NamedTuple):
    """The recipe of one frame."""

    scene: int
    frame: int
    crowding: tuple[float, float]
    seed: int

    @property
    def name(self) -> str:
        """The stem of the frame's files."""
        return f"{self.scene:04d}_{self.frame}"

    def render(self, size: tuple[int, int] = SIZE) -> Frame:
        """Paint the frame."""
        return render(self.scene, self.frame, size=size, seed=self.seed, crowding=self.crowding)


def plan(scenes: range, frames_per_scene: int, seed: int = 0) -> list[Shot]:
    """Frames of the scenes, with crowds of evenly spaced quantiles dealt out at random.

    Independent draws from so heavy a tail would give each split another mean and range.
    """
    frames = [(scene, frame) for scene in scenes for frame in range(frames_per_scene)]
    rng = np.random.default_rng([seed, scenes.start, 2])
    people, decoys = ((rng.permutation(len(frames)) + 0.5) / len(frames) for _ in range(2))
    return [
        Shot(scene, frame, (float(people[k]), float(decoys[k])), seed)
        for k, (scene, frame) in enumerate(frames)
    ]


def plan_split(split: str) -> list[Shot]:
    """The frames of one split of the embedded dataset."""
    return plan(SPLITS[split], FRAMES_PER_SCENE[split])
