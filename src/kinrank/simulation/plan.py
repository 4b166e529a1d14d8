"""What decides the runs of a comparison, wherever they are played."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.random import Generator

from kinrank.kernels.arrays import Flags, Floats, Ints
from kinrank.simulation.plain import PlainWorld
from kinrank.simulation.run import Run, SceneRun, Seeds, TrafficRun
from kinrank.worlds.base import Scene, Traffic, World

CHECKPOINTS = 100

Drawn_co = TypeVar("Drawn_co", bound=Scene | Traffic, covariant=True)


@dataclass(frozen=True, eq=False)
class Plan:
    world: Any
    policies: Sequence[Any]  # with each grid spread into its combinations
    rounds: int
    k: int
    seed: int

    @functools.cached_property
    def checkpoints(self) -> Ints:
        return np.unique(-(-np.arange(1, CHECKPOINTS + 1) * self.rounds // CHECKPOINTS))


class Job(NamedTuple):
    policy: int  # its place in the plan
    run: int


# Plays jobs, and yields each with its trace as soon as it is whole.
Play = Callable[[Sequence[Job]], Iterator[tuple[Job, Floats]]]


class Starter:
    """Sets up a plan's runs. Runs of one number share a draw of the world, so it is cached."""

    def __init__(self, plan: Plan, threads: int) -> None:
        self.plan = plan
        draw = functools.partial(draw_scene, plan.world, plan.seed)
        self._scene = functools.lru_cache(threads + 1)(draw)

    def start(self, job: Job, halt: Flags) -> Run:
        plan, seeds = self.plan, Seeds.of(self.plan.seed, job.run)
        world: Scene | Traffic | PlainWorld
        if isinstance(plan.world, World):
            world = self._scene(job.run)
        else:
            # A plain world may keep state, so each policy gets one of its own.
            world = PlainWorld(plan.world, np.random.default_rng(seeds.world))
        if isinstance(world, Traffic):
            return TrafficRun(world, plan.policies[job.policy], plan.k, seeds, halt)
        return SceneRun(world, plan.policies[job.policy], plan.k, seeds, halt)

    def trace(self, job: Job, halt: Flags) -> Floats:
        return self.start(job, halt).trace(self.plan.checkpoints)


class Drawable(Protocol[Drawn_co]):
    def _draw(self, rng: Generator) -> Drawn_co: ...


def draw_scene(world: Drawable[Drawn_co], seed: int, run: int) -> Drawn_co:
    return world._draw(np.random.default_rng(Seeds.of(seed, run).world))
