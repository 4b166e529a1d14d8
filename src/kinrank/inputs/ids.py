"""Ids of items and users, and the rows that stand for them in arrays."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

from kinrank.inputs import checks

Id = str | int

LONGEST_ID = 1000
_LONGEST_INTEGER = 10**LONGEST_ID


def as_id(field: str, value: object) -> Id:
    """The value as plain text or a plain integer."""
    if type(value) is int and abs(value) < _LONGEST_INTEGER:
        return value
    if isinstance(value, str):
        if 0 < len(value) <= LONGEST_ID:
            return str(value)
        raise ValueError(
            f"{field} must have 1 to {LONGEST_ID:,} characters, not {checks.show(value)}"
        )
    if isinstance(value, Integral) and not isinstance(value, bool):
        if abs(int(value)) < _LONGEST_INTEGER:
            return int(value)
        raise ValueError(f"{field} must have at most {LONGEST_ID:,} digits")
    raise ValueError(f"{field} must be text or an integer, not {checks.show(value)}")


def key_of(field: str, value: object) -> str:
    """What ids are compared by: 7 and "7" have one key, and "007" another."""
    return str(value) if type(value) is int else str(as_id(field, value))


def one_or_many(field: str, value: object) -> list[object]:
    """A single id, or a collection of them, as a list."""
    if isinstance(value, (str, int, bytes)) or not isinstance(value, Iterable):
        return [value]
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        raise ValueError(f"{field} must be an id or a list of ids, not a {type(value).__name__}")
    return list(value)


class IdIndex:
    """Numbers ids in order of arrival, and remembers each as it was first given."""

    def __init__(self) -> None:
        self.ids: list[Id] = []
        self.rows: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, field: str, value: object) -> int | None:
        if type(value) is str and (row := self.rows.get(value)) is not None:
            return row
        return self.rows.get(str(value) if type(value) is int else key_of(field, value))

    def put(self, start: int, ids: Sequence[Id]) -> None:
        """Give new ids the rows from `start` on. It is idempotent."""
        self.ids[start:] = ids
        self.rows.update(zip(map(str, ids), itertools.count(start)))
