import pytest

from bench.data.sample import Dataset
from bench.records.results import ModelResult, Provenance
from bench.records.settings import Scoring
from bench.scoring.run import Entry, score_run


@pytest.fixture
def score():
    """Score samples, given models as entries or as plain functions from a sample."""

    def run(samples, models, dataset=None, train_mean=None, folder=None, split="test", **settings):
        return score_run(
            dataset or Dataset("toy", {split: samples}),
            split,
            samples,
            {n: m if isinstance(m, Entry | ModelResult) else Entry(m) for n, m in models.items()},
            settings=Scoring(resamples=200, **settings),
            provenance=Provenance(created="", command="", suite=""),
            train_mean=train_mean,
            warnings=[],
            folder=folder,
        )

    return run
