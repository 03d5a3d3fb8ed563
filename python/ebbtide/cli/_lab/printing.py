"""Lines and tables for people."""

from collections.abc import Sequence

import click

from ebbtide.cli._output import printable


def echo(text: str, *, bold: bool = False) -> None:
    click.secho(printable(text), bold=bold or None)


def table(rows: Sequence[Sequence[str]], *, indent: str = "  ", of_text: bool = False) -> None:
    """The first column is flush left. So are the others, if they are not of numbers."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        padded = map(str.ljust if of_text else str.rjust, cells, widths)
        echo(indent + "  ".join([label.ljust(first), *padded]).rstrip())


def interval(found: dict[str, float], digits: int) -> str:
    return "{mean:+.{0}f} [{low:+.{0}f}, {high:+.{0}f}]".format(digits, **found)
