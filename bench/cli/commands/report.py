"""`bench report`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(report)


def report(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="Run folders or results.json files, oldest first."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: report.html in the last run's folder."),
    ] = None,
    tables: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write each table as CSV, Markdown and LaTeX."),
    ] = None,
) -> None:
    """Rebuild a run's HTML report; several runs add the trend."""
    from bench.report.html import write_report, write_tables

    print(write_report(runs, out))
    if tables:
        write_tables(runs, tables)
        print(tables)
