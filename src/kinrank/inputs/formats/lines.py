"""The lines of a text file."""

import re
from collections.abc import Iterator
from pathlib import Path

MAX_LINE = 1_000_000
ENCODING_FIX = (
    'Name its encoding, as in encoding="cp1252", "latin-1" or "utf-16" (--encoding on the command '
    'line), or save it as UTF-8 (in Excel, "CSV UTF-8").'
)

# An undecodable byte, as `surrogateescape` marks it, or the zero byte of a binary file.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def numbered_lines(path: Path, name: str) -> Iterator[tuple[int, str]]:
    """Each line of a UTF-8 file, with its ending and its number from 1."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), start=1):
            if _NOT_TEXT.search(line):
                raise ValueError(f"{name}, line {number}: this is not UTF-8 text. {ENCODING_FIX}")
            if len(line) > MAX_LINE:
                raise ValueError(
                    f"{name}, line {number}: a line is limited to {MAX_LINE:,} characters. "
                    "Put each row on a line of its own, or use Parquet."
                )
            yield number, line
