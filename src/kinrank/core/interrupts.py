"""Keeps Ctrl-C from leaving a change half made."""

import contextlib
from collections.abc import Callable
from typing import TypeVarTuple

Arguments = TypeVarTuple("Arguments")


def run_to_completion(step: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
    """Run a step and, if an exception cuts it short, run it again before passing that on.

    A signal handler can raise between any two lines of Python. So a change first computes its new
    values and touches nothing, and then stores them in such a step. The step must be idempotent:
    running it again, from any point, must give the same result as running it once.
    """
    try:
        step(*arguments)
    except BaseException:
        while True:
            with contextlib.suppress(KeyboardInterrupt):
                step(*arguments)
                break
        raise
