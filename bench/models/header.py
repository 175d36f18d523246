"""What our weights files say about themselves; readable without torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from safetensors import SafetensorError, safe_open

from bench.config import Settings, validate
from bench.data.sample import Sample
from bench.errors import BenchError
from bench.files import config_path
from bench.models.blueprint import Blueprint
from bench.records.results import Budget

FORMAT_VERSION = 1
METADATA_KEY = "bench"
HASH_LENGTH = 16
"""How many hexadecimal digits of an image's SHA-256 are recorded."""


class Origin(Settings):
    """Where trained weights come from."""

    data: str
    inputs: dict[str, str]
    """Digests of all that decided the weights: data, recipe, seed, code and so on."""
    generated: bool
    budget: Budget
    started_from: str | None = None
    validation: dict[str, float | None]
    notes: tuple[str, ...] = ()
    versions: dict[str, str]
    trained_images: tuple[str, ...]
    validation_images: tuple[str, ...]

    def seen(self, samples: Sequence[Sample], validation: bool = False) -> list[str]:
        """The ids of those samples that the weights were trained on, or chosen on."""
        hashes = set(self.validation_images if validation else self.trained_images)
        return [s.id for s in samples if s.image and s.image.sha256[:HASH_LENGTH] in hashes]


class Header(Settings):
    """The metadata of a weights file."""

    version: Literal[1] = 1
    adapter: str
    blueprint: Blueprint
    origin: Origin | None = None

    def require(self, model: str, path: Path) -> None:
        """Refuse another model's weights. The name is never imported: that could run code."""
        if self.adapter != model and not (is_onnx(path) and model.startswith("onnx")):
            raise BenchError(
                f"{path}: these are weights for {self.adapter}, not {model}. "
                f"Use {self.adapter}={path}, or another file."
            )


def demo_weights(model: str) -> Path:
    """Where the model's compact weights for the generated scenes ship, if it has any."""
    return config_path("weights", f"{model}.safetensors")


def weights_path(model: str, given: str | Path) -> Path:
    """The file that the user means: a path, or `demo`."""
    if given != "demo":
        path = Path(given).expanduser()
    elif not (path := demo_weights(model)).is_file():
        raise BenchError(f"{model} has no demo weights. Give a weights file.")
    if not path.is_file():
        raise BenchError(f"{path}: no such weights file. Check the path.")
    return path


def is_onnx(path: Path) -> bool:
    """Whether this names an ONNX file, whose header tells of the model that it was made from."""
    return path.suffix.lower() == ".onnx"


def _onnx_header(path: Path) -> Header | None:
    """Only an export records an origin; loading the model reports any damage."""
    try:
        from onnx import load

        entries = load(path, "protobuf", load_external_data=False).metadata_props
        return Header.model_validate_json({e.key: e.value for e in entries}[METADATA_KEY])
    except Exception:  # protobuf's own error among them
        return None


def read_header(path: Path) -> Header | None:
    """The header of one of our weights files, or `None` for anyone else's file."""
    if is_onnx(path):
        return _onnx_header(path)
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
        content = None if text is None else json.loads(text)
    except (SafetensorError, ValueError) as error:
        if path.suffix.lower() != ".safetensors":
            return None
        raise BenchError(f"{path}: damaged ({error}). Copy or train it again.") from None
    if content is None:
        return None
    if isinstance(content, dict) and content.get("version") != FORMAT_VERSION:
        raise BenchError(
            f"{path}: weights format {content.get('version')} is newer than this release's "
            f"({FORMAT_VERSION}). Upgrade bench."
        )
    return validate(Header, content, path)
