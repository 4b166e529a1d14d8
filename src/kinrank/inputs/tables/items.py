"""Item tables: ids, features, and text for display."""

import contextlib
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinrank.inputs.cells.numbers import decimal_mark, look_numeric, to_numbers
from kinrank.inputs.cells.values import plain_ids, to_whole_ids
from kinrank.inputs.formats.header import column_names
from kinrank.inputs.formats.opening import open_source
from kinrank.inputs.formats.source import Column, Source, listed, shown
from kinrank.inputs.labels import cell_text, fold
from kinrank.inputs.tables.features import (
    category_features,
    check_size,
    kind_of,
    numeric_features,
    warn_of_units,
)
from kinrank.inputs.tables.svd import MAX_VALUES

MAX_ITEMS = 2_000_000

_ID_NAMES = ("id", "item_id", "item", "movie_id", "product_id", "article_id", "sku")
# How pandas writes an index with no name, and how it and Polars name it on reading it back.
UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|_duplicated_\d+")


@dataclass(frozen=True, eq=False, repr=False)
class Items:
    """A catalogue: `ids`, and `vectors` of the shape (items, features), which may have no columns.

    `feature_names` names those columns, as in "price", "embedding[3]" or "genres=Comedy".
    `text` holds the table's other columns, for display and for rules.
    """

    ids: tuple[int | str, ...]
    vectors: NDArray[np.float64]
    feature_names: tuple[str, ...]
    text: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    _roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Those columns of `text` that hold numbers, written with a decimal point and no groups.
    _numerals: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    _decimal_mark: str | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Items(items={len(self.ids)}, features={len(self.feature_names)})"

    def describe(self) -> str:
        """Say which columns were taken as what."""
        items, features = self.vectors.shape
        lines = [f"{items:,} item{'s' * (items != 1)}, {features:,} feature{'s' * (features != 1)}"]
        lines += [f"  {role}: {listed(names)}" for role, names in self._roles.items() if names]
        return "\n".join(lines)

    def _new_labels(self, categories: Sequence[str], feature_names: Sequence[str]) -> list[str]:
        """The features of these categories that an earlier catalogue lacks, in its spelling."""
        headers, known = (
            {fold(name): name for name in categories},
            set(map(_normalised, feature_names)),
        )
        parts = (
            name.partition("=") for name in self.feature_names if _normalised(name) not in known
        )
        return [
            f"{headers[fold(h)]}={label}" for h, _, label in parts if label and fold(h) in headers
        ]

    def vectors_for(self, feature_names: Sequence[str]) -> NDArray[np.float64]:
        """The vectors, with their columns lined up with an earlier catalogue's `feature_names`.

        A value of a category that no item here has is 0, and one that the catalogue has never had
        is left out, with a warning. Any other difference is an error.
        """
        exact = {name: number for number, name in enumerate(self.feature_names)}
        loose = {_normalised(name): number for name, number in exact.items()}
        categories = tuple(f"{fold(header)}=" for header in self._roles.get("categories", ()))
        found = {name: exact.get(name, loose.get(_normalised(name))) for name in feature_names}
        absent = [name for name, number in found.items() if number is None]
        if missing := [name for name in absent if not _normalised(name).startswith(categories)]:
            raise ValueError(
                f"These items lack the catalogue's features {listed(missing)}. "
                "Read them with the same features and categories."
            )
        taken = set(found.values())
        if unknown := [name for name, number in exact.items() if number not in taken]:
            problem = f"The catalogue has no feature {listed(unknown)}."
            grouped = {_normalised(name).partition("=")[0] + "=" for name in feature_names}
            known = tuple(grouped.intersection(categories))
            if not all(_normalised(name).startswith(known) for name in unknown):
                raise ValueError(
                    f"{problem} Leave that out of these items, or start a catalogue that has it."
                )
            warnings.warn(f"{problem} It is left out of these items.", stacklevel=2)
        vectors = np.zeros((len(self.ids), len(feature_names)))
        for place, name in enumerate(feature_names):
            if (number := found[name]) is not None:
                vectors[:, place] = self.vectors[:, number]
        return vectors


