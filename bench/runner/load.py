"""`bench.load`: a model, ready to predict."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import tee
from pathlib import Path

from bench.errors import BenchError
from bench.inference.inputs import ImageLike, image_size
from bench.inference.model import Model, Predictor
from bench.models.header import weights_path
from bench.models.weights import load_weights
from bench.records.prediction import Prediction
from bench.records.settings import Scoring
from bench.scoring.masking import mask_prediction


class Masked(Predictor):
    """A counter whose people count only where a segmenter finds ground to walk on."""

    def __init__(self, counter: Predictor, segmenter: Predictor) -> None:
        self.counter, self.segmenter = counter, segmenter

    def stream(self, images: Iterable[ImageLike]) -> Iterator[Prediction]:
        sized, counted, *others = tee(images, 2 if self.counter is self.segmenter else 3)
        classes = self.segmenter.stream(others[0]) if others else None
        for image, raw in zip(sized, self.counter.stream(counted), strict=True):
            regions = raw if classes is None else next(classes)
            yield mask_prediction(raw, regions, image_size(image), Scoring())


def load(
    name: str, weights: str | Path | Mapping[str, str | Path] | None = None, device: str = "auto"
) -> Predictor:
    """Load a model such as `csrnet`, `module:Class` or `csrnet+deeplabv3`.

    `weights` is a file, or `demo` for the weights trained on generated scenes. A masked model takes
    a mapping from each part's name to its weights.
    """
    parts = name.split("+")
    if len(parts) > 2:
        raise BenchError(f"{name}: a masked model is one counter, a plus sign and one segmenter.")
    files = weights if isinstance(weights, Mapping) else dict.fromkeys(parts, weights)
    models = {}
    for part in dict.fromkeys(parts):
        given = files.get(part)
        path = None if given is None else weights_path(part, given)
        models[part] = Model(load_weights(part, path), device)
    return models[name] if len(parts) == 1 else Masked(models[parts[0]], models[parts[1]])
