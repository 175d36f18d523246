"""`bench.run`: a suite, from its file to its report."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypedDict, Unpack

from bench.errors import listed
from bench.files import cache_dir
from bench.inference.device import resolve_device
from bench.runner.analyses import add_seeds, study_of
from bench.runner.contenders import Hardware
from bench.runner.entries import entries_of
from bench.runner.execute import execute
from bench.runner.folder import Run, check_folder, finish, make_folder, provenance
from bench.runner.plan import Plan, make_plan, print_plan
from bench.runner.suite import load_suite
from bench.scoring.run import score_run

_FLAGS = {"models": "model", "training": "set", "shares": "share"}


class SuiteOptions(TypedDict, total=False):
    """Keys of a suite file, which replace the file's own values."""

    data: str | Path | None
    models: Sequence[str] | None
    """Each `NAME`, `NAME=WEIGHTS` or `COUNTER+SEGMENTER`."""
    format: str | None
    people: Sequence[str] | None
    split: str | None
    size: str | None
    recipe: str | Path | None
    training: Mapping[str, Any] | None
    """Changes to the recipe, such as `{"max_minutes": 10}`."""
    seeds: int | None
    train_data: Sequence[str | Path] | None
    shares: Sequence[float] | None
    scoring: Mapping[str, Any] | None


def plan(
    suite: str | Path = "congestion",
    *,
    device: str = "auto",
    processes: int = 1,
    allow_seen: bool = False,
    **options: Unpack[SuiteOptions],
) -> Plan:
    """Check a run's inputs and print what it would do, with a time estimate."""
    settings = load_suite(suite, _plain(options))
    made = make_plan(settings, Hardware(resolve_device(device), processes), allow_seen)
    print_plan(made)
    return made


def run(
    suite: str | Path = "congestion",
    *,
    out: str | Path | None = None,
    device: str = "auto",
    processes: int = 1,
    cache: bool = True,
    allow_seen: bool = False,
    **options: Unpack[SuiteOptions],
) -> Run:
    """Train what lacks weights, predict, score, and write a run folder.

    Bad input raises `BenchError` before any long work. A model that fails raises nothing: it is
    named in `Run.failed`. With `cache=False`, stored predictions are neither read nor written.
    """
    check_folder(out)
    made = plan(suite, device=device, processes=processes, allow_seen=allow_seen, **options)
    command = ["bench", "run", "--suite", suite, *_flags(_plain(options))]
    command += ["--allow-seen"] * allow_seen + ["--processes", str(processes)] * (processes > 1)
    name, design = Path(suite).stem, made.design
    with (
        nullcontext(cache_dir() / "predictions")
        if cache
        else tempfile.TemporaryDirectory() as store
    ):
        outcome = execute(made, Path(store))
        entries, folder = entries_of(outcome), make_folder(out, name)
        models = {contender.model for contender in made.contenders}
        results = score_run(
            made.dataset,
            design.split,
            design.samples,
            entries,
            settings=made.suite.scoring,
            provenance=provenance(command, name, made.hardware.device, models),
            train_mean=design.train_mean,
            warnings=[*design.warnings, *dict.fromkeys(_weights_warnings(made))],
            folder=folder,
        )
        add_seeds(results, outcome)
        if made.suite.study and (study := study_of(results, entries, outcome)):
            results.studies[made.suite.study] = study
    return finish(results, folder, [c.name for c in made.contenders if c.failed])


def _weights_warnings(made: Plan) -> Iterator[str]:
    strangers = []
    for contender in made.contenders:
        if (origin := contender.origin) is None:
            continue
        yield from (f"{contender.label}: {concern}" for concern in origin.notes)
        if origin.generated and not made.dataset.generated:
            strangers.append(contender.name)
        for validation, verb in ((False, "trained"), (True, "chosen")):
            if seen := contender.seen(contender.samples, validation):
                yield (
                    f"The weights of {contender.name} were {verb} on {len(seen)} of the scored "
                    "images, so its scores are too good."
                )
    if strangers:
        names = listed(dict.fromkeys(strangers), 20)
        yield f"Trained on generated scenes, and not on footage like this: {names}."


def _plain(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as a suite file would hold them."""
    plain: dict[str, Any] = json.loads(json.dumps(options, default=os.fspath))
    return {key: value for key, value in plain.items() if value not in (None, [], {})}


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    """The command-line options that say the same."""
    for key, value in options.items():
        flag = "--" + _FLAGS.get(key, key).replace("_", "-")
        if isinstance(value, dict):
            value = [f"{name}={json.dumps(setting)}" for name, setting in value.items()]
        for item in value if isinstance(value, list) else [value]:
            yield from (flag, str(item))
