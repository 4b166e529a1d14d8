"""A shelf's files, and the ids of the users in them, within one transaction.

A file is stored in small parts. It can so be written over many short transactions, beside the one
that it will replace.
"""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from kinrank.inputs.ids import Id
from kinrank.service.storage.event_log import EventLog, pages
from kinrank.service.storage.schema import files, users

PART_BYTES = 128_000
SCHEMA_1_FILE = 0  # the snapshot of a database of schema 1, which holds users' ids


class StoredFile(NamedTuple):
    number: int
    parts: int


def random_number() -> int:
    """For a new file or shelf."""
    return 1 + secrets.randbits(62)


def in_parts(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    for piece in pieces:
        for start in range(0, len(piece), PART_BYTES):
            yield bytes(piece[start : start + PART_BYTES])


def read(log: EventLog, file: int) -> bytes:
    """It is empty if there is no such file."""
    chosen = files.c.shelf == log.id, files.c.file == file
    numbers = log.connection.scalars(sa.select(files.c.part).where(*chosen).order_by("part")).all()
    parts = sa.select(files.c.data).where(*chosen).order_by(files.c.part)
    return b"".join(
        data
        for some in pages(numbers, 64)
        for data in log.connection.scalars(parts.where(files.c.part.between(some[0], some[-1])))
    )


def write_part(log: EventLog, file: int, part: int, data: bytes) -> None:
    row = {"shelf": log.id, "file": file, "part": part, "data": data}
    log.connection.execute(sa.insert(files), row)


def is_whole(log: EventLog, file: StoredFile) -> bool:
    chosen = files.c.shelf == log.id, files.c.file == file.number
    return log.connection.scalar(sa.select(sa.func.count()).where(*chosen)) == file.parts


def delete_part(log: EventLog, except_of: Sequence[int]) -> bool:
    """Delete one part of any other file. False if there is none."""
    others = sa.select(files.c.file, files.c.part).where(files.c.file.not_in(except_of))
    found = log.connection.execute(others.where(files.c.shelf == log.id).limit(1)).first()
    if found:
        chosen = files.c.shelf == log.id, files.c.file == found.file, files.c.part == found.part
        log.connection.execute(sa.delete(files).where(*chosen))
    return found is not None


def user_ids(log: EventLog) -> Iterator[tuple[str, Id]]:
    """Each stored user's pseudonym and id."""
    rows = sa.select(users.c.visitor, users.c.id).where(users.c.shelf == log.id)
    page, last = rows.order_by(users.c.visitor).limit(20_000), b""
    while some := log.connection.execute(page.where(users.c.visitor > last)).all():
        ids = json.loads(f"[{','.join(id for _, id in some)}]")
        yield from zip((visitor.hex() for visitor, _ in some), ids, strict=True)
        last = some[-1].visitor


def add_users(log: EventLog, ids: Iterable[tuple[str, Id]]) -> None:
    rows = [
        {"shelf": log.id, "visitor": bytes.fromhex(pseudonym), "id": json.dumps(id)}
        for pseudonym, id in ids
    ]
    if rows:
        log.connection.execute(insert_new(log.connection, users), rows)


def delete_users(log: EventLog, pseudonyms: Iterable[str]) -> set[str]:
    """Returns those that were there."""
    chosen = users.c.shelf == log.id, users.c.visitor.in_(list(map(bytes.fromhex, pseudonyms)))
    found = log.connection.scalars(sa.select(users.c.visitor).where(*chosen)).all()
    if found:
        log.connection.execute(sa.delete(users).where(*chosen))
    return {visitor.hex() for visitor in found}


def insert_new(connection: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that passes over the rows which are there already."""
    dialect: Any = sqlite if connection.dialect.name == "sqlite" else postgresql
    return dialect.insert(table).on_conflict_do_nothing()
