"""What the steps of a layout pass on, and what they count."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from kinrank.inputs.formats.source import Column

# Some rows of a log, with a column under each of kinrank's names.
Batch = dict[str, Column]


@dataclass
class Tally:
    """What one reading of a log has set aside."""

    unmatched_clicks: int = 0
    other_events: Counter[str] = field(default_factory=Counter)


def taken(batch: Batch, rows: pl.Series) -> Batch:
    return {name: column.take(rows) for name, column in batch.items()}


def any_column(batch: Batch) -> Column:
    return next(iter(batch.values()))
