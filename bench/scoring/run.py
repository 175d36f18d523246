"""From labels and stored predictions to the results of a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bench.data.checks import fingerprint
from bench.data.sample import Dataset, Sample
from bench.errors import BenchError
from bench.metrics.bootstrap import Bootstrap, Draws, interval, resampling_unit, value_of
from bench.progress import track
from bench.records.prediction import Prediction
from bench.records.results import (
    Card,
    Comparison,
    DataInfo,
    Level,
    ModelResult,
    Provenance,
    Results,
    Timing,
)
from bench.records.settings import Scoring
from bench.scoring.caveats import caveats
from bench.scoring.comparisons import compare
from bench.scoring.gallery import Exhibitor, write_gallery
from bench.scoring.levels import Levels, congestion_levels
from bench.scoring.masking import masked_parts
from bench.scoring.published import published_figures
from bench.scoring.tally import Indices, Tally, nullable
from bench.scoring.truth import Truth, true_counts

BASELINE = "constant"
_QUIET_UP_TO = 2000
"""Fewer predictions than this are scored before a progress bar could be read."""


@dataclass(frozen=True)
class Entry:
    """A model to be scored."""

    predictions: Callable[[Sample], Prediction]
    """Reads the store; it may be called again for the gallery."""
    card: Card = field(default_factory=Card)
    timing: Timing | None = None
    role: Literal["model", "baseline", "oracle"] = "model"


def score_run(
    dataset: Dataset,
    split: str,
    samples: Sequence[Sample],
    entries: Mapping[str, Entry | ModelResult],
    *,
    settings: Scoring,
    provenance: Provenance,
    train_mean: float | None,
    warnings: Sequence[str],
    folder: Path | None,
) -> Results:
    """Score every entry in one pass over the images, and with a `folder`, draw the gallery.

    A `ModelResult` among the entries passes through. An entry that raises fails alone.
    """
    if not samples:
        raise BenchError(f"{dataset.name}: the split {split!r} has no images. Choose another.")
    rows = dict(entries)
    if train_mean is not None and any(sample.count is not None for sample in samples):
        constant = Prediction(count=train_mean)
        name = f"{BASELINE} baseline" if BASELINE in rows else BASELINE
        rows[name] = Entry(lambda _: constant, role="baseline")
    live = {name: row for name, row in rows.items() if isinstance(row, Entry)}
    models = {
        name: ModelResult(role=row.role, card=row.card, timing=row.timing)
        if isinstance(row, Entry)
        else row
        for name, row in rows.items()
    }
    tallies = {name: Tally(samples, settings) for name in live}
    near_ignore = _stream(samples, settings, live, tallies, models)

    levels = congestion_levels(samples, settings)
    comparisons = _summarise(samples, settings, levels, tallies, models)
    figures = published_figures(dataset, split, len(samples))
    for name in tallies:
        if not masked_parts(name):
            models[name].published = figures.get(models[name].card.adapter or "")

    scenes, truth = [sample.scene for sample in samples], true_counts(samples)
    data = DataInfo(
        name=dataset.name,
        split=split,
        fingerprint=fingerprint(samples, pixels=not dataset.generated),
        generated=dataset.generated,
        images=len(samples),
        people=None if np.isnan(truth).all() else float(np.nansum(truth)),
        scenes=len(set(scenes) - {None}) or None,
        near_ignore=near_ignore,
        density_cuts=levels.cuts,
        resampled_by=resampling_unit(scenes),
        notes=dataset.notes.facts,
    )
    exhibitors = {
        name: Exhibitor(live[name].predictions, tally, live[name].role == "model")
        for name, tally in tallies.items()
    }
    totals_only = [
        name
        for name, model in exhibitors.items()
        if model.competes and "count" in model.tally.gives and not model.tally.locates
    ]
    gallery, problems = (
        write_gallery(folder, samples, exhibitors, levels, settings) if folder else ([], [])
    )
    said = [*warnings, *caveats(dataset, samples, data, levels, totals_only), *problems]
    return Results(
        provenance=provenance,
        data=data,
        settings=settings,
        warnings=list(dict.fromkeys(said)),
        models=models,
        comparisons=comparisons,
        images=levels.images,
        gallery=gallery,
    )


def _stream(
    samples: Sequence[Sample],
    settings: Scoring,
    entries: Mapping[str, Entry],
    tallies: dict[str, Tally],
    models: Mapping[str, ModelResult],
) -> int:
    """Fill the tallies, dropping any that fails; returns the people near ignore regions."""
    near_ignore = 0
    images: Iterable[Sample] = samples
    if len(samples) * len(tallies) > _QUIET_UP_TO:
        images = track(samples, "scoring", len(samples))
    for index, sample in enumerate(images):
        truth = Truth(sample, settings)
        near_ignore += truth.near_ignore()
        for name in list(tallies):
            try:
                tallies[name].add(index, truth, entries[name].predictions(sample))
            except Exception as error:  # a plug-in may raise anything
                cause = (
                    error if isinstance(error, BenchError) else f"{type(error).__name__}: {error}"
                )
                models[name].status, models[name].reason = "failed", f"{sample.id}: {cause}"
                del tallies[name]
    return near_ignore


def _summarise(
    samples: Sequence[Sample],
    settings: Scoring,
    levels: Levels,
    tallies: Mapping[str, Tally],
    models: dict[str, ModelResult],
) -> list[Comparison]:
    """Fill in each model's metrics, overall and per level, and compare the models."""
    roles = {name: models[name].role for name in tallies}
    truth = true_counts(samples)
    groups = {"all": np.arange(len(samples))} | {
        f"{split}.{name}": images
        for split, members in levels.members.items()
        for name, images in members.items()
    }
    comparisons = []
    for level, images in groups.items():
        part = [samples[index] for index in images.tolist()]
        bootstrap = Bootstrap([s.scene for s in part], settings.resamples, settings.seed)
        draws = {name: tally.draws(images, bootstrap) for name, tally in tallies.items()}
        for name, tally in tallies.items():
            scores = _scores(draws[name], tally, images)
            if level == "all":
                models[name] = models[name].model_copy(update=scores | _details(tally))
                continue
            split, _, part_name = level.partition(".")
            models[name].congestion.setdefault(split, {})[part_name] = Level(
                images=len(images),
                people=float(truth[images].sum()),
                resampled_by=bootstrap.by,
                **scores.pop("metrics"),
                **scores,
            )
        labelled = {"mae": sum(sample.count is not None for sample in part)}
        if level == "all":
            labelled["ap50"] = sum(sample.boxes is not None for sample in part)
            labelled["miou"] = sum(sample.mask is not None for sample in part)
        for metric, count in labelled.items():
            having = {name: each[metric] for name, each in draws.items() if metric in each}
            units = min(bootstrap.units, max(count, 2))
            comparisons += compare(
                having, roles, metric=metric, level=level, images=count, units=units
            )
    return comparisons


def _scores(draws: Mapping[str, Draws], tally: Tally, images: Indices) -> dict[str, Any]:
    metrics = {metric: value_of(each) for metric, each in draws.items()}
    return {
        "metrics": metrics,
        "intervals": {metric: ends for metric, each in draws.items() if (ends := interval(each))},
        "undefined": {m: tally.why_undefined(m, images) for m in metrics if metrics[m] is None},
    }


def _details(tally: Tally) -> dict[str, Any]:
    upsampled, native, valid = tally.ious()
    return {
        "class_iou": upsampled,
        "class_iou_native": native,
        "valid_iou": valid,
        "counts": nullable(tally.counts) if "count" in tally.gives else [],
        "curves": tally.curves(),
    }
