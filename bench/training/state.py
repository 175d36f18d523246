"""How far a training has come, and the files that let it go on after a kill."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from bench.files import atomic_write
from bench.progress import note
from bench.records.tables import csv_text
from bench.training.validation import Scores

_VERSION = 1


def resume_path(out: Path) -> Path:
    """Where the unfinished training of `out` is kept."""
    return out.with_suffix(".resume")


def curve_path(out: Path) -> Path:
    """Where its losses and validation scores are logged."""
    return out.with_suffix(".curve.csv")


@dataclass
class State:
    """Everything but the network and the optimiser."""

    key: str
    started_from: str | None = None
    step: int = 0
    seconds: float = 0.0
    validation_images: int | None = None
    validation_seconds: float = 0.0
    validations: int = 0
    best_scores: Scores | None = None
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    curve: list[dict[str, Any]] = field(default_factory=list)

    def save(self, out: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        """Write the checkpoint, atomically, and the curve."""
        buffer = io.BytesIO()
        parts = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save({"version": _VERSION, "state": vars(self), **parts}, buffer)
        atomic_write(resume_path(out), buffer.getvalue())
        self.save_curve(out)

    def save_curve(self, out: Path) -> None:
        """Write the curve log."""
        columns = list(dict.fromkeys(column for row in self.curve for column in row))
        rows = [[row.get(column) for column in columns] for row in self.curve]
        atomic_write(curve_path(out), csv_text(columns, rows))

    @classmethod
    def load(cls, out: Path, key: str) -> tuple[Self, dict[str, Any]] | None:
        """The saved state of this very job, and its `network` and `optimizer` tensors."""
        path = resume_path(out)
        if not path.exists():
            return None
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            state = cls(**saved["state"])
        except Exception:  # Whatever is wrong with it, the remedy is the same.
            note(f"{path} is damaged; training starts again.")
            return None
        if (saved["version"], state.key) != (_VERSION, key):
            note(f"{path} is from other data, settings or code; training starts again.")
            return None
        return state, saved
