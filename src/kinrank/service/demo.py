"""A generated catalogue, and simulated open traffic: many short visits, each with its context."""

import asyncio
import contextlib
import copy
import itertools

import numpy as np
import polars as pl

from kinrank.core.ranker_core import RankerCore
from kinrank.core.request import Request
from kinrank.core.settings import Settings
from kinrank.inputs.items import parse_items
from kinrank.inputs.tables.items import read_items
from kinrank.policies import FactorTS
from kinrank.service.errors import RefusedError
from kinrank.service.shelves.jobs import Job, ranking_job
from kinrank.service.shelves.ranking_events import Asked
from kinrank.service.shelves.worker import Worker

THEMES = ("Garden", "Space", "Jazz", "Baking", "Cycling", "Ocean")
FORMS = ("poster", "book", "mug", "puzzle", "calendar", "notebook", "print", "tote bag")
ITEMS = list(itertools.product(THEMES, FORMS))
# Where visitors come from hints at their theme, and their device at their form.
SOURCES = {"garden blog": "Garden", "space forum": "Space", "jazz radio": "Jazz", "search": None}
DEVICES = {"phone": "mug", "laptop": "book", "tablet": "puzzle"}
HINT_CHANCE = 0.8  # that a visitor's theme is the one that their source hints at
MEAN_LISTS = 3  # in a visit, after which the visitor never returns
MOST_USERS, K, PAUSE = 5_000, 4, 0.015
OPTIONS = {"demo": True, "feedback_window": 120.0, "retention": 600.0}


def model() -> RankerCore:
    rows = [(id, f"{theme} {form}", theme, form) for id, (theme, form) in enumerate(ITEMS)]
    table = pl.DataFrame(rows, ["id", "title", "theme", "form"], orient="row")
    items = parse_items("items", read_items(table, categories=["theme", "form"]))
    return RankerCore.start(items, Settings(FactorTS(), max_users=MOST_USERS), None)


async def visit(worker: Worker) -> None:
    rng = np.random.default_rng()
    for number in itertools.count():
        source, device = str(rng.choice(list(SOURCES))), str(rng.choice(list(DEVICES)))
        hinted = SOURCES[source] if rng.random() < HINT_CHANCE else None
        taste = hinted or str(rng.choice(THEMES)), DEVICES[device]
        request = Request(f"simulated {number}", K, context={"from": source, "device": device})
        for _ in range(rng.geometric(1 / MEAN_LISTS)):
            await asyncio.sleep(PAUSE)
            with contextlib.suppress(RefusedError):
                await _see_list(worker, request, taste, rng)


async def _see_list(
    worker: Worker, request: Request, taste: tuple[str, str], rng: np.random.Generator
) -> None:
    ranking, clicked = await worker.do(ranking_job("default", copy.copy(request), Asked())), []
    for id in ranking["items"]:
        item = ITEMS[id] if id in range(len(ITEMS)) else ("", "")
        if rng.random() < 0.01 + 0.22 * (item[0] == taste[0]) + 0.08 * (item[1] == taste[1]):
            clicked.append(id)
            break
    await worker.do(
        Job("default", lambda s: s.record_feedback(ranking["ranking_id"], clicked, None))
    )
