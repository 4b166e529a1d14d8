"""Tables in memory: those of pandas, Polars and Arrow."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from narwhals.dependencies import is_pandas_dataframe

from kinrank.inputs.formats.arrow import from_arrow, is_readable
from kinrank.inputs.formats.nested import as_text, object_fields, struct_fields
from kinrank.inputs.formats.source import BATCH_ROWS, Source
from kinrank.inputs.labels import fold

_NAME = "the table"


def open_frame(table: Any, nested: str | None) -> Source:
    levels: list[int] = []
    unreadable: dict[str, str] = {}
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        headers, columns = table.columns, table.get_columns()
    elif is_pandas_dataframe(table):
        levels = [i for i, level in enumerate(table.index.names) if _is_own(level, table)]
        headers = [str(table.index.names[i]) for i in levels] + [str(c) for c in table.columns]
        columns = [table.index.get_level_values(i) for i in levels]
        columns += [cells for _, cells in table.items()]
    elif hasattr(table, "__arrow_c_stream__"):
        arrow = pa.table(table)
        unreadable = {f.name: str(f.type) for f in arrow.schema if not is_readable(f.type)}
        arrow = arrow.drop_columns(list(unreadable))
        headers, columns = arrow.column_names, arrow.columns
    else:
        raise ValueError(
            "source must be a file's path, or a pandas, Polars or Arrow table, "
            f"not {type(table).__name__}."
        )
    for number, header in reversed(list(enumerate(headers))):
        if fold(header) == nested and (fields := _fields(header, columns[number])):
            headers[number : number + 1], columns[number : number + 1] = fields, fields.values()
    kinds = [str(getattr(cells, "dtype", "")) for cells in columns]

    def read(numbers: list[int]) -> Iterator[list[pl.Series]]:
        chosen = [_series(columns[number]) for number in numbers]
        for start in range(0, len(chosen[0]), BATCH_ROWS):
            yield [cells.slice(start, BATCH_ROWS) for cells in chosen]

    return Source(
        _NAME,
        tuple(headers),
        read,
        typed=True,
        index=tuple(range(len(levels))),
        categorical=tuple(n for n, kind in enumerate(kinds) if kind == "category"),
        unreadable=unreadable,
    )


def _is_own(level: object, table: Any) -> bool:
    """Whether a level of a pandas index has a name that is not also a column's."""
    return level is not None and level not in table.columns


def _fields(header: str, cells: Any) -> dict[str, pl.Series]:
    """A column for each field, if the cells are structs or Python mappings."""
    if str(getattr(cells, "dtype", "")).lower() != "object":
        series = _series(cells)
        return dict(struct_fields(header, series)) if series.dtype == pl.Struct else {}
    rows = [dict(object_fields(header, c)) if isinstance(c, Mapping) else {} for c in cells]
    return {
        name: pl.Series([as_text(_plain(row.get(name))) for row in rows], dtype=pl.String)
        for name in dict.fromkeys(name for row in rows for name in row)
    }


def _plain(value: object) -> object:
    """pandas holds a list as an array, and has a missing value of its own."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return None if type(value).__name__ == "NAType" else value


def _series(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        if cells.dtype != pl.Object:
            return cells
        return pl.Series([None if cell is None else _text(cell) for cell in cells], dtype=pl.String)
    if isinstance(cells, pa.ChunkedArray):
        return from_arrow(cells)
    if hasattr(cells, "sparse"):
        cells = cells.sparse.to_dense()
    try:
        arrow = pa.array(cells, from_pandas=True)
        if not isinstance(arrow.type, pa.BaseExtensionType):
            return from_arrow(arrow)
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    # Arrow has no type for this pandas column: it mixes 7 and "a7", say, or holds UUIDs.
    pairs = zip(cells, cells.isna(), strict=True)
    return pl.Series([None if empty else _text(cell) for cell, empty in pairs], dtype=pl.String)


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
