"""What requests do to a shelf, while its row in the database is locked."""

import dataclasses
import functools
import itertools
import logging
import math
import secrets
import time
import warnings
from typing import Any

import polars as pl
from pydantic_core import to_json

from kinrank.core.feedback import request_vectors
from kinrank.core.ranker_core import RankerCore
from kinrank.core.settings import default_policy
from kinrank.inputs.context import Fields
from kinrank.inputs.ids import Id
from kinrank.inputs.items import parse_items
from kinrank.inputs.tables.items import read_items
from kinrank.policies import Policy
from kinrank.policies.description import describe
from kinrank.ranking import Ranking
from kinrank.service.errors import RefusedError
from kinrank.service.shelves import snapshot
from kinrank.service.shelves.open_ranking import OpenRanking, encode
from kinrank.service.shelves.options import FIXED
from kinrank.service.shelves.shelf import Shelf
from kinrank.service.storage.event_log import Event, EventLog

SNAPSHOT_EVENTS = 20_000  # at least this many between snapshots, and more for a larger shelf
SNAPSHOT_SECONDS = 3600.0
MOST_EXPIRING = 500  # in one transaction, so that requests are not held up

_FEATURELESS = (
    "No column became a feature, so this shelf learns only what is popular. To have it learn "
    "tastes, delete it, and send its first items with categories: the names of text columns."
)

Answer = dict[str, Any]


