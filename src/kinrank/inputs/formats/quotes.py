"""Tells quotes that enclose a cell from quotes that are part of its text, as in `27" monitor`."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from kinrank.inputs.formats.lines import MAX_LINE, numbered_lines

# Programs that write these separators quote their cells, and prose is full of them.
_ALWAYS_QUOTED = ",; "
_WHOLLY_QUOTED = '^"(?:[^"]|"")*" *$'


def quotes_are_text(path: Path, name: str, delimiter: str, width: int, lines_above: int) -> bool:
    """Whether a cell opens a quote that it does not close, though each line is one whole row.

    Tab-separated files are often written with no quoting at all. Read as CSV, a title that starts
    with a quote would then swallow the rows down to the next one.
    """
    if delimiter in _ALWAYS_QUOTED or width == 1:
        return False
    edge = re.escape(delimiter) + r"\r\n"
    stray = re.compile(rf'"(?<![^{edge}]")(?!(?:[^"{edge}]|"")*+" *(?![^{edge}]))')
    return any(map(stray.search, whole_lines(path))) and all(
        number <= lines_above or is_row(line, delimiter, width)
        for number, line in numbered_lines(path, name)
    )


def is_row(line: str, delimiter: str, width: int) -> bool:
    """Whether the line is blank, or has one cell for each column if its quotes are ignored."""
    return line.count(delimiter) == width - 1 or not line.replace(delimiter, "").strip()


def unquoted(cells: pl.Series) -> pl.Series:
    """Drop the quotes around a whole cell, so that it reads as it would in any other file."""
    inner = cells.str.strip_chars_end(" ").str.strip_prefix('"').str.strip_suffix('"')
    return inner.str.replace_all('""', '"').zip_with(cells.str.contains(_WHOLLY_QUOTED), cells)


def whole_lines(path: Path) -> Iterator[str]:
    """The file's text in large pieces that end where a line does."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        while piece := file.read(MAX_LINE):
            yield piece + file.readline(MAX_LINE)
