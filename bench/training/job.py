"""One training, described without torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench.data.checks import fingerprint
from bench.data.sample import Sample
from bench.files import digest, file_hash
from bench.models.code import code_hash
from bench.training.recipe import Recipe

_CODE = (
    "training/*.py",
    *(f"data/{name}.py" for name in ("density", "ignore", "images", "masks", "sample")),
    *(f"inference/{name}.py" for name in ("inputs", "stitching", "tiling")),
    "models/adapter.py",
    "models/blueprint.py",
)


@dataclass(frozen=True)
class TrainingJob:
    """All that decides a model's weights, and where they are made."""

    model: str
    size: str
    recipe: Recipe
    data: str
    train: Sequence[Sample]
    val: Sequence[Sample]
    generated: bool = False
    seed: int = 0
    start: Path | None = None
    """Weights to begin with."""
    device: str = "cpu"
    processes: int = 1

    @cached_property
    def inputs(self) -> dict[str, str]:
        """A digest of each thing that the weights depend on, by its name in messages."""
        parts = {
            "size": self.size,
            "training data": [fingerprint(self.train), fingerprint(self.val)],
            "recipe": [self.recipe.model_dump(mode="json"), self.processes],
            # A time budget buys other weights on another device.
            "device": self.recipe.max_minutes and self.device.partition(":")[0],
            "seed": self.seed,
            "starting weights": self.start and file_hash(self.start),
            "code": code_hash(self.model, *_CODE),
        }
        return {name: digest(value)[:16] for name, value in parts.items()}

    @property
    def key(self) -> str:
        """Equal for two jobs that give the same weights."""
        return digest(self.model, self.inputs)[:16]