def _normalised(feature: str) -> str:
    header, equals, value = feature.partition("=")
    return fold(header) + equals + value


def read_items(
    source: object,
    *,
    id: str | None = None,
    features: str | Iterable[str] | None = None,
    categories: str | Iterable[str] | None = None,
) -> Items:
    """Read a catalogue: a table with one row for each item.

    Column names match whatever their case, spaces, hyphens and underscores.

    Args:
        source: The path of a delimited text, Parquet, JSON Lines or Excel file, or a pandas,
            Polars or Arrow table.
        id: The column of ids, which may not be empty or repeat. By default it is `id`; else the
            only one of `item_id`, `item`, `movie_id`, `product_id`, `article_id` and `sku`; else
            a named pandas index.
        features: The column or columns to use as features; `[]` takes none. A column of numbers
            or of true/false values gives one feature, and a column of equally long lists of
            numbers gives one for each element. By default all such columns are used, except
            indexes, other id columns, pandas categoricals, and digits that have leading zeros or
            are stored as text. If several columns hold lists, those to use must be named.
        categories: The column or columns whose distinct values each become a 0/1 feature, named
            as in "genres=Comedy". A cell may hold several values, as a list or separated by `|`.
            By default there are none.

    Returns:
        An `Items`, in the order of the rows. Its `vectors` hold the features and then the
        categories, and its `text` holds every other named column. Its `ids` are integers if all
        of them are plain integers (7, not 007) and the table does not store them as text.

    Raises:
        ValueError: If the source cannot be read, has no rows or exceeds a size limit, a column is
            missing or used twice, or a cell is invalid.

    >>> import polars as pl
    >>> table = pl.DataFrame({
    ...     "id": [1, 2], "title": ["Up", "Heat"], "price": [2.5, 4.0],
    ...     "genres": ["Comedy|Family", "Crime"],
    ... })
    >>> items = read_items(table, categories="genres")
    >>> items.ids, items.text
    ((1, 2), {'title': ('Up', 'Heat')})
    >>> items.feature_names
    ('price', 'genres=Comedy', 'genres=Crime', 'genres=Family')
    >>> items.vectors.tolist()
    [[2.5, 1.0, 0.0, 1.0], [4.0, 0.0, 1.0, 0.0]]
    """
    return read_with_mark(source, id, features, categories, None)


