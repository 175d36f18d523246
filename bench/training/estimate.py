"""How long a training will take on this machine."""

import time
from dataclasses import replace

import torch

from bench.training.crops import Crops
from bench.training.job import TrainingJob
from bench.training.loop import total_steps
from bench.training.setup import new_adapter
from bench.training.stepper import Stepper, make_fabric

_TRIAL_BATCH = 2


def estimate_seconds(job: TrainingJob, test_images: int) -> float:
    """Training, validation and then prediction, extrapolated from one timed step."""
    recipe = job.recipe
    adapter, _ = new_adapter(replace(job, start=None), download=False)
    on_cpu = job.device == "cpu" and job.size != "compact"
    size = min(recipe.batch_size, _TRIAL_BATCH) if on_cpu else recipe.batch_size
    # Adam's update is negligible, which keeps the step's time proportional to the batch.
    trial = recipe.model_copy(update={"batch_size": size, "optimizer": "adam"})
    crops = Crops(job.train, trial, adapter.blueprint.preprocessing, job.seed)
    stepper, batch = Stepper(make_fabric(job.device, trial), adapter, trial), crops.batch(0)
    with torch.random.fork_rng(devices=[]):
        stepper.step(batch, 0)
        began = time.perf_counter()
        stepper.step(batch, 0)
    per_crop = (time.perf_counter() - began) / size
    # A forward pass in float32 costs about half a mixed-precision step over the same area.
    per_image = per_crop / 2 * crops.crops_per_epoch() / len(job.train)
    training = total_steps(job, crops) * recipe.batch_size * per_crop
    training += recipe.validations * len(job.val) * per_image
    return min(training, 60 * (recipe.max_minutes or training)) + test_images * per_image
