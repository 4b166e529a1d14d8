"""Runs jobs on shelves, and creates, deletes and restores them. One thread uses it."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any

import sqlalchemy as sa

from kinrank.service.errors import RefusedError
from kinrank.service.shelves.jobs import Job
from kinrank.service.shelves.options import DAY
from kinrank.service.shelves.shelf import Shelf
from kinrank.service.shelves.snapshot import load_shelf
from kinrank.service.shelves.transaction import Answer, ShelfTransaction
from kinrank.service.storage.directory import Directory
from kinrank.service.storage.event_log import EventLog

MOST_SHELVES = 1_000
RESTORABLE_SECONDS = DAY
# After a start or an outage, no window ends for this many seconds, so that retried clicks count.
GRACE = 30.0


@dataclasses.dataclass(slots=True)
class Operation:
    """Work that needs a transaction of its own, such as creating or deleting a shelf."""

    shelf: str
    run: Callable[["ShelfStore"], Any]
    outcome: Any = None


class ShelfStore:
    def __init__(self, database: sa.Engine) -> None:
        self._database = database
        self._shelves: dict[str, Shelf] = {}
        self._connection: sa.Connection | None = None
        self._usable_since = time.monotonic()

    def names(self) -> list[str]:
        """The names of the shelves that are not deleted."""
        with self._transaction() as directory:
            names = directory.names()
        self._shelves = {name: self._shelves[name] for name in names if name in self._shelves}
        return sorted(names)

    def run(self, name: str, jobs: list[Job]) -> None:
        """Give each job its outcome, which stands only if this returns."""
        if shelf := self._shelves.get(name):
            shelf.changed_users.clear()
            for job in jobs:
                if job.prepare:
                    job.prepare(shelf)
        with self._changing(name) as directory:
            transaction = self._open(_live(directory, name))
            transaction.log.look_up(job.key for job in jobs if job.key)
            for job in jobs:
                try:
                    job.outcome = _refusing(job.run, transaction)
                except RefusedError as refusal:
                    job.outcome = refusal
            transaction.log.flush()

    def create(self, name: str, set_up: Callable[[ShelfTransaction], Any]) -> Any:
        """Run `set_up` on a shelf, which is created if need be. A refusal leaves no new shelf."""
        with self._changing(name) as directory:
            directory.create(name)
            _check_count(directory)
            transaction = self._open(_live(directory, name))
            outcome = _refusing(set_up, transaction)
            transaction.log.flush()
        return outcome

    def delete(self, name: str) -> Answer:
        """Stop serving a shelf, but keep its rows so that it can be restored.

        HTTP clients resolve `..` in a path, so a request to erase that user arrives as this one.
        """
        with self._changing(name) as directory:
            directory.mark_deleted(_live(directory, name), time.time())
        return {"status": "deleted"}

    def restore(self, name: str) -> Answer:
        """Bring back the shelf that was last deleted under this name."""
        with self._changing(name) as directory:
            latest = _all_named(directory, name)[-1]
            if latest.deleted_at is None:
                raise RefusedError(
                    409,
                    f"the shelf {name!r} is not deleted. To restore an earlier one of that name, "
                    "first DELETE this one with ?purge=true",
                )
            if latest.deleted_at < time.time() - RESTORABLE_SECONDS:
                raise _no_shelf(name)
            directory.mark_deleted(latest, None)
            _check_count(directory)
            return dataclasses.asdict(self._open(latest).shelf.options)

    def purge(self, name: str) -> Answer:
        """Delete a shelf for good or, if it is deleted already, all that is kept under its name."""
        with self._changing(name) as directory:
            logs = _all_named(directory, name)
            for log in [each for each in logs if each.deleted_at is None] or logs:
                directory.purge(log)
        self._truncate_write_ahead_log()
        return {"status": "deleted"}

    def purge_expired(self) -> None:
        """Purge the deleted shelves that can no longer be restored."""
        with self._transaction() as directory:
            expired = directory.deleted_before(time.time() - RESTORABLE_SECONDS)
            for log in expired:
                directory.purge(log)
        if expired:
            self._truncate_write_ahead_log()

    def erase_user(self, name: str, user: str) -> Answer:
        """Erase a user from a shelf, and from every deleted shelf of that name."""
        with self._changing(name) as directory:
            events = sum(self._open(each).erase(user) for each in _all_named(directory, name))
        self._truncate_write_ahead_log()
        return {"status": "erased", "events": events}

    def maintain(self, transaction: ShelfTransaction) -> bool:
        grace = min(GRACE, transaction.shelf.options.feedback_window)
        return transaction.maintain(expire=time.monotonic() - self._usable_since >= grace)

    def disconnect(self) -> None:
        """Drop the connection, after a failure or at the end."""
        self._usable_since = time.monotonic()
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()
            connection.close()

    def _connected(self) -> sa.Connection:
        if self._connection is None:
            self._connection = self._database.connect()
        return self._connection

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Directory]:
        with self._connected().begin() as transaction:
            yield Directory(transaction.connection)

    @contextlib.contextmanager
    def _changing(self, name: str) -> Iterator[Directory]:
        """A transaction. If it fails after the shelf changed in memory, that copy is dropped."""
        before = self._version(name)
        try:
            with self._transaction() as directory:
                yield directory
        except BaseException as error:
            expected = isinstance(error, RefusedError | sa.exc.DBAPIError)
            if not expected or self._version(name) != before:
                self._shelves.pop(name, None)
            raise

    def _version(self, name: str) -> tuple[int, int] | None:
        shelf = self._shelves.get(name)
        return None if shelf is None else (shelf.id, shelf.number)

    def _open(self, log: EventLog) -> ShelfTransaction:
        """Bring a locked shelf up to date. Only live shelves stay in memory afterwards."""
        shelf = self._shelves.get(log.name)
        if shelf is None or not shelf.catch_up(log):
            shelf = load_shelf(log)
        if log.deleted_at is None:
            self._shelves[log.name] = shelf
        return ShelfTransaction(shelf, log)

    def _truncate_write_ahead_log(self) -> None:
        """SQLite's log still holds deleted rows, in the pages as they were."""
        if self._database.dialect.name == "sqlite":
            raw: Any = self._connected().connection.driver_connection
            with contextlib.suppress(raw.OperationalError):
                raw.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _refusing(work: Callable[[ShelfTransaction], Any], transaction: ShelfTransaction) -> Any:
    """A `ValueError` means bad input, and that nothing has changed."""
    try:
        return work(transaction)
    except ValueError as error:
        raise RefusedError(422, str(error)) from None


def _live(directory: Directory, name: str) -> EventLog:
    if log := directory.live(name, lock=True):
        return log
    raise _no_shelf(name)


def _all_named(directory: Directory, name: str) -> list[EventLog]:
    if logs := directory.all_named(name):
        return logs
    raise _no_shelf(name)


def _check_count(directory: Directory) -> None:
    if len(directory.names()) > MOST_SHELVES:
        raise RefusedError(422, f"a service has at most {MOST_SHELVES:,} shelves")


def _no_shelf(name: str) -> RefusedError:
    return RefusedError(404, f"there is no shelf {name!r}")
