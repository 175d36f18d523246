"""Which images each study trains on and scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.data.checks import leaks
from bench.data.sample import Dataset, Sample
from bench.data.splits import TEST_SHARE, VALIDATION_SHARE, Partition, partition, split_by_people
from bench.errors import BenchError
from bench.metrics.congestion import levels_by_count
from bench.runner.sources import TrainingSet, open_data
from bench.runner.suite import SCENES, Suite


@dataclass(frozen=True)
class Arm:
    """One training set, and the images on which the models trained on it are scored."""

    label: str
    training: TrainingSet
    samples: Sequence[Sample]


@dataclass(frozen=True)
class Design:
    """The scored images and the arms. Every model that lacks weights is trained once per arm."""

    split: str
    samples: Sequence[Sample]
    arms: list[Arm]
    train_mean: float | None
    warnings: list[str]
    joined: bool = False
    """True if the arms share out the images, and a model's arms make one row of the results."""

    def name(self, model: str, arm: Arm) -> str:
        """The name in the results of a model that was trained in one arm."""
        return model if self.joined or len(self.arms) == 1 else f"{model}@{arm.label}"


def design(suite: Suite, dataset: Dataset, hold_out: bool) -> Design:
    """Lay out a suite's study on a dataset; `hold_out` cuts a lone split 80/20."""
    if suite.study == "congestion-retrained":
        return _retrained(suite, dataset)
    parts = partition(dataset, suite.split, hold_out)
    own = TrainingSet(dataset.name, dataset.generated, parts, embedded=suite.data == SCENES)
    warnings = _leaks(parts, parts.scored)
    sets = {dataset.name: own}
    if suite.study == "transfer":
        sets |= _other_sets(suite, parts.scored, set(sets), warnings)
    elif suite.study == "data-size":
        sets = _nested_sets(own, suite.shares)
    arms = [Arm(label, training, parts.scored) for label, training in sets.items()]
    return Design(parts.name, parts.scored, arms, parts.train_mean, warnings)


def _leaks(parts: Partition, scored: Sequence[Sample]) -> list[str]:
    return leaks(parts.read_train(), scored)


def _other_sets(
    suite: Suite, scored: Sequence[Sample], taken: set[str], warnings: list[str]
) -> dict[str, TrainingSet]:
    sets = {}
    for data in dict.fromkeys(suite.train_data or [SCENES]):
        if data == suite.data:
            continue
        dataset = open_data(data, people=suite.people)
        parts = partition(dataset, None, hold_out=True)
        name = dataset.name if dataset.name not in taken else data
        taken.add(name)
        kept = _without_copies(parts.train, scored), _without_copies(parts.val, scored)
        whole = tuple(map(len, kept)) == (len(parts.train), len(parts.val))
        sets[name] = TrainingSet(name, dataset.generated, kept, embedded=whole and data == SCENES)
        warnings += [f"{name}: {leak}" for leak in _leaks(parts, scored)]
    if not sets and not any(entry.weights for entry in suite.models):
        warnings.append("There is only one training set to compare. Add others with --train-data.")
    return sets


def _without_copies(samples: Sequence[Sample], scored: Sequence[Sample]) -> list[Sample]:
    """Another dataset's samples, bar copies of the scored images; equal ids mean nothing here."""
    taken = {sample.image.sha256 for sample in scored if sample.image}
    return [s for s in samples if s.image is None or s.image.sha256 not in taken]


def _nested_sets(whole: TrainingSet, shares: Sequence[float]) -> dict[str, TrainingSet]:
    """Each smaller set is part of every larger one, so that only the amount differs."""
    train, val = whole.samples
    if not train:
        raise BenchError(f"{whole.name}: has no training split to take parts of. Give its root.")
    order = np.random.default_rng(0).permutation(len(train))
    sets = {}
    for images in sorted({max(1, round(share * len(train))) for share in shares}):
        label, chosen = f"{images} images", [train[i] for i in sorted(order[:images])]
        part = TrainingSet(f"{label} of {whole.name}", whole.generated, (chosen, val))
        sets[label] = whole if images == len(train) else part
    return sets


def _retrained(suite: Suite, dataset: Dataset) -> Design:
    """Cut the whole dataset by count, and each subset 80/20 by people."""
    if suite.split or any(entry.weights for entry in suite.models):
        raise BenchError(
            "congestion-retrained cuts its own splits and trains every model. "
            "Leave out --split and any weights."
        )
    pool = [s for split in dataset.splits.values() for s in split if s.count is not None]
    levels = levels_by_count([s.counted.count or 0 for s in pool], suite.scoring.count_budget)
    arms, warnings = [], []
    for level, members in levels.items():
        rest, test = split_by_people([pool[i] for i in np.flatnonzero(members)], TEST_SHARE)
        train, val = split_by_people(rest, VALIDATION_SHARE)
        if not (train and val and test):
            raise BenchError(
                f"{dataset.name}: the {level} subset has {members.sum()} images, too few to train, "
                "validate and test on. Use more data, or raise scoring.count_budget."
            )
        training = TrainingSet(f"{dataset.name}, {level} subset", dataset.generated, (train, val))
        # The subsets overlap, so one image can be scored in two of them, by different weights.
        arms.append(Arm(level, training, [replace(s, id=f"{level}/{s.id}") for s in test]))
        warnings += [f"{level} subset: {leak}" for leak in leaks(rest, test)]
    if not arms:
        raise BenchError(f"{dataset.name}: holds no people to cut by. Give counting data.")
    samples = [sample for arm in arms for sample in arm.samples]
    return Design("count subsets", samples, arms, None, warnings, joined=True)
