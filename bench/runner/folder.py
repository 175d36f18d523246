"""The run folder: choosing it, describing the run, and writing it."""

import os
import platform
import shlex
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from bench.errors import BenchError
from bench.inference.device import processor
from bench.models.code import versions
from bench.records.results import Provenance, Results
from bench.report.html import write_report
from bench.scoring.files import write_results


@dataclass(frozen=True)
class Run:
    """A finished run."""

    results: Results
    folder: Path
    report: Path
    failed: tuple[str, ...]
    """The models that failed; the others' results are whole."""


def check_folder(out: str | Path | None) -> None:
    """Find out before the work, not after it, that the results could not be written."""
    folder = Path(out or "reports").expanduser().absolute()
    try:
        tempfile.TemporaryFile(dir=next(p for p in (folder, *folder.parents) if p.exists())).close()
    except OSError as error:
        raise BenchError(
            f"{folder}: cannot write the results here ({error.strerror}). Choose another --out."
        ) from None


def make_folder(out: str | Path | None, suite: str) -> Path:
    """The folder that was asked for, or a new one under reports/."""
    if out is not None:
        folder = Path(out).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        return folder
    stem, attempt = f"{suite}-{datetime.now():%Y%m%d-%H%M%S}", 1
    while True:
        folder = Path("reports", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            attempt += 1
        else:
            return folder


def provenance(
    command: Iterable[object], suite: str, device: str | None, models: Iterable[str] = ()
) -> Provenance:
    """When, where and with what a run was made."""
    return Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=shlex.join(str(word) for word in command),
        suite=suite,
        device=device,
        machine=f"{platform.system()}, {processor()}, {os.cpu_count()} cores",
        versions={"python": platform.python_version(), **versions(*models)},
    )


def finish(results: Results, folder: Path, also_failed: Iterable[str] = ()) -> Run:
    """Write results.json, per_image.csv and report.html."""
    write_results(results, folder)
    failed = [name for name, model in results.models.items() if model.status == "failed"]
    return Run(results, folder, write_report([folder]), (*dict.fromkeys([*failed, *also_failed]),))
