"""Warnings that name the caller's line, however deep in kinrank they arise."""

import contextlib
import contextvars
import inspect
import warnings
from collections.abc import Iterator

_collected = contextvars.ContextVar[list[str] | None]("collected", default=None)


def warn(message: str) -> None:
    if (messages := _collected.get()) is not None:
        messages.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("kinrank."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


@contextlib.contextmanager
def collecting() -> Iterator[list[str]]:
    """Gather what `warn` is told on this thread. `warnings.catch_warnings` affects all threads."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
