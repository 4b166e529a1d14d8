"""A Dask cluster as `Workers`. It needs the extra `dask`."""

import contextlib
import functools
import secrets
import threading
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
import numpy as np
from distributed import Future

from kinrank.core import cluster
from kinrank.core.source import source_digest
from kinrank.core.workers import Workers


@contextlib.contextmanager
def on_cluster(given: Any, parts: int) -> Iterator[Workers]:
    """One part stands for as many as the cluster has threads. Leaving cancels the tasks."""
    with cluster.connected(given) as client, cluster.allowing_large_tasks():
        cluster.check_sources(client)
        running: set[Future[Any]] = set()
        lock, is_open = threading.Lock(), True  # another thread starts tasks while this one leaves

        def start(function: Callable[[Any], Any], task: Any) -> Callable[[], Any]:
            # As an array, a task passes through the scheduler without being unpacked or searched.
            packed = np.frombuffer(cloudpickle.dumps((function, task)), np.uint8)
            call = functools.partial(_run, source_digest(), packed)
            with lock:
                if not is_open:
                    raise ConnectionError("learning was stopped")
                future = client.submit(call, key=f"kinrank_learn-{secrets.token_hex(16)}")
                running.add(future)
            return functools.partial(finish, future)

        def finish(future: Future[Any]) -> Any:
            result = cluster.result_of(future, "task")
            with lock:
                running.remove(future)
            return result

        try:
            yield Workers(parts if parts > 1 else max(2, sum(client.nthreads().values())), start)
        finally:
            with lock:
                is_open = False
                if running and client.status == "running":
                    client.cancel(list(running))


def _run(source: str, packed: Any) -> Any:
    cluster.check_worker(source)
    function, task = cloudpickle.loads(packed)  # the client made it, as it does Dask's own
    return function(task)
