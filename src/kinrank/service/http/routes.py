"""The API. Each route turns its body into a job for the worker."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Annotated, Any

import polars as pl
from fastapi import FastAPI, Path, Response
from pydantic_core import to_json

from kinrank.inputs.ids import LONGEST_ID
from kinrank.ranking import Ranking
from kinrank.service.errors import RefusedError
from kinrank.service.http import bodies
from kinrank.service.http.fast_route import SHELF_NAME, FastRoute
from kinrank.service.shelves import views
from kinrank.service.shelves.options import make_policy
from kinrank.service.shelves.precompile import warm
from kinrank.service.shelves.shelf import Shelf
from kinrank.service.shelves.store import Job, Operation, ShelfStore
from kinrank.service.shelves.transaction import Answer, ShelfTransaction
from kinrank.service.shelves.worker import Worker

SHELF = "/v1/shelves/{shelf}"
Name = Annotated[str, Path(pattern=SHELF_NAME.pattern, examples=["default"])]
Id = Annotated[str, Path(min_length=1, max_length=LONGEST_ID)]


def add_routes(app: FastAPI, worker: Worker) -> None:
    async def answer(job: Job | Operation) -> Response:
        return Response(to_json(await worker.do(job)), media_type="application/json")

    async def do(shelf: str, run: Callable[[ShelfTransaction], Any], **more: Any) -> Response:
        return await answer(Job(shelf, run, **more))

    async def rank(shelf: Name, body: bodies.Rank) -> Response:
        """The items to show, best first."""
        return await answer(ranking_job(shelf, body))

    async def feedback(shelf: Name, body: bodies.Feedback) -> Response:
        """Report a click, or that a list was displayed. Later reports add to earlier ones."""
        given = body.clicked
        clicked = given if isinstance(given, list) else [] if given is None else [given]
        return await do(shelf, lambda s: s.hear(str(body.ranking_id), clicked, body.seen))

    for endpoint, model in ((rank, bodies.Ranked), (feedback, bodies.Receipt)):
        app.router.add_api_route(
            f"{SHELF}/{endpoint.__name__}",
            endpoint,
            methods=["POST"],
            response_model=model,
            route_class_override=FastRoute,
        )

    @app.post(f"{SHELF}/observations", response_model=bodies.Receipt)
    async def observe(shelf: Name, body: bodies.Observations) -> Response:
        """Report rewards from 0 to 1, such as ratings."""
        id = None if body.id is None else str(body.id)
        return await do(
            shelf, lambda s: s.observe(id, body.user, body.rewards), key=id and f"o{id}"
        )

    @app.get("/v1/shelves")
    async def list_shelves() -> list[str]:
        return worker.names

    @app.put(SHELF, response_model=bodies.ShelfAnswer)
    async def put_shelf(shelf: Name, body: bodies.ShelfSettings) -> Response:
        """Make a shelf, or change its settings."""
        if body.policy is not None:
            with _as_refusal():
                await asyncio.to_thread(warm, make_policy(body.policy))
        changes = body.model_dump(exclude_unset=True)
        return await answer(
            Operation(shelf, lambda store: store.create(shelf, lambda s: s.configure(changes)))
        )

    @app.get(SHELF, response_model=bodies.ShelfAnswer)
    async def get_shelf(shelf: Name) -> Response:
        return await do(shelf, lambda s: vars(s.shelf.options))

    @app.delete(SHELF)
    async def delete_shelf(shelf: Name, purge: bool = False) -> Response:
        """Delete a shelf, with its model and its history.

        It can be restored for 24 hours, unless `purge` is true.
        """
        remove = ShelfStore.purge if purge else ShelfStore.delete
        return await answer(Operation(shelf, lambda store: remove(store, shelf)))

    @app.post(f"{SHELF}/restore", response_model=bodies.ShelfAnswer)
    async def restore_shelf(shelf: Name) -> Response:
        """Bring back a shelf that was deleted in the last 24 hours."""
        return await answer(Operation(shelf, lambda store: store.restore(shelf)))

    @app.put(f"{SHELF}/items")
    async def put_items(shelf: Name, body: bodies.Items | bodies.Rows) -> Response:
        """Add items, or replace their features."""
        given = bodies.Items.model_construct(items=body) if isinstance(body, list) else body
        columns = given.model_dump(exclude={"items"}, exclude_none=True)
        with _as_refusal():
            items = _as_items(given.items)
        return await do(shelf, lambda s: s.add_items(items, columns))

    @app.get(SHELF + "/items/{id:path}")
    async def get_item(shelf: Name, id: Id) -> Response:
        """An item's title."""
        return await do(shelf, lambda s: views.item(s.shelf, id))

    @app.delete(SHELF + "/items/{id:path}")
    async def delete_item(shelf: Name, id: Id) -> Response:
        return await do(shelf, lambda s: s.remove_item(id))

    @app.delete(SHELF + "/users/{id:path}")
    async def erase_user(shelf: Name, id: Id) -> Response:
        """Erase a user from the model, the log and the snapshot."""
        return await answer(Operation(shelf, lambda store: store.erase_user(shelf, id)))

    @app.get(f"{SHELF}/stats", response_model=bodies.Stats)
    async def stats(shelf: Name) -> Response:
        return await do(shelf, lambda s: views.stats(s.shelf))

    @app.get(f"{SHELF}/overview", include_in_schema=False)
    async def overview(shelf: Name) -> Response:
        return await do(shelf, lambda s: views.overview(s.shelf))


def ranking_job(name: str, body: bodies.Rank) -> Job:
    """It ranks before the shelf is locked, so that replicas rank side by side."""
    id = None if body.ranking_id is None else str(body.ranking_id)
    early: dict[object, Ranking] = {}  # by the shelf's edition

    def rank(shelf: Shelf) -> Ranking:
        return shelf.ranker.rank(
            body.user, body.k, candidates=body.candidates, exclude=body.exclude
        )

    def prepare(shelf: Shelf) -> None:
        # A refusal may come only of being behind, so it waits for the lock.
        with contextlib.suppress(ValueError, RefusedError):
            early[shelf.edition] = rank(shelf)

    def run(session: ShelfTransaction) -> Answer:
        earlier = session.recall(id, body.user) if id else None
        return earlier or session.offer(early.get(session.shelf.edition) or rank(session.shelf), id)

    return Job(name, run, id and f"r{id}", prepare)


def _as_items(items: Any) -> Any:
    """Rows become a table, to be read as a file would be."""
    if isinstance(items, dict) or not any(isinstance(item, dict) for item in items):
        return items
    rows = [item if isinstance(item, dict) else {"id": item} for item in items]
    if len({name for row in rows for name in row}) * len(rows) > 10_000_000:
        raise ValueError("items must share their fields")
    try:
        return pl.from_dicts(rows, strict=False, infer_schema_length=None)
    except (pl.exceptions.PolarsError, TypeError, OverflowError) as error:
        raise ValueError(f"items do not form a table: {str(error).splitlines()[0]}") from None


@contextlib.contextmanager
def _as_refusal() -> Any:
    try:
        yield
    except ValueError as error:
        raise RefusedError(422, str(error)) from None
