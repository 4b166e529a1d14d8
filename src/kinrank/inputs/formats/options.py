"""What a caller says about a file that the file cannot show by itself."""

import codecs
import io
import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from kinrank.inputs.checks import show

LONGEST_SEPARATOR = 8

Names = Iterable[str | None]


@dataclass(frozen=True, init=False)
class FileOptions:
    """The `names`, `separator` and `encoding` that every reader takes. None is the default."""

    names: tuple[str | None, ...] | None
    separator: str | None
    encoding: str | None

    def __init__(
        self, names: Names | None = None, separator: str | None = None, encoding: str | None = None
    ) -> None:
        object.__setattr__(self, "names", None if names is None else _names(names))
        object.__setattr__(self, "separator", None if separator is None else _separator(separator))
        object.__setattr__(self, "encoding", None if encoding is None else _encoding(encoding))

    def given(self) -> list[str]:
        """The names of the options that are set."""
        return [name for name, value in vars(self).items() if value is not None]

    def over(self, others: "FileOptions") -> "FileOptions":
        """These options, with `others` for those that are not set."""
        return FileOptions(
            self.names or others.names,
            self.separator or others.separator,
            self.encoding or others.encoding,
        )


NO_OPTIONS = FileOptions()


class File:
    """A path with the `names`, `separator` and `encoding` to read it by.

    It goes wherever a table's path does, so a call that reads several files can describe each.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        names: Names | None = None,
        separator: str | None = None,
        encoding: str | None = None,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"path must be a file's path, not {show(path)}.")
        self._path, self.options = os.fsdecode(path), FileOptions(names, separator, encoding)

    def __fspath__(self) -> str:
        return self._path

    def __str__(self) -> str:
        return self._path

    def __repr__(self) -> str:
        given = (f", {name}={getattr(self.options, name)!r}" for name in self.options.given())
        return f"File({self._path!r}{''.join(given)})"


def _names(given: object) -> tuple[str | None, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | Set):
        names = tuple(given)
        if any(names) and all(isinstance(name, str | None) for name in names):
            return tuple((name and name.strip()) or None for name in names)
    raise ValueError(
        "names must list the columns in order, with None for one to skip, as in "
        f'["id", None, "title"], not {show(given)}.'
    )


def _separator(given: object) -> str:
    # A tab is hard to type in a shell, so its two-character spelling is taken too.
    text = given.replace(r"\t", "\t") if isinstance(given, str) else ""
    if not 0 < len(text) <= LONGEST_SEPARATOR or set(text) & set('"\r\n\0\\'):
        raise ValueError(
            f'separator must be the 1 to {LONGEST_SEPARATOR} characters between cells, such as ";" '
            f'or "::", and not a quote, a line break or a pattern. It is {show(given)}.'
        )
    return text


def _encoding(given: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), given)  # It also refuses codecs that do not give text.
        return codecs.lookup(given).name
    except (LookupError, TypeError, ValueError):
        raise ValueError(
            'encoding must name a text encoding, such as "latin-1", "cp1252" or "utf-16", '
            f"not {show(given)}."
        ) from None
