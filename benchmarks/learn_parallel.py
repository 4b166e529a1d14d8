"""`learn` with FactorTS and context on several workers. `shop_log.py` describes the log.

    python benchmarks/learn_parallel.py [speed] [merges] [--lists N]

- `speed`, the default: one worker beside two threads and two Dask processes, of which one is then
  killed. "One" is `workers=1` in a process that is held to one core. Given a second core, it reads
  on that while it learns, so that has a row too.
- `merges`: the bytes and the time of one merge, by the size of the shared weights.
"""

import argparse
import hashlib
import os
import pickle
import signal
import tempfile
import threading
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from distributed import Client, LocalCluster
from shop_log import Shop, apart, write_folder

import kinrank
from kinrank.core.parallel import interval, schedule

LATER = 10_000  # lists on which a model is judged


def digest(ranker):
    variables = ranker._core.state().variables
    return hashlib.sha256(b"".join(values.tobytes() for values in variables.values())).hexdigest()


class Learned(NamedTuple):
    seconds: float
    processor: float  # seconds, of the caller's process
    serial: float  # those of them that its learning thread took, which no worker can share
    click_rate: float
    log_loss: float
    digest: str


def learned(shop, log, later, **where):
    ranker, serial = kinrank.Ranker(shop.features, kinrank.FactorTS(), seed=0), []
    learn_batch = ranker._core.learn_batch
    ranker._core.learn_batch = lambda batch: timed(serial, learn_batch, batch)
    start = np.array([time.perf_counter(), time.process_time()])
    ranker.learn(log, **where)
    seconds = [time.perf_counter(), time.process_time()] - start
    return Learned(*seconds, sum(serial), *shop.judge(ranker, later), digest(ranker))


def timed(seconds, function, *arguments):
    """Call a function, and add this thread's processor time for it to a list."""
    start = time.thread_time()
    result = function(*arguments)
    seconds.append(time.thread_time() - start)
    return result


def warmed(shop, log, later, **where):
    """The same, once the kernels are loaded."""
    learned(shop, log / "part-0.parquet", later.part(slice(1)), **where)
    return learned(shop, log, later, **where)


def on_dask(shop, log, later):
    """The results of a whole run, and of one in which a worker is killed halfway."""
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        learned(shop, log / "part-0.parquet", later.part(slice(1)), client=client)
        before = sum(client.run(time.process_time).values())
        whole = learned(shop, log, later, client=client)
        print(f"Dask's workers took {sum(client.run(time.process_time).values()) - before:.1f} s.")
        victim = min(client.run(os.getpid).values())
        killer = threading.Timer(whole.seconds / 2, os.kill, (victim, signal.SIGKILL))
        killer.start()
        survived = learned(shop, log, later, client=client)
        killer.join()
    return whole, survived


def speed(shop, log, later, lists):
    job = shop, log, later
    results = {
        "One, on one core": apart(warmed, *job, one_core=True),
        "One, with a core to read": apart(warmed, *job),
        "Two threads": warmed(*job, workers=2),
    }
    results["Two Dask processes"], results["The same, one killed"] = on_dask(*job)
    one, _, threads, *_ = results.values()
    print(f"{lists:,} lists\n")
    print("| Workers | Lists/s | Ratio | The caller's processor, s | Serial, s |", end="")
    print(" Click rate | To one's | Log loss | The threads' model |\n" + "| --- " * 9 + "|")
    for name, own in results.items():
        print(
            f"| {name} | {lists / own.seconds:,.0f} | {one.seconds / own.seconds:.2f} | "
            f"{own.processor:.1f} | {own.serial:.1f} | {own.click_rate:.4f} | "
            f"{own.click_rate / one.click_rate - 1:+.2%} | {own.log_loss:.5f} | "
            f"{own.digest == threads.digest} |"
        )


def merge_costs(items, values):
    """Of an interval so short that only the shared weights count, with each pair seen before."""
    rng = np.random.default_rng(0)
    ranker = kinrank.Ranker(rng.standard_normal((items, 20)), kinrank.FactorTS())
    pairs = np.indices((values, -(-items // 8))).reshape(2, -1)
    log = pl.DataFrame({"context.page": pairs[0], "item": 8 * pairs[1]}).with_columns(
        pl.format("p{}", "context.page").alias("context.page"),
        position=1,
        clicked=pl.col("item") % 5 == 1,
    )
    ranker.learn(log)
    costs, learn_part, merge = (
        {"bytes": [], "part": [], "merge": []},
        interval.learn_part,
        interval.merge,
    )

    def weighed(part):
        lesson = timed(costs["part"], learn_part, part)
        costs["bytes"].append(len(pickle.dumps(lesson.evidence)))
        return lesson

    least = schedule.LEAST_RANKINGS
    interval.learn_part, interval.merge = weighed, partial(timed, costs["merge"], merge)
    schedule.LEAST_RANKINGS = 25
    ranker.learn(log.sample(300, with_replacement=True, seed=0), workers=2)
    interval.learn_part, interval.merge, schedule.LEAST_RANKINGS = learn_part, merge, least
    return [np.median(measured) for measured in costs.values()]


def merges():
    print(
        "| Items | Context values | MB each way, a part | A worker's copy, ms | Merging two, ms |"
    )
    print("| --- " * 5 + "|")
    for items, values in ((500, 50), (500, 500), (500, 3000), (10_000, 50), (100_000, 10)):
        size, part, merge = merge_costs(items, values)
        print(
            f"| {items:,} | {values:,} | {size / 1e6:.1f} | {1e3 * part:.0f} | {1e3 * merge:.0f} |"
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="*", default=["speed"])
    parser.add_argument("--lists", type=int, default=1_500_000)
    given = parser.parse_args()
    for table in given.tables:
        if table == "merges":
            merges()
            continue
        shop, lists = Shop(), given.lists
        traffic = shop.traffic(lists + LATER)
        with tempfile.TemporaryDirectory() as folder:
            write_folder(Path(folder, "log"), traffic.part(slice(lists)))
            speed(shop, Path(folder, "log"), traffic.part(slice(lists, None)), lists)


if __name__ == "__main__":
    main()
