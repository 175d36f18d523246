"""How much worse a candidate may be."""

from pathlib import Path

from pydantic import Field

from bench.config import Settings, read_yaml, validate
from bench.files import config_path


class Tolerances(Settings):
    """The keys of configs/gate.yaml, which explains them and holds the defaults."""

    error_share: float = Field(ge=0, strict=True)
    error_people: float = Field(ge=0, strict=True)
    score_drop: float = Field(ge=0, lt=1, strict=True)
    borderline_boxes: int = Field(ge=0, le=1000, strict=True)
    latency_share: float = Field(ge=0, strict=True)
    latency_milliseconds: float = Field(ge=0, strict=True)


def load_tolerances(path: str | Path | None = None) -> Tolerances:
    """The defaults, with whatever the user's file changes."""
    defaults = read_yaml(config_path("gate.yaml"))
    changes = (read_yaml(Path(path)) if path else None) or {}
    content = defaults | changes if isinstance(changes, dict) else changes
    return validate(Tolerances, content, path)
