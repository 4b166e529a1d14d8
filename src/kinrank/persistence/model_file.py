"""The model file.

It is `MAGIC`, the format's version in four bytes, a SHA-256 of the rest, and a NumPy `.npz`. That
holds `header`, which is JSON, and the engine's arrays under their paths of fields. The names and
meanings of those fields are thus part of the format: a change needs a new version, and a step in
`read` that brings older files up to it.
"""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kinrank.core.catalog import Catalog
from kinrank.core.engine import Engine
from kinrank.core.fingerprints import Fingerprints
from kinrank.core.settings import Settings
from kinrank.core.users import Users
from kinrank.inputs import checks
from kinrank.inputs.items import Listing, Reading
from kinrank.kernels.compiler.struct import Struct

MAGIC = b"kinrank model\n"
VERSION = 1
_DIGEST = len(MAGIC) + 4
_BODY = _DIGEST + hashlib.sha256().digest_size


class State(NamedTuple):
    settings: Settings
    catalog: Catalog
    users: Users
    engine: Engine
    fingerprints: Fingerprints


def write(state: State, file: IO[bytes]) -> None:
    """Write to an empty file that is open for reading too."""
    settings, catalog, users, engine, fingerprints = state
    items = len(catalog.index)
    arrays = {
        "vectors": catalog.offer.vectors[catalog.positions[:items], : catalog.dim],
        "order": catalog.offer.rows[:items],
        "fingerprints": np.array(fingerprints.marks, np.int64),
    }
    values: dict[str, Any] = {}
    for path, owner, name in _fields(engine):
        value = getattr(owner, name)
        if isinstance(value, np.ndarray):
            arrays[path], value = _without_spare_room(value), len(value)
        values[path] = value.bit_generator.state if isinstance(value, Generator) else value
    header = {
        "settings": settings.to_dict(),
        "items": catalog.index.ids,
        "live": catalog.offer.count,
        "reading": catalog.reading,
        "text": catalog.text,
        "users": users.ids,
        "vacant": users.vacant,
        "sampling": [fingerprints.count, fingerprints.stride],
        "values": values,
    }
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    file.write((MAGIC + VERSION.to_bytes(4, "little")).ljust(_BODY))
    np.savez(file, allow_pickle=False, **arrays)
    digest = _digest(file)
    file.seek(_DIGEST)
    file.write(digest)


def read(file: IO[bytes], name: str) -> State:
    start = file.read(_BODY)
    if not start or not MAGIC.startswith(start[: len(MAGIC)]):
        raise ValueError(f"{name} is not a kinrank model")
    version = int.from_bytes(start[len(MAGIC) : _DIGEST], "little")
    if version > VERSION:
        raise ValueError(
            f"{name} has format {version}, from a newer kinrank; this one reads up to {VERSION}"
        )
    if version < 1 or start[_DIGEST:] != _digest(file):
        raise ValueError(f"{name} is cut short or corrupt: its checksum does not match")
    file.seek(_BODY)
    with np.load(file, allow_pickle=False) as arrays:
        return _restore(json.loads(arrays["header"].tobytes()), arrays)


def read_path(path: Any) -> State:
    with _checked(path).open("rb") as file:
        return read(file, os.fsdecode(path))


@contextlib.contextmanager
def replacing(path: Any) -> Iterator[IO[bytes]]:
    """A new file that takes the path's place only once it is whole and on the disk."""
    target = _checked(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"{os.fsdecode(path)} is a folder or a device; give a file's path")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(6)}.part")
    try:
        with draft.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fsdecode(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _checked(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must be a file's path, not {checks.show(path)}")
    return Path(path)


def _digest(file: Any) -> bytes:
    file.seek(_BODY)
    digest = hashlib.sha256()
    while block := file.read(1 << 20):
        digest.update(block)
    return digest.digest()


def _fields(struct: Struct, prefix: str = "") -> Iterator[tuple[str, Struct, str]]:
    """The path, owner and name of everything that has to be kept."""
    for name in struct.fields:
        if not any(name in vars(kind).get("scratch", ()) for kind in type(struct).__mro__):
            value = getattr(struct, name)
            if isinstance(value, Struct):
                yield from _fields(value, f"{prefix}{name}.")
            else:
                yield prefix + name, struct, name


def _without_spare_room(array: NDArray[Any]) -> NDArray[Any]:
    used = np.flatnonzero(array.any(axis=tuple(range(1, array.ndim))))
    return array[: used[-1] + 1 if used.size else 0]


def _restore(header: dict[str, Any], arrays: Any) -> State:
    settings, vectors = Settings.from_dict(header["settings"]), arrays["vectors"]
    reading = header["reading"] and Reading(*header["reading"])
    catalog = Catalog.of(Listing(header["items"], vectors, reading, {}))
    catalog.arrange(arrays["order"], header["live"])
    catalog.text = {int(row): cells for row, cells in header["text"].items()}
    # One item is enough to give the engine its shapes; all that it holds is then replaced.
    engine = Engine.start(settings, vectors[:1], 0)
    engine.reserve(len(header["users"]), len(vectors))
    for path, owner, name in _fields(engine):
        fresh, value = getattr(owner, name), header["values"][path]
        if isinstance(fresh, Generator):
            fresh.bit_generator.state = value
        elif isinstance(fresh, np.ndarray):
            stored, whole = arrays[path], np.zeros((value, *fresh.shape[1:]), fresh.dtype)
            whole[: len(stored)] = stored
            setattr(owner, name, whole)
        else:
            setattr(owner, name, value)
    users, (count, stride) = Users(engine, header["users"], header["vacant"]), header["sampling"]
    fingerprints = Fingerprints(count, stride, arrays["fingerprints"].tolist())
    return State(settings, catalog, users, engine, fingerprints)
