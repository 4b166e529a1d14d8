"""`kinrank backup`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kinrank.cli import options


def backup(
    file: Annotated[Path, Argument(help="The copy. It is replaced all at once, or not at all.")],
    db: Annotated[
        str, Option(envvar="KINRANK_DB", help="The service's database, which may be in use.")
    ] = "sqlite:///kinrank.db",
) -> None:
    """Copy a SQLite database while it serves. To restore, serve the copy."""
    with options.needing_extras():
        from kinrank.service.storage import database, sqlite

    if db.startswith("postgres"):
        raise ValueError("this copies SQLite. For PostgreSQL, use: pg_dump --table 'kinrank_*'")
    with database.connected(db, serving=False) as engine:
        source = Path(engine.url.database or "").resolve()
        if file.resolve() in [Path(f"{source}{end}") for end in ("", "-wal", "-shm", ".lock")]:
            raise ValueError(f"{file} is part of the database itself; name another file")
        sqlite.back_up(engine, file)
    print(f"Wrote {file}, of {file.stat().st_size:,} bytes. To restore it, serve it with --db.")
