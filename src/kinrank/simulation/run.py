"""One policy in one draw of a world."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from kinrank.core.engine import Engine
from kinrank.core.settings import Settings
from kinrank.kernels.arrays import Flags, Floats, Ints
from kinrank.kernels.compiler.jit import direct
from kinrank.policies import Policy, Random
from kinrank.simulation.loop import SimulationLoop
from kinrank.simulation.plain import PlainPolicy, PlainWorld
from kinrank.simulation.recovery import adjusted_rand_index
from kinrank.simulation.visitor_loop import BAND_STARTS, VisitorLoop
from kinrank.worlds.base import Scene, Traffic

MEASURES = ("regret", "click_rate", "clusters", "recovery")


class Seeds(NamedTuple):
    """Depend on the seed and the run's number alone, never on the policy or the worker."""

    world: int
    arrivals: int
    luck: int
    policy: int

    @classmethod
    def of(cls, seed: int, run: int) -> "Seeds":
        sequence = np.random.SeedSequence(seed, spawn_key=(run,))
        return cls(*sequence.generate_state(4, np.uint64).tolist())


class Run(ABC):
    """An engine and the loop that drives it. A user's own policy takes the place of the model."""

    columns: ClassVar[int]  # of a trace: the `MEASURES`, and any that the kind of world adds

    def __init__(
        self, loop: SimulationLoop | VisitorLoop, vectors: Floats, policy: Any, seeds: Seeds
    ) -> None:
        if loop.k > len(vectors):
            raise ValueError(f"k is {loop.k}, but the world has only {len(vectors)} items")
        self._plain_policy = None
        if not isinstance(policy, Policy):
            self._plain_policy = PlainPolicy(policy, vectors, _stream(seeds.policy))
            policy = Random()
        self.loop = loop
        self.engine = Engine.start(Settings(policy), vectors, seeds.policy)
        self.engine.observations.reserve(loop.k)

    def trace(self, checkpoints: Ints) -> Floats:
        """Play to each checkpoint in turn. Returns (checkpoints, columns), NaN where unknown."""
        loop, rows = self.loop, []
        for rounds in checkpoints.tolist():
            self.play(rounds)
            if loop.halt[0]:
                break
            rows.append([loop.regret, loop.reward / rounds, *self._other_measures()])
        return np.array(rows + [[np.nan] * self.columns] * (len(checkpoints) - len(rows)))

    def play(self, rounds: int) -> None:
        """Go on until this many rounds have been played."""
        loop = self.loop
        while loop.round < rounds and not loop.halt[0]:
            self.engine.make_room()
            self._advance(rounds)

    @functools.cached_property
    def _play(self) -> Callable[[Engine, int], None]:
        """The loop's kernel, without the search for its types at every checkpoint."""
        return direct(self.loop.play, self.engine, 0)

    @abstractmethod
    def _advance(self, rounds: int) -> None:
        """Play one round or more, but none beyond this one."""

    @abstractmethod
    def _other_measures(self) -> Sequence[float]:
        """The columns of the trace that follow the regret and the click rate."""


class SceneRun(Run):
    columns = len(MEASURES)
    loop: SimulationLoop

    def __init__(
        self, world: Scene | PlainWorld, policy: Any, k: int, seeds: Seeds, halt: Flags
    ) -> None:
        self._plain_world = world if isinstance(world, PlainWorld) else None
        scene = world.scene if isinstance(world, PlainWorld) else world
        items, self._users = len(scene.vectors), len(scene.taste_of)
        if 1 < k <= items and scene.reward_rows is not None:
            raise ValueError(f"k is {k}, but Arms with ratings takes k=1; Ratings has lists")
        loop = SimulationLoop.of(scene, k, _stream(seeds.arrivals), _stream(seeds.luck), halt)
        super().__init__(loop, scene.vectors, policy, seeds)
        self.engine.reserve(self._users, items)
        self.engine.observations.reserve(items if scene.arm_clusters else k)
        self._truth = scene.taste_of if scene.clustered else getattr(world, "clusters", None)
        self._last_labels = b""
        self._last_measures = np.nan, np.nan

    def _advance(self, rounds: int) -> None:
        loop = self.loop
        if not (self._plain_world or self._plain_policy):
            self._play(self.engine, rounds)
            return
        user = loop.arrive()
        if self._plain_world:
            self._plain_world.prepare(loop, user)
        if self._plain_policy:
            self._plain_policy.serve(loop, user, self.engine)
        else:
            loop.serve(user, self.engine)

    def _other_measures(self) -> Sequence[float]:
        labels = self._labels() if self._users > 1 else None
        if labels is not None and (key := labels.tobytes()) != self._last_labels:
            self._last_labels, self._last_measures = key, self._clusters_and_recovery(labels)
        return self._last_measures

    def _labels(self) -> Ints | None:
        """The cluster of each user, or −1 for one not yet met."""
        if self._plain_policy:
            return self._plain_policy.labels(self._users)
        known = self.engine.model.labels(self.loop.users_met)
        if len(known) == self._users:
            return known[self.loop.numbers]
        return np.append(known, -1)[np.maximum(self.loop.numbers, -1)]

    def _clusters_and_recovery(self, labels: Ints) -> tuple[float, float]:
        met = labels >= 0
        clusters = len(set(labels[met].tolist()))
        if self._truth is None:
            return clusters, np.nan
        return clusters, adjusted_rand_index(labels[met], self._truth[met])


class TrafficRun(Run):
    """Its trace adds the click rate so far in each band of a visitor's lists."""

    columns = len(MEASURES) + len(BAND_STARTS)
    loop: VisitorLoop

    def __init__(self, world: Traffic, policy: Any, k: int, seeds: Seeds, halt: Flags) -> None:
        loop = VisitorLoop.of(world, k, _stream(seeds.arrivals), _stream(seeds.luck), halt)
        super().__init__(loop, world.vectors, policy, seeds)
        self._contexts = world.contexts

    def _advance(self, rounds: int) -> None:
        loop = self.loop
        if self._plain_policy:
            user = loop.arrive()
            self._plain_policy.set_context(self._contexts[loop.people[loop.seat]])
            self._plain_policy.serve(loop, user, self.engine)
            return
        # Each round may bring a new visitor.
        steps = min(rounds - loop.round, 1000 + loop.users_met // 32)
        self.engine.reserve(loop.users_met + steps, 0)
        self.engine.make_room(steps)
        self._play(self.engine, loop.round + steps)

    def _other_measures(self) -> Sequence[float]:
        lists = self.loop.band_lists
        return [np.nan, np.nan, *self.loop.band_rewards / np.where(lists > 0, lists, np.nan)]


def _stream(seed: int) -> Generator:
    return np.random.default_rng(seed)
