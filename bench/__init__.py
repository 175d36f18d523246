"""Find out which pedestrian counter to trust on aerial footage."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.errors import BenchError as BenchError
    from bench.models.adapter import Adapter as Adapter
    from bench.models.adapter import Batch as Batch
    from bench.models.blueprint import Blueprint as Blueprint
    from bench.models.blueprint import Preprocessing as Preprocessing
    from bench.records.prediction import Prediction as Prediction
    from bench.records.results import Results as Results

# Names load on first use, so that `import bench` and `bench --help` never wait for torch.
_HOMES = {
    "Adapter": "bench.models.adapter",
    "Batch": "bench.models.adapter",
    "BenchError": "bench.errors",
    "Blueprint": "bench.models.blueprint",
    "Prediction": "bench.records.prediction",
    "Preprocessing": "bench.models.blueprint",
    "Results": "bench.records.results",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'bench' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
