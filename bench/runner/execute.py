"""Carrying out a plan: train what lacks weights, and fill the store."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from bench.data.sample import Sample
from bench.models.manifest import weights_hash
from bench.progress import note
from bench.runner.contenders import Contender, reuse_trained
from bench.runner.jobs import Executor, PredictionJob
from bench.runner.plan import Plan
from bench.runner.predictions import Stored, predict_missing


@dataclass
class Outcome:
    """Where each contender's predictions are."""

    plan: Plan
    executor: Executor
    stores: tuple[Path, Path]
    """The lasting store, and one for this run alone."""
    stored: dict[Contender, Stored] = field(default_factory=dict)

    def predict(self, contender: Contender, samples: Sequence[Sample], label: str) -> Stored:
        """Make sure that the store has a contender's predictions for these samples."""
        return predict_missing(self._job(contender), samples, self.executor, self.stores, label)

    def _job(self, contender: Contender) -> PredictionJob:
        weights, options = contender.weights, self.plan.options
        identity = weights_hash(weights) if weights else None
        job = PredictionJob(contender.model, weights, identity, options.device, options.trust)
        if options.precision == "exact":
            return job
        return job.fast(*contender.trained_on.samples, contender.samples)


def execute(plan: Plan, executor: Executor, stores: tuple[Path, Path]) -> Outcome:
    """Run every job. A model's failure is recorded on it and stops no other."""
    outcome, trainings = Outcome(plan, executor, stores), plan.trainings()
    # Models with weights go first: a fault in their files should not wait for hours of training.
    _predict([c for c in plan.contenders if c not in trainings], outcome)
    if executor.parallel_trainings == 1:
        for contender in trainings:
            _train(contender, executor)
    else:
        pool = ThreadPoolExecutor(executor.parallel_trainings)
        started: dict[Contender | None, Future[None]] = {}
        for contender in trainings:
            started[contender] = pool.submit(
                _train, contender, executor, started.get(contender.plain)
            )
        try:
            for training in started.values():
                training.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    _predict(trainings, outcome)
    return outcome


def _predict(contenders: Sequence[Contender], outcome: Outcome) -> None:
    for contender in contenders:
        if contender.active and contender.samples:
            with contender.may_fail():
                stored = outcome.predict(contender, contender.samples, contender.label)
                outcome.stored[contender] = stored
                if outcome.plan.options.precision == "fast":
                    note(f"{contender.label} runs in {stored.card.precision}.")


def _train(contender: Contender, executor: Executor, after: Future[None] | None = None) -> None:
    if after is not None:
        after.result()
    if (plain := contender.plain) and not plain.active:
        contender.failed = f"it starts from {plain.name}: {plain.failed or plain.skipped}"
        return
    with contender.may_fail():
        path = contender.trained_path()
        assert path is not None and contender.job is not None
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            reuse_trained(contender)  # Another run may have trained it while this one waited.
            if contender.weights is None:
                executor.train(contender.job, path)
                contender.weights = path
