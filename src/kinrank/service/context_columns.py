"""The columns in which an exported log holds its rankings' contexts."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from kinrank.inputs.cells.contexts import as_cell
from kinrank.inputs.context import MOST_FIELDS, Fields, field_key


class ContextColumns:
    """A column for each field that ever has a value, named as the field was first spelled.

    A log with more than `MOST_FIELDS` of them could not be read, so the least used are left out.
    """

    def __init__(self, contexts: Iterable[Fields | None]) -> None:
        spellings = Counter(name for context in contexts for name in _known(context))
        keys: dict[str, int] = {}
        uses: Counter[int] = Counter()
        headers: dict[int, str] = {}
        for name, count in spellings.items():
            # Arrow, which writes Parquet, cannot have a null character in a column's name.
            written = name.strip().replace("\0", "\N{REPLACEMENT CHARACTER}")
            key = keys[name] = field_key(written)
            uses[key] += count
            headers.setdefault(key, f"context.{written}")
        kept = {key for key, _ in uses.most_common(MOST_FIELDS)}
        places = {key: place for place, key in enumerate(key for key in headers if key in kept)}
        self.names = [headers[key] for key in places]
        self.left_out = len(uses) - len(kept)
        self._places = {name: places[key] for name, key in keys.items() if key in kept}

    def cells(self, context: Fields | None) -> list[str | None]:
        """A context's cell in each column."""
        values: list[Any] = [None] * len(self.names)
        for name, value in _known(context).items():
            if (place := self._places.get(name)) is not None:
                # One context can spell a field in two ways, and the field then has both values.
                earlier = values[place]
                values[place] = value if earlier is None else _texts(earlier) + _texts(value)
        return [as_cell(value) for value in values]


def _known(context: Fields | None) -> Fields:
    return {name: value for name, value in (context or {}).items() if value is not None}


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return value
    return [value if isinstance(value, str) else json.dumps(value)]
