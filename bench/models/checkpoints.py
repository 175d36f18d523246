"""Reading other people's checkpoints without running their code."""

import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bench.errors import BenchError, listed

_HDF5_SIGNATURE = b"\x89HDF"
_WRAPPERS = ("state_dict", "model_state_dict", "model", "net")

# Training scripts often save their best score, a NumPy scalar, beside the weights.
_SCALAR = np.float64(0).__reduce__()[0]
_NUMPY_SCALARS: list[Any] = [
    _SCALAR,
    (_SCALAR, "numpy.core.multiarray.scalar"),
    np.dtype,
    *(type(np.dtype(name)) for name in ("float32", "float64", "int32", "int64")),
]


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """The tensors of an HDF5, safetensors or PyTorch file, without wrappers or `module.`."""
    try:
        content = _read(path)
    except pickle.UnpicklingError:
        raise BenchError(
            f"{path}: not a plain checkpoint of tensors, and unpickling anything else could run "
            "code. Save the network's state_dict() alone and give that file."
        ) from None
    except Exception as error:  # Each reader has its own ways to fail on a damaged file.
        raise BenchError(f"{path}: not a readable checkpoint ({error}). Copy it again.") from None
    for wrapper in _WRAPPERS:
        if isinstance(content, Mapping) and isinstance(content.get(wrapper), Mapping):
            content = content[wrapper]
    if not isinstance(content, Mapping):
        raise BenchError(f"{path}: holds no named tensors. Give a file with a state_dict().")
    return {str(k).removeprefix("module."): v for k, v in content.items() if isinstance(v, Tensor)}


def _read(path: Path) -> object:
    with path.open("rb") as file:
        start = file.read(len(_HDF5_SIGNATURE))
    if start == _HDF5_SIGNATURE:
        import h5py

        with h5py.File(path) as arrays:
            return {key: torch.as_tensor(np.asarray(array)) for key, array in arrays.items()}
    if path.suffix.lower() == ".safetensors":
        return load_file(path)
    with torch.serialization.safe_globals(_NUMPY_SCALARS), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.load(path, map_location="cpu", weights_only=True, encoding="latin1")


def load_strictly(network: nn.Module, state: Mapping[str, Tensor], path: Path, name: str) -> None:
    """Load every tensor and no other, or raise an error that names the mismatch."""
    own = network.state_dict()
    # Checkpoints from before PyTorch 0.4.1 lack BatchNorm's step counter, which is never used.
    state = {k: v for k, v in own.items() if k.endswith("num_batches_tracked")} | dict(state)
    problems = {
        "it lacks": [key for key in own if key not in state],
        "it has unknown tensors": [key for key in state if key not in own],
        "shapes differ at": [
            f"{key} ({list(state[key].shape)}, not {list(value.shape)})"
            for key, value in own.items()
            if key in state and state[key].shape != value.shape
        ],
    }
    if causes := [f"{cause} {listed(keys, 3)}" for cause, keys in problems.items() if keys]:
        raise BenchError(
            f"{path}: not weights for {name}: {'; '.join(causes)}. "
            "Check which model the file belongs to."
        )
    network.load_state_dict(state)


def pretrained_state(timm_name: str) -> dict[str, Tensor]:
    """ImageNet weights by their timm name, downloaded from Hugging Face once."""
    from huggingface_hub import hf_hub_download

    try:
        return load_file(hf_hub_download(f"timm/{timm_name}", "model.safetensors"))
    except Exception as error:  # The hub client's errors share no base class.
        raise BenchError(
            f"The pretrained backbone {timm_name} could not be downloaded ({error}). "
            "Connect to huggingface.co, or train with --set pretrained=false."
        ) from None
