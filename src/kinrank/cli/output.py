"""How commands print and write."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import polars as pl

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # a terminal would obey these


def say(message: str) -> None:
    """Progress and warnings go to standard error, so that results can be piped."""
    print(message, file=sys.stderr, flush=True)


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    text: Sequence[int] = (0,),
    spaced: bool = True,
) -> None:
    """The columns numbered in `text` hold words, and the rest numbers.

    A table of words alone has a gap between its rows, unless it is not `spaced`.
    """
    prose = spaced and set(text) == set(range(len(headers)))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, leading=int(prose), pad_edge=False)
    for i, header in enumerate(headers):
        table.add_column(
            Text(_CONTROLS.sub(" ", header)),
            justify="left" if i in text else "right",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(_CONTROLS.sub(" ", cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 120).print(table)


def as_text(frame: "pl.DataFrame") -> "pl.DataFrame":
    """Mark the text that a spreadsheet would run as a formula. A negative number is not one."""
    import polars as pl

    text = pl.col(pl.String)
    marked = text.str.replace(r"^[=+\-@\t\r]", "'$0")
    is_number = text.str.contains(r"^-\d+(\.\d+)?(e[-+]\d+)?$")
    return frame.with_columns(pl.when(is_number).then(text).otherwise(marked))


def write_csv(frame: "pl.DataFrame", path: Path) -> None:
    as_text(frame).write_csv(path)
