"""`kinrank check`."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kinrank.cli import files, options
from kinrank.cli.output import print_table
from kinrank.inputs import checks
from kinrank.inputs.formats.options import File
from kinrank.inputs.labels import cell_text

if TYPE_CHECKING:
    from kinrank import tables
    from kinrank.inputs.formats.source import Source

FIRST_ROWS = 6
_WIDEST_CELL = 48
_MOST_TEXTS = 3
_KINDS = {
    "items": "items",
    "catalogue": "items",
    "log": "log",
    "likes": "likes",
    "ratings": "likes",
}


def check(
    file: Annotated[Path, Argument(help="A catalogue, a click log, ratings or likes.")],
    kind: Annotated[
        str | None, Option("--as", help="items, log or likes. By default the columns decide.")
    ] = None,
    names: files.Names = None,
    separator: files.Separator = None,
    encoding: files.Encoding = None,
    id: options.Id = None,
    features: options.Features = None,
    categories: options.Categories = None,
    category_separator: files.CategorySeparator = None,
    text: files.Text = None,
    text_model: files.TextModel = None,
    duplicates: files.Duplicates = None,
    columns: options.Columns = None,
    context: options.Context = None,
    clicks: files.Clicks = None,
    positions: files.Positions = None,
    threshold: options.Threshold = None,
) -> None:
    """Say how a file will be read: each column's part, what is skipped, and the first rows."""
    from kinrank.inputs.tables.kinds import kind_of_table

    described = files.Files(
        {"log" if clicks else "file": file, "clicks": clicks}, names, separator, encoding
    )
    source = described.of("log" if clicks else "file", file)
    catalogue = files.Catalogue(
        id, features, categories, category_separator, text, text_model, duplicates
    )
    implied = {
        "items": bool(catalogue.flags()),
        "log": bool(context or clicks or positions),
        "likes": threshold is not None,
    }
    kinds = {name for name in implied if implied[name]}
    kinds |= {checks.named("--as", kind, _KINDS)} if kind else set()
    if len(kinds) > 1:
        raise ValueError(
            f"these options are for different kinds of file: {' and '.join(sorted(kinds))}"
        )
    kind = kinds.pop() if kinds else kind_of_table(source, options.column_names(columns))
    if kind == "items" and columns:
        raise ValueError("--columns is for a log or likes. A catalogue takes --id and --features")
    with warnings.catch_warnings():
        # Here the warnings are part of the result.
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}")
        if kind == "items":
            print(f"{file} is read as a catalogue.")
            _show_items(catalogue.read(source))
        elif kind == "log":
            print(f"{file} is read as a click log.")
            apart = described.of("clicks", clicks)
            _show_log(files.open_log(source, apart, positions, columns, context))
        else:
            print(f"{file} is read as likes.")
            _show_likes(source, threshold, options.column_names(columns))


def _show_items(items: "tables.Items") -> None:
    print(items.describe())
    texts = list(items.text)[:_MOST_TEXTS]
    rows = [
        [id, _features(items.feature_names, vector), *(items.text[name][row] for name in texts)]
        for row, (id, vector) in enumerate(zip(items.ids[:FIRST_ROWS], items.vectors, strict=False))
    ]
    _show_rows(["id", "features", *texts], rows)


def _features(names: Sequence[str], vector: Iterable[float]) -> str:
    """Categories appear by name where they apply."""
    pairs = zip(names, vector, strict=True)
    return ", ".join(n if "=" in n else f"{n}: {v:g}" for n, v in pairs if v or "=" not in n)


def _show_log(log: "tables.Log") -> None:
    first, rankings, rows, clicks = None, 0, 0, 0
    for batch in log._reviewed():
        first = batch.head(FIRST_ROWS).drop("first") if first is None else first
        rankings, rows = rankings + int(batch["first"].sum()), rows + batch.height
        clicks += int(batch["clicked"].sum())
    print(f"{rankings:,} ranking(s), {rows:,} row(s), {clicks:,} click(s)")
    for note in log._notes:
        print(f"  {note}")
    _show_parts(log._source, log._parts)
    if first is not None:
        _show_rows(first.columns, first.rows())


def _show_likes(source: File | None, threshold: float | None, columns: Mapping[str, Any]) -> None:
    from kinrank.inputs.tables.people import names_counts, open_likes

    likes = open_likes(source, threshold, columns)
    pairs = likes.pairs
    print(
        f"{pairs['user'].n_unique():,} user(s), {pairs['item'].n_unique():,} item(s), "
        f"{pairs['liked'].sum():,} like(s) among {pairs.height:,} pair(s)"
    )
    print(f"  A like is a {likes.rule}.")
    takes_counts = "rating" not in {*likes.parts, *columns} and "items" not in likes.parts
    counts = list(filter(names_counts, likes.source.headers)) if takes_counts else []
    _show_parts(likes.source, likes.parts, counts)
    _show_rows(pairs.columns, pairs.head(FIRST_ROWS).rows())


def _show_parts(source: "Source", parts: Mapping[str, int], counts: Sequence[str] = ()) -> None:
    rows = []
    for number, header in enumerate(source.headers):
        own = ", ".join(name for name in parts if parts[name] == number)
        why = "it plays no part; --columns can give it one" if header else "it has no name"
        if header in counts:
            why = "with --threshold, only the rows above that count are likes"
        rows.append([header or f"column {number + 1}", own or f"skipped: {why}"])
    rows += [
        [header, f"skipped: it has the type {kind}"] for header, kind in source.unreadable.items()
    ]
    if parts:
        print()
        print_table(["Column", "Read as"], rows, text=(0, 1), spaced=False)


def _show_rows(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    cells = [[cell_text(cell) for cell in row] for row in rows]
    short = (
        [c if len(c) <= _WIDEST_CELL else c[: _WIDEST_CELL - 1] + "…" for c in row] for row in cells
    )
    print_table(headers, short, text=range(len(headers)), spaced=False)
