"""A shelf in memory. It changes only by events, so every replica reaches the same state."""

import base64
import dataclasses
from collections import OrderedDict
from typing import Any

import numpy as np

from kinrank.core.ranker_core import RankerCore
from kinrank.core.settings import Settings
from kinrank.inputs.ids import Id, as_id
from kinrank.inputs.items import Listing, Reading
from kinrank.policies.description import describe, make_policy
from kinrank.service.errors import RefusedError
from kinrank.service.shelves.counters import ShelfCounters
from kinrank.service.shelves.open_ranking import OpenRanking
from kinrank.service.shelves.options import Options
from kinrank.service.storage.event_log import Event, EventLog


class Shelf:
    def __init__(self, id: int) -> None:
        self.id = id
        self.number = 0  # of the last event applied
        self.time = 0.0  # of the same
        self.saved_at = 0.0
        self.revision = object()  # replaced whenever a ranking made earlier could be wrong
        self.options = Options()
        self.model: RankerCore | None = None  # until it has items
        self.open: OrderedDict[str, OpenRanking] = OrderedDict()  # oldest first
        self.counters = ShelfCounters()

    @property
    def core(self) -> RankerCore:
        """The model, for a request that cannot do without one."""
        if self.model is None:
            raise RefusedError(409, "the shelf has no items yet; PUT some to its /items")
        return self.model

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

    def adopt(self, model: RankerCore) -> None:
        """Take a model, and the settings that belong to it."""
        # Replicas learn alike, but must not repeat each other's draws.
        model.reseed_ranking(None)
        self.model, settings = model, model.settings
        self.options = dataclasses.replace(
            self.options,
            policy=describe(settings.policy),
            weights=list(settings.weights) or None,
            explore=settings.explore,
            half_life=settings.half_life,
        )

    def forget(self, user: Id) -> None:
        """This is the one change that is not an event, so a snapshot must follow it."""
        if self.model:
            self.model.forget_user(user)
        for id, ranking in list(self.open.items()):
            if ranking.user is not None and str(ranking.user) == str(user):
                del self.open[id]

    def _on_options(self, time: float, body: dict[str, Any]) -> None:
        options = Options(**body)
        if self.model:
            self.model.adjust(explore=options.explore, half_life=options.half_life)
        self.options, self.revision = options, object()

    def _on_items(self, time: float, body: dict[str, Any]) -> None:
        vectors = np.frombuffer(base64.b64decode(body["vectors"]), "<f8").copy()
        vectors = vectors.reshape(len(body["ids"]), body["dim"])
        reading = body["reading"] and Reading(*body["reading"])
        listing, options = Listing(body["ids"], vectors, reading, body["text"]), self.options
        if self.model is None:
            policy = make_policy(options.policy or body["default_policy"])
            settings = Settings(policy, options.click_model(), options.explore, options.half_life)
            self.adopt(RankerCore.start(listing, settings, body["seed"]))
        else:
            self._keep_shown_features(self.model, listing.ids)
            self.model.add_items(listing)
        self.revision = object()

    def _keep_shown_features(self, model: RankerCore, ids: list[Id]) -> None:
        """Before items' features change, copy the old ones into their open rankings."""
        changed = {str(id) for id in ids if model.find_item(id, removed_too=True) is not None}
        for ranking in self.open.values() if changed and model.uses_features else ():
            if not ranking.vectors and not changed.isdisjoint(map(str, ranking.items)):
                ranking.vectors = model.item_vectors(ranking.items)

    def _on_remove(self, time: float, body: dict[str, Any]) -> None:
        self.core.remove_items(body["ids"])
        self.revision = object()

    def _on_rank(self, time: float, body: dict[str, Any]) -> None:
        ranking = self.open[body["id"]] = OpenRanking.of(time, body)
        self.counters.rankings += 1
        self.counters.count(ranking, 1)

    def _on_feedback(self, time: float, body: dict[str, Any]) -> None:
        ranking = self.open[body["id"]]
        self.counters.count(ranking, -1)
        ranking.apply(self.core, body["clicks"], body["seen"])
        self.counters.count(ranking, 1)

    def _on_expire(self, time: float, body: dict[str, Any]) -> None:
        """Close the oldest rankings. One with no feedback is learned as seen and not clicked."""
        for _ in range(body["count"]):
            _, ranking = self.open.popitem(last=False)
            self.counters.expired += not ranking.has_feedback
            if not (ranking.has_feedback or ranking.needs_confirming):
                ranking.apply(self.core, [], None)

    def _on_observe(self, time: float, body: dict[str, Any]) -> None:
        user = body["user"]
        self.core.observe(None if user is None else as_id("user", user), body["rewards"])
        self.counters.observations += 1
