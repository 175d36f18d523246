"""Which images are scored, trained on and validated on."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from bench.data.checks import identical
from bench.data.folders import UNNAMED, split_of
from bench.data.sample import Dataset, Sample
from bench.errors import BenchError, listed

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.12
ENOUGH_SCENES = 10
"""With fewer, whole scenes would take too much variety from training to validate on."""


@dataclass(frozen=True, eq=False)
class Partition:
    """The scored images, and others to train and validate on, which are read when first used."""

    name: str
    """The scored split."""
    scored: Sequence[Sample]
    read_train: Callable[[], Sequence[Sample]] = tuple
    read_val: Callable[[], Sequence[Sample]] = tuple

    @cached_property
    def training_split(self) -> list[Sample]:
        """All that is offered for training, before any validation part is cut from it."""
        return _without(self.read_train(), self.scored)

    @cached_property
    def _parts(self) -> tuple[list[Sample], list[Sample]]:
        if not self.training_split:
            return [], []
        if val := _without(self.read_val(), self.scored):
            return _without(self.training_split, val), val
        return split_by_people(self.training_split, VALIDATION_SHARE, scenes_from=ENOUGH_SCENES)

    @property
    def train(self) -> Sequence[Sample]:
        """The images to train on; empty if the dataset offers none."""
        return self._parts[0]

    @property
    def val(self) -> Sequence[Sample]:
        """The images to choose checkpoints and thresholds on."""
        return self._parts[1]

    @cached_property
    def train_mean(self) -> float | None:
        """The mean count over the training split: the constant predictor."""
        counts = [c for sample in self.training_split if (c := sample.counted.count) is not None]
        return sum(counts) / len(counts) if counts else None


def partition(dataset: Dataset, split: str | None = None, hold_out: bool = False) -> Partition:
    """Score `split`: by default test, else validation, else the only one.

    With `hold_out`, a dataset whose only split is unnamed or `train` is cut 80/20 by people, with
    whole scenes on one side, so that there is something to train on.
    """
    splits = dataset.splits
    name = _scored_name(dataset, split)
    scored = splits[name]
    if not scored:
        raise BenchError(f"{dataset.name}: the split {name!r} has no images. Choose another.")
    if hold_out and len(splits) == 1 and name not in ("test", "val"):
        rest, held = split_by_people(scored, TEST_SHARE)
        if not held:
            raise BenchError(f"{dataset.name}: too few images to hold some out. Add images.")
        return Partition("held-out", held, lambda: rest)
    if name == "train" or "train" not in splits:
        return Partition(name, scored)
    has_val = name != "val" and "val" in splits
    return Partition(
        name, scored, lambda: splits["train"], lambda: splits["val"] if has_val else ()
    )


def for_training(dataset: Dataset) -> Partition:
    """What `bench train` learns from. Whatever a run would score by default stays unseen.

    A dataset with a single split is trained on whole, and `scored` is then empty.
    """
    if len(dataset.splits) > 1:
        if "train" not in dataset.splits:
            raise BenchError(
                f"{dataset.name}: has no training split, only {listed(dataset.splits)}. "
                "Name one `train` under `splits` in a dataset YAML."
            )
        if "test" in dataset.splits or "val" in dataset.splits:
            return partition(dataset)
    name = "train" if "train" in dataset.splits else next(iter(dataset.splits))
    if name == "test":
        raise BenchError(
            f"{dataset.name}: this is a test split, which is never trained on. Give the dataset's "
            "root, or name it `train` under `splits` in a dataset YAML."
        )
    return Partition(UNNAMED, (), lambda: dataset.splits[name])


def _scored_name(dataset: Dataset, split: str | None) -> str:
    names = list(dataset.splits)
    wanted = [split, split_of(split)] if split else ["test", "val", *names[: len(names) == 1]]
    if found := next((name for name in wanted if name in names), None):
        return found
    cause = f"has no split {split!r}" if split else "has no test or validation split"
    raise BenchError(f"{dataset.name}: {cause}. Give --split one of: {listed(names, 20)}.")


def _without(samples: Sequence[Sample], others: Sequence[Sample]) -> list[Sample]:
    """The samples that are none of the others, by id or by bytes."""
    ids = {other.id for other in others} | {copy.id for copy, _ in identical(samples, others)}
    return [sample for sample in samples if sample.id not in ids]


def split_by_people(
    samples: Sequence[Sample], share: float, seed: int = 0, scenes_from: int = 2
) -> tuple[list[Sample], list[Sample]]:
    """The rest, and a part with about `share` of the people (of the images, if there are none).

    Scenes stay whole if there are at least `scenes_from`. Copies of an image and tiles of a frame
    always stay together. Neither side is empty unless all samples must stay together.
    """
    groups = _groups(samples, len({s.scene for s in samples if s.scene}) >= scenes_from)
    if len(groups) < 2:
        return list(samples), []
    people = [sum(samples[i].counted.count or 0 for i in group) for group in groups]
    order = list(range(len(groups)))
    random.Random(seed).shuffle(order)
    peopled = {index: people[index] for index in order if people[index]}
    empty = {index: float(len(groups[index])) for index in order if not people[index]}
    chosen = _fill(peopled, share, at_least_one=True) + _fill(empty, share, len(peopled) < 2)
    chosen = chosen or order[:1]
    part = {i for index in chosen for i in groups[index]}
    return (
        [sample for i, sample in enumerate(samples) if i not in part],
        [sample for i, sample in enumerate(samples) if i in part],
    )


def _fill(sizes: dict[int, float], share: float, at_least_one: bool) -> list[int]:
    """Take, in the given order, each group that brings the total nearer to its share."""
    target, held = share * sum(sizes.values()), 0.0
    chosen: list[int] = []
    for index, size in sizes.items():
        if held + size / 2 < target and len(chosen) < len(sizes) - 1:
            chosen.append(index)
            held += size
    if at_least_one and not chosen and len(sizes) > 1:
        return [min(sizes, key=sizes.__getitem__)]
    return chosen


def _groups(samples: Sequence[Sample], by_scene: bool) -> list[list[int]]:
    """The indices of samples that must stay on one side."""
    leader = list(range(len(samples)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    copies = {copy.id: original.id for copy, original in identical(samples, samples)}
    first: dict[object, int] = {}
    for index, sample in enumerate(samples):
        ties = [("id", copies.get(sample.id, sample.id))]
        ties += [("file", str(sample.image.path))] if sample.image else []
        ties += [("scene", sample.scene)] if by_scene and sample.scene else []
        for tie in ties:
            leader[find(index)] = find(first.setdefault(tie, index))
    groups = defaultdict(list)
    for index in range(len(samples)):
        groups[find(index)].append(index)
    return list(groups.values())
