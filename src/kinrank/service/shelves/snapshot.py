"""A shelf as bytes: one line of JSON, and then its model file if it has items.

The names here are stored, as are the fields of `Options`. A change to them needs a new
`SNAPSHOT_VERSION`, and a step in `upgraded_snapshot`.
"""

import base64
import io
import json
from collections.abc import Collection, Iterator
from typing import Any

from kinrank.core.feedback import Receipt
from kinrank.persistence import model_file
from kinrank.service.shelves.counters import ShelfCounters
from kinrank.service.shelves.open_ranking import OpenRanking, encode
from kinrank.service.shelves.options import Options
from kinrank.service.shelves.shelf import Shelf
from kinrank.service.storage.event_log import EventLog
from kinrank.service.storage.upgrades import SNAPSHOT_VERSION, upgraded_snapshot


def load_shelf(log: EventLog) -> Shelf:
    """A shelf from its snapshot and its later events."""
    shelf = Shelf(log.id)
    if log.snapshot:
        _restore(shelf, log.read_snapshot())
        shelf.number = log.snapshot
    if not shelf.catch_up(log):
        raise ValueError(f"the database lacks event {shelf.number + 1} of a shelf")
    return shelf


def to_bytes(shelf: Shelf) -> bytes:
    counters = shelf.counters
    header = {
        "version": SNAPSHOT_VERSION,
        "time": shelf.time,
        "saved_at": shelf.saved_at,
        "options": vars(shelf.options),
        "counters": {
            "rankings": counters.rankings,
            "expired": counters.expired,
            "observations": counters.observations,
            "clicks": counters.clicks,
            "lists": counters.lists,
            "clicked_lists": counters.clicked_lists,
            "positions": counters.positions,
            "start": counters.start,
            "period": counters.period,
            "timeline": counters.timeline,
        },
        "open": _as_columns(shelf.open.values()),
    }
    with io.BytesIO() as file:
        if shelf.model:
            model_file.write(shelf.model, file)
        return json.dumps(header).encode() + b"\n" + file.getvalue()


def _restore(shelf: Shelf, data: bytes) -> None:
    line, _, model = data.partition(b"\n")
    header = upgraded_snapshot(json.loads(line))
    shelf.time, shelf.saved_at = header["time"], header["saved_at"]
    shelf.options, shelf.counters = (
        Options(**header["options"]),
        ShelfCounters(**header["counters"]),
    )
    for ranking in _from_columns(header["open"]):
        shelf.add_open(ranking)
    if model:
        shelf.adopt(model_file.read(io.BytesIO(model), "the shelf's snapshot"))


def _as_columns(rankings: Collection[OpenRanking]) -> dict[str, list[Any]]:
    """One list for each field, so that a million rankings do not repeat the names."""
    return {
        "id": [r.id for r in rankings],
        "time": [r.time for r in rankings],
        "user": [r.user for r in rankings],
        "items": [r.items for r in rankings],
        "needs_confirming": [r.needs_confirming for r in rankings],
        "vectors": [encode(r.vectors) for r in rankings],
        "has_feedback": [r.has_feedback for r in rankings],
        "clicks": [r.clicks for r in rankings],
        "seen": [r.seen for r in rankings],
        "log_decay": [r.receipt.log_decay if r.receipt else None for r in rankings],
        "forecasts": [encode(r.receipt.forecasts) if r.receipt else "" for r in rankings],
        "context": [r.context for r in rankings],
        "base_ranks": [r.base_ranks or None for r in rankings],
        "earned": [r.earned for r in rankings],
        "ranked_length": [r.ranked_length for r in rankings],
    }


def _from_columns(columns: dict[str, list[Any]]) -> Iterator[OpenRanking]:
    for values in zip(*columns.values(), strict=True):
        row = dict(zip(columns, values, strict=True))
        forecasts = base64.b64decode(row["forecasts"])
        yield OpenRanking(
            id=row["id"],
            time=row["time"],
            user=row["user"],
            items=row["items"],
            needs_confirming=row["needs_confirming"],
            vectors=base64.b64decode(row["vectors"]),
            has_feedback=row["has_feedback"],
            clicks=row["clicks"],
            seen=row["seen"],
            receipt=None if row["log_decay"] is None else Receipt(row["log_decay"], forecasts),
            context=row["context"],
            base_ranks=row["base_ranks"] or (),
            earned=row["earned"],
            ranked_length=row["ranked_length"],
        )
