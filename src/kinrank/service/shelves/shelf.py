"""A shelf in memory. It changes only by events, so every replica reaches the same state."""

import dataclasses
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from kinrank.core.ranker_core import RankerCore
from kinrank.core.settings import Settings
from kinrank.inputs.context import parse_context
from kinrank.inputs.ids import Id, as_id
from kinrank.policies.description import describe, make_policy
from kinrank.service.errors import RefusedError
from kinrank.service.shelves import item_events
from kinrank.service.shelves.counters import ShelfCounters
from kinrank.service.shelves.open_ranking import OpenRanking, Report
from kinrank.service.shelves.options import Options, adjustable
from kinrank.service.storage.event_log import Event, EventLog


class Shelf:
    def __init__(self, id: int) -> None:
        self.id = id
        self.number = 0  # of the last event applied
        self.time = 0.0  # of the same
        self.saved_at = 0.0
        self.revision = object()  # replaced whenever a ranking made earlier could be wrong
        # The same for one user's ranking: those who changed since this was last cleared.
        self.changed_users: set[str] = set()
        self.options = Options()
        self.model: RankerCore | None = None  # until it has items
        self.open: OrderedDict[str, OpenRanking] = OrderedDict()  # oldest first
        self._open_by_user: dict[str, dict[str, OpenRanking]] = {}  # and then by id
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
        model.warns_of_context = False  # the service's own warning names the shelf
        self.model, settings = model, model.settings
        self.options = dataclasses.replace(
            self.options,
            policy=describe(settings.policy),
            weights=list(settings.weights) or None,
            **adjustable(settings),
        )

    def add_open(self, ranking: OpenRanking) -> None:
        self.open[ranking.id] = ranking
        if ranking.user is not None:
            self._open_by_user.setdefault(str(ranking.user), {})[ranking.id] = ranking

    def _close(self, id: str) -> OpenRanking:
        ranking = self.open.pop(id)
        if ranking.user is not None:
            theirs = self._open_by_user[str(ranking.user)]
            del theirs[id]
            if not theirs:
                del self._open_by_user[str(ranking.user)]
        return ranking

    def forget(self, users: Iterable[str], rankings: Iterable[str]) -> None:
        """Forget users, and void both their open rankings and those with these ids.

        This is the one change that is not an event, so a snapshot must follow it.
        """
        voided = set(rankings)
        for user in users:
            if self.model:
                self.model.forget_user(user)
            voided.update(self._open_by_user.get(user, ()))
        for id in voided:
            if id in self.open:
                self._close(id)

    def _on_options(self, time: float, body: dict[str, Any]) -> None:
        options = Options(**body)
        if self.model:
            self.model.adjust(**adjustable(options))
        self.options, self.revision = options, object()

    def _on_items(self, time: float, body: dict[str, Any]) -> None:
        listing, options = item_events.listing_of(body), self.options
        if self.model is None:
            policy = make_policy(options.policy or body["default_policy"])
            settings = Settings(policy, options.click_model(), **adjustable(options))
            self.adopt(RankerCore.start(listing, settings, body["seed"]))
        else:
            self._keep_shown_features(self.model, listing.ids)
            self.model.add_items(listing)
        self.revision = object()

    def _on_update(self, time: float, body: dict[str, Any]) -> None:
        listing = item_events.update_of(body, self.core)
        if item_events.changes_features(body):
            self._keep_shown_features(self.core, listing.ids)
        self.core.update_items(listing)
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
        ranking = OpenRanking.of(time, body)
        self.add_open(ranking)
        self.counters.rankings += 1
        self.counters.count(ranking, 1)

    def _on_feedback(self, time: float, body: dict[str, Any]) -> None:
        ranking = self.open[body["id"]]
        self.counters.count(ranking, -1)
        self._before_learning(ranking.user)
        ranking.apply(self.core, *Report.of(body))
        self.counters.count(ranking, 1)

    def _on_expire(self, time: float, body: dict[str, Any]) -> None:
        """Close the oldest rankings. One with no feedback is learned as seen and not clicked."""
        for _ in range(body["count"]):
            ranking = self._close(next(iter(self.open)))
            self.counters.expired += not ranking.has_feedback
            if not (ranking.has_feedback or ranking.needs_confirming):
                self._before_learning(ranking.user)
                ranking.apply(self.core, [], None)

    def _on_observe(self, time: float, body: dict[str, Any]) -> None:
        user = None if body["user"] is None else as_id("user", body["user"])
        self._before_learning(user)
        self.core.observe(user, body["rewards"], parse_context(body.get("context")))
        self.counters.observations += 1

    def _on_merge(self, time: float, body: dict[str, Any]) -> None:
        model, source, target = self.core, body["source"], body["target"]
        unknown = [str(user) for user in (source, target) if str(user) not in model.user_keys()]
        model.merge_users(source, target, follow=False)
        for key in unknown:
            self._void_receipts(key)
        for ranking in self._open_by_user.pop(str(source), {}).values():
            ranking.user = target
            self._open_by_user.setdefault(str(target), {})[ranking.id] = ranking
        self.changed_users |= {str(source), str(target)}

    def _before_learning(self, user: Id | None) -> None:
        """Mark what will be out of date once the model has learned from this user."""
        if user is None:
            return
        model, key = self.core, str(user)
        if model.settings.keeps_history:
            self.changed_users.add(key)
        if key not in model.user_keys():
            self._void_receipts(key)

    def _void_receipts(self, user: str) -> None:
        """For a user whom the model does not know, perhaps because `max_users` dropped them.

        A correction would subtract data that the model no longer has for them. Without its receipt,
        a list is learned whole instead.
        """
        if self.core.learns_each_user:
            for ranking in self._open_by_user.get(user, {}).values():
                ranking.receipt = None
