"""From a job to a network that is ready for its first step."""

import torch

from bench.config import merged, validate
from bench.errors import BenchError
from bench.models.adapter import Adapter
from bench.models.blueprint import Blueprint
from bench.models.header import read_header
from bench.models.registry import find_adapter
from bench.models.weights import blueprint_of, load_weights
from bench.training.job import TrainingJob


def new_adapter(job: TrainingJob, download: bool = True) -> tuple[Adapter, str | None]:
    """The model with its starting weights, and where those come from."""
    kind, recipe = find_adapter(job.model), job.recipe
    start = None if job.start is None else _starting_model(job)
    changes = {"architecture": recipe.architecture, "preprocessing": recipe.preprocessing}
    if recipe.tile_as_crop and recipe.crop:
        changes = merged({"preprocessing": {"tile": recipe.crop}}, changes)
    base = blueprint_of(job.model, job.size) if start is None else start.blueprint
    blueprint = validate(Blueprint, merged(base.model_dump(), changes), "the recipe")
    torch.manual_seed(job.seed)
    if start is None:
        blueprint = kind.fit(blueprint, [s.counted for s in job.train])
    try:
        adapter = kind(blueprint)
    except TypeError as error:
        raise BenchError(f"The recipe's architecture does not fit {job.model}: {error}.") from None
    if job.start is not None and start is not None:
        adapter.start_from(start)
        return adapter, job.start.name
    return adapter, adapter.load_backbone() if recipe.pretrained and download else None


def _starting_model(job: TrainingJob) -> Adapter:
    assert job.start is not None
    header = read_header(job.start)
    own = header is not None and header.adapter == job.model
    return load_weights(
        job.model if own else find_adapter(job.model).starts_from or job.model, job.start
    )
