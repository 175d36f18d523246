"""Filling the store with one model's predictions."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from bench.data.sample import Sample
from bench.errors import BenchError
from bench.files import digest
from bench.models.code import code_hash, versions
from bench.models.header import read_header
from bench.models.manifest import weights_hash
from bench.models.registry import own_faults
from bench.progress import track
from bench.records.prediction import Prediction
from bench.records.results import Card, Timing
from bench.records.store import Shelf

if TYPE_CHECKING:
    from bench.models.adapter import Adapter

_CODE = (
    *("inference/*.py", "models/*.py", "records/prediction.py"),
    *("data/images.py", "data/masks.py", "data/people.py"),
)


@dataclass(frozen=True)
class Stored:
    """A model's predictions, ready in the store."""

    shelf: Shelf
    card: Card
    timing: Timing

    def __call__(self, sample: Sample) -> Prediction:
        """The prediction for one sample."""
        assert sample.image is not None
        found = self.shelf.get(sample.image.sha256)
        if found is None:
            raise BenchError(f"{self.shelf.store}: {sample.id} vanished from the store. Run again.")
        return found[0]


def predict_missing(
    model: str,
    weights: Path | None,
    samples: Sequence[Sample],
    device: str,
    store: Path,
    label: str,
    trust: bool = False,
) -> Stored:
    """Predict the images that the store lacks; if it lacks none, the model is never loaded.

    No key can cover what a model reads if it loads its own weights or runs a trusted file's code.
    Its shelf therefore gets no card, and nothing is reused from a shelf without one.
    """
    adapter = _load(model, None, trust) if weights is None else None
    identity = weights_hash(weights) if weights else _tensor_hash(adapter)
    kind = device.partition(":")[0]
    shelf = Shelf(store, digest(identity, code_hash(model, *_CODE), versions(model), kind))
    images = {sample.image.sha256: sample.image for sample in samples if sample.image}
    card = shelf.card()
    seconds = {key: found[1] for key in images if card and (found := shelf.get(key))}
    missing = [key for key in images if key not in seconds]
    if missing or card is None:
        from bench.inference.model import Model

        adapter = adapter or _load(model, weights, trust)
        card = _card(model, adapter, weights)
        if weights and not adapter.ran_foreign_code:
            shelf.put_card(card)
        predictions = Model(adapter, device).stream(images[key] for key in missing)
        for key in track(missing, label, len(missing)):
            began = time.perf_counter()
            try:
                with own_faults(model):
                    prediction = next(predictions)
            except ValueError as error:
                raise BenchError(f"{images[key].path}: no valid prediction: {error}") from None
            seconds[key] = time.perf_counter() - began
            shelf.put(key, prediction, seconds[key])
    timing = Timing(
        seconds_per_image=fmean(seconds.values()),
        images=len(seconds),
        device=device,
        stored=len(missing) < len(images),
    )
    file = {"weights": weights.name if weights else None, "weights_sha256": identity}
    return Stored(shelf, card.model_copy(update=file), timing)


def _load(model: str, weights: Path | None, trust: bool) -> "Adapter":
    from bench.models.weights import load_weights

    return load_weights(model, weights, trust)


def _tensor_hash(adapter: "Adapter | None") -> str:
    """Identifies the weights of an adapter that loads its own."""
    from safetensors.torch import save

    assert adapter is not None
    state = {k: v.cpu().clone().contiguous() for k, v in adapter.network.state_dict().items()}
    return hashlib.sha256(save(state)).hexdigest()


def _card(model: str, adapter: "Adapter", weights: Path | None) -> Card:
    header = read_header(weights) if weights else None
    origin = header.origin if header else None
    return Card(
        adapter=model,
        size=adapter.blueprint.size,
        parameters=sum(parameter.numel() for parameter in adapter.network.parameters()) or None,
        trained_on=origin.data if origin else None,
        budget=origin.budget if origin else None,
        preprocessing=adapter.blueprint.preprocessing.model_dump(mode="json"),
    )
