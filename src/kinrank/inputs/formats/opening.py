"""Opens a path or a table as a `Source`. Every reader starts here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl
import pyarrow as pa

from kinrank.inputs.formats.delimited import open_delimited
from kinrank.inputs.formats.excel import open_workbook
from kinrank.inputs.formats.frames import open_frame, open_parquet
from kinrank.inputs.formats.header import MAX_COLUMNS
from kinrank.inputs.formats.jsonlines import open_json_lines
from kinrank.inputs.formats.options import NO_OPTIONS, FileOptions
from kinrank.inputs.formats.source import Source, Wanted

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PACKED_STARTS = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9")


def open_source(
    source: object, wanted: Wanted, nested: str | None = None, options: FileOptions = NO_OPTIONS
) -> Source:
    """Open a path or a table. The `wanted` names distinguish the header from a title above it.

    If the column called `nested` holds objects, a column for each of their fields replaces it.
    """
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        with _as_value_error(name):
            opened = _open_file(Path(name).absolute(), name, wanted, nested)
    else:
        with _as_value_error("the table"):
            opened = open_frame(source, nested)
    if len(opened.headers) > MAX_COLUMNS:
        raise ValueError(
            f"{opened.name} has more than {MAX_COLUMNS:,} columns, the limit. Remove some."
        )

    def read(numbers: list[int]) -> Iterator[list[pl.Series]]:
        with _as_value_error(opened.name):
            yield from opened.read(numbers)

    return replace(opened, read=read)


def _open_file(path: Path, name: str, wanted: Wanted, nested: str | None) -> Source:
    if path.is_dir():
        raise ValueError(f"{name} is a folder. Give the path of one file.")
    if not path.exists():
        raise ValueError(f"{name} does not exist. Give the path of a local file.")
    if not path.is_file():
        raise ValueError(f"{name} is a pipe or a device. Save its contents to a file first.")
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        return open_parquet(path, name, nested)
    if start.startswith(_WORKBOOK_STARTS):
        return open_workbook(path, name, wanted)
    if start.startswith(_PACKED_STARTS):
        raise ValueError(f"{name} is compressed. Unpack it first, or save it as Parquet.")
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    if is_json or start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b'{"'):
        return open_json_lines(path, name, nested)
    return open_delimited(path, name, wanted)


@contextmanager
def _as_value_error(name: str) -> Iterator[None]:
    """Turn an error from the system, Arrow or Polars into a ValueError that names the file."""
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise ValueError(
            f"{name} cannot be read ({reason}). Check that it is whole and open to you, "
            "or export it again."
        ) from None
