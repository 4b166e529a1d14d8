"""The API. Each route turns its body into a job for the worker."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from typing import Annotated, Any

import polars as pl
from fastapi import Path, Response
from pydantic_core import to_json

from kinrank.core.request import Request
from kinrank.inputs.context import Context, parse_context
from kinrank.inputs.ids import LONGEST_ID
from kinrank.service.errors import RefusedError
from kinrank.service.http import bodies
from kinrank.service.http.fast_route import SHELF_NAME, FastRoute
from kinrank.service.http.keys import Access
from kinrank.service.http.route_table import RouteTable
from kinrank.service.shelves import views
from kinrank.service.shelves.jobs import Job, ranking_job
from kinrank.service.shelves.options import parse_policy
from kinrank.service.shelves.precompile import precompile
from kinrank.service.shelves.store import Operation, ShelfStore
from kinrank.service.shelves.transaction import ShelfTransaction
from kinrank.service.shelves.worker import Worker

LARGEST_ITEMS_BODY = 64_000_000
SHELF = "/v1/shelves/{shelf}"
Name = Annotated[str, Path(pattern=SHELF_NAME.pattern, examples=["default"])]
Id = Annotated[str, Path(min_length=1, max_length=LONGEST_ID)]
_STRICT_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def add_routes(table: RouteTable, worker: Worker) -> None:
    route = table.route

    async def answer(job: Job | Operation) -> Response:
        return Response(to_json(await worker.do(job)), media_type="application/json")

    async def do(shelf: str, run: Callable[[ShelfTransaction], Any], **more: Any) -> Response:
        return await answer(Job(shelf, run, **more))

    async def operate(method: Callable[..., Any], shelf: str, *arguments: Any) -> Response:
        return await answer(Operation(shelf, lambda store: method(store, shelf, *arguments)))

    # Routes are tried in order, so the two busiest come first.
    fast: Any = {"route_class_override": FastRoute}

    @route("POST", f"{SHELF}/rank", Access.CLIENT, response_model=bodies.Ranked, **fast)
    async def rank(shelf: Name, body: bodies.Rank) -> Response:
        """The items to show, best first."""
        try:
            request = Request(
                body.user,
                body.k,
                body.candidates,
                body.exclude,
                body.context,
                body.where,
                body.max_per,
                body.pin,
                body.value,
                body.base_scores,
                body.on_unknown,
            )
            rules = None if request.is_plain else body.rules()
            _check_storable("context", request.context.fields)
            _check_storable("a rule", rules)
        except ValueError as error:
            raise RefusedError(422, str(error)) from None
        id = None if body.ranking_id is None else str(body.ranking_id)
        return await answer(ranking_job(shelf, request, id, rules, body.explain))

    @route("POST", f"{SHELF}/feedback", Access.CLIENT, response_model=bodies.Receipt, **fast)
    async def feedback(shelf: Name, body: bodies.Feedback) -> Response:
        """Report a click, or that a list was displayed. Later reports add to earlier ones."""
        given = body.clicked
        clicked = given if isinstance(given, list) else [] if given is None else [given]
        report = clicked, body.seen, body.shown, body.earned
        return await do(shelf, lambda s: s.record_feedback(str(body.ranking_id), *report))

    @route("POST", f"{SHELF}/impressions", Access.CLIENT, response_model=bodies.Recorded)
    async def record_impression(shelf: Name, body: bodies.Impression) -> Response:
        """Report a list that another system showed. Feedback follows as usual."""
        id = None if body.ranking_id is None else str(body.ranking_id)
        context = _context(body.context)
        return await do(
            shelf,
            lambda s: s.record_impression(id, body.user, body.items, context),
            key=id and f"r{id}",
        )

    @route("POST", f"{SHELF}/users/merge", Access.CLIENT, response_model=bodies.Receipt)
    async def merge_users(shelf: Name, body: bodies.Merge) -> Response:
        """At sign-in: the target gains what was learned of the source, and their open rankings."""
        return await do(shelf, lambda s: s.merge_users(body.source, body.target))

    @route("POST", f"{SHELF}/observations", Access.CLIENT, response_model=bodies.Receipt)
    async def observe(shelf: Name, body: bodies.Observations) -> Response:
        """Report rewards from 0 to 1, such as ratings."""
        id = None if body.id is None else str(body.id)
        context = _context(body.context).fields
        return await do(
            shelf, lambda s: s.observe(id, body.user, body.rewards, context), key=id and f"o{id}"
        )

    @route("GET", "/v1/shelves", Access.ADMIN)
    async def list_shelves() -> list[str]:
        return worker.names

    @route("PUT", SHELF, Access.ADMIN, response_model=bodies.ShelfAnswer)
    async def put_shelf(shelf: Name, body: bodies.ShelfSettings) -> Response:
        """Make a shelf, or change its settings."""
        if body.policy is not None:
            with _as_refusal():
                await asyncio.to_thread(precompile, parse_policy(body.policy))
        changes = body.model_dump(exclude_unset=True)
        return await operate(ShelfStore.create, shelf, lambda s: s.configure(changes))

    @route("GET", SHELF, Access.ADMIN, response_model=bodies.ShelfAnswer)
    async def get_shelf(shelf: Name) -> Response:
        return await do(shelf, lambda s: vars(s.shelf.options))

    @route("DELETE", SHELF, Access.ADMIN)
    async def delete_shelf(shelf: Name, purge: bool = False) -> Response:
        """Delete a shelf, with its model and its history.

        It can be restored for 24 hours, unless `purge` is true.
        """
        return await operate(ShelfStore.purge if purge else ShelfStore.delete, shelf)

    @route("POST", f"{SHELF}/restore", Access.ADMIN, response_model=bodies.ShelfAnswer)
    async def restore_shelf(shelf: Name) -> Response:
        """Bring back a shelf that was deleted in the last 24 hours."""
        return await operate(ShelfStore.restore, shelf)

    @route("PUT", f"{SHELF}/items", Access.ADMIN, LARGEST_ITEMS_BODY)
    async def put_items(shelf: Name, body: bodies.Items | bodies.Rows) -> Response:
        """Add items, or replace their features."""
        given = bodies.Items.model_construct(items=body) if isinstance(body, list) else body
        columns = given.model_dump(exclude={"items"}, exclude_none=True)
        with _as_refusal():
            items = _as_items(given.items)
        return await do(shelf, lambda s: s.add_items(items, columns))

    @route("PATCH", f"{SHELF}/items", Access.ADMIN, LARGEST_ITEMS_BODY)
    async def patch_items(shelf: Name, body: bodies.ItemChanges) -> Response:
        """Change single cells of items, such as their stock or price."""
        with _as_refusal():
            _check_storable("items", body.items)
        return await do(shelf, lambda s: s.update_items(body.items))

    @route("GET", SHELF + "/items/{id:path}", Access.ADMIN)
    async def get_item(shelf: Name, id: Id) -> Response:
        """An item's title."""
        return await do(shelf, lambda s: views.item(s.shelf, id))

    @route("DELETE", SHELF + "/items/{id:path}", Access.ADMIN)
    async def delete_item(shelf: Name, id: Id) -> Response:
        return await do(shelf, lambda s: s.remove_item(id))

    @route("DELETE", SHELF + "/users/{id:path}", Access.ADMIN)
    async def erase_user(shelf: Name, id: Id) -> Response:
        """Erase a user, and those merged into them, from the model, the log and the snapshot."""
        return await operate(ShelfStore.erase_user, shelf, id)

    @route("GET", f"{SHELF}/stats", Access.ADMIN, response_model=bodies.Stats)
    async def stats(shelf: Name) -> Response:
        return await do(shelf, lambda s: views.stats(s.shelf))

    @route("GET", f"{SHELF}/overview", Access.ADMIN, include_in_schema=False)
    async def overview(shelf: Name) -> Response:
        return await do(shelf, lambda s: views.overview(s.shelf))


def _context(given: Any) -> Context:
    with _as_refusal():
        context = parse_context(given)
        _check_storable("context", context.fields)
    return context


def _check_storable(field: str, value: Any) -> None:
    """JSON can spell half a character, or an endless number, which no event or export can hold."""
    try:
        if value:
            _STRICT_JSON.encode(value).encode()
    except UnicodeEncodeError:
        raise ValueError(f"{field} has an unpaired surrogate, which is not valid Unicode") from None
    except ValueError:
        raise ValueError(f"{field} has a number that is not finite") from None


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
