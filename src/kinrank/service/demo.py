"""A generated catalogue, and simulated visitors to click on it."""

import asyncio
import contextlib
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
from kinrank.service.shelves.worker import Worker

THEMES = ("Garden", "Space", "Jazz", "Baking", "Cycling", "Ocean")
FORMS = ("poster", "book", "mug", "puzzle", "calendar", "notebook", "print", "tote bag")
ITEMS = list(itertools.product(THEMES, FORMS))
TASTES = (("Garden", "book"), ("Space", "puzzle"), ("Jazz", "poster"))
VISITORS, K, PAUSE = 45, 4, 0.015
OPTIONS = {"demo": True, "feedback_window": 120.0, "retention": 600.0}


def model() -> RankerCore:
    rows = [(id, f"{theme} {form}", theme, form) for id, (theme, form) in enumerate(ITEMS)]
    table = pl.DataFrame(rows, ["id", "title", "theme", "form"], orient="row")
    items = parse_items("items", read_items(table, categories=["theme", "form"]))
    return RankerCore.start(items, Settings(FactorTS()), None)


async def visit(worker: Worker) -> None:
    rng = np.random.default_rng()
    while True:
        await asyncio.sleep(PAUSE)
        with contextlib.suppress(RefusedError):
            await _one_visit(worker, rng)


async def _one_visit(worker: Worker, rng: np.random.Generator) -> None:
    visitor = int(rng.integers(VISITORS))
    theme, form = TASTES[visitor % len(TASTES)]
    request = Request(f"simulated {visitor}", K)
    ranking, clicked = await worker.do(ranking_job("default", request, None)), []
    for id in ranking["items"]:
        item = ITEMS[id] if id in range(len(ITEMS)) else ("", "")
        if rng.random() < 0.01 + 0.22 * (item[0] == theme) + 0.08 * (item[1] == form):
            clicked.append(id)
            break
    await worker.do(
        Job("default", lambda s: s.record_feedback(ranking["ranking_id"], clicked, None))
    )
