"""The HTML report."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from bench.files import atomic_write
from bench.records.reading import read_results, results_file
from bench.report.tables import leaderboard


def write_report(folders: Sequence[Path], out: Path | None = None) -> Path:
    """Write the report of the last run; by default as report.html in its folder."""
    sheet = leaderboard(read_results(folders[-1]))
    lines = [[column.label for column in sheet.columns]]
    lines += [[f"{cell.text} {cell.spread}" for cell in row] for row in sheet.rows]
    body = "".join("<tr>" + "".join(f"<td>{escape(text)}" for text in line) for line in lines)
    out = out or results_file(folders[-1]).with_name("report.html")
    atomic_write(out, f'<!doctype html><meta charset="utf-8"><table>{body}</table>')
    return out
