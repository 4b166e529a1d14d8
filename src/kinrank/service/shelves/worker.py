"""The one thread that runs requests' jobs on the shelves and the database.

The event loop gathers jobs into a batch while the thread runs the batch before. A shelf's jobs in
one batch share a transaction, so that many requests pay for one commit.
"""

import asyncio
import contextlib
import functools
import itertools
import logging
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from kinrank.service.errors import RefusedError, unavailable
from kinrank.service.shelves.jobs import Job
from kinrank.service.shelves.store import Operation, ShelfStore
from kinrank.service.storage.database import reason

MOST_WAITING = 2_000  # unanswered jobs; further requests get 429
MOST_TOGETHER = 500  # jobs in one batch
LINGER = 4  # iterations of the event loop for which a batch waits for more jobs; each takes µs
TURN = 0.005  # the most seconds for which the event loop blocks while the thread runs a batch
TICK = 0.25  # seconds between rounds of maintenance, which also apply other replicas' events
RETRY = 0.5  # seconds after a database failure in which jobs get 503 without being tried

log = logging.getLogger("kinrank")
Waiting = tuple[Job | Operation, "asyncio.Future[Any]"]


class Worker:
    def __init__(self, store: ShelfStore) -> None:
        self.names: list[str] = []  # of the live shelves, as last read from the database
        self.waiting = 0  # jobs that have no answer yet
        self._store = store
        self._queue: queue.SimpleQueue[list[Waiting] | None] = queue.SimpleQueue()
        self._gathered: list[Waiting] = []  # the jobs of the next batch
        self._busy = False  # whether a batch is running or scheduled; only one is at a time
        self._finished = threading.Event()
        self._failed_at: float | None = None
        self._thread = threading.Thread(target=self._work, name="kinrank-worker", daemon=True)

    @property
    def healthy(self) -> bool:
        recent = self._failed_at is not None and time.monotonic() < self._failed_at + 3 * RETRY
        return self._thread.is_alive() and not recent

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.names = self._store.names()
        self._thread.start()

    def stop(self) -> None:
        self._queue.put(None)
        self._thread.join()

    async def do(self, job: Job | Operation) -> Any:
        """The job's result, once it is committed."""
        if self.waiting >= MOST_WAITING:
            raise RefusedError(429, f"{MOST_WAITING:,} requests are waiting already; retry shortly")
        self.waiting += 1
        done = self._loop.create_future()
        self._gathered.append((job, done))
        self._schedule()
        return await done

    def _schedule(self) -> None:
        if self._gathered and not self._busy:
            self._busy = True
            self._loop.call_soon(self._linger, LINGER)

    def _linger(self, passes: int) -> None:
        """Let the event loop run a few times, so that newly arrived requests join the batch."""
        if passes:
            self._loop.call_soon(self._linger, passes - 1)
        else:
            self._hand_over()

    def _hand_over(self) -> None:
        """Give the thread a batch, and block the event loop briefly while it runs.

        If both threads ran at once, they would lose more time to switching the GIL than they gain.
        """
        batch, self._gathered = self._gathered[:MOST_TOGETHER], self._gathered[MOST_TOGETHER:]
        self._finished.clear()
        self._queue.put(batch)
        self._finished.wait(TURN)

    def _work(self) -> None:
        """The thread's loop: run batches and maintenance, until `stop` puts None in the queue."""
        maintain_at = 0.0
        batch: list[Waiting] | None = []
        while batch is not None:
            batch = []
            with contextlib.suppress(queue.Empty):
                batch = self._queue.get(timeout=max(0.0, maintain_at - time.monotonic()))
            if batch:
                jobs = sorted((job for job, _ in batch), key=lambda job: job.shelf)
                self._run_all(jobs)
                self._loop.call_soon_threadsafe(self._answer, batch)
                self._finished.set()
            if time.monotonic() >= maintain_at:
                more = self._maintain()
                maintain_at = time.monotonic() + (TICK / 25 if more else TICK)
        self._store.disconnect()

    def _run_all(self, jobs: list[Job | Operation]) -> None:
        """Consecutive jobs of one shelf share a transaction, and each operation has its own."""
        for (_, kind), group in itertools.groupby(jobs, lambda job: (job.shelf, type(job))):
            together: list[Any] = list(group)
            if kind is Job:
                self._run(together)
            else:
                for operation in together:
                    self._operate(operation)

    def _run(self, jobs: list[Job]) -> None:
        outcome = self._attempt(lambda: self._store.run(jobs[0].shelf, jobs))
        if isinstance(outcome, RefusedError):
            for job in jobs:
                job.outcome = RefusedError(outcome.status, outcome.detail)

    def _operate(self, operation: Operation) -> None:
        operation.outcome = self._attempt(functools.partial(operation.run, self._store))
        self._attempt(self._list)

    def _maintain(self) -> bool:
        """End windows, snapshot and prune on every shelf. True if any has more of that to do."""
        self._attempt(self._store.purge_expired)
        self._attempt(self._list)
        jobs = [Job(name, self._store.maintain) for name in self.names]
        for job in jobs:
            self._run([job])
        return any(job.outcome is True for job in jobs)

    def _list(self) -> None:
        self.names = self._store.names()

    def _attempt(self, work: Callable[[], Any]) -> Any:
        """The work's result or, if it fails, the `RefusedError` to answer the request with."""
        if self._failed_at is not None and time.monotonic() < self._failed_at + RETRY:
            return unavailable()
        try:
            return work()
        except RefusedError as refusal:
            return refusal
        except sa.exc.DBAPIError as error:
            if self.healthy:
                log.error("The database failed, and will be tried again: %s", reason(error))
            self._failed_at = time.monotonic()
            self._store.disconnect()
            return unavailable()
        except Exception:
            log.exception("A job failed, and was rolled back.")
            return RefusedError(500, "the service failed; its log says why")

    def _answer(self, batch: list[Waiting]) -> None:
        """On the event loop: pass each job's outcome to its request, and start the next batch."""
        self.waiting -= len(batch)
        for job, done in batch:
            if done.cancelled():
                continue
            if isinstance(job.outcome, RefusedError):
                done.set_exception(job.outcome)
            else:
                done.set_result(job.outcome)
        self._busy = False
        self._schedule()
