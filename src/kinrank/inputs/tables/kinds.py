"""Tells from a table's columns whether it is a catalogue, a click log or likes."""

from collections.abc import Mapping

from kinrank.inputs.formats.header import renamed
from kinrank.inputs.formats.options import NO_OPTIONS
from kinrank.inputs.tables.item_ids import ID_NAMES
from kinrank.inputs.tables.layouts.recognition import lists_column, open_table
from kinrank.inputs.tables.likes import ALL_COLUMNS
from kinrank.inputs.tables.ratings import is_published
from kinrank.inputs.warning import collecting


def kind_of_table(source: object, columns: Mapping[str, str | None]) -> str:
    """One of "items", "log" and "likes". Ratings count as likes."""
    wanted = renamed(ALL_COLUMNS, columns)
    with collecting():  # The reader of that kind gives the warnings.
        table = open_table(source, {**wanted, "id": ID_NAMES}, None, NO_OPTIONS)
    has = {name for name, headers in wanted.items() if table.find(*headers) is not None}
    if "ranking_id" in has or {"position", "clicked"} <= has or {"position", "user"} <= has:
        return "log"
    if lists_column(table, wanted) is not None and has & {"user", "clicked"}:
        return "log"
    return "likes" if "user" in has or is_published(table) else "items"
