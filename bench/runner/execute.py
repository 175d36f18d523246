"""Carrying out a plan: train what lacks weights, and fill the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from bench.data.sample import Sample
from bench.runner.contenders import Contender, reuse_trained
from bench.runner.plan import Plan
from bench.runner.predicting import Stored, predict_missing


@dataclass
class Outcome:
    """Where each contender's predictions are."""

    plan: Plan
    store: Path
    stored: dict[Contender, Stored] = field(default_factory=dict)

    def predict(self, contender: Contender, samples: Sequence[Sample], label: str) -> Stored:
        """Make sure that the store has a contender's predictions for these samples."""
        device = self.plan.hardware.device
        return predict_missing(
            contender.model, contender.weights, samples, device, self.store, label
        )


def execute(plan: Plan, store: Path) -> Outcome:
    """Run every job. A model's failure is recorded on it and stops no other."""
    outcome, trainings = Outcome(plan, store), plan.trainings()
    # Models with weights go first: a fault in their files should not wait for hours of training.
    ready = [contender for contender in plan.contenders if contender not in trainings]
    for contender in (*ready, *trainings):
        if not contender.active:
            continue
        with contender.may_fail():
            if contender in trainings:
                _train(contender)
            if contender.active and contender.samples:
                outcome.stored[contender] = outcome.predict(
                    contender, contender.samples, contender.label
                )
    return outcome


def _train(contender: Contender) -> None:
    from bench.training.loop import train

    if (plain := contender.plain) and not plain.active:
        contender.failed = f"it starts from {plain.name}: {plain.failed or plain.skipped}"
        return
    path = contender.trained_path()
    assert path is not None and contender.job is not None
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        reuse_trained(contender)  # Another run may have trained it while this one waited.
        if contender.weights is None:
            train(contender.job, path)
            contender.weights = path
