"""The model that counts, and the one that masks it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from bench.errors import BenchError
from bench.inference.inputs import ImageLike
from bench.inference.model import Predictor
from bench.models.header import read_header, weights_path
from bench.models.registry import find_adapter
from bench.records.prediction import Prediction
from bench.records.settings import Scoring
from bench.runner.footage.frames import Frame
from bench.runner.load import load
from bench.scoring.masking import mask_prediction, valid_weights

T = TypeVar("T")


@dataclass(frozen=True)
class Choice:
    """A model and its weights file."""

    name: str
    weights: Path | None
    generated: bool
    """Whether those weights were trained on generated scenes."""

    @classmethod
    def of(cls, text: str) -> "Choice":
        """From `NAME[=WEIGHTS]`."""
        name, equals, given = (part.strip() for part in text.partition("="))
        find_adapter(name)
        weights = weights_path(name, given) if equals else None
        header = read_header(weights) if weights else None
        origin = header.origin if header else None
        return cls(name, weights, given == "demo" or bool(origin and origin.generated))


class Counter:
    """Counts a stream of frames, holding only those that the networks are working on."""

    def __init__(
        self, model: str, mask: str | None, settings: Scoring, device: str, trust: bool = False
    ) -> None:
        names, equals, weights = model.partition("=")
        texts = [name + equals + weights for name in names.split("+")] + ([mask] if mask else [])
        if len(texts) > 2:
            raise BenchError(f"{model}: a counter takes one segmenter. Name it once, with --mask.")
        self.choices, self.settings = [Choice.of(text) for text in texts], settings
        if not find_adapter(name := self.choices[0].name).counts:
            raise BenchError(f"{name} segments and does not count. Give it to --mask instead.")
        valid_weights(settings)
        self._models = [
            load(c.name, c.weights, device, trust=trust) for c in dict.fromkeys(self.choices)
        ]

    @property
    def name(self) -> str:
        """Such as `csrnet+deeplabv3`."""
        return "+".join(choice.name for choice in self.choices)

    def stream(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Prediction]]:
        """Each frame with its prediction, masked if there is a segmenter."""
        counted = _beside(self._models[0], frames, lambda frame: frame.image)
        if len(self.choices) == 1:
            yield from ((frame, _people_only(found)) for frame, found in counted)
            return
        if len(self._models) == 1:
            both = ((pair, pair[1]) for pair in counted)
        else:
            both = (each for each in _beside(self._models[1], counted, lambda p: p[0].image))
        for (frame, found), regions in both:
            yield frame, mask_prediction(found, regions, frame.size, self.settings)


def _people_only(prediction: Prediction) -> Prediction:
    if prediction.count is None:
        raise BenchError("This model gave a class map and no count. Give it to --mask instead.")
    return prediction if prediction.class_map is None else replace(prediction, class_map=None)


def _beside(
    model: Predictor, items: Iterable[T], image_of: Callable[[T], ImageLike]
) -> Iterator[tuple[T, Prediction]]:
    """`itertools.tee` would do, but it lets go of items only in blocks of dozens."""
    waiting: deque[T] = deque()

    def images() -> Iterator[ImageLike]:
        for item in items:
            waiting.append(item)
            yield image_of(item)

    for prediction in model.stream(images()):
        yield waiting.popleft(), prediction
