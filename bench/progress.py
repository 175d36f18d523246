"""Progress bars and notes, on standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

T = TypeVar("T")

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def note(message: str) -> None:
    """Tell the user something while work goes on."""
    _console.print(message, soft_wrap=True)


@contextmanager
def progress_bar(label: str, total: int, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Show a bar with the time left; yields a function that takes the amount done so far."""
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=_console,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not shown,
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


def track(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Iterate with a progress bar."""
    with progress_bar(label, total) as show:
        for done, item in enumerate(items, 1):
            show(done)
            yield item
