"""One shelf's rows in the database, within one transaction."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from kinrank.service.storage.schema import events, shelves, snapshots
from kinrank.service.storage.upgrades import upgraded_event

PART_BYTES = 16_000_000  # both databases limit one value to a gigabyte
PAGE = 5_000  # events read or deleted at a time

# As text for the driver, since SQLAlchemy's work on each row would cost more than inserting it.
_INSERT = f"INSERT INTO {events.name} ({', '.join(events.c.keys())}) VALUES ({{}})"
_APPEND = {
    dialect: _INSERT.format(", ".join([mark] * len(events.c)))
    for dialect, mark in (("sqlite", "?"), ("postgresql", "%s"))
}
_ADVANCE = sa.update(shelves).where(shelves.c.id == sa.bindparam("shelf"))
_EVENT = sa.select(events.c.number, events.c.time, events.c.kind, events.c.body)
_BY_KEY = _EVENT.add_columns(events.c.key).where(events.c.key.in_(sa.bindparam("keys")))


class Event(NamedTuple):
    number: int
    time: float
    kind: str
    body: dict[str, Any]


class EventLog:
    def __init__(self, connection: sa.Connection, row: Any) -> None:
        self.connection = connection
        self.id: int = row.id
        self.name: str = row.name
        self.deleted_at: float | None = row.deleted_at
        self.head: int = row.head
        self.snapshot: int = row.snapshot
        self._new: list[tuple[Any, ...]] = []
        self._histories: dict[bytes, list[Event]] = {}

    def after(self, number: int) -> Iterator[Event]:
        while number < self.head:
            later = _EVENT.where(events.c.shelf == self.id, events.c.number > number)
            rows = self.connection.execute(later.order_by(events.c.number).limit(PAGE)).all()
            yield from map(_event, rows)
            number = rows[-1].number if rows else self.head

    def look_up(self, keys: Iterable[str]) -> None:
        """Fetch several histories in one query."""
        wanted = {self._key(key) for key in keys} - self._histories.keys()
        if wanted:
            self._histories |= {key: [] for key in wanted}
            for row in sorted(self.connection.execute(_BY_KEY, {"keys": list(wanted)})):
                self._histories[row.key].append(_event(row))

    def forget_histories(self) -> None:
        self._histories = {}

    def history(self, key: str) -> list[Event]:
        """The events still kept of one ranking, one observation, or the merges into one user."""
        self.look_up([key])
        return self._histories[self._key(key)]

    def append(self, event: Event, text: str, key: str | None, user: object) -> None:
        """`text` is the event's body as JSON."""
        self.head = event.number
        hashed = None if key is None else self._key(key)
        visitor = None if user is None else self._hash(str(user))
        self._new.append((self.id, event.number, event.time, event.kind, hashed, visitor, text))
        if hashed in self._histories:
            self._histories[hashed].append(event)

    def flush(self) -> None:
        if self._new:
            self.connection.exec_driver_sql(_APPEND[self.connection.dialect.name], self._new)
            self.connection.execute(_ADVANCE, {"shelf": self.id, "head": self.head})
            self._new = []

    def read_snapshot(self) -> bytes:
        parts = sa.select(snapshots.c.data).where(snapshots.c.shelf == self.id)
        return b"".join(self.connection.scalars(parts.order_by(snapshots.c.part)))

    def write_snapshot(self, data: bytes, number: int) -> None:
        """Replace the snapshot. A number past the head leaves a gap, so that replicas reload."""
        self.flush()
        self.connection.execute(sa.delete(snapshots).where(snapshots.c.shelf == self.id))
        for part, start in enumerate(range(0, len(data), PART_BYTES)):
            row = {"shelf": self.id, "part": part, "data": data[start : start + PART_BYTES]}
            self.connection.execute(sa.insert(snapshots), row)
        self.head = self.snapshot = number
        self.connection.execute(_ADVANCE, {"shelf": self.id, "head": number, "snapshot": number})

    def erase(self, users: Iterable[str]) -> tuple[int, list[str]]:
        """Delete these users' events. Returns how many there were, and their rankings' ids."""
        self.flush()
        ours, count, rankings = events.c.shelf == self.id, 0, []
        for visitors in _pages([self._hash(user) for user in users]):
            rows = self.connection.execute(_EVENT.where(ours, events.c.visitor.in_(visitors))).all()
            rankings += [_event(row).body["id"] for row in rows if row.kind == "rank"]
            for numbers in _pages([row.number for row in rows]):
                count += self._delete(ours, events.c.number.in_(numbers))
        # Feedback that came after a merge is filed under the target. A key is of one shelf alone.
        for keys in _pages([self._key(f"r{id}") for id in rankings]):
            count += self._delete(events.c.key.in_(keys))
        self.forget_histories()
        return count, rankings

    def _delete(self, *conditions: sa.ColumnElement[bool]) -> int:
        return self.connection.execute(sa.delete(events).where(*conditions)).rowcount

    def prune(self, before: float) -> bool:
        """Delete a page of the old events that the snapshot holds. Says whether more may wait."""
        held = events.c.shelf == self.id, events.c.number <= self.snapshot
        oldest = sa.select(events.c.number, events.c.time).where(*held).order_by(events.c.number)
        first = self.connection.execute(oldest.limit(1)).first()
        if first is None or first.time >= before:
            return False
        page = events.c.number < first.number + PAGE, events.c.time < before
        self._delete(*held, *page)
        return True

    def _key(self, text: str) -> bytes:
        """A key that begins as the id does, so that successive ids lie together in the index."""
        return text[:12].encode(errors="surrogatepass") + self._hash(text)

    def _hash(self, text: str) -> bytes:
        """A hash of fixed size, which differs between shelves and has no text to be refused."""
        data = text.encode(errors="surrogatepass")
        return hashlib.blake2b(data, digest_size=16, salt=self.id.to_bytes(8)).digest()


def _pages(values: list[Any]) -> Iterator[list[Any]]:
    return (values[start : start + PAGE] for start in range(0, len(values), PAGE))


def _event(row: Any) -> Event:
    return Event(row.number, row.time, row.kind, upgraded_event(row.kind, json.loads(row.body)))
