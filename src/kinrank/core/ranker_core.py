"""The one internal interface to a model.

`Ranker` adds a lock and the checks of loosely typed arguments. The service, the evaluator and the
commands use a core through the methods here, and never reach into its parts.
"""

import dataclasses
import math
import os
import weakref
from collections.abc import Iterable, Mapping, Set
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kinrank.core.call_buffer import ALL_OBSERVED, CORRECTION, CallBuffer
from kinrank.core.catalog import Catalog
from kinrank.core.click_models import list_exposures
from kinrank.core.engine import NONE_EXCLUDED, Engine, random_streams
from kinrank.core.feedback import Feedback, Receipt, rewards_by_row
from kinrank.core.fingerprints import Fingerprints
from kinrank.core.interrupts import run_to_completion
from kinrank.core.request import Request, choices
from kinrank.core.settings import Settings
from kinrank.core.state import State, UsersState
from kinrank.core.users import NOBODY, Users
from kinrank.inputs.context import NO_CONTEXT, Context
from kinrank.inputs.ids import Id
from kinrank.inputs.items import Listing
from kinrank.inputs.warning import warn
from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.observations import FORECAST_SIZE
from kinrank.policies.base import Model
from kinrank.policies.state import Sizes, load_variables
from kinrank.policies.visit import ANONYMOUS, NEWCOMER
from kinrank.ranking import Ranking, new_id

if TYPE_CHECKING:
    from kinrank.core.log_batch import LogBatch

Click = tuple[str, int, Id]  # a ranking's id, and the slot and item of its first click

# A correction's weight never rounds to zero, or the users' histories would not see the change.
LEAST_WEIGHT = 1e-200


