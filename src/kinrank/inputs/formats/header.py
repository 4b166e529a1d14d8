"""Finds a table's header row, and matches its columns to kinrank's column names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from kinrank.inputs.formats.source import Source, Wanted, listed, shown
from kinrank.inputs.labels import fold
from kinrank.inputs.warning import warn

HEAD_ROWS = 50
MAX_COLUMNS = 16_384

# RecBole writes each column's type after its name, as in `user_id:token`.
_TYPED = re.compile(r"(.+):(token|float)(_seq)?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+.,\d]*")
_USUAL_HEADERS = frozenset(("title", "name", "handle", "description", "price", "category", "brand"))


class Header(NamedTuple):
    matches: int  # How many of the wanted columns it names.
    names: tuple[str, ...]
    end: int  # How many rows come before the data.
    present: bool
    labels: tuple[int, ...] = ()  # The columns that it declares to hold labels.
    likely: bool = False  # Whether it looks like a header, whichever columns are wanted.


def find_header(
    rows: Sequence[Sequence[str]], wanted: Wanted, given: Sequence[str | None] | None = None
) -> Header:
    """Take the row that names most of the wanted columns; failing that, the first full row.

    Going by names is safer than going by the rows' widths, as CSV sniffers do: they take the
    header and the rows above a ragged line for a title, and drop them. With `given` names, the
    data start at the top, unless the row there is plainly a header for those names.
    """
    if given:
        names = tuple(name or "" for name in given)
        filled = [row for row in rows if any(cell.strip() for cell in row)]
        if filled and all(len(row) == len(names) + 1 and not row[-1].strip() for row in filled):
            names += ("",)  # Each row ends with a separator.
        full = [row for row in filled if len(row) == len(names)]
        echoes = _echoes(full[0], names, wanted) if full else 0
        is_header = echoes == sum(map(bool, names)) or (echoes and _words_above_numbers(full))
        return Header(0, names, rows.index(full[0]) + 1 if is_header else 0, present=True)
    groups = [{fold(name) for name in names} for names in wanted.values()]
    best, best_score, fullest = 0, (0, False, 0), 0
    for number, row in enumerate(rows):
        cells = [cell for cell in row if cell.strip()]
        # After a row of three or more cells, only a wider row can be the header. In any other row,
        # a cell such as "item" is data.
        if fullest < 3 or len(cells) > fullest:
            folded = set(map(fold, _untyped(cells, groups)))
            matches = sum(not group.isdisjoint(folded) for group in groups)
            score = (matches, len(cells) > 1, 0 if matches else min(len(cells), 3))
            if score > best_score:
                best, best_score = number, score
        fullest = max(fullest, len(cells))
    names = tuple(cell.strip() for cell in rows[best]) if rows else ()
    if not best_score[0] and all(map(_NUMBER.fullmatch, names)):
        return Header(0, tuple(str(i + 1) for i in range(len(names))), best, present=False)
    plain = _untyped(names, groups)
    labels = [n for n, name in enumerate(names) if name == f"{plain[n]}:token"]
    likely = _looks_like_header([row for row in rows[best:] if len(row) == len(names)])
    return Header(best_score[0], plain, best + 1, present=True, labels=tuple(labels), likely=likely)


def _looks_like_header(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of these rows has no number, and has a usual name or tops numbers."""
    if any(cell.strip() and _NUMBER.fullmatch(cell) for cell in rows[0]):
        return False
    return not _USUAL_HEADERS.isdisjoint(map(fold, rows[0])) or _words_above_numbers(rows)


def _untyped(cells: Sequence[str], groups: list[set[str]]) -> tuple[str, ...]:
    """The names without their types, if most have one and the caller asks for none with it."""
    plain = {cell: match[1] for cell in cells if (match := _TYPED.fullmatch(cell.strip()))}
    if 2 * len(plain) > len(cells) and all(group.isdisjoint(map(fold, plain)) for group in groups):
        return tuple(plain.get(cell, cell) for cell in cells)
    return tuple(cells)