def read_with_mark(
    source: object,
    id: str | None,
    features: str | Iterable[str] | None,
    categories: str | Iterable[str] | None,
    usual_mark: str | None,
) -> Items:
    """`read_items`, with the decimal mark to assume if the table itself shows none."""
    if not isinstance(id, str | None):
        raise ValueError(f"id must be a column's name, not {shown(id)}.")
    numeric = column_names("features", features)
    categorical = column_names("categories", categories)
    wanted = {name: [name] for name in numeric + categorical}
    table = open_source(source, wanted | {"": _ID_NAMES if id is None else [id]})
    key = _id_column(table, id)
    chosen = [table.require(name, fix="Add it, or correct features.") for name in numeric]
    grouped = [table.require(name, fix="Add it, or correct categories.") for name in categorical]
    named = [n for n, header in enumerate(table.headers) if not UNNAMED.fullmatch(header)]
    for number in named:
        table.find(table.headers[number])  # Refuses two columns of one name.
    _refuse_two_roles(table, [key, *chosen, *grouped])

    width = len(table.headers)
    columns = table.whole(range(width), limit=min(MAX_ITEMS, MAX_VALUES // width))
    ids = _unique_ids(columns[key])
    if ids and str(ids[-1]).lower().rstrip(":") in ("total", "totals", "grand total", "sum"):
        message = f"{table.name} ends with the item {ids[-1]!r}. If that row is a total, delete it."
        warnings.warn(message, stacklevel=2)
    others = [number for number in named if number != key and number not in grouped]
    if features is None:
        kinds = _default_features(table, {number: columns[number] for number in others})
        for number in others:
            warn_of_units(columns[number])
    else:
        kinds = {number: kind_of(columns[number]) for number in chosen}
    mark = decimal_mark(columns[number] for number in kinds if kinds[number] == "number")
    mark = mark or usual_mark

    names: list[str] = []
    blocks = [np.empty((len(ids), 0))]
    for number in [*kinds, *grouped]:
        column = columns[number]
        block = (
            numeric_features(column, kinds[number], mark)
            if number in kinds
            else category_features(column)
        )
        names += block.names
        blocks.append(block.values)
        check_size(column, len(names))
    text = {
        table.headers[number]: tuple(map(cell_text, columns[number].values.to_list()))
        for number in others
        if number not in kinds
    }
    unused = sorted(set(range(width)) - {key, *named, *kinds, *grouped})
    roles = {
        "id": [table.headers[key]],
        "features": [table.headers[number] for number in kinds],
        "categories": [table.headers[number] for number in grouped],
        "text": list(text),
        "unnamed, so not used": [f"column {number + 1}" for number in unused],
    }
    numerals = _numerals([columns[number] for number in others if number not in kinds], mark)
    return Items(
        ids, np.ascontiguousarray(np.hstack(blocks)), tuple(names), text, roles, numerals, mark
    )


def _numerals(columns: list[Column], mark: str | None) -> dict[str, tuple[str, ...]]:
    """A column that cannot be read as numbers stays as it is, until a rule needs its numbers."""
    numerals = {}
    for column in columns:
        if column.values.dtype == pl.String and kind_of(column) == "number":
            with contextlib.suppress(ValueError):
                # Stray text stays as it is, and so do plain digits, which may be a long code.
                kept = ~look_numeric(column.values) | column.values.str.contains("^-?[0-9]+$")
                rest = column.with_values(column.values.set(kept.fill_null(False), None))
                numbers = to_numbers(rest, mark=mark).cast(pl.String).str.strip_suffix(".0")
                cells = numbers.fill_null(column.values).fill_null("")
                numerals[column.header] = tuple(cells)
    return numerals


def _id_column(table: Source, name: str | None) -> int:
    fix = 'Say which column holds the ids, as in id="its name" or with --id.'
    if name is not None:
        return table.require(name, fix=fix)
    if (number := table.find("id")) is not None:
        return number
    evident = [number for number in map(table.find, _ID_NAMES) if number is not None]
    candidates = evident or list(table.index)
    if len(candidates) > 1:
        headers = listed([table.headers[number] for number in candidates])
        raise ValueError(f"{table.name}: any of {headers} could be the id. {fix}")
    return candidates[0] if candidates else table.require("id", fix=fix)


def _refuse_two_roles(table: Source, numbers: list[int]) -> None:
    number, uses = Counter(numbers).most_common(1)[0]
    if uses > 1:
        raise ValueError(
            f"{table.name}: column {shown(table.headers[number])} is used twice. "
            "Name it once: as the id, a feature or a category."
        )


def _unique_ids(column: Column) -> tuple[int | str, ...]:
    ids = to_whole_ids(column)
    repeated = ~ids.is_first_distinct()
    if repeated.any():
        first = column.records.filter(ids == ids.filter(repeated)[0])[0]
        column.with_values(ids).refuse(
            repeated, f"is already the id in {column.source.place(first)}. Keep one of the rows."
        )
    if column.source.typed and column.values.dtype == pl.String:
        return tuple(ids)
    return plain_ids(ids)


def _default_features(table: Source, columns: Mapping[int, Column]) -> dict[int, str]:
    """The kind of each column that becomes a feature when `features` is not given."""
    id_names = set(map(fold, _ID_NAMES))
    kinds: dict[int, str] = {
        number: kind
        for number, column in columns.items()
        if number not in table.index + table.categorical and fold(column.header) not in id_names
        if (kind := kind_of(column)) != "text"
    }
    lists = [table.headers[number] for number, kind in kinds.items() if kind == "list"]
    if len(lists) > 1:
        raise ValueError(
            f"{table.name} has several columns of lists: {listed(lists)}. "
            "Name those to use as features."
        )
    return kinds
