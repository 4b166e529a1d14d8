"""What requests do to a shelf, while its row in the database is locked."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import re
import secrets
import time
import warnings
from collections.abc import Iterator
from typing import Any

import polars as pl
from pydantic_core import to_json

from kinrank.core.ranker_core import RankerCore
from kinrank.core.settings import default_policy
from kinrank.inputs.context import Context, Fields
from kinrank.inputs.ids import Id
from kinrank.inputs.items import parse_items
from kinrank.inputs.tables.items import read_items
from kinrank.policies import Policy
from kinrank.policies.description import describe
from kinrank.service.errors import RefusedError
from kinrank.service.shelves import item_events, merges, snapshot
from kinrank.service.shelves.open_ranking import OpenRanking
from kinrank.service.shelves.options import FIXED
from kinrank.service.shelves.ranking_events import IMPRESSION, Served, answer_of, ranking_body
from kinrank.service.shelves.shelf import Shelf
from kinrank.service.storage.event_log import Event, EventLog

SNAPSHOT_EVENTS = 20_000  # at least this many between snapshots, and more for a larger shelf
SNAPSHOT_SECONDS = 3600.0
MOST_EXPIRING = 500  # in one transaction, so that requests are not held up

_FEATURELESS = (
    "No column became a feature, so this shelf learns only what is popular. To have it learn "
    "tastes, delete it, and either give it the policy FactorTS, or send its first items with "
    "categories: the names of text columns."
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
        with _noticing() as notices:
            items = read_items(items, **columns) if columns else items
            listing = model.parse_items(items) if model else parse_items("items", items)
        if listing.ids:
            # These are stored so that a replay, under any release, starts the same model.
            start = {"seed": _seed(), "default_policy": describe(default_policy(listing))}
            self._record("items", item_events.listing_body(listing, not model) | start)
            # FactorTS learns tastes from the clicks alone.
            learns_tastes = listing.vectors.size or self.shelf.core.learns_each_user
            if not model and listing.text and not learns_tastes:
                notices.append(_FEATURELESS)
        return self._items_answer(notices)

    def update_items(self, changes: dict[str, dict[str, Any]]) -> Answer:
        model = self.shelf.core
        try:
            with _noticing() as notices:
                listing = model.parse_changes(changes)
        except ValueError as error:
            # The library names its method, where a client knows the body's field.
            raise ValueError(re.sub("^update_items", "items", str(error))) from None
        if listing.ids:
            self._record("update", item_events.update_body(listing, model))
        return self._items_answer(notices)

    def _items_answer(self, notices: list[str]) -> Answer:
        count = self.shelf.model.item_count if self.shelf.model else 0
        return {"items": count, "warnings": notices} if notices else {"items": count}

    def remove_item(self, item: str) -> Answer:
        if self.shelf.core.find_item(item, removed_too=True) is None:
            raise RefusedError(404, f"the shelf has no item {item!r}")
        self._record("remove", {"ids": [item]})
        return {"items": self.shelf.core.item_count}

    def earlier_answer(
        self, id: str, user: Id | None, is_impression: bool = False
    ) -> Answer | None:
        """The answer that was given under this id before."""
        for event in self.log.history(f"r{id}"):
            if event.kind == "rank":
                earlier = event.body["user"]
                if (earlier is None, str(earlier)) != (user is None, str(user)):
                    raise RefusedError(409, "this ranking_id was used for another user")
                if (IMPRESSION in event.body) != is_impression:
                    route = "/rank" if is_impression else "/impressions"
                    raise RefusedError(409, f"this ranking_id was used with {route}")
                return answer_of(event.body)
        if id in self.shelf.open:
            raise RefusedError(409, "this ranking_id is in use")
        return None

    def record_ranking(self, served: Served, id: str | None) -> Answer:
        """Open a ranking's feedback window, under the caller's id or a new one."""
        ranking = served.ranking
        # Ids that start with the time lie together in the index, so a commit writes few pages.
        id = id or f"{int(1000 * self.now):011x}{ranking.id[11:]}"
        body = ranking_body(served, id, self.shelf.options.confirm_display)
        body |= self._context_entry(ranking.context)
        self._record("rank", body, f"r{id}", ranking.user)
        return answer_of(body)

    def record_impression(
        self, id: str | None, user: Id | None, items: list[Id], context: Context
    ) -> Answer:
        """Open the feedback window of a list that another system showed."""
        if id and (earlier := self.earlier_answer(id, user, is_impression=True)):
            return earlier
        ranking = self.shelf.core.record(user, items, context)
        return self.record_ranking(Served(ranking, {IMPRESSION: True}), id)

    def record_feedback(
        self,
        id: str,
        clicked: list[Id],
        seen: int | None,
        shown: list[Id] | None = None,
        earned: dict[str, float] | None = None,
    ) -> Answer:
        ranking = self.shelf.open.get(id) or OpenRanking.from_history(self.log.history(f"r{id}"))
        if ranking is None:
            return {"status": "unknown"}
        report = ranking.merged(clicked, seen, shown, earned)
        if ranking.knows(report):
            return {"status": "duplicate"}
        if id not in self.shelf.open:
            return {"status": "late"}
        if report.shown is not None:
            ranking.check_learnable(self.shelf.core, report.shown)
        self._record("feedback", {"id": id} | report.as_body(), f"r{id}", ranking.user)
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

    def merge_users(self, source: Id, target: Id) -> Answer:
        self._record(
            "merge", {"source": source, "target": target}, merges.merge_key(target), source
        )
        return {"status": "accepted"}

    def erase(self, user: str) -> int:
        """Erase a user and those merged into them, everywhere, and count their events."""
        users = merges.with_sources(self.log, user)
        events, rankings = self.log.erase(users)
        self.shelf.forget(users, rankings)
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


@contextlib.contextmanager
def _noticing() -> Iterator[list[str]]:
    """Once the block has ended, the list has the warnings that it raised."""
    notices: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as raised:
        yield notices
    notices += [str(warning.message) for warning in raised]
