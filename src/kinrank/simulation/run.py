"""One policy in one draw of a world."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from kinrank.core.engine import Engine
from kinrank.core.settings import Settings
from kinrank.kernels.arrays import Flags, Floats, Ints
from kinrank.policies import Policy, Random
from kinrank.simulation.loop import SimulationLoop
from kinrank.simulation.plain import PlainPolicy, PlainWorld
from kinrank.simulation.recovery import adjusted_rand_index
from kinrank.worlds.base import Scene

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


class Run:
    def __init__(
        self, world: Scene | PlainWorld, policy: Any, k: int, seeds: Seeds, halt: Flags
    ) -> None:
        self._plain_world = world if isinstance(world, PlainWorld) else None
        scene = world.scene if isinstance(world, PlainWorld) else world
        items, self._users = len(scene.vectors), len(scene.taste_of)
        if k > items:
            raise ValueError(f"k is {k}, but the world has only {items} items")
        if k > 1 and scene.reward_rows is not None:
            raise ValueError(f"k is {k}, but Arms with ratings takes k=1; Ratings has lists")
        self._truth = scene.taste_of if scene.clustered else getattr(world, "clusters", None)
        self._plain_policy = None
        if not isinstance(policy, Policy):
            self._plain_policy = PlainPolicy(policy, scene.vectors, _stream(seeds.policy))
            policy = Random()
        self.loop = SimulationLoop.of(scene, k, _stream(seeds.arrivals), _stream(seeds.luck), halt)
        self.engine = Engine.start(Settings(policy), scene.vectors, seeds.policy)
        self.engine.reserve(self._users, items)
        self.engine.observations.reserve(items if scene.arm_clusters else k)

    def trace(self, checkpoints: Ints) -> Floats:
        """Play to each checkpoint in turn. Returns (checkpoints, MEASURES), NaN where unknown."""
        trace = np.full((len(checkpoints), len(MEASURES)), np.nan)
        labels, judged = None, (np.nan, np.nan)
        for row, rounds in zip(trace, checkpoints.tolist(), strict=True):
            self.play(rounds)
            if self.loop.halt[0]:
                break
            if self._users > 1:
                earlier, labels = labels, self._labels()
                if labels is not None and (earlier is None or (earlier != labels).any()):
                    judged = self._judge(labels)
            row[:] = self.loop.regret, self.loop.reward / rounds, *judged
        return trace

    def play(self, rounds: int) -> None:
        loop = self.loop
        if not (self._plain_world or self._plain_policy):
            loop.play(self.engine, rounds)
        while loop.round < rounds and not loop.halt[0]:
            user = loop.arrive()
            if self._plain_world:
                self._plain_world.prepare(loop, user)
            if self._plain_policy:
                self._plain_policy.serve(loop, user, self.engine)
            else:
                loop.serve(user, self.engine)

    def _labels(self) -> Ints | None:
        """The cluster of each user, or −1 for one not yet met."""
        if self._plain_policy:
            return self._plain_policy.labels(self._users)
        known = np.append(self.engine.model.labels(self.loop.users_met), -1)
        return known[np.maximum(self.loop.numbers, -1)]

    def _judge(self, labels: Ints) -> tuple[float, float]:
        met = labels >= 0
        clusters = len(np.unique(labels[met]))
        if self._truth is None:
            return clusters, np.nan
        return clusters, adjusted_rand_index(labels[met], self._truth[met])


def _stream(seed: int) -> Generator:
    return np.random.default_rng(seed)
