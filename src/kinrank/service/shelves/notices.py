"""Collects the warnings that some work raises, for the answer to the request that asked for it."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any

_lock = threading.Lock()
_by_thread: dict[int, list[str]] = {}
_catching = contextlib.ExitStack()  # one for all threads, since Python's filters are global


@contextlib.contextmanager
def noticing() -> Iterator[list[str]]:
    """A list of the warnings that this thread raises. Other threads may do the same meanwhile."""
    notices: list[str] = []
    with _lock:
        if not _by_thread:
            _start_catching()
        _by_thread[threading.get_ident()] = notices
    try:
        yield notices
    finally:
        with _lock:
            del _by_thread[threading.get_ident()]
            if not _by_thread:
                _catching.close()


def _start_catching() -> None:
    _catching.enter_context(warnings.catch_warnings(action="always", category=UserWarning))
    usual = warnings.showwarning

    def show(message: Warning | str, *more: Any, **further: Any) -> None:
        if (notices := _by_thread.get(threading.get_ident())) is None:
            usual(message, *more, **further)
        else:
            notices.append(str(message))

    warnings.showwarning = show
