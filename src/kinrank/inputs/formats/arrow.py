"""Arrow's columns as Polars's, including the types that Polars cannot hold."""

from typing import Any

import polars as pl
import pyarrow as pa


def from_arrow(cells: Any) -> pl.Series:
    kind = cells.type
    if kind == pa.uuid():
        digits = pl.Series(cells.cast(pa.binary(16))).bin.encode("hex")
        return digits.str.replace("^(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")
    if isinstance(kind, pa.BaseExtensionType):
        return from_arrow(cells.cast(kind.storage_type))
    if _polars_holds(kind):
        return pl.Series(cells)
    # Text keeps every digit of a whole number, which may be an id.
    text = pl.Series(cells.cast(pa.string()))
    return text.cast(pl.Float64) if pa.types.is_decimal(kind) and kind.scale else text


def is_readable(kind: Any) -> bool:
    """Whether `from_arrow` can convert a column of this type."""
    try:
        from_arrow(pa.nulls(1, kind))
    except (pa.ArrowException, pl.exceptions.PolarsError):
        return False
    return True


def to_stream(frame: pl.DataFrame) -> Any:
    """A buffer for another process: far smaller than a frame's pickle, and quicker to make."""
    table, sink = frame.to_arrow(compat_level=pl.CompatLevel.newest()), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_table(table)
    return sink.getvalue()


def from_stream(buffer: Any) -> pl.DataFrame:
    return pl.DataFrame(pa.ipc.open_stream(buffer).read_all())


def _polars_holds(kind: Any) -> bool:
    # Polars panics at this type, and prints a backtrace, so it must not even be tried.
    if _has_decimal256(kind):
        return False
    try:
        pl.Series(pa.nulls(0, kind))
    except pl.exceptions.PolarsError:
        return False
    return True


def _has_decimal256(kind: Any) -> bool:
    inner = [kind.field(number).type for number in range(kind.num_fields)]
    inner += [getattr(kind, part) for part in ("value_type", "storage_type") if hasattr(kind, part)]
    return pa.types.is_decimal256(kind) or any(map(_has_decimal256, set(inner)))
