"""Writing the files that users ask for by name."""

from collections.abc import Iterable
from pathlib import Path

from bench.errors import BenchError


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse, before anything is written, an output that would destroy an input or another."""
    taken = {path.resolve(): "an input" for path in inputs}
    for path in outputs:
        if path.is_dir():
            raise BenchError(f"{path}: is a folder. Give the name of a file to write.")
        if role := taken.get(path.resolve()):
            raise BenchError(f"{path}: is already {role} of this command. Choose another name.")
        taken[path.resolve()] = "an output"


def write_text(path: Path, content: str) -> None:
    """Write in place, since the path may be a pipe or a CI job's summary."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
