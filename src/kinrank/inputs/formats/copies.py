"""Plain copies of a file that is packed or is not UTF-8, so that no parser need know of either."""

import bz2
import gzip
import lzma
import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from kinrank.inputs.formats.lines import ENCODING_FIX
from kinrank.inputs.formats.source import listed

MAX_UNPACKED = 2_000_000_000
# Tables shrink far less than this, so a small file that would fill the disk is refused early.
MAX_RATIO = 100
ANY_RATIO_UP_TO = 200_000_000
CHUNK = 1 << 20

ZIP_START = b"PK\x03\x04"
_STREAMS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": lambda path: pa.input_stream(path, "zstd"),
}
_NOT_A_TABLE = re.compile(r"(?i)^__MACOSX/|/$|(^|/)(\.|readme|licen[cs]e)[^/]*$")


class Scratch:
    """A temporary folder that is made when first needed, and removed with this object."""

    @cached_property
    def folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="kinrank-")
        self._remove = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def discard(self) -> None:
        if "folder" in vars(self):
            self._remove()


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def unpacked(path: Path, name: str, scratch: Scratch) -> Path:
    """The table inside a packed file, with the suffix that it had. Other files are left alone."""
    start = start_of(path)
    limit = min(MAX_UNPACKED, max(ANY_RATIO_UP_TO, MAX_RATIO * path.stat().st_size))
    try:
        for magic, opener in _STREAMS.items():
            if re.match(magic, start):
                with opener(path) as stream:
                    return _copied(stream, path.stem, name, limit, scratch)
        if start.startswith(ZIP_START):
            with zipfile.ZipFile(path) as archive:
                if "[Content_Types].xml" not in archive.namelist():  # That would be an .xlsx.
                    member = _only_table(archive, name)
                    _check_size(member.file_size, limit, name)
                    with archive.open(member) as stream:
                        return _copied(stream, member.filename, name, limit, scratch)
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        raise ValueError(
            f"{name} cannot be unpacked ({error}). Check that it is whole and has no password."
        ) from None
    return path


def _only_table(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    members = [member for member in archive.infolist() if not _NOT_A_TABLE.search(member.filename)]
    # Jester comes as a workbook, which may have notes beside it.
    tables = [member for member in members if member.filename.lower().endswith(".xls")] or members
    if len(tables) != 1:
        raise ValueError(
            f"{name} is a zip file of {listed([m.filename for m in members]) or 'no table'}. "
            "Unpack it, and give the path of one table."
        )
    # Python puts no bound on what the other methods unpack in one step.
    if tables[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is zipped by another method than deflate. Unpack it first.")
    return tables[0]


def _copied(stream: Any, inner_name: str, name: str, limit: int, scratch: Scratch) -> Path:
    suffix = PurePosixPath(inner_name).suffix
    copy = scratch.folder / f"unpacked{suffix if re.fullmatch('.[A-Za-z]{1,9}', suffix) else ''}"
    with copy.open("wb") as file:
        while chunk := stream.read(CHUNK):
            _check_size(file.tell() + len(chunk), limit, name)
            file.write(chunk)
    start = start_of(copy)
    if start[257:263] in (b"ustar\0", b"ustar ") or any(re.match(m, start) for m in _STREAMS):
        raise ValueError(f"{name} holds another archive. Unpack it, and give the path of a table.")
    return copy


def _check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise ValueError(
            f"{name} unpacks to more than {limit:,} bytes, the limit for a packed file of its "
            "size. If you trust it, unpack it first."
        )


def decoded(path: Path, name: str, encoding: str | None, scratch: Scratch) -> Path:
    """The same text in UTF-8."""
    if encoding in (None, "utf-8", "utf-8-sig"):
        return path
    copy = scratch.folder / f"decoded{path.suffix}"
    try:
        with (
            path.open(encoding=encoding, newline="") as text,
            copy.open("w", encoding="utf-8", newline="") as file,
        ):
            shutil.copyfileobj(text, file, CHUNK)
    except UnicodeError:
        raise ValueError(f"{name} is not {encoding} text. {ENCODING_FIX}") from None
    return copy
