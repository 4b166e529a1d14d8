"""What a round of MixtureTS costs through `Ranker`, as users grow: LowClick, five lists each."""

import time

import numpy as np

import kinrank
from kinrank.simulation.comparison import draw_scene

K, TIMED = 4, 20_000


def round_times(users):
    scene = draw_scene(kinrank.worlds.LowClick(users=users), 0, 0)
    ranker, rng = kinrank.Ranker(scene.vectors, seed=0), np.random.default_rng(0)
    times = []
    for user in rng.integers(users, size=5 * users + TIMED).tolist():
        start = time.perf_counter()
        ranking = ranker.rank(user, K)
        ranked = time.perf_counter()
        clicks = rng.random(K) < scene.attractions[scene.taste_of[user], ranking.items]
        clicked = ranking.items[clicks.argmax()] if clicks.any() else None
        resumed = time.perf_counter()
        ranker.feedback(ranking, clicked)
        times.append(ranked - start + time.perf_counter() - resumed)
    return np.array(times[-TIMED:]) * 1e6


if __name__ == "__main__":
    print(f"{'Users':>8}{'Mean µs':>9}{'Ratio':>7}{'Median':>8}{'p99.9':>7}")
    first = None
    for users in (1_000, 10_000, 100_000):
        times = round_times(users)
        first = first or times.mean()
        median, tail = np.quantile(times, [0.5, 0.999])
        print(
            f"{users:>8,}{times.mean():>9.0f}{times.mean() / first:>7.2f}{median:>8.0f}{tail:>7.0f}"
        )
