"""How a round's cost grows with threads, items and users, and what starting costs."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from memory import peak_kilobytes
from threadpoolctl import threadpool_limits

import kinrank
from kinrank.simulation.comparison import draw_scene

K, LISTS_EACH, TIMED = 4, 5, 50_000
POLICIES = {"C4TS": kinrank.C4TS(), "MixtureTS": kinrank.MixtureTS()}
USERS = {"C4TS": (1_000, 10_000, 100_000), "MixtureTS": (1_000, 100_000, 1_000_000)}


def in_turns(calls, turns):
    """The median seconds of each call."""
    seconds = np.zeros((turns + 1, len(calls)))
    for row in seconds:
        for column, call in enumerate(calls):
            start = time.perf_counter()
            call()
            row[column] = time.perf_counter() - start
    return np.median(seconds[1:], axis=0)


def threads():
    def play(workers):
        world = kinrank.worlds.LowClick()
        return lambda: kinrank.simulate(world, POLICIES, runs=20, workers=workers, progress=False)

    one, two = in_turns([play(1), play(2)], 5)
    print(f"Two threads: {one:.2f} s / {two:.2f} s = {one / two:.2f} × one")


def items(count=100_000, dim=32):
    scene = draw_scene(kinrank.worlds.LowClick(items=count, dim=dim), 0, 0)
    rng, matrix = np.random.default_rng(0), scene.vectors.astype(np.float32)
    taste = rng.standard_normal(dim, np.float32)
    rankers = [kinrank.Ranker(scene.vectors, policy, seed=0) for policy in POLICIES.values()]
    for ranker in rankers:
        play(ranker, scene, rng.integers(20, size=500), rng)
    calls = [lambda: np.argpartition(matrix @ taste, -K)[-K:]]
    calls += [lambda ranker=ranker: ranker.rank(0, K) for ranker in rankers]
    # Each takes twenty in a row, and so has the cache to itself.
    seconds = in_turns([lambda call=call: [call() for _ in range(20)] for call in calls], 30) / 20
    for name, own in zip(["NumPy", *POLICIES], seconds, strict=True):
        print(f"{count:,} items, {name}: {own * 1e6:.0f} µs, {own / seconds[0]:.2f} × NumPy")


def play(ranker, scene, visits, rng):
    """Each round's seconds in `rank` and `feedback`."""
    chances, tastes, seconds = scene.attractions, scene.taste_of, np.zeros(len(visits))
    for step in range(len(visits)):
        user, start = visits.item(step), time.perf_counter()
        ranking = ranker.rank(user, K)
        ranked, taste = time.perf_counter(), tastes.item(user)
        clicks = (item for item in ranking.items if rng.random() < chances.item(taste, item))
        clicked, resumed = next(clicks, None), time.perf_counter()
        ranker.feedback(ranking, clicked)
        seconds[step] = ranked - start + time.perf_counter() - resumed
    return seconds


def crowded(name, users):
    """Rounds' seconds after every user's five lists, and the growth of peak memory in bytes."""
    scene, rng = draw_scene(kinrank.worlds.LowClick(users=users), 0, 0), np.random.default_rng(0)
    ranker = kinrank.Ranker(scene.vectors, POLICIES[name], seed=0)
    play(ranker, scene, np.zeros(1, int), rng)
    before = peak_kilobytes()
    longest = max(play(ranker, scene, rng.permutation(users), rng).max() for _ in range(LISTS_EACH))
    # Few users would soon have many lists each, so they get fewer rounds.
    seconds = play(ranker, scene, rng.integers(users, size=min(TIMED, 5 * users)), rng)
    return seconds, longest, 1024 * (peak_kilobytes() - before)


def users():
    print("\n| Policy | Users | Mean, µs | Ratio | p99.9 / median | Longest, ms | KB a user |")
    print("| --- " * 7 + "|")
    for name, counts in USERS.items():
        first = None
        for count in counts:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, longest, memory = pool.submit(crowded, name, count).result()
            first = first or seconds.mean()
            median, tail = np.quantile(seconds, [0.5, 0.999])
            cells = [f"`{name}`", f"{count:,}", f"{seconds.mean() * 1e6:.0f}"]
            cells += [f"{seconds.mean() / first:.1f}", f"{tail / median:.1f}"]
            cells += [f"{longest * 1e3:.0f}", f"{memory / count / 1000:.1f}"]
            print("|", " | ".join(cells), "|", flush=True)


def start():
    scripts = [
        "import numba\n@numba.njit(cache=True)\ndef twice(x):\n    return 2 * x\ntwice(1)",
        "import kinrank\nkinrank.Ranker({'tea': [1, 0], 'coffee': [0, 1]}).rank('ann')",
    ]
    with tempfile.TemporaryDirectory() as folder:
        calls = []
        for number, script in enumerate(scripts):
            path = Path(folder, f"start{number}.py")
            path.write_text(script)
            calls.append(lambda path=path: subprocess.run([sys.executable, path], check=True))
        numba, ours = in_turns(calls, 9)
    print(f"A warm start: {ours:.2f} s, {ours / numba:.2f} × Numba's {numba:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (threads, items, start, users)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
