"""`kinrank precompile`."""

import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from typing import Annotated

from typer import Option

from kinrank.cli import options
from kinrank.cli.compiler import CACHE_FOLDER, silence_compiler
from kinrank.cli.output import say
from kinrank.cli.policy_text import parse_policy, split_policies
from kinrank.policies import Policy

USUAL = ("FactorTS", "MixtureTS", "Thompson", "Popular")


def precompile(
    policy: Annotated[
        list[str] | None,
        Option(help=f"Policies, as FactorTS,UCB1. By default {', '.join(USUAL)}."),
    ] = None,
) -> None:
    """Fill the kernel cache, so that the service starts without compiling."""
    names = split_policies(policy) or USUAL
    policies = [parse_policy(name) for name in names]
    with options.needing_extras():
        from kinrank.service.shelves.precompile import precompile as compile_kernels

    _check_writable()
    if (workers := min(len(names), _cores())) > 1:
        _in_parallel(compile_kernels, names, policies, workers)
    else:
        for number, (name, chosen) in enumerate(zip(names, policies, strict=True), 1):
            say(f"Preparing {name} ({number} of {len(names)}).")
            say(f"{name} took {_timed(compile_kernels, chosen):.1f} seconds.")
    print(f"The kernel cache is in {CACHE_FOLDER}")


def _cores() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1


def _in_parallel(
    work: Callable[[Policy], None], names: Sequence[str], policies: Sequence[Policy], workers: int
) -> None:
    """Numba compiles in one thread at a time, so each worker is a process."""
    say(f"Preparing {', '.join(names)} in {workers} processes.")
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        jobs = {
            pool.submit(_timed, work, chosen): name
            for name, chosen in zip(names, policies, strict=True)
        }
        for number, job in enumerate(as_completed(jobs), 1):
            say(f"{jobs[job]} took {job.result():.1f} seconds ({number} of {len(jobs)}).")
    except BrokenExecutor:
        raise ValueError(
            "a process died while compiling, perhaps for lack of memory. "
            "Name one policy at a time with --policy."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    # Ctrl-C then ends a worker at once, where an exception would only end its present job.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    silence_compiler()


def _timed(work: Callable[[Policy], None], policy: Policy) -> float:
    start = time.monotonic()
    work(policy)
    return time.monotonic() - start


def _check_writable() -> None:
    """The cache ignores a failed write, so all the work would be lost without a word."""
    try:
        CACHE_FOLDER.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=CACHE_FOLDER).close()
    except OSError as error:
        raise ValueError(
            f"the kernel cache {CACHE_FOLDER} cannot be written: {error.strerror}. "
            "Set NUMBA_CACHE_DIR to a writable folder."
        ) from None
