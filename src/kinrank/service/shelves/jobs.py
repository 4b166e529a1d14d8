"""The work that a request asks of a shelf."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

from kinrank.core.request import Request
from kinrank.service.errors import RefusedError
from kinrank.service.shelves.ranking_events import Served, serve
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


def ranking_job(
    name: str,
    request: Request,
    id: str | None,
    rules: dict[str, Any] | None = None,
    explain: bool = False,
) -> Job:
    """A job that ranks before the shelf is locked, so that replicas rank side by side."""
    early: dict[object, Served] = {}  # by the shelf's revision

    def prepare(shelf: Shelf) -> None:
        # This replica may only be behind, so a refusal is left until it has the lock.
        with contextlib.suppress(ValueError, RefusedError):
            early[shelf.revision] = serve(shelf.core, request, rules, explain)

    def run(transaction: ShelfTransaction) -> Answer:
        if id and (earlier := transaction.earlier_answer(id, request.user)):
            return earlier
        shelf = transaction.shelf
        served = early.get(shelf.revision)
        # A click or a merge, in this batch or on another replica, may have changed the user since.
        if served is None or str(request.user) in shelf.changed_users:
            served = serve(shelf.core, request, rules, explain)
        return transaction.record_ranking(served, id)

    return Job(name, run, id and f"r{id}", prepare)
