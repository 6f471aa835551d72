"""Prints results as Markdown."""

from collections.abc import Iterable

Row = dict[str, str]


def print_table(rows: Iterable[Row]) -> list[Row]:
    """Prints each row as soon as it is known, and returns them all."""
    printed: list[Row] = []
    for row in rows:
        if not printed:
            print("\n| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(row.values()) + " |", flush=True)
        printed.append(row)
    return printed
