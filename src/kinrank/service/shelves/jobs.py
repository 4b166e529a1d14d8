"""The work that a request asks of a shelf."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

from kinrank.core.request import Request
from kinrank.ranking import Ranking
from kinrank.service.errors import RefusedError
from kinrank.service.shelves.shelf import Shelf
from kinrank.service.shelves.transaction import Answer, ShelfTransaction


@dataclasses.dataclass(slots=True)
class Job:
    """Work on one shelf, which may share its transaction with other jobs."""

    shelf: str
    run: Callable[[ShelfTransaction], Any]
    key: str | None = None  # the key of the earlier events that it will look up
    prepare: Callable[[Shelf], None] | None = None  # work that can be done before the lock
    outcome: Any = None  # its result, or an exception


def ranking_job(name: str, request: Request, id: str | None) -> Job:
    """A job that ranks before the shelf is locked, so that replicas rank side by side."""
    early: dict[object, Ranking] = {}  # by the shelf's revision

    def prepare(shelf: Shelf) -> None:
        # This replica may only be behind, so a refusal is left until it has the lock.
        with contextlib.suppress(ValueError, RefusedError):
            early[shelf.revision] = shelf.core.rank(request)

    def run(transaction: ShelfTransaction) -> Answer:
        if id and (earlier := transaction.earlier_answer(id, request.user)):
            return earlier
        shelf = transaction.shelf
        ranking = early.get(shelf.revision)
        # A click in this batch, or on another replica, may have hidden one of its items since.
        if ranking is None or str(request.user) in shelf.changed_users:
            ranking = shelf.core.rank(request)
        return transaction.record_ranking(ranking, id)

    return Job(name, run, id and f"r{id}", prepare)
