"""`kinrank.simulate`: every policy in every run, on threads."""

import functools
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import numpy as np

from kinrank import checks
from kinrank.kernels.arrays import Floats
from kinrank.policies import Policy
from kinrank.simulation.plain import PlainWorld
from kinrank.simulation.progress import progress_bar
from kinrank.simulation.result import Result
from kinrank.simulation.run import Run, Seeds
from kinrank.worlds.base import Scene, World

CHECKPOINTS = 100
MOST_ROUNDS = 10**12
MOST_RUNS = 100_000
MOST_WORKERS = 1024


def simulate(
    world: Any,
    policies: Mapping[str, Any],
    rounds: int | None = None,
    k: int | None = None,
    runs: int = 20,
    seed: int = 0,
    workers: int | None = None,
    *,
    progress: bool = True,
) -> Result:
    """Compare policies. In each run they all meet the same world, arrivals and luck.

    Args:
        world: One of `kinrank.worlds`, or a world of your own.
        policies: Names, each with a policy of kinrank's or of your own.
        rounds: The lists shown in each run. By default, the world's usual number.
        k: The length of a list: by default 4, or 1 for `Arms`.
        runs: How many worlds to draw.
        seed: Fixes the results, whatever the number of workers.
        workers: Threads; by default one for each core.
        progress: Show a bar, if standard error is a terminal or a notebook.

    >>> import kinrank
    >>> world = kinrank.worlds.Arms([0.2, 0.8], clusters=2)
    >>> result = simulate(world, {"UCB1": kinrank.UCB1()}, rounds=500, runs=5)
    >>> result.summary()["regret"][0] < 5
    True
    """
    _check_entrants(world, policies)
    usual = world if isinstance(world, World) else World
    rounds = checks.whole("rounds", usual._rounds if rounds is None else rounds, 1, MOST_ROUNDS)
    k = checks.whole("k", usual._k if k is None else k, 1)
    runs, seed = checks.whole("runs", runs, 1, MOST_RUNS), checks.whole("seed", seed, 0)
    workers = (os.cpu_count() or 1) if workers is None else workers
    workers = checks.whole("workers", workers, 1, MOST_WORKERS)
    checkpoints = np.unique(-(-np.arange(1, CHECKPOINTS + 1) * rounds // CHECKPOINTS))
    halt = np.zeros(1, np.uint8)
    scene = functools.lru_cache(workers + 1)(functools.partial(draw_scene, world, seed))

    def start(name: str, run: int) -> Run:
        seeds = Seeds.of(seed, run)
        if isinstance(world, World):
            return Run(scene(run), policies[name], k, seeds, halt)
        # A plain world may keep state, so each policy gets one of its own.
        plain = PlainWorld(world, np.random.default_rng(seeds.world))
        return Run(plain, policies[name], k, seeds, halt)

    def trace(name: str, run: int) -> Floats:
        return start(name, run).trace(checkpoints)

    with progress_bar(runs * len(policies), progress) as advance:
        # Compiling here, on the main thread, lets Ctrl-C interrupt it.
        for name in policies:
            start(name, 0).play(1)
        pool = ThreadPoolExecutor(workers)
        try:
            tasks = {(n, run): pool.submit(trace, n, run) for run in range(runs) for n in policies}
            for task in as_completed(tasks.values()):
                task.result()
                advance()
        finally:
            halt[0] = 1
            pool.shutdown(cancel_futures=True)
    traces = {n: np.array([tasks[n, run].result() for run in range(runs)]) for n in policies}
    title = repr(world) if isinstance(world, World) else getattr(world, "__name__", "Own world")
    return Result(f"{title}, k={k}", checkpoints, traces)


def draw_scene(world: World, seed: int, run: int) -> Scene:
    return world._draw(np.random.default_rng(Seeds.of(seed, run).world))


def _check_entrants(world: Any, policies: Any) -> None:
    if not (isinstance(world, World) or _is_own(world, World)):
        raise ValueError(
            f"world must be one such as kinrank.worlds.LowClick(), not {checks.show(world)}"
        )
    if not isinstance(policies, Mapping) or not policies:
        raise ValueError(
            "policies must map names to policies, as in {'C4-TS': kinrank.C4TS()}, "
            f"not {checks.show(policies)}"
        )
    for name, policy in policies.items():
        if not isinstance(name, str):
            raise ValueError(f"a policy's name must be text, not {checks.show(name)}")
        if not (isinstance(policy, Policy) or _is_own(policy, Policy)):
            raise ValueError(
                f"policy {name!r} must be one such as kinrank.C4TS(), or a class of your own, "
                f"not {checks.show(policy)}"
            )


def _is_own(entrant: Any, ours: type) -> bool:
    """Whether it is a user's factory, and not one of our classes with its brackets left off."""
    return callable(entrant) and not (isinstance(entrant, type) and issubclass(entrant, ours))
