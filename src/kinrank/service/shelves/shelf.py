"""A shelf in memory. It changes only by events, so every replica reaches the same state."""

import base64
import dataclasses
import json
import warnings
from collections import OrderedDict
from operator import attrgetter
from typing import Any, Self

import numpy as np

from kinrank.inputs.ids import Id
from kinrank.inputs.items import Listing, Reading
from kinrank.ranker import Ranker, from_bytes
from kinrank.service.errors import RefusedError
from kinrank.service.shelves.counters import ShelfCounters
from kinrank.service.shelves.open_ranking import OpenRanking
from kinrank.service.shelves.options import Options, describe, make_policy
from kinrank.service.storage.event_log import Event, EventLog

_FIELDS = attrgetter(*(field.name for field in dataclasses.fields(OpenRanking)))


class Shelf:
    def __init__(self, id: int) -> None:
        self.id = id
        self.number = 0  # of the last event applied
        self.time = 0.0  # of the same
        self.saved_at = 0.0
        self.edition = object()  # replaced whenever a ranking made earlier could be wrong
        self.options = Options()
        self.model: Ranker | None = None  # until it has items
        self.open: OrderedDict[str, OpenRanking] = OrderedDict()  # oldest first
        self.counters = ShelfCounters()

    @property
    def ranker(self) -> Ranker:
        if self.model is None:
            raise RefusedError(409, "the shelf has no items yet; PUT some to its /items")
        return self.model

    @classmethod
    def load(cls, log: EventLog) -> Self:
        shelf = cls(log.id)
        if log.snapshot:
            shelf._restore(log.read_snapshot())
            shelf.number = log.snapshot
        if not shelf.catch_up(log):
            raise ValueError(f"the database lacks event {shelf.number + 1} of a shelf")
        return shelf

    def catch_up(self, log: EventLog) -> bool:
        """Apply the later events. False if some are gone, and the shelf has to be loaded anew."""
        if self.id != log.id:
            return False
        for event in log.after(self.number):
            if event.number != self.number + 1:
                return False
            self.apply(event)
        return self.number == log.head

    def apply(self, event: Event) -> None:
        """An event that raises `ValueError` has changed nothing."""
        getattr(self, f"_on_{event.kind}")(event.time, event.body)
        self.number, self.time = event.number, event.time

    def adopt(self, ranker: Ranker) -> None:
        # Replicas learn alike, but must not repeat each other's draws.
        ranker._engine.draws = np.random.default_rng()
        self.model, settings = ranker, ranker._settings
        self.options = dataclasses.replace(
            self.options,
            policy=describe(settings.policy),
            weights=list(settings.weights) or None,
            explore=settings.explore,
            half_life=settings.half_life,
        )

    def forget(self, user: Id) -> None:
        """The one change that is no event: a snapshot must follow."""
        if self.model:
            self.model.forget_user(user)
        for id, showing in list(self.open.items()):
            if showing.user is not None and str(showing.user) == str(user):
                del self.open[id]

    def to_bytes(self) -> bytes:
        """A line of JSON, and then the model file."""
        state = {
            "time": self.time,
            "saved_at": self.saved_at,
            "options": vars(self.options),
            "tally": vars(self.counters),
            "open": {id: _FIELDS(showing) for id, showing in self.open.items()},
        }
        return json.dumps(state).encode() + b"\n" + (self.model._to_bytes() if self.model else b"")

    def _restore(self, data: bytes) -> None:
        line, _, model = data.partition(b"\n")
        state = json.loads(line)
        self.time, self.saved_at = state["time"], state["saved_at"]
        self.options, self.counters = Options(**state["options"]), ShelfCounters(**state["tally"])
        self.open = OrderedDict((id, OpenRanking(*fields)) for id, fields in state["open"].items())
        if model:
            self.adopt(from_bytes(model, "the shelf's snapshot"))

    def _on_options(self, time: float, body: dict[str, Any]) -> None:
        options = Options(**body)
        if self.model:
            self.model._adjust(options.explore, options.half_life)
        self.options, self.edition = options, object()

    def _on_items(self, time: float, body: dict[str, Any]) -> None:
        vectors = np.frombuffer(base64.b64decode(body["vectors"]), "<f8").copy()
        vectors = vectors.reshape(len(body["ids"]), body["dim"])
        reading = body["reading"] and Reading(*body["reading"])
        listing, options = Listing(body["ids"], vectors, reading, body["text"]), self.options
        if self.model is None:
            ranker = Ranker(
                listing,
                make_policy(options.policy) if options.policy else None,
                seed=body["seed"],
                click_model=options.click_model(),
                explore=options.explore,
                half_life=options.half_life,
            )
            self.adopt(ranker)
        else:
            changed = self.model._catalog.index.rows.keys() & map(str, listing.ids)
            for showing in self.open.values() if changed and self.model._by_features else ():
                if not showing.vectors and not changed.isdisjoint(map(str, showing.items)):
                    showing.pin(self.model)
            with warnings.catch_warnings(action="ignore"):  # the sender has had them
                self.model.add_items(listing)
        self.edition = object()

    def _on_remove(self, time: float, body: dict[str, Any]) -> None:
        self.ranker.remove_items(body["ids"])
        self.edition = object()

    def _on_rank(self, time: float, body: dict[str, Any]) -> None:
        showing = self.open[body["id"]] = OpenRanking.of(time, body)
        self.counters.rankings += 1
        self.counters.count(showing, 1)

    def _on_feedback(self, time: float, body: dict[str, Any]) -> None:
        showing = self.open[body["id"]]
        self.counters.count(showing, -1)
        showing.teach(self.ranker, body["clicks"], body["seen"], body["id"])
        self.counters.count(showing, 1)

    def _on_expire(self, time: float, body: dict[str, Any]) -> None:
        """Close the oldest rankings."""
        for _ in range(body["count"]):
            _, showing = self.open.popitem(last=False)
            self.counters.expired += not showing.heard
            if not (showing.heard or showing.confirm):
                showing.teach(self.ranker, [], None)

    def _on_observe(self, time: float, body: dict[str, Any]) -> None:
        self.ranker.observe(body["user"], body["rewards"])
        self.counters.observations += 1
