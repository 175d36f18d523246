"""The settings that decide what the scores mean."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from bench.config import Settings
from bench.records.prediction import COUNT_THRESHOLD

Ratio = Annotated[float, Field(ge=0, le=1)]


class Kernel(Settings):
    """The Gaussian that stands for one person in a true density map."""

    kind: Literal["fixed", "adaptive"] = "fixed"
    sigma: float = Field(default=15.0, gt=0, le=256)
    """Pixels. The adaptive kernel falls back on it for a person without neighbours."""
    beta: float = Field(default=0.3, gt=0)
    """The adaptive σ as a share of the mean distance to the nearest neighbours."""
    neighbours: int = Field(default=3, ge=1, le=100)


class Scoring(Settings):
    """Two runs can be compared only if these agree."""

    kernel: Kernel = Kernel()
    score_threshold: Ratio = COUNT_THRESHOLD
    iou_threshold: float = Field(default=0.5, gt=0, le=1)
    density_cuts: tuple[float, ...] | None = Field(default=None, max_length=2)
    """Values of C at which medium and high begin; by default fitted to the scored split."""
    count_budget: float = Field(default=3000 / 7887, gt=0, le=1)
    """The share of all people that each count level holds."""
    valid: dict[str, Ratio] | None = None
    """How far each class is a place for pedestrians; by default the packaged table."""
    pool_kernel: int = Field(default=7, ge=1, le=255)
    resamples: int = Field(default=2000, ge=100, le=100_000)
    seed: int = Field(default=0, ge=0)

    @field_validator("density_cuts")
    @classmethod
    def _rising(cls, cuts: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if cuts and (cuts[0] <= 0 or list(cuts) != sorted(set(cuts))):
            raise ValueError("give positive values of C, the lower one first")
        return cuts
