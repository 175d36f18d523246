"""Identifying the code behind a prediction or a trained model, without importing it."""

import ast
import site
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path

from bench.files import digest, file_hash
from bench.models.registry import targets

_BENCH = Path(__file__).parents[1]
_LIBRARIES = (
    "mmengine",
    "numba",
    "numpy",
    "onedl-mmsegmentation",
    "opencv-python",
    "pillow",
    "timm",
    "torch",
    "torchvision",
)
_KNOWN_MODULES = {"PIL", "cv2", "mmseg", *_LIBRARIES}


@cache
def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def versions(*models: str) -> dict[str, str]:
    """The versions of bench, of the libraries under it, and of those that these models import."""
    names = {"headcount-bench", *_LIBRARIES}.union(*(_reach(model)[1] for model in models))
    # Finding the distribution behind a module reads every package's file list, so only if need be.
    if modules := {name for name in names - _KNOWN_MODULES if not _version(name)}:
        owners = metadata.packages_distributions()
        names.update(owner for module in modules for owner in owners.get(module, ()))
    return {name: version for name in sorted(names) if (version := _version(name))}


def code_hash(model: str, *patterns: str) -> str:
    """A hash of an adapter's source, of what it imports from its own project, and of the files of
    bench that match `patterns`."""
    own = sorted({path for pattern in patterns for path in _BENCH.glob(pattern)})
    return digest(targets(model), _reach(model)[0], [file_hash(path) for path in own])


@cache
def _reach(model: str) -> tuple[dict[str, str], set[str]]:
    """The hash of each module that the adapter reaches, and the installed libraries beyond them."""
    pending = [target.partition(":")[0] for target in targets(model)]
    homes = {name.partition(".")[0] for name in pending}
    hashes: dict[str, str] = {}
    libraries: set[str] = set()
    seen = set()
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if name in seen or not top or top == "bench" or top in sys.stdlib_module_names:
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        path = _source(name)
        if path is not None and top not in homes and _installed(path):
            libraries.add(top)
        elif path is not None:
            hashes[name] = file_hash(path)
            pending += _imports(name, path)
    return hashes, libraries


def _installed(path: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return any(path.is_relative_to(folder) for folder in folders)


def _source(name: str) -> Path | None:
    """A module's file. Only the top level is looked up: anything deeper would import its parent."""
    top, *inner = name.split(".")
    try:
        spec = find_spec(top)
    except ValueError:  # A script or a notebook, which has no spec.
        file = getattr(sys.modules[top], "__file__", None)
        return Path(file) if file and not inner else None
    if spec is None:
        return None
    if not inner:
        return Path(spec.origin) if spec.origin and spec.has_location else None
    stems = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
    return next((file for file in files if file.is_file()), None)


def _imports(name: str, path: Path) -> Iterator[str]:
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    try:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
    except (SyntaxError, ValueError, ImportError):
        return  # Importing the adapter reports this properly.
