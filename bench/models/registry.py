"""Finding a model's adapter by name, without importing it until it is needed."""

import difflib
import sys
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.errors import BenchError

if TYPE_CHECKING:
    from bench.models.adapter import Adapter


@cache
def _registered(group: str) -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=f"bench.{group}")}


def adapter_names() -> list[str]:
    """Every adapter registered under the entry-point group `bench.adapters`."""
    return sorted(_registered("adapters"))


def _unwrap(name: str) -> tuple[str, str] | None:
    """For a name such as `mtsm-can`, the wrapper's `module:function` and the inner name."""
    wrapper, _, inner = name.partition("-")
    if name not in _registered("adapters") and inner and wrapper in _registered("wrappers"):
        return _registered("wrappers")[wrapper], inner
    return None


def targets(name: str) -> list[str]:
    """The `module:object` behind a name, after those of its wrappers."""
    if wrapped := _unwrap(name):
        return [wrapped[0], *targets(wrapped[1])]
    if name in _registered("adapters"):
        return [_registered("adapters")[name]]
    if ":" in name:
        # As `python -m` does, so that a module beside the user's data is found.
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        return [name]
    near = difflib.get_close_matches(name.lower(), adapter_names(), 1)
    hint = f"Did you mean {near[0]!r}? " if near else ""
    raise BenchError(
        f"There is no model named {name!r}. {hint}"
        f"Use one of {', '.join(adapter_names())}, or your own as module:Class."
    )


def _imported(target: str) -> Any:
    module, _, attribute = target.partition(":")
    try:
        return getattr(import_module(module), attribute)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise BenchError(
            f"{target} cannot be imported: {error}. Check the name and install what it needs."
        ) from None


@cache
def find_adapter(name: str) -> "type[Adapter]":
    """Import the adapter class of a model."""
    from bench.models.adapter import Adapter

    if wrapped := _unwrap(name):
        found = _imported(wrapped[0])(wrapped[1], find_adapter(wrapped[1]))
    else:
        found = _imported(targets(name)[0])
    if not (isinstance(found, type) and issubclass(found, Adapter)):
        raise BenchError(f"{name} is not an adapter. Make it a subclass of bench.Adapter.")
    return found
