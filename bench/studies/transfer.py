"""The congestion paper's Table 3: models by training set, on one test set."""

from collections.abc import Iterator, Mapping

from bench.records.results import Figure, Results, Study, Table
from bench.studies.evidence import Row, certainty, metric_cells, study, values_of

FIGURES = tuple(
    Figure(title=title, kind="bar", table="transfer", x="trained_on", y=metric, series="model")
    for metric, title in (("rel_mae", "Error by training set"), ("ap50", "AP50 by training set"))
)


def transfer_study(results: Results, cells: Mapping[str, tuple[str, str]]) -> Study:
    """`cells` gives each entry's model and the set that it was trained on."""
    baselines = {n: (n, None) for n, m in results.models.items() if m.role == "baseline"}
    rows: list[Row] = [
        {"model": model, "trained_on": source} | scores
        for name, (model, source) in [*cells.items(), *baselines.items()]
        if (scores := metric_cells(results.models[name], "ap50", "rel_mae", "mae", "miou"))
    ]
    table = Table(title=f"Tested on {results.data.name} (the paper's Table 3)", rows=rows)
    return study("Transfer", _findings(results, cells), {"transfer": table}, FIGURES)


def _findings(results: Results, cells: Mapping[str, tuple[str, str]]) -> Iterator[str]:
    errors = values_of(results, "mae")
    for model in dict.fromkeys(model for model, _ in cells.values()):
        own = [name for name in errors if name in cells and cells[name][0] == model]
        if not own:
            continue
        best, *rest = sorted(own, key=errors.__getitem__)
        others = [
            f"{errors[other]:.2f} on {cells[other][1]} ({certainty(results, best, other)})"
            for other in rest
        ]
        lead = f"{model} has an MAE of {errors[best]:.2f} when trained on {cells[best][1]}"
        yield f"{lead}, against {', '.join(others)}." if others else f"{lead}."
