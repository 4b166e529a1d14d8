"""What a `RankerCore` is made of, and how it starts, saves and restores."""

import copy
import dataclasses
import os
import weakref
from typing import Any, Self

import numpy as np

from kinrank.core.call_buffer import CallBuffer
from kinrank.core.catalog import Catalog
from kinrank.core.catalog_index import CatalogIndex
from kinrank.core.earnings import COLUMNS as EARNINGS_COLUMNS
from kinrank.core.earnings import Earnings
from kinrank.core.engine import Engine, random_streams
from kinrank.core.fingerprints import Fingerprints
from kinrank.core.merges import Merges
from kinrank.core.settings import Settings
from kinrank.core.state import MergesState, State, UsersState
from kinrank.core.users import Users
from kinrank.inputs.context import Context
from kinrank.inputs.items import Listing
from kinrank.inputs.warning import warn
from kinrank.kernels.candidates import CandidateSet
from kinrank.policies.base import Model, Policy
from kinrank.policies.state import Sizes


class CoreParts:
    """Each side of `RankerCore` builds on these."""

    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        users: Users,
        engine: Engine,
        fingerprints: Fingerprints,
        earnings: Earnings,
        merges: Merges,
    ) -> None:
        self.settings = settings
        self.uses_features = settings.policy._uses_features
        self.uses_context = settings.policy._uses_context
        self.takes_base_scores = settings.policy._takes_hints
        self.learns_each_user = type(engine.model).forget is not Model.forget
        self.has_clusters = type(engine.model).labels is not Model.labels
        self.warns_of_context = True  # until it has warned once, or the caller takes that on
        self._catalog, self._users, self._engine = catalog, users, engine
        self._fingerprints, self._earnings, self._merges = fingerprints, earnings, merges
        self._slots = len(settings.weights)
        self._subset = CandidateSet.empty(catalog.dim)
        self._index = CatalogIndex.if_needed(catalog, engine, at_once=True)
        self._buffer = CallBuffer(engine, catalog.dim * self.uses_features)
        self.token = object()  # it marks this core's rankings, for as long as their rows hold
        _UNSEEDED.add(self)

    @classmethod
    def start(cls, items: Listing, settings: Settings, seed: int | None) -> Self:
        if not items.ids:
            raise ValueError("items is empty; a ranker needs at least one item")
        engine = Engine.start(settings, items.vectors, seed)
        users = Users(engine, UsersState(), settings.max_users)
        records = Fingerprints(), Earnings(np.zeros((0, EARNINGS_COLUMNS))), Merges(MergesState())
        core = cls(settings, Catalog.of(items), users, engine, *records)
        core.reseed_ranking(seed)
        return core

    @classmethod
    def restore(cls, state: State) -> Self:
        """A core that goes on from a state, and shares no memory with it."""
        settings, catalog = state.settings, Catalog.restore(state.catalog)
        sizes = Sizes(len(state.users.ids), len(catalog.index), catalog.dim)
        engine = Engine.restore(settings, sizes, state.variables)
        engine.ranking_rng.bit_generator.state = state.ranking_rng
        engine.learning_rng.bit_generator.state = state.learning_rng
        users = Users(engine, state.users, settings.max_users)
        fingerprints = Fingerprints.restore(state.fingerprints)
        records = fingerprints, Earnings(state.earnings), Merges(state.merges)
        return cls(settings, catalog, users, engine, *records)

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
            earnings=self._earnings.state(sizes.items),
            merges=self._merges.state(),
            variables={variable.name: variable.read() for variable in engine.variables(sizes)},
        )

    def copy(self) -> Self:
        twin = self.restore(self.state())
        if self not in _UNSEEDED:
            _UNSEEDED.remove(twin)
        return twin

    def with_policy(self, policy: Policy, seed: int) -> Self:
        """A core whose policy has learned nothing, with this one's items, users and histories."""
        settings, items = dataclasses.replace(self.settings, policy=policy), self._catalog.state()
        engine = Engine.start(settings, items.vectors, seed)
        if engine.keeps_history:
            engine.visit.history = copy.deepcopy(self._engine.visit.history)
        engine.reserve(self._users.number_count, 0)
        users = Users(engine, self._users.state(), settings.max_users)
        earnings = Earnings(self._earnings.rebased(self._engine.log_decay))
        records = Fingerprints(), earnings, Merges(MergesState())
        return type(self)(settings, Catalog.restore(items), users, engine, *records)

    def reseed_ranking(self, seed: int | None) -> None:
        """Start new draws for ranking. Without a seed, a forked process starts its own too."""
        self._engine.ranking_rng = random_streams(seed)[0]
        (_UNSEEDED.add if seed is None else _UNSEEDED.discard)(self)

    def adjust(self, **changes: Any) -> None:
        """Change any of the settings in `ADJUSTABLE`."""
        self.settings = dataclasses.replace(self.settings, **changes)
        self._engine.adjust(self.settings)
        self._users.set_limit(self.settings.max_users)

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

    def _too_long(self, name: str, length: int) -> ValueError:
        return ValueError(f"{name} {length}, but there are {self._slots} position weights")


_UNSEEDED: "weakref.WeakSet[CoreParts]" = weakref.WeakSet()


def _reseed_after_fork() -> None:
    """A forked worker copies its parent's random streams, and would show the same lists."""
    for core in list(_UNSEEDED):
        core.reseed_ranking(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed_after_fork)
