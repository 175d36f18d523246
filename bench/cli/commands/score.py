"""`bench score`."""

from typing import Annotated

import typer

from bench.cli import options
from bench.cli.options import option


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("score")(score)


def score(
    data: Annotated[
        str, option(metavar="PATH", help="A dataset's root, a split's folder or a file of labels.")
    ],
    predictions: Annotated[
        list[str],
        option(metavar="[NAME=]FILE...", help="Files or folders of predictions; may be repeated."),
    ],
    more: Annotated[list[str] | None, typer.Argument(metavar="FILE", hidden=True)] = None,
    split: options.Split = None,
    format: options.Format = None,
    people: options.People = None,
    person_class: Annotated[
        list[str] | None,
        option(
            metavar="[NAME=]CLASS",
            help="A class in the predictions that is people, if in doubt; may be repeated.",
        ),
    ] = None,
    pair_by: Annotated[
        str | None,
        option(metavar="id|name", help="What the predictions' image ids are, if in doubt."),
    ] = None,
    scoring: options.ScoringChanges = None,
    out: options.RunFolder = None,
) -> None:
    """Score other tools' predictions, and report on them.

    It reads COCO results JSON, a folder of YOLO or VisDrone text or of .npy density maps, and a
    CSV of counts, points or boxes.
    """
    from bench.config import parse_changes
    from bench.runner.score import score

    options.show(
        score(
            data,
            [*predictions, *(more or ())],
            split=split,
            format=format,
            people=people,
            person_classes=person_class,
            pair_by=pair_by,
            scoring=parse_changes(scoring or ()),
            out=out,
        )
    )
