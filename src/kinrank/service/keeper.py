"""Runs jobs on shelves, many to a transaction. One thread uses it."""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from kinrank.service.errors import RefusedError
from kinrank.service.journal import Journal
from kinrank.service.schema import shelves
from kinrank.service.session import Session
from kinrank.service.shelf import Shelf

MOST_SHELVES = 1_000
GRACE = 30.0  # seconds after a start or an outage, in which retried clicks beat the window's end


@dataclasses.dataclass(slots=True)
class Job:
    shelf: str
    run: Callable[[Session], Any] | None  # None deletes the shelf
    key: str | None = None  # whose history it will need
    prepare: Callable[[Shelf], None] | None = None  # work that needs no lock
    creates: bool = False
    outcome: Any = None  # its result, or an exception


class Keeper:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._shelves: dict[str, Shelf] = {}
        self._connection: sa.Connection | None = None
        self._since = time.monotonic()  # the database has been usable

    def names(self) -> list[str]:
        with self._connected().begin() as transaction:
            names = list(transaction.connection.scalars(sa.select(shelves.c.name)))
        self._shelves = {name: self._shelves[name] for name in names if name in self._shelves}
        return sorted(names)

    def run(self, name: str, jobs: list[Job]) -> None:
        """Give each job its outcome, which stands only if this returns."""
        if shelf := self._shelves.get(name):
            for job in jobs:
                if job.prepare:
                    job.prepare(shelf)
        connection, session = self._connected(), None
        try:
            with connection.begin():
                session = self._session(connection, name, jobs[0].creates)
                if session is None:
                    raise RefusedError(404, f"there is no shelf {name!r}")
                found = session.shelf.number
                session.journal.look_up(job.key for job in jobs if job.key)
                for job in jobs:
                    job.outcome = self._outcome(job, session)
                if jobs[0].creates and isinstance(jobs[0].outcome, RefusedError):
                    raise jobs[0].outcome
                session.journal.flush()
        except BaseException as error:
            unsound = not isinstance(error, RefusedError | sa.exc.DBAPIError)
            if unsound or (session and (session.erased or session.shelf.number != found)):
                self._shelves.pop(name, None)
            raise
        if session.erased and connection.dialect.name == "sqlite":
            # The write-ahead log still holds the pages as they were.
            raw: Any = connection.connection.driver_connection
            with contextlib.suppress(raw.OperationalError):
                raw.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def tidy(self, session: Session) -> bool:
        grace = min(GRACE, session.shelf.options.feedback_window)
        return session.tidy(expire=time.monotonic() - self._since >= grace)

    def disconnect(self) -> None:
        """After a failure, or at the end."""
        self._since = time.monotonic()
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()
            connection.close()

    def _connected(self) -> sa.Connection:
        if self._connection is None:
            self._connection = self._engine.connect()
        return self._connection

    def _session(self, connection: sa.Connection, name: str, create: bool) -> Session | None:
        if create:
            Journal.create(connection, name)
            if (connection.scalar(sa.func.count(shelves.c.id)) or 0) > MOST_SHELVES:
                raise RefusedError(422, f"a service has at most {MOST_SHELVES:,} shelves")
        journal = Journal.of(connection, name, lock=True)
        if journal is None:
            return None
        shelf = self._shelves.get(name)
        if shelf is None or not shelf.catch_up(journal):
            shelf = self._shelves[name] = Shelf.load(journal)
        return Session(shelf, journal)

    def _outcome(self, job: Job, session: Session) -> Any:
        if job.run is None:
            session.erased = True
            session.journal.delete()
            del self._shelves[job.shelf]
            return {"status": "deleted"}
        try:
            return job.run(session)
        except RefusedError as refusal:
            return refusal
        except ValueError as error:
            return RefusedError(422, str(error))
