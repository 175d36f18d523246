"""The congestion paper's Fig. 4: accuracy against the amount of training data."""

from collections.abc import Iterator, Mapping

from bench.records.results import Figure, Results, Study, Table
from bench.studies.evidence import Row, certainty, metric_cells, study, values_of

Cells = Mapping[str, tuple[str, int, float]]

FIGURES = tuple(
    Figure(
        title=f"{label} against training {amount}",
        kind="line",
        table="sizes",
        x=amount,
        y=metric,
        series="model",
        x_title=f"Training {amount}",
    )
    for metric, label in (("rel_mae", "Error"), ("recall", "Recall"))
    for amount in ("images", "people")
)


def data_size_study(results: Results, cells: Cells) -> Study:
    """`cells` gives each entry's model, and the images and people that it was trained on."""
    cells = dict(sorted(cells.items(), key=lambda item: item[1]))
    rows: list[Row] = [
        Row(model=model, images=images, people=people) | scores
        for name, (model, images, people) in cells.items()
        if (
            scores := metric_cells(results.models[name], "rel_mae", "mae", "recall", "ap50", "miou")
        )
    ]
    table = Table(title="Accuracy by amount of training data (the paper's Fig. 4)", rows=rows)
    return study("Training data", _findings(results, cells), {"sizes": table}, FIGURES)


def _findings(results: Results, cells: Cells) -> Iterator[str]:
    errors = values_of(results, "mae")

    def described(name: str) -> str:
        _, images, people = cells[name]
        return f"{errors[name]:.2f} with {images:,} images ({people:,.0f} people)"

    for model in dict.fromkeys(cell[0] for name, cell in cells.items() if name in errors):
        least, *more = [name for name in cells if name in errors and cells[name][0] == model]
        if more:
            gap = certainty(results, least, more[-1])
            yield f"{model}'s MAE goes from {described(least)} to {described(more[-1])}: {gap}."
        else:
            yield f"{model}'s MAE is {described(least)}."
