"""JSON Lines. Cells are passed on as text, since a key may hold 7 in one row and "a7" later."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from kinrank.inputs.formats.header import MAX_COLUMNS
from kinrank.inputs.formats.lines import numbered_lines
from kinrank.inputs.formats.source import Source

_BATCH_LINES = 20_000


def open_json_lines(path: Path, name: str) -> Source:
    keys: dict[str, None] = {}
    # A key may first appear on the last line.
    for row in _objects(path, name):
        keys.update(dict.fromkeys(row))
        if len(keys) > MAX_COLUMNS:
            break
    headers = tuple(keys)

    def read(numbers: list[int]) -> Iterator[list[pl.Series]]:
        objects = _objects(path, name)
        while rows := list(islice(objects, _BATCH_LINES)):
            yield [
                pl.Series([_text(row.get(headers[number])) for row in rows], dtype=pl.String)
                for number in numbers
            ]

    return Source(name, headers, read, lambda record: f"line {record + 1}")


def _objects(path: Path, name: str) -> Iterator[dict[str, object]]:
    for number, line in numbered_lines(path, name):
        try:
            row = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise ValueError(
                f"{name}, line {number}: this is not a JSON object. JSON Lines has one whole "
                'object on each line, such as {"id": 7, "price": 2.5}.'
            )
        yield row


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if value != value:  # NaN, which Python writes for an empty cell of pandas.
        return None
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)