class RankerCore:
    """A model with its items and users. Only one thread at a time may use it.

    A bad argument raises `ValueError` and changes nothing. A change that Ctrl-C interrupts is made
    whole or not at all.
    """

    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        users: Users,
        engine: Engine,
        fingerprints: Fingerprints,
    ) -> None:
        self.settings = settings
        self.uses_features = settings.policy._uses_features
        self.uses_context = settings.policy._uses_context
        self.learns_each_user = type(engine.model).forget is not Model.forget
        self.warns_of_context = True  # until it has warned once, or the caller takes that on
        self._catalog, self._users, self._engine = catalog, users, engine
        self._fingerprints = fingerprints
        self._slots = len(settings.weights)
        self._subset = CandidateSet.empty(catalog.dim)
        self._buffer = CallBuffer(engine, catalog.dim * self.uses_features)
        self.token = object()  # it marks the rankings that this core made
        _UNSEEDED.add(self)

    def __repr__(self) -> str:
        return f"Ranker({self.settings.policy!r}, items={self.item_count}, users={self.user_count})"

    # Starting, saving and restoring

    @classmethod
    def start(cls, items: Listing, settings: Settings, seed: int | None) -> Self:
        if not items.ids:
            raise ValueError("items is empty; a ranker needs at least one item")
        engine = Engine.start(settings, items.vectors, seed)
        users = Users(engine, UsersState(), settings.max_users)
        core = cls(settings, Catalog.of(items), users, engine, Fingerprints())
        core.reseed_ranking(seed)
        return core

    @classmethod
    def restore(cls, state: State) -> Self:
        """A core that goes on from a state, and shares no memory with it."""
        settings, catalog = state.settings, Catalog.restore(state.catalog)
        sizes = Sizes(len(state.users.ids), len(catalog.index), catalog.dim)
        settings.check_features(sizes.features)
        model = settings.policy._blank(sizes.features, state.variables)
        engine = Engine.around(model, settings, sizes.features, 0)
        engine.reserve(sizes.users, sizes.items)
        load_variables(engine.variables(sizes), state.variables)
        model.rebuild(sizes)
        engine.ranking_rng.bit_generator.state = state.ranking_rng
        engine.learning_rng.bit_generator.state = state.learning_rng
        users = Users(engine, state.users, settings.max_users)
        return cls(settings, catalog, users, engine, Fingerprints.restore(state.fingerprints))

    def state(self) -> State:
        engine, users = self._engine, self._users
        sizes = Sizes(users.number_count, len(self._catalog.index), self._catalog.dim)
        return State(
            settings=self.settings,
            catalog=self._catalog.state(),
            users=users.state(),
            ranking_rng=dict(engine.ranking_rng.bit_generator.state),
            learning_rng=dict(engine.learning_rng.bit_generator.state),
            fingerprints=self._fingerprints.state(),
            variables={variable.name: variable.read() for variable in engine.variables(sizes)},
        )

    def copy(self) -> Self:
        copy = self.restore(self.state())
        if self not in _UNSEEDED:
            _UNSEEDED.remove(copy)
        return copy

    def reseed_ranking(self, seed: int | None) -> None:
        """Start new draws for ranking. Without a seed, a forked process starts its own too."""
        self._engine.ranking_rng = random_streams(seed)[0]
        (_UNSEEDED.add if seed is None else _UNSEEDED.discard)(self)

    def adjust(self, **changes: Any) -> None:
        """Change any of the settings in `ADJUSTABLE`."""
        self.settings = dataclasses.replace(self.settings, **changes)
        self._engine.adjust(self.settings)
        self._users.set_limit(self.settings.max_users)

    # Ranking

    def rank(self, request: Request) -> Ranking:
        catalog, user = self._catalog, request.user
        if request.k > self._slots > 0:
            raise self._too_long("k is", request.k)
        if (context := request.context).tokens or self.uses_context:
            self._set_context(context)
        candidates, excluded, own_ids = catalog.candidates, NONE_EXCLUDED, None
        if request.candidates is not None or request.exclude:
            candidates, excluded, own_ids = choices(
                catalog, request, self._subset, self.uses_features
            )
            if own_ids:
                self._engine.reserve_candidates(len(own_ids))
        unlisted, ids = bool(own_ids), own_ids or catalog.index.ids
        places, scores, chances, vectors = self._buffer.rank(
            self._users.find(user), candidates, request.k, excluded, unlisted
        )
        items = itemgetter(*places)(ids) if len(places) > 1 else tuple(ids[p] for p in places)
        propensities = chances if self.settings.explore else None
        ranking = Ranking(
            new_id(), user, items, scores, propensities, vectors, unlisted, context.fields
        )
        if items and not unlisted:
            ranking.__dict__["_origin"] = self.token, places, context
        return ranking

    def best_item(self, context: Context = NO_CONTEXT) -> Id:
        """The item that `rank` would put first for an anonymous visitor, found more quickly."""
        if context.tokens or self.uses_context:
            self._set_context(context)
        return self._catalog.index.ids[self._buffer.best(ANONYMOUS, self._catalog.candidates)]

    def estimates(self, user: Id | None, context: Context = NO_CONTEXT) -> Floats:
        """The user's estimated attraction to each of `item_ids`, without exploration."""
        self._set_context(context)
        self._engine.estimate(self._users.find(user), self._catalog.candidates)
        return self._engine.scores[: self.item_count].copy()

    def withheld(self, user: Id | None) -> tuple[Ints, Ints]:
        """Positions in `item_ids`: those hidden from a user, and those offered only last."""
        engine, count = self._engine, self.item_count
        if not (engine.hide_clicked or engine.max_repeats):
            return NONE_EXCLUDED, NONE_EXCLUDED
        engine.visit.history.load(self._users.find(user))
        engine.scores[:count] = 0
        engine.apply_limits(self._catalog.candidates)
        barred, repeated = engine.scores[:count] != 0, engine.visit.work[:count] == 0
        return np.flatnonzero(barred & ~repeated), np.flatnonzero(repeated)

    def _set_context(self, context: Context) -> None:
        if self.uses_context:
            self._buffer.write_context(context.tokens)
        elif context.tokens:
            self.warn_of_unused_context()

    def warn_of_unused_context(self) -> None:
        if self.warns_of_context and not self.uses_context:
            self.warns_of_context = False
            warn(
                f"{self.settings.policy!r} cannot use context, so it is only recorded. "
                "FactorTS() learns from it."
            )

    # Learning

    def learn(self, feedback: Feedback) -> Receipt | None:
        """Learn from a list. If nothing was displayed or clicked, there is no receipt."""
        if len(feedback.items) > self._slots > 0:
            raise self._too_long("the ranking's length is", len(feedback.items))
        rows, vectors = feedback.rows_and_vectors(self._catalog, self._buffer.dim)
        if not (feedback.displayed or feedback.clicks):
            return None
        self._buffer.write(rows, feedback.rewards(), vectors, feedback.displayed)
        self._learn_buffered(feedback.user, feedback.context, feedback.first_click())
        return Receipt(self._engine.log_decay, self._forecasts(self._engine.observations.count))

    def learn_click(self, ranking: Ranking, slot: int) -> None:
        """`learn` without its checks, for a list of this core's own that was displayed whole.

        Such a ranking carries this core's `token`. A slot of −1 stands for no click.
        """
        _, rows, context = ranking._origin
        self._buffer.write_click(rows, ranking._vectors, slot)
        click = None if slot < 0 else (ranking.id, slot, ranking.items[slot])
        self._learn_buffered(ranking.user, context, click)

    def correct(self, receipt: Receipt, before: Feedback, after: Feedback) -> Receipt:
        """Amend what was learned from a list, now that more clicks or displayed slots are known.

        The model learns the difference, with the weight that the first feedback has by now.
        """
        observations, count = self._engine.observations, len(after.items)
        weight = max(math.exp(receipt.log_decay - self._engine.log_decay), LEAST_WEIGHT)
        exposures, rewards = change = weight * (self._observed(after) - self._observed(before))
        changed = int(np.flatnonzero(change.any(axis=0)).max(initial=-1)) + 1
        rows, vectors = after.rows_and_vectors(self._catalog, self._buffer.dim)
        self._buffer.write(rows[:changed], rewards[:changed], vectors, CORRECTION)
        forecasts = np.frombuffer(receipt.forecasts, "<f8").reshape(-1, FORECAST_SIZE)
        observations.reserve(count)
        observations.exposures[:count], observations.forecasts[:count] = exposures, 0
        observations.forecasts[: len(forecasts)] = forecasts
        click = None if before.clicks else after.first_click()
        self._learn_buffered(after.user, after.context, click)
        return Receipt(receipt.log_decay, self._forecasts(count))

    def observe(
        self, user: Id | None, rewards: Mapping[Any, float], context: Context = NO_CONTEXT
    ) -> None:
        """Learn one round of rewards for items that were looked at for certain."""
        if values := rewards_by_row(self._catalog, rewards):
            vectors = self._catalog.vector_bytes(list(values)) if self._buffer.dim else b""
            self._buffer.write(values, values.values(), vectors, ALL_OBSERVED)
            self._learn_buffered(user, context, None)

    def learn_batch(self, batch: "LogBatch") -> None:
        """Learn a part of a click log. Call it outside the main thread, where no signal arrives."""
        batch.note_clicks(self._fingerprints)
        batch.learn(self._catalog, self._users, self._engine)

    def check_traffic(self) -> None:
        """Let the model warn if it suits the users that it has learned from poorly."""
        self._engine.model.check_traffic()

    def click_digests(self) -> Ints:
        """A sample of the clicked lists that were learned: see `Fingerprints`."""
        return self._fingerprints.digests()

    def _learn_buffered(self, user: Id | None, context: Context, click: Click | None) -> None:
        if context.tokens or self.uses_context:
            self._set_context(context)
        number, users = self._users.find(user), self._users
        if number != NEWCOMER and click is None and not users.limit:
            self._buffer.learn(number)  # a kernel is never interrupted
            return
        newcomer = user if number == NEWCOMER else None
        number, dropped = (number, NOBODY) if newcomer is None else users.plan_arrival()
        clicks = self._fingerprints.count
        run_to_completion(self._store_round, newcomer, number, dropped, clicks, click)
        if newcomer is not None:
            self.check_traffic()

    def _store_round(
        self, newcomer: Id | None, number: int, dropped: int, clicks: int, click: Click | None
    ) -> None:
        self._buffer.learn(number)
        if newcomer is not None:
            self._users.add(newcomer, number)
        if self._users.limit:
            self._users.touch(number)
        if dropped != NOBODY:
            self._users.drop(dropped)
        if click is not None:
            self._fingerprints.note(clicks, click)

    def _observed(self, feedback: Feedback) -> Floats:
        """A row of the slots' exposures under the click model, and a row of their rewards."""
        rewards = feedback.rewards()
        return np.array(
            [list_exposures(self._engine.weights, rewards, feedback.displayed), rewards]
        )

    def _forecasts(self, slots: int) -> bytes:
        forecasts = self._engine.observations.forecasts[:slots]
        return forecasts.tobytes() if forecasts[0, 0] else b""

    def _too_long(self, name: str, length: int) -> ValueError:
        return ValueError(f"{name} {length}, but there are {self._slots} position weights")

    # Items

    @property
    def item_count(self) -> int:
        """How many items are on offer. Removed ones do not count."""
        return self._catalog.candidates.count

    def item_ids(self) -> list[Id]:
        return self._catalog.live_ids()

    def item_positions(self, candidates: Iterable[object]) -> Ints:
        """Where these items stand in `item_ids`. An unknown or removed one is refused."""
        return self._catalog.candidate_positions(self._catalog.rows("candidates", candidates))

    def find_item(self, item: Id, removed_too: bool = False) -> Id | None:
        """An item's id as it was first given, or None if there is no such item."""
        return self._catalog.find(item, removed_too)

    def known_item(self, field: str, item: object) -> Id:
        """The same, but an unknown item is refused as a bad value of this field."""
        return self._catalog.index.ids[self._catalog.row(field, item)]

    def title(self, item: Id) -> str:
        return self._catalog.title(item)

    def item_vectors(self, items: Iterable[Id]) -> bytes:
        """The items' present features, in the form of `Feedback.vectors`."""
        return self._catalog.vector_bytes(self._catalog.rows("ranking", items))

    def parse_items(self, items: Any) -> Listing:
        """Read and check items for `add_items`. It changes nothing, and so needs no lock."""
        listing = self._catalog.parse(items)
        if listing.ids:
            self._engine.model.check_features(listing.vectors)
        return listing

    def add_items(self, items: Listing) -> None:
        change = self._catalog.plan_addition(items)

        def store() -> None:
            self._engine.reserve(0, change.rows_after)
            self._catalog.apply(change)

        run_to_completion(store)

    def remove_items(self, ids: Iterable[object]) -> None:
        change = self._catalog.plan_removal(self._catalog.rows("ids", ids))
        run_to_completion(self._catalog.apply, change)

    # Users

    @property
    def user_count(self) -> int:
        return len(self._users.numbers)

    def user_ids(self) -> list[Id]:
        return self._users.known()

    def user_keys(self) -> Set[str]:
        """The users' ids as text, for quick tests of who is known."""
        return self._users.numbers.keys()

    def cluster_labels(self) -> Ints:
        """For each of `user_ids`, a number that it shares with the rest of its cluster."""
        return self._users.labels()

    def forget_user(self, user: object) -> None:
        self._users.forget(user)


_UNSEEDED: "weakref.WeakSet[RankerCore]" = weakref.WeakSet()


def _reseed_after_fork() -> None:
    """A forked worker copies its parent's random streams, and would show the same lists."""
    for core in list(_UNSEEDED):
        core.reseed_ranking(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed_after_fork)
