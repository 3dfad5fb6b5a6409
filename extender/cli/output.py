"""Printing. Names come from users and clusters, so none is trusted to be plain text."""

import json
from collections.abc import Iterable, Sequence


class Failure(Exception):
    """The command could not do its work, through no fault in its input."""


def printable(text: str) -> str:
    """With control characters, and so terminal escapes, spelled out."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str | int]]) -> None:
    """Never narrowed to the terminal, since a class id cut short is of no use."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
        for column, cell in zip(table.columns, row, strict=True):
            if isinstance(cell, int):
                column.justify = "right"
    console = Console(width=10_000)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def hit_rate(hits: int, misses: int) -> str:
    return f"{hits / (hits + misses):.1%}" if hits + misses else "none yet"
