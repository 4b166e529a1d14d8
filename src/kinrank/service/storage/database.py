"""Opening SQLite or PostgreSQL, and bringing its schema up to date."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa
from alembic import command, config, migration, script

from kinrank.service.storage import sqlite

_MIGRATING = int.from_bytes(b"kinrank")  # PostgreSQL's advisory lock


@contextlib.contextmanager
def opened(url: str, serving: bool) -> Iterator[sa.Engine]:
    """A server makes the database if need be, and has a SQLite file to itself."""
    with connected(url, serving) as engine:
        with engine.execution_options(purpose="migrating").begin() as connection:
            _migrate(connection, _name(engine.url), serving)
        yield engine


@contextlib.contextmanager
def connected(url: str, serving: bool) -> Iterator[sa.Engine]:
    """The same, but the schema stays as it is."""
    address = _parsed(url)
    with contextlib.ExitStack() as stack:
        if address.drivername == "sqlite":
            stack.enter_context(sqlite.claimed(Path(address.database or ""), serving))
            engine = sqlite.make_engine(address, serving)
        else:
            from kinrank.service.storage import postgres  # its driver is an extra of its own

            engine = postgres.make_engine(address, serving)
        stack.callback(engine.dispose)
        try:
            yield engine
        except sa.exc.DBAPIError as error:
            problem = f"the database {_name(address)} cannot be used: {reason(error)}"
            raise ValueError(problem) from None


def reading(engine: sa.Engine) -> contextlib.AbstractContextManager[sa.Connection]:
    """A transaction that sees the database as of one moment, and locks nothing."""
    return engine.execution_options(purpose="reading").begin()


def _name(address: sa.URL) -> str:
    plain = address.set(drivername=address.get_backend_name())
    return plain.difference_update_query(["password"]).render_as_string(hide_password=True)


def reason(error: Exception) -> str:
    """The driver's first line, without the statement's values."""
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]


def _parsed(url: str) -> sa.URL:
    with contextlib.suppress(sa.exc.ArgumentError, ValueError):
        address = sa.make_url(url)
        if address.get_backend_name() in ("postgres", "postgresql"):
            return address.set(drivername="postgresql")
        if address.drivername == "sqlite" and address.database not in (None, "", ":memory:"):
            return address
    raise ValueError("--db must look like sqlite:///shelf.db or postgresql://user@host/database")


def migration_settings(connection: sa.Connection) -> config.Config:
    """What Alembic needs to migrate this connection's database."""
    settings = config.Config(attributes={"connection": connection})
    folder = str(Path(__file__).with_name("migrations"))
    settings.set_main_option("script_location", folder.replace("%", "%%"))
    return settings


def _migrate(connection: sa.Connection, name: str, serving: bool) -> None:
    settings = migration_settings(connection)
    steps = script.ScriptDirectory.from_config(settings).walk_revisions()
    known = [step.revision for step in steps]
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATING)))
    options = {"version_table": "kinrank_version"}
    version = migration.MigrationContext.configure(connection, opts=options).get_current_revision()
    if version is None and not serving:
        raise ValueError(f"{name} is not a kinrank service's database")
    if version not in (None, *known):
        raise ValueError(f"{name} has schema {version}, from a newer kinrank; upgrade this one")
    if version != known[0]:
        command.upgrade(settings, "head")
