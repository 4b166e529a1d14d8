"""Plays runs on this machine."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np

from kinrank.kernels.arrays import Floats
from kinrank.simulation.plan import Job, Plan, Play, Starter


@contextlib.contextmanager
def on_threads(plan: Plan, threads: int) -> Iterator[Play]:
    """Leaving the context stops the runs that are under way."""
    starter, halt, pool = Starter(plan, threads), np.zeros(1, np.uint8), ThreadPoolExecutor(threads)

    def play(jobs: Sequence[Job]) -> Iterator[tuple[Job, Floats]]:
        # Compiling here, on the main thread, lets Ctrl-C interrupt it.
        for policy in dict.fromkeys(job.policy for job in jobs):
            starter.start(Job(policy, jobs[0].run), halt).play(1)
        tasks = {pool.submit(starter.trace, job, halt): job for job in jobs}
        for task in as_completed(tasks):
            yield tasks[task], task.result()

    try:
        yield play
    finally:
        halt[0] = 1
        pool.shutdown(cancel_futures=True)
