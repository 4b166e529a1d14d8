"""Finds a table's header row, and matches its columns to kinrank's column names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from kinrank.inputs.formats.source import Source, Wanted, listed, shown
from kinrank.inputs.labels import fold

HEAD_ROWS = 50
MAX_COLUMNS = 16_384


class Header(NamedTuple):
    matches: int  # How many of the wanted columns it names.
    names: tuple[str, ...]
    end: int  # How many rows come before the data.
    present: bool


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted) -> Header:
    """Take the row that names most of the wanted columns; failing that, the first full row.

    Going by names is safer than going by the rows' widths, as CSV sniffers do: they take the
    header and the rows above a ragged line for a title, and drop them.
    """
    groups = [{fold(name) for name in names} for names in wanted.values()]
    best, best_score, fullest = 0, (0, False, 0), 0
    for number, row in enumerate(rows):
        cells = [cell for cell in row if cell.strip()]
        # After a row of three or more cells, only a wider row can be the header. In any other row,
        # a cell such as "item" is data.
        if fullest < 3 or len(cells) > fullest:
            folded = set(map(fold, cells))
            matches = sum(not group.isdisjoint(folded) for group in groups)
            score = (matches, len(cells) > 1, 0 if matches else min(len(cells), 3))
            if score > best_score:
                best, best_score = number, score
        fullest = max(fullest, len(cells))
    names = tuple(cell.strip() for cell in rows[best]) if rows else ()
    if not best_score[0] and all(re.fullmatch(r"[-+.,\d]*", name) for name in names):
        return Header(0, tuple(str(i + 1) for i in range(len(names))), best, present=False)
    return Header(best_score[0], names, best + 1, present=True)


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


def match_columns(source: Source, wanted: Wanted, required: Collection[str]) -> dict[str, int]:
    """Map each of kinrank's column names that the source has to that column's number."""
    found: dict[str, int] = {}
    for ours, names in wanted.items():
        fix = f'Say which one to use, as in columns={{"{ours}": "its name"}}'
        fix += f" or, on the command line, --columns {ours}=NAME."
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
