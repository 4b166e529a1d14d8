"""Simulated C4-TS beside a NumPy loop, on one core: 200 items, d=20, K=4, 20 users."""

import time

import numpy as np
import numpy_c4ts
from threadpoolctl import threadpool_limits

import kinrank
from kinrank.simulation.comparison import draw_scene

ROUNDS, K, RUNS, REPEATS = 20_000, 4, 5, 3


def compiled(world):
    result = kinrank.simulate(world, {"": kinrank.C4TS()}, ROUNDS, K, RUNS, 0, 1, progress=False)
    return result.summary()["regret"][0]


def plain(world):
    scenes = [draw_scene(world, 0, run) for run in range(RUNS)]
    return np.mean(
        [numpy_c4ts.regret(s, kinrank.C4TS(), ROUNDS, K, i) for i, s in enumerate(scenes)]
    )


def main():
    print(f"{'World':<16}{'Loop':<10}{'Rounds/s':>10}{'Regret':>9}{'Ratio':>8}")
    for world in (kinrank.worlds.ClusteredUsers(), kinrank.worlds.LowClick()):
        compiled(world)
        rates, regrets = {plain: 0.0, compiled: 0.0}, {}
        for _ in range(REPEATS):
            for loop in rates:
                start = time.perf_counter()
                regrets[loop] = loop(world)
                rates[loop] = max(rates[loop], RUNS * ROUNDS / (time.perf_counter() - start))
        for loop, name in ((plain, "NumPy"), (compiled, "kinrank")):
            row = f"{rates[loop]:>10,.0f}{regrets[loop]:>9,.0f}{rates[loop] / rates[plain]:>8.1f}"
            print(f"{type(world).__name__:<16}{name:<10}{row}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
