"""Connections to PostgreSQL, on which no call waits for ever.

They keep no state between transactions, neither settings nor prepared statements, so that a pooler
may hand each transaction to another of its connections.
"""

import time
from collections.abc import Generator
from typing import Any

import psycopg
import sqlalchemy as sa

SILENCE = 5.0  # seconds without a word from the database, after which a server's call fails
_SILENCES = {"writing": SILENCE, "reading": 2 * SILENCE, "exporting": 60.0, "migrating": 3600.0}
_BEGINNINGS = {
    # A frozen replica must neither hold a shelf for ever, nor hang the others.
    "writing": "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '4s'; "
    "SET LOCAL idle_in_transaction_session_timeout = '60s'",
    "reading": "BEGIN ISOLATION LEVEL REPEATABLE READ",
    "exporting": "BEGIN ISOLATION LEVEL REPEATABLE READ",
    "migrating": "BEGIN ISOLATION LEVEL READ COMMITTED",
}
_SETTINGS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5}


def make_engine(address: sa.URL, serving: bool) -> sa.Engine:
    settings = {name: value for name, value in _SETTINGS.items() if name not in address.query}
    engine = sa.create_engine(
        address.set(drivername="postgresql+psycopg"),
        connect_args=settings | {"prepare_threshold": None},
        isolation_level="AUTOCOMMIT",  # the driver then leaves BEGIN to `_begin`
        execution_options={"purpose": "writing" if serving else "exporting"},
        pool_pre_ping=True,
    )
    sa.event.listen(engine, "do_connect", _connect)
    sa.event.listen(engine, "begin", _begin)
    return engine


def _connect(_dialect: Any, _record: Any, arguments: Any, settings: Any) -> "_Connection":
    return _Connection.connect(*arguments, **settings)


def _begin(connection: sa.Connection) -> None:
    purpose = connection.get_execution_options()["purpose"]
    driver: Any = connection.connection.driver_connection
    driver.silence = SILENCE
    connection.exec_driver_sql(_BEGINNINGS[purpose])
    driver.silence = _SILENCES[purpose]


class _Connection(psycopg.Connection[Any]):
    """A frozen database enforces no time-out of its own, and its host still answers TCP."""

    silence = SILENCE

    def wait(self, gen: Any, *arguments: Any, **settings: Any) -> Any:
        try:
            return super().wait(_giving_up(gen, self.silence), *arguments, **settings)
        except TimeoutError:
            self.pgconn.finish()
            raise psycopg.OperationalError(f"no answer in {self.silence:g} seconds") from None


def _giving_up(steps: Generator[Any, Any, Any], silence: float) -> Generator[Any, Any, Any]:
    """Pass on the steps of a call. While the socket is idle, psycopg sends a false value often."""
    heard, is_ready = time.monotonic(), None
    try:
        while time.monotonic() < heard + silence:
            if is_ready := (yield steps.send(is_ready)):
                heard = time.monotonic()
    except StopIteration as end:
        return end.value
    raise TimeoutError
