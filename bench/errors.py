"""The one error that users are meant to see."""

from collections.abc import Iterable


class BenchError(Exception):
    """Bad input. The message names the file, the cause and the fix; commands exit with 2."""


def listed(names: Iterable[object], most: int = 5) -> str:
    """Join names for a message: `a, b, c and 12 more`."""
    items = [str(name) for name in names]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
