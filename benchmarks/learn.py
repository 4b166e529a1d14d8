"""`Ranker.learn` on shuffled Parquet logs, beside a NumPy loop that keeps the same statistics.

Lists have 4 rows; there are 1,000 items with 20 features, and 10,000 users. Each measurement runs
in a process of its own, so that its peak memory is its own.
"""

import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import kinrank

ITEMS, DIM, USERS, K = 1_000, 20, 10_000, 4
FEATURES = np.random.default_rng(0).standard_normal((ITEMS, DIM)) / np.sqrt(DIM)


def write_log(path, rows):
    rng, lists = np.random.default_rng(rows), rows // K
    items = (rng.integers(ITEMS, size=(lists, 1)) + 7 * np.arange(K)) % ITEMS
    log = {
        "ranking_id": np.arange(lists).repeat(K),
        "timestamp": (1_700_000_000 + np.arange(lists)).repeat(K),
        "user": rng.integers(USERS, size=lists).repeat(K),
        "position": np.tile(np.arange(1, K + 1), lists),
        "item": items.ravel(),
        "clicked": rng.random(rows) < 0.1,
    }
    pl.DataFrame(log).sample(fraction=1, shuffle=True, seed=0).write_parquet(path)


def numpy_loop(path):
    """Each user's V and f, and everyone's, a list at a time. The log is held in memory."""
    log = pl.read_parquet(path).sort("timestamp", "ranking_id", "position")
    items, clicked = log["item"].to_numpy(), log["clicked"].to_numpy().astype(float)
    starts = np.flatnonzero(np.diff(log["ranking_id"].to_numpy(), prepend=-1)).tolist()
    users = log["user"].gather(starts).to_list()
    grams, responses = np.tile(np.eye(DIM), (USERS + 1, 1, 1)), np.zeros((USERS + 1, DIM))
    for user, start, stop in zip(users, starts, [*starts[1:], len(log)], strict=True):
        [clicks] = clicked[start:stop].nonzero()
        examined = slice(start, start + clicks[-1] + 1 if clicks.size else stop)
        vectors = FEATURES[items[examined]]
        gram, response = vectors.T @ vectors, clicked[examined] @ vectors
        for owner in (user, USERS):
            grams[owner] += gram
            responses[owner] += response
    return FEATURES @ np.linalg.solve(grams[0], responses[0])


def learn(path, policy):
    ranker = kinrank.Ranker(FEATURES, policy)
    ranker.learn(path)
    return np.array(list(ranker.predict(0).values()))


def timed(path, warm_up, policy):
    def work(log):
        return numpy_loop(log) if policy is None else learn(log, policy)

    work(warm_up)
    start = time.perf_counter()
    estimates = work(path)
    seconds = time.perf_counter() - start
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(peak[1]) / 1000, estimates


def apart(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main():
    per_user = kinrank.CascadeLinTS(per_user=True)
    jobs = [("NumPy loop", None, 10**7)]
    jobs += [("CascadeLinTS per user", per_user, rows) for rows in (10**7, 5 * 10**6, 25 * 10**5)]
    jobs += [("MixtureTS", kinrank.MixtureTS(), 25 * 10**5)]
    print(f"{'Learner':<24}{'Rows':>12}{'Seconds':>9}{'Rows/s':>11}{'Ratio':>7}{'Peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        paths = {rows: Path(folder, f"{rows}.parquet") for rows in [4000] + [j[2] for j in jobs]}
        for rows, path in paths.items():
            apart(write_log, path, rows)
        for name, policy, rows in jobs:
            if policy:
                apart(learn, paths[4000], policy)  # so that the compiler's memory is not counted
            seconds, peak, estimates = apart(timed, paths[rows], paths[4000], policy)
            if policy is None:
                base_rate, expected = rows / seconds, estimates
            elif rows == 10**7:
                np.testing.assert_allclose(estimates, expected, atol=1e-9)
            rate = f"{rows / seconds:>11,.0f}{rows / seconds / base_rate:>7.1f}"
            print(f"{name:<24}{rows:>12,}{seconds:>9.1f}{rate}{peak:>9,.0f}", flush=True)


if __name__ == "__main__":
    main()