class ShelfTransaction:
    """Events take effect in memory at once. If the commit fails, the shelf is loaded anew."""

    def __init__(self, shelf: Shelf, log: EventLog) -> None:
        self.shelf, self.log = shelf, log
        self.now = max(time.time(), shelf.time)

    def start_from(self, model: RankerCore, changes: dict[str, Any]) -> bool:
        """Give a new shelf its model and settings. False if it is not new."""
        if self.shelf.number:
            return False
        self.shelf.adopt(model)
        self.configure(changes)
        self._snapshot(self.shelf.number)
        return True

    def configure(self, changes: dict[str, Any]) -> Answer:
        old = self.shelf.options
        if "policy" in changes and changes["policy"] is None:
            changes = changes | {"policy": old.policy}
        new = old.changed(changes)
        for name in FIXED if self.shelf.model else ():
            if getattr(old, name) != getattr(new, name):
                raise RefusedError(409, f"{name} cannot change once a shelf has items")
        if new != old or not self.shelf.number:
            self._record("options", dataclasses.asdict(new))
        return dataclasses.asdict(new)

    def add_items(self, items: Any, columns: dict[str, Any]) -> Answer:
        """`columns` are arguments of `read_items`."""
        model = self.shelf.model
        if columns and not isinstance(items, pl.DataFrame):
            raise ValueError(f"{', '.join(columns)}: items must be rows for it to name columns")
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as raised:
            items = read_items(items, **columns) if columns else items
            listing = model.parse_items(items) if model else parse_items("items", items)
        notices = [str(warning.message) for warning in raised]
        if not model and listing.text and not listing.vectors.size:
            notices.append(_FEATURELESS)
        if listing.ids:
            body = {"ids": listing.ids, "reading": listing.reading, "text": dict(listing.text)}
            vectors = {
                "vectors": encode(listing.vectors.tobytes()),
                "dim": listing.vectors.shape[1],
            }
            # These are stored so that a replay, under any release, starts the same model.
            start = {"seed": _seed(), "default_policy": describe(default_policy(listing))}
            self._record("items", body | vectors | start)
        count = self.shelf.model.item_count if self.shelf.model else 0
        return {"items": count, "warnings": notices} if notices else {"items": count}

    def remove_item(self, item: str) -> Answer:
        if self.shelf.core.find_item(item, removed_too=True) is None:
            raise RefusedError(404, f"the shelf has no item {item!r}")
        self._record("remove", {"ids": [item]})
        return {"items": self.shelf.core.item_count}

    def earlier_answer(self, id: str, user: Id | None) -> Answer | None:
        """The answer that was given under this id before."""
        for event in self.log.history(f"r{id}"):
            if event.kind == "rank":
                earlier = event.body["user"]
                if (earlier is None, str(earlier)) != (user is None, str(user)):
                    raise RefusedError(409, "this ranking_id was used for another user")
                return _answer(event.body)
        if id in self.shelf.open:
            raise RefusedError(409, "this ranking_id is in use")
        return None

    def record_ranking(self, ranking: Ranking, id: str | None) -> Answer:
        """Open a ranking's feedback window, under the caller's id or a new one."""
        body = {
            # Ids that start with the time lie together in the index, so a commit writes few pages.
            "id": id or f"{int(1000 * self.now):011x}{ranking.id[11:]}",
            "user": ranking.user,
            "items": list(ranking.items),
            "scores": [score if score < math.inf else None for score in ranking.scores],
            "propensities": ranking.propensities,
            "confirm": self.shelf.options.confirm_display,
        }
        if vectors := request_vectors(ranking):
            body["vectors"] = encode(vectors)
        body |= self._context_entry(ranking.context)
        self._record("rank", body, f"r{body['id']}", ranking.user)
        return _answer(body)

    def record_feedback(self, id: str, clicked: list[Id], seen: int | None) -> Answer:
        ranking = self.shelf.open.get(id) or OpenRanking.from_history(self.log.history(f"r{id}"))
        if ranking is None:
            return {"status": "unknown"}
        clicks, seen = ranking.merged(clicked, seen)
        if ranking.has_feedback and (clicks, seen) == (ranking.clicks, ranking.seen):
            return {"status": "duplicate"}
        if id not in self.shelf.open:
            return {"status": "late"}
        self._record("feedback", {"id": id, "clicks": clicks, "seen": seen}, f"r{id}", ranking.user)
        return {"status": "accepted"}

    def observe(
        self, id: str | None, user: Id | None, rewards: dict[str, float], context: Fields | None
    ) -> Answer:
        key = None if id is None else f"o{id}"
        if key and self.log.history(key):
            return {"status": "duplicate"}
        body = {"user": user, "rewards": rewards} | self._context_entry(context)
        self._record("observe", body, key, user)
        return {"status": "accepted"}

    def erase(self, user: str) -> int:
        """Erase a user from the model, the log and the snapshot, and count their events."""
        events = self.log.erase(user)
        self.shelf.forget(user)
        self._snapshot(self.shelf.number + 1)
        return events

    def maintain(self, expire: bool) -> bool:
        """Close windows, snapshot and prune, as far as is due. Says whether more is waiting."""
        shelf, options = self.shelf, self.shelf.options
        oldest = itertools.islice(shelf.open.values(), MOST_EXPIRING * expire)
        due = itertools.takewhile(lambda s: s.time + options.feedback_window <= self.now, oldest)
        if count := len(list(due)):
            self._record("expire", {"count": count})
        size = len(shelf.open) + (10 * shelf.model.user_count if shelf.model else 0)
        unsaved = shelf.number - self.log.snapshot
        stale = self.now - shelf.saved_at >= min(SNAPSHOT_SECONDS, options.retention)
        if unsaved >= max(SNAPSHOT_EVENTS, size) or (unsaved and stale):
            self._snapshot(shelf.number)
        # An open ranking's events are kept whatever their age.
        first_open = next((ranking.time for ranking in shelf.open.values()), self.now)
        more = self.log.prune(min(self.now - options.retention, first_open))
        return more or count == MOST_EXPIRING

    def _context_entry(self, context: Fields | None) -> dict[str, Any]:
        """The part of an event's body that holds its context, whether the policy uses it or not."""
        if not context:
            return {}
        if not self.shelf.core.uses_context:
            _warn_of_unused_context(self.log.id, self.log.name, self.shelf.core.settings.policy)
        return {"context": context}

    def _record(
        self, kind: str, body: dict[str, Any], key: str | None = None, user: Id | None = None
    ) -> None:
        event = Event(self.shelf.number + 1, self.now, kind, body)
        text = to_json(body, ensure_ascii=True).decode()
        self.shelf.apply(event)
        self.log.append(event, text, key, user)

    def _snapshot(self, number: int) -> None:
        self.shelf.number, self.shelf.saved_at = number, self.now
        self.log.write_snapshot(snapshot.to_bytes(self.shelf), number)


@functools.cache
def _warn_of_unused_context(shelf_id: int, name: str, policy: Policy) -> None:
    """It is cached so that a process warns once for each shelf, however often that is loaded."""
    logging.getLogger("kinrank").warning(
        "The shelf %s gets context, which its policy %r cannot use, so it is only recorded. "
        "A shelf with the policy FactorTS learns from it.",
        name,
        policy,
    )


def _seed() -> int:
    """A seed for the random stream of learning, which all replicas share."""
    return secrets.randbits(53)


def _answer(body: dict[str, Any]) -> Answer:
    return {
        "ranking_id": body["id"],
        "items": body["items"],
        "scores": body["scores"],
        "propensities": body["propensities"],
    }
