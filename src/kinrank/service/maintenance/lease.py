"""The right to write a shelf's files and user ids, which one replica has at a time."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

from kinrank.service.errors import RefusedError
from kinrank.service.shelves.store import ShelfStore
from kinrank.service.shelves.worker import Worker
from kinrank.service.storage import files
from kinrank.service.storage.event_log import EventLog

SECONDS = 30.0  # after the holder's last sign of life, another replica may take over


class Lease:
    def __init__(self, worker: Worker, shelf: int) -> None:
        self._worker, self.shelf = worker, shelf
        self.file = files.random_number()  # it names both the lease and the file that it writes
        self.head = 0  # of the shelf's events, when the lease was taken

    @contextlib.asynccontextmanager
    async def held(self, by_force: bool) -> AsyncIterator[Self]:
        """Without force, a failure leaves the lease to run out, which delays the next try."""
        await self._worker.operate(self._locked, self._take if by_force else self._take_if_free)
        renewing = asyncio.create_task(self._renew())
        try:
            yield self
        except RefusedError:
            if by_force:
                await self._release()
            raise
        finally:
            renewing.cancel()
        await self._release()

    async def _release(self) -> None:
        with contextlib.suppress(RefusedError):
            await self.step(lambda log: log.update_row(writer=0, writer_until=0))

    async def step(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function with the shelf's log, in a short transaction, if the lease holds."""

        def checked(log: EventLog) -> Any:
            self.check(log)
            return work(log, *arguments)

        return await self._worker.operate(self._locked, checked)

    def check(self, log: EventLog) -> None:
        if log.writer != self.file:
            raise RefusedError(409, "another model was sent to this shelf meanwhile")

    def _locked(self, store: ShelfStore, work: Callable[[EventLog], Any]) -> Any:
        with store.transaction() as directory:
            if (log := directory.by_id(self.shelf, lock=True)) is None:
                raise RefusedError(404, "the shelf was deleted")
            return work(log)

    def _take_if_free(self, log: EventLog) -> None:
        if log.writer_until > time.time():
            raise RefusedError(409, "another replica is writing this shelf's snapshot")
        self._take(log)

    def _take(self, log: EventLog) -> None:
        self.head = log.head
        log.update_row(writer=self.file, writer_until=time.time() + SECONDS)

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(SECONDS / 3)
            with contextlib.suppress(RefusedError):
                await self.step(lambda log: log.update_row(writer_until=time.time() + SECONDS))
