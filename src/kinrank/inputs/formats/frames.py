"""Typed tables: Parquet files, and pandas, Polars and Arrow tables."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from narwhals.dependencies import is_pandas_dataframe
from pyarrow import parquet

from kinrank.inputs.formats.nested import as_text, object_fields, struct_fields
from kinrank.inputs.formats.source import BATCH_ROWS, Source
from kinrank.inputs.labels import fold

_NAME = "the table"


def open_parquet(path: Path, name: str, nested: str | None) -> Source:
    # Arrow gets an open file, so that it cannot mistake the path for a URL.
    with pa.OSFile(str(path)) as file:
        schema = parquet.ParquetFile(file).schema_arrow
    structs = {f.name for f in schema if fold(f.name) == nested and pa.types.is_struct(f.type)}

    def spread(stored: str, table: Any) -> dict[str, pl.Series]:
        cells = _from_arrow(table[stored])
        return dict(struct_fields(stored, cells)) if stored in structs else {stored: cells}

    origins = [
        (header, stored)
        for stored in schema.names
        for header in (spread(stored, schema.empty_table()) if stored in structs else [stored])
    ]
    headers = tuple(header for header, _ in origins)
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [n for n, header in enumerate(headers) if header in levels and header[:2] != "__"]

    def read(numbers: list[int]) -> Iterator[list[pl.Series]]:
        chosen = [origins[number] for number in numbers]
        names = list(dict.fromkeys(stored for _, stored in chosen))
        with pa.OSFile(str(path)) as file:
            # Buffered reading keeps memory flat, however large the row groups are.
            reader = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            for batch in reader.iter_batches(BATCH_ROWS, columns=names):
                columns = {stored: spread(stored, batch) for stored in names}
                yield [columns[stored][header] for header, stored in chosen]

    return Source(name, headers, read, typed=True, index=tuple(index))


def open_frame(table: Any, nested: str | None) -> Source:
    levels: list[int] = []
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
        return _from_arrow(cells)
    if hasattr(cells, "sparse"):
        cells = cells.sparse.to_dense()
    try:
        arrow = pa.array(cells, from_pandas=True)
        if not isinstance(arrow.type, pa.BaseExtensionType):
            return pl.Series(arrow)
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    # Arrow has no type for this pandas column: it mixes 7 and "a7", say, or holds UUIDs.
    pairs = zip(cells, cells.isna(), strict=True)
    return pl.Series([None if empty else _text(cell) for cell, empty in pairs], dtype=pl.String)


def _from_arrow(cells: Any) -> pl.Series:
    if cells.type != pa.uuid():
        return pl.Series(cells)
    digits = pl.Series(cells.cast(pa.binary(16))).bin.encode("hex")
    return digits.str.replace("^(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
