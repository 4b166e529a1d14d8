"""The table of shelves, within one transaction.

A name belongs to at most one live shelf, and to any number of deleted ones that are not yet purged.
"""

import secrets
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from kinrank.service.storage.event_log import EventLog
from kinrank.service.storage.schema import events, shelves, snapshots

_IS_LIVE = shelves.c.deleted_at.is_(None)
_FIND = sa.select(shelves).where(shelves.c.name == sa.bindparam("named"), _IS_LIVE)
_LOCK = _FIND.with_for_update()


class Directory:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def names(self) -> list[str]:
        """The names of the live shelves."""
        return list(self._connection.scalars(sa.select(shelves.c.name).where(_IS_LIVE)))

    def live(self, name: str, lock: bool) -> EventLog | None:
        """With the lock, other replicas wait for the shelf until this transaction ends."""
        row = self._connection.execute(_LOCK if lock else _FIND, {"named": name}).first()
        return None if row is None else EventLog(self._connection, row)

    def all_named(self, name: str) -> list[EventLog]:
        """Lock every shelf of this name. The deleted ones come first, in order of deletion."""
        return self._locked(shelves.c.name == name)

    def deleted_before(self, time: float) -> list[EventLog]:
        return self._locked(shelves.c.deleted_at < time)

    def create(self, name: str) -> None:
        """Nothing happens if a live shelf has the name."""
        dialect: Any = sqlite if self._connection.dialect.name == "sqlite" else postgresql
        row = {"id": secrets.randbits(62), "name": name, "head": 0, "snapshot": 0}
        self._connection.execute(dialect.insert(shelves).on_conflict_do_nothing(), row)

    def mark_deleted(self, shelf: EventLog, time: float | None) -> None:
        """A time of None makes the shelf live again."""
        row = sa.update(shelves).where(shelves.c.id == shelf.id)
        self._connection.execute(row.values(deleted_at=time))

    def purge(self, shelf: EventLog) -> None:
        for table in (events, snapshots):
            self._connection.execute(sa.delete(table).where(table.c.shelf == shelf.id))
        self._connection.execute(sa.delete(shelves).where(shelves.c.id == shelf.id))

    def _locked(self, *conditions: sa.ColumnElement[bool]) -> list[EventLog]:
        query = sa.select(shelves).where(*conditions).order_by(shelves.c.deleted_at.nulls_last())
        rows = self._connection.execute(query.with_for_update())
        return [EventLog(self._connection, row) for row in rows]
