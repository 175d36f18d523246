"""Opening the data that a run or a training names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.data.datasets import open_dataset
from bench.data.sample import Dataset, Sample
from bench.data.splits import Partition
from bench.records.settings import Scoring
from bench.runner.suite import SCENES


def open_data(
    data: str | Path, format: str | None = None, people: Sequence[str] | None = None
) -> Dataset:
    """A dataset on disk, or for `scenes` the generated ones."""
    if data == SCENES:
        from bench.data.scenes import embedded_dataset

        return embedded_dataset()
    return open_dataset(Path(data).expanduser(), format=format, people=people)


def scoring_for(dataset: Dataset, scoring: Scoring) -> Scoring:
    """The settings, with the dataset's own kernel unless they name one."""
    if dataset.kernel is None or "kernel" in scoring.model_fields_set:
        return scoring
    return scoring.model_copy(update={"kernel": dataset.kernel})


@dataclass(frozen=True)
class TrainingSet:
    """What a model is trained and validated on."""

    name: str
    generated: bool
    source: Partition | tuple[Sequence[Sample], Sequence[Sample]]
    """A dataset's partition, read only when needed, or a chosen part of one."""
    embedded: bool = False
    """True for all of the generated scenes, which the demo weights were trained on."""

    @property
    def samples(self) -> tuple[Sequence[Sample], Sequence[Sample]]:
        """The training and the validation samples."""
        source = self.source
        return source if isinstance(source, tuple) else (source.train, source.val)
