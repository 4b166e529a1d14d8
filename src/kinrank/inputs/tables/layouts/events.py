"""Logs in which a column says whether each row is an impression, a click or something else."""

from collections import Counter
from functools import cached_property

import polars as pl

from kinrank.inputs.formats.source import Column, Source

EVENT = "event"
EVENT_HEADERS = ["event", "event_type", "event_name", "action"]

_IMPRESSION = "^(.*impressions?|imp|shown?|display(ed)?|expos(ed|ure)|served|viewitemlist)$"
_CLICK = "^(.*click(s|ed)?|tap(ped)?|selectitem)$"
_NO_CLICK = "(non?|not|un)click"
_VIEW = "^view(ed)?$"


def kinds_of(column: Column) -> pl.Series:
    """The events' names, whatever their case, spaces and punctuation."""
    text = column.text("the names of events").fill_null("")
    distinct = text.unique()
    plain = distinct.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\W_]", "")
    return text.replace(distinct, plain)


def are_impressions(kinds: pl.Series) -> pl.Series:
    return kinds.str.contains(_IMPRESSION)


class Events:
    """Sorts the cells of one source's column of events."""

    def __init__(self, source: Source, number: int) -> None:
        self._source, self._number = source, number

    def split(self, column: Column, others: Counter[str]) -> tuple[pl.Series, pl.Series]:
        """Which rows are impressions, and which are clicks. The rest are counted in `others`."""
        column.refuse_empty("Write impression or click.")
        kinds = kinds_of(column)
        shown, views = are_impressions(kinds), kinds.str.contains(_VIEW)
        if views.any() and self._views_are_impressions:
            shown |= views
        clicked = kinds.str.contains(_CLICK) & ~kinds.str.contains(_NO_CLICK)
        rest = column.values.filter(~shown & ~clicked).cast(pl.String).alias(EVENT)
        others.update(dict(rest.value_counts().sort(EVENT).rows()))
        return shown, clicked

    @cached_property
    def _views_are_impressions(self) -> bool:
        """Beside impressions, a view is something else, such as a visit to the item's page."""
        batches = self._source.batches([self._number])
        return not any(are_impressions(kinds_of(column)).any() for (column,) in batches)
