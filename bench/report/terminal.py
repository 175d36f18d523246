"""A run's results in the terminal."""

from bench.records.results import Results
from bench.report import tables
from bench.report.console import say, show
from bench.report.labels import counted
from bench.report.standings import HEADLINE


def print_results(results: Results) -> None:
    """Print the tables, the studies, the models that did not run and the warnings."""
    data = results.data
    people = "" if data.people is None else f", {counted(data.people, 'person', 'people')}"
    generated = " (not real footage)" if data.generated else ""
    say(f"{data.name}, {data.split}{generated}: {counted(data.images, 'image')}{people}")
    show(tables.leaderboard(results).with_intervals_on("MAE", "AP50", "mIoU"))
    for split, metric in (("density", "mae"), *HEADLINE.items()):
        show(tables.by_level(results, split, metric).with_intervals_on())
    show(tables.published(results))
    show(tables.seeds(results))
    for key, study in results.studies.items():
        say()
        say(f"{study.title}: {study.summary}" if study.summary else study.title)
        # The congestion study's first table is the one by level above.
        if key != "congestion" and study.tables:
            show(tables.study_table(key, next(iter(study.tables.values()))))
    notes = [
        f"{model.status}: {name}: {model.reason or 'no reason recorded'}"
        for name, model in results.models.items()
        if model.status != "ok"
    ] + [f"warning: {warning}" for warning in results.warnings]
    if notes:
        say()
    for note in notes:
        say(note, indent="  ")
