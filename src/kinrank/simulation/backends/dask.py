"""Plays runs on a Dask cluster: the client's side. It needs the extra `dask`."""

import asyncio
import contextlib
import functools
import secrets
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pickle import PicklingError
from typing import Any

import dask.config
from distributed import Client, Future, KilledWorker, Security, as_completed, connect

from kinrank.inputs import checks
from kinrank.kernels.arrays import Floats
from kinrank.policies import Policy
from kinrank.simulation.backends.dask_worker import SharedPlan, play_job, source_mismatch
from kinrank.simulation.plan import Job, Plan, Play
from kinrank.simulation.source import source_digest
from kinrank.worlds.base import World

CONNECT_SECONDS = 5


@contextlib.contextmanager
def on_cluster(plan: Plan, given: Any) -> Iterator[Play]:
    """Leaving the context cancels the tasks, and closes a client that it made from an address."""
    sweep = secrets.token_hex(16)
    with _connected(given) as client:
        _check_sources(client)
        _check_own_code(client, plan)
        # The plan is deliberately sent as one large task. If the workers that hold a task's result
        # die, the scheduler computes it again, whereas scattered data would be lost.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            sent = client.submit(functools.partial(SharedPlan, plan), key=f"kinrank_plan-{sweep}")
        futures: list[Future[Any]] = [sent]

        def play(jobs: Sequence[Job]) -> Iterator[tuple[Job, Floats]]:
            if not jobs:
                return
            named = {(f"kinrank_run-{sweep}", job.run, job.policy): job for job in jobs}
            tasks = client.map(
                play_job,
                *zip(*jobs, strict=True),
                key=list(named),
                shared_plan=sent,
                source=source_digest(),
            )
            futures.extend(tasks)
            for task in as_completed(tasks, loop=client.loop):
                yield named[task.key], _result(task)

        try:
            yield play
        finally:
            if client.status == "running":
                client.cancel(futures)


@contextlib.contextmanager
def _connected(given: Any) -> Iterator[Client]:
    if isinstance(given, Client):
        if given.asynchronous or given.status != "running":
            state = "asynchronous" if given.asynchronous else given.status
            raise ValueError(f"client must be a connected, blocking Client; this one is {state}")
        yield given
        return
    if not isinstance(given, str) or not given.strip():
        raise ValueError(
            "client must be a distributed.Client or a scheduler's address, "
            f"not {checks.show(given)}"
        )
    try:
        with ThreadPoolExecutor(1) as apart:  # in a notebook, this thread already has an event loop
            apart.submit(asyncio.run, _handshake(given)).result()
        client = Client(given, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise ConnectionError(
            f"no Dask scheduler answered at {given} within {CONNECT_SECONDS} seconds"
        ) from None
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"{checks.show(given)} is not a scheduler's address such as tcp://host:8786: {error}"
        ) from None
    with client:
        yield client


async def _handshake(address: str) -> None:
    """Connect with a timeout, since a `Client` hangs on a port that accepts but never replies."""
    async with asyncio.timeout(CONNECT_SECONDS):
        (await connect(address, **Security().get_connection_args("client"))).abort()


def _check_sources(client: Client) -> None:
    """Check that the scheduler and the workers have the same kinrank source as this process.

    This is done before any task is sent, since a process without the code could not unpickle one.
    """
    try:
        client.run_on_scheduler(source_digest)
    except ImportError as error:
        raise source_mismatch("the scheduler", error) from None
    answers = client.run(source_digest, on_error="return")
    if not answers:
        warnings.warn("the Dask cluster has no workers yet; waiting for one", stacklevel=1)
    for address, answer in answers.items():
        # A worker that does not answer is shutting down, so it is ignored.
        if answer != source_digest() and not isinstance(answer, OSError):
            raise source_mismatch(f"the worker at {address}", answer)


def _check_own_code(client: Client, plan: Plan) -> None:
    """Check that the cluster can unpickle the user's own world and policies.

    A worker would crash on a task that refers to code that it cannot import.
    """
    own = [part for part in (plan.world, *plan.policies) if not isinstance(part, World | Policy)]
    try:
        client.run_on_scheduler(len, own)
        for answer in client.run(len, own, on_error="return").values():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                raise ImportError(answer)
    except (TypeError, PicklingError) as error:
        raise ValueError(f"your world or policy cannot be sent to workers: {error}") from None
    except (ImportError, AttributeError) as error:
        raise ValueError(
            f"the cluster lacks the code of your world or policy: {error}. Install it there, or "
            "send its file with the client's upload_file."
        ) from None


def _result(task: Future[Floats]) -> Floats:
    try:
        trace: Floats = task.result()
    except KilledWorker as error:
        raise ChildProcessError(
            f"{error.allowed_failures + 1} Dask workers died during one run, perhaps for lack of "
            f"memory; the last was {error.last_worker.address}"
        ) from None
    except CancelledError as error:
        raise ConnectionError(f"the Dask cluster dropped the runs: {error}") from None
    return trace
