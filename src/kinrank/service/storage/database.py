"""Opening SQLite or PostgreSQL, and bringing its schema up to date."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy as sa
from alembic import command, config, migration, script

_MIGRATING = int.from_bytes(b"kinrank")  # PostgreSQL's advisory lock
_POSTGRES = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5}
_SQLITE = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "secure_delete=ON",
    "journal_size_limit=67108864",
)


@contextlib.contextmanager
def opened(url: str, serving: bool) -> Iterator[sa.Engine]:
    """A server makes the database if need be, and has a SQLite file to itself."""
    address = _parsed(url)
    name = address.difference_update_query(["password"]).render_as_string(hide_password=True)
    with contextlib.ExitStack() as stack:
        if address.drivername == "sqlite":
            stack.enter_context(_claimed(Path(address.database or ""), serving))
        engine = _engine(address, serving)
        stack.callback(engine.dispose)
        try:
            with engine.begin() as connection:
                _migrate(connection, name, serving)
            yield engine
        except sa.exc.DBAPIError as error:
            raise ValueError(f"the database {name} cannot be used: {reason(error)}") from None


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


@contextlib.contextmanager
def _claimed(path: Path, serving: bool) -> Iterator[None]:
    if not (path.absolute().parent.is_dir() if serving else path.is_file()):
        raise ValueError(f"{path.parent if serving else path} does not exist")
    try:
        lock = filelock.FileLock(f"{path.resolve()}.lock", timeout=0)
        held = lock.acquire() if serving else contextlib.nullcontext()
    except filelock.Timeout:
        raise ValueError(
            f"another kinrank server is using {path}. A SQLite file serves one process; "
            "for replicas, use PostgreSQL."
        ) from None
    with held:
        yield


def _engine(address: sa.URL, serving: bool) -> sa.Engine:
    if address.drivername == "sqlite":
        engine = sa.create_engine(address, connect_args={"isolation_level": None})
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        setup = [f"PRAGMA {pragma}" for pragma in _SQLITE]
    else:
        engine = sa.create_engine(
            address.set(drivername="postgresql+psycopg"),
            connect_args={k: v for k, v in _POSTGRES.items() if k not in address.query},
            isolation_level="READ COMMITTED" if serving else "REPEATABLE READ",
        )
        # A frozen replica must neither hold a shelf for ever, nor hang the others.
        setup = ["SET lock_timeout = '15s'", "SET idle_in_transaction_session_timeout = '5min'"]

    def set_up(connection: Any, _: object) -> None:
        for statement in setup:
            connection.execute(statement)
        connection.commit()

    if serving:
        sa.event.listen(engine, "connect", set_up)
    return engine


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
