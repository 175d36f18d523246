"""Opening the data that a run or a training names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.data.datasets import open_dataset
from bench.data.sample import Dataset, Sample
from bench.data.splits import Partition
from bench.runner.suite import SCENES


def open_data(
    data: str | Path, format: str | None = None, people: Sequence[str] | None = None
) -> Dataset:
    """A dataset on disk, or for `scenes` the generated ones."""
    if data == SCENES:
        from bench.data.scenes import embedded_dataset

        return embedded_dataset()
    return open_dataset(Path(data).expanduser(), format=format, people=people)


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

    @property
    def validation(self) -> Sequence[Sample]:
        """The validation samples, without reading the others where the dataset has its own."""
        return self.source[1] if isinstance(self.source, tuple) else self.source.val