def _words_above_numbers(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of these equally long rows has no number, and tops a column of numbers."""
    top, *rest = ([bool(cell.strip() and _NUMBER.fullmatch(cell)) for cell in row] for row in rows)
    columns = zip(rows[0], zip(*rest, strict=True), strict=False)
    return not any(top) and any(word.strip() and all(numeric) for word, numeric in columns)


def _echoes(row: Sequence[str], names: Sequence[str], wanted: Wanted) -> int:
    """How many of the row's cells are their column's name, or another header for the same."""
    groups = [set(map(fold, headers)) for headers in wanted.values()]
    pairs = [{fold(cell), fold(name)} for cell, name in zip(row, names, strict=False) if name]
    return sum(len(pair) == 1 or any(pair <= group for group in groups) for pair in pairs)


def check_names(
    name: str, rows: Sequence[Sequence[str]], header: Header, wanted: Wanted, separator: str = ""
) -> None:
    """Refuse given names that do not fit the rows, and warn if they hide the file's own header."""
    width = len(header.names)
    filled = [row for row in rows[header.end :] if any(cell.strip() for cell in row)]
    full = [row for row in filled if len(row) == width]
    if filled and not full:
        between = f" between {separator!r}" if separator and len(filled[0]) > 1 else ""
        raise ValueError(
            f"{name}: names has {width} entries, but the first row has {len(filled[0])} cells"
            f"{between}: {listed(filled[0])}. Give a name for each, with None (on the command "
            "line, nothing) for one to skip. If the cells are split wrongly, give separator= or "
            "--separator."
        )
    if header.end or len(full) < 2:
        return
    if _words_above_numbers(full) or _echoes(full[0], header.names, wanted):
        warn(
            f"{name}: the first row is read as data, since names is given, but it looks like a "
            f"header: {listed(full[0])}. If it is one, leave names out, and use its own names."
        )


def column_names(option: str, given: object) -> list[str]:
    """The columns that an option names: none, one, or a list of them."""
    if given is None:
        return []
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    # The columns of a pandas frame made from an array are called 0, 1, 2...
    if not all(isinstance(name, str) or type(name) is int for name in names):
        raise ValueError(f"{option} must be a column's name or a list of them, not {shown(given)}.")
    return [str(name) for name in names]


def renamed(defaults: Wanted, columns: Mapping[str, str | None] | None) -> Wanted:
    """Apply the user's `columns`, which maps our names to theirs, or to None for "not there"."""
    if columns is None:
        return defaults
    if not isinstance(columns, Mapping):
        raise ValueError(f"columns must map kinrank's names to the table's, not {shown(columns)}.")
    for ours, theirs in columns.items():
        if ours not in defaults:
            raise ValueError(
                f"columns has the key {shown(ours)}. Its keys are kinrank's names "
                f"({listed(list(defaults))}), and its values are the table's."
            )
        if not isinstance(theirs, str | None):
            raise ValueError(f"columns[{ours!r}] must be a column's name, not {theirs!r}.")
    # A column that the user mapped to one name no longer matches another by default.
    taken = {fold(theirs) for theirs in columns.values() if theirs is not None}
    wanted = {ours: [n for n in names if fold(n) not in taken] for ours, names in defaults.items()}
    return wanted | {ours: [] if theirs is None else [theirs] for ours, theirs in columns.items()}


def match_columns(
    source: Source,
    wanted: Wanted,
    required: Collection[str],
    other_ways: Mapping[str, str] | None = None,
) -> dict[str, int]:
    """Map each of kinrank's column names that the source has to that column's number.

    `other_ways` holds what more to say if a required column is missing.
    """
    found: dict[str, int] = {}
    for ours, names in wanted.items():
        fix = f'Say which one to use, as in columns={{"{ours}": "its name"}}'
        fix += f" or, on the command line, --columns {ours}=NAME."
        fix += (other_ways or {}).get(ours, "")
        if ours in required and not names:
            raise ValueError(f"{source.name} needs a column for {shown(ours)}. {fix}")
        number = source.require(*names, fix=fix) if ours in required else source.find(*names)
        if number is None:
            continue
        if twins := [other for other in found if found[other] == number]:
            raise ValueError(
                f"{source.name}: column {shown(source.headers[number])} cannot be both "
                f"{shown(twins[0])} and {shown(ours)}. Give each its own in columns."
            )
        found[ours] = number
    return found
