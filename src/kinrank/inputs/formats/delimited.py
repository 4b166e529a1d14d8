"""CSV and other delimited text.

Arrow parses the body, for speed. Python's `csv`, which reads the same dialect and counts lines,
reads the first rows, and goes over the file again when a message needs a line number.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from kinrank.inputs.formats.header import HEAD_ROWS, Header, find_header
from kinrank.inputs.formats.lines import MAX_LINE, numbered_lines
from kinrank.inputs.formats.source import BATCH_ROWS, Source, Wanted

SEPARATORS = "\t;,|:"
BLOCK_BYTES = 2 * MAX_LINE

# In `1, "a"`, the space keeps both parsers from seeing a quoted cell.
_SPACED_QUOTES = '^ +"(.*)" *$'


def open_delimited(path: Path, name: str, wanted: Wanted) -> Source:
    lines = [line for _, line in islice(numbered_lines(path, name), HEAD_ROWS)]
    if not any(line.strip() for line in lines):
        raise ValueError(f"{name} is empty. It needs a header and some rows.")
    # The comma comes first so that it wins a tie, as in a file of one column.
    guesses = [_Guess.of(lines, separator, wanted) for separator in "," + SEPARATORS]
    best = max(guesses, key=lambda guess: guess.score)
    body = _Body(path, name, best.separator, len(best.header.names), best.lines_above)
    return Source(
        name,
        best.header.names,
        body.read,
        body.place,
        has_header=best.header.present,
        separator=best.separator,
    )


@dataclass(frozen=True)
class _Guess:
    """The result of parsing the first lines with one candidate separator."""

    separator: str
    header: Header
    lines_above: int
    score: tuple[int, int]

    @classmethod
    def of(cls, lines: list[str], separator: str, wanted: Wanted) -> "_Guess":
        reader = csv.reader(lines, delimiter=separator)
        rows, ends = [], [0]
        with suppress(csv.Error):  # The wrong separator can make a cell too long.
            for row in reader:
                rows.append([re.sub(_SPACED_QUOTES, r"\1", cell) for cell in row])
                ends.append(reader.line_num)
        header = find_header(rows, wanted)
        width = len(header.names)
        alike = sum(len(row) == width for row in rows) if width > 1 else 0
        return cls(separator, header, ends[header.end], (header.matches, alike))


@dataclass(frozen=True)
class _Body:
    """The rows below the header."""

    path: Path
    name: str
    separator: str
    width: int
    lines_above: int

    def read(self, numbers: list[int]) -> Iterator[list[pl.Series]]:
        pending: list[pa.RecordBatch] = []
        rows, checked = 0, False
        for block in self._blocks():
            # Arrow lets a quote that is never closed swallow the lines below it.
            if not checked and any(b"\n" in cells.buffers()[2].to_pybytes() for cells in block):
                self._check()
                checked = True
            pending.append(block.select(numbers))
            rows += block.num_rows
            if rows >= BATCH_ROWS:
                yield _columns(pending)
                pending, rows = [], 0
        if pending:
            yield _columns(pending)

    def place(self, record: int) -> str:
        return f"line {next(islice(self._row_starts(strict=False), record, None))}"

    def _blocks(self) -> Iterator[pa.RecordBatch]:
        if next(self._row_starts(strict=False), None) is None:
            return
        with self.path.open(encoding="utf-8", errors="surrogateescape", newline="") as text:
            above = "".join(islice(text, self.lines_above)).encode()
        names = [str(i) for i in range(self.width)]
        try:
            with pa.OSFile(str(self.path)) as file:
                file.seek(len(above))
                yield from arrow_csv.open_csv(
                    file,
                    arrow_csv.ReadOptions(
                        column_names=names, block_size=BLOCK_BYTES, use_threads=False
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self.separator,
                        newlines_in_values=True,
                        invalid_row_handler=lambda row: (
                            "error" if row.text.replace(self.separator, "").strip() else "skip"
                        ),
                    ),
                    arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
                )
        except pa.ArrowInvalid:
            self._check()
            raise

    def _check(self) -> None:
        for _ in self._row_starts(strict=True):
            pass

    def _row_starts(self, *, strict: bool) -> Iterator[int]:
        """The line number at which each of Arrow's rows starts. Raises at a malformed row."""
        lines = islice(numbered_lines(self.path, self.name), self.lines_above, None)
        reader = csv.reader((line for _, line in lines), delimiter=self.separator, strict=strict)
        start = self.lines_above + 1
        try:
            for row in reader:
                if len(row) == self.width:
                    yield start
                elif any(cell.strip() for cell in row):
                    raise ValueError(
                        f"{self.name}, line {start}: expected {self.width} cells, found "
                        f"{len(row)}. Remove the line if it is not data, or give it one cell for "
                        f"each column, with quotes around any that contains {self.separator!r}."
                    )
                start = self.lines_above + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f"{self.name}, line {start}: a quote is out of place, or a cell is too long "
                f'({error}). Close each quoted cell, and write a quote inside it as "".'
            ) from None


def _columns(blocks: list[pa.RecordBatch]) -> list[pl.Series]:
    return [
        cells.str.replace(_SPACED_QUOTES, "$1") if cells.str.starts_with(" ").any() else cells
        for cells in pl.DataFrame(pa.Table.from_batches(blocks))
    ]
