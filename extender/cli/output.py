"""Printing. Names come from users and clusters, so none is trusted to be plain text."""

import json
from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """With control characters, and so terminal escapes, spelled out."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str | int]]) -> None:
    """Never narrowed to the terminal, since a class id cut short is of no use."""
    # Not rich's own table, which takes seconds over a row for each of 5,000 nodes.
    from rich.cells import cell_len

    table = [headings, *rows]
    columns = []
    for cells in zip(*table, strict=True):
        texts = [one_line(str(cell)) for cell in cells]
        width, numeric = max(map(cell_len, texts)), any(isinstance(cell, int) for cell in cells)
        padded = ((text, " " * (width - cell_len(text))) for text in texts)
        columns.append([padding + text if numeric else text + padding for text, padding in padded])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def print_section(heading: str, lines: Iterable[str]) -> None:
    """Nothing if there are no lines."""
    if listed := [f"  {one_line(line)}" for line in lines]:
        print(f"\n{heading}:", *listed, sep="\n")


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def first_few(names: Sequence[str], total: int = 0, shown: int = 3) -> str:
    more = max(total, len(names)) - len(names[:shown])
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more else "") or "-"


def hit_rate(hits: int, misses: int) -> str:
    return f"{hits / (hits + misses):.1%}" if hits + misses else "none yet"
