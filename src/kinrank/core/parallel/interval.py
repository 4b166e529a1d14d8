"""The rankings between two merges: how they are divided by user, and put together again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from kinrank.core.catalog import Catalog
from kinrank.core.engine import Engine
from kinrank.core.log_batch import LogBatch
from kinrank.core.parallel.evidence import merge
from kinrank.core.parallel.loops import retire_all
from kinrank.core.parallel.part import Part, UserData, learn_part
from kinrank.core.settings import Settings
from kinrank.core.users import NOBODY, Users
from kinrank.core.workers import Workers
from kinrank.kernels.arrays import Ints
from kinrank.policies.state import Sizes
from kinrank.policies.visit import ANONYMOUS, NEWCOMER


class Share(NamedTuple):
    """What one part has of an interval."""

    turns: Ints  # its rankings' places among all that teach something
    known: Ints  # its users whom the model knows, by their places among the visitors
    visitors: Ints  # those, and then its newcomers


class Interval(LogBatch):
    """A batch that workers learn. The model changes only once all of them have answered."""

    def __init__(
        self, frame: pl.DataFrame, fields: Sequence[str], settings: Settings, workers: Workers
    ) -> None:
        super().__init__(frame, fields)
        self._settings, self._workers = settings, workers

    def _teach(self, rankings: Ints, catalog: Catalog, users: Users, engine: Engine) -> None:
        visits, numbers = self._visits[rankings], users.find_all(self._visitors)
        sizes = Sizes(users.number_count, len(catalog.index), catalog.dim)
        shares = list(_divide(visits, numbers, self._workers.parts))
        parts = self._parts(shares, rankings, numbers, catalog, engine, sizes)
        lessons = list(self._workers.map(learn_part, parts))
        if not lessons:
            return
        engine.age(len(rankings))
        merge(engine.model, sizes, [lesson.evidence for lesson in lessons])
        # Users arrive and are dropped in the log's order, so the same ones stay as with one worker.
        replaced = [numbers[share.known] for share in shares]
        arrivals, dropped = users.get_or_create(self._visitors, visits, numbers)
        retire_all(engine, np.concatenate([*replaced, dropped[dropped != NOBODY]]))
        numbers[visits] = arrivals
        numbers = users.find_all(self._visitors) if users.limit else numbers
        sizes = sizes._replace(users=users.number_count)
        for share, lesson in zip(shares, lessons, strict=True):
            lesson.users.put(engine, sizes, numbers[share.visitors])
            self.rows.log_decays[rankings[share.turns]] = lesson.log_decays
        engine.model.rebuild(sizes)

    def _parts(
        self,
        shares: Sequence[Share],
        rankings: Ints,
        numbers: Ints,
        catalog: Catalog,
        engine: Engine,
        sizes: Sizes,
    ) -> Iterator[Part]:
        shared = {v.name: v.read() for v in engine.variables(sizes._replace(users=0))}
        candidates, positions = catalog.candidates, self.rows.positions
        item_rows, item_vectors = candidates.rows[positions], candidates.vectors[positions]
        own_numbers = np.full(len(numbers), ANONYMOUS)
        for turns, known, visitors in shares:
            own_numbers[visitors] = np.arange(len(visitors))
            yield Part(
                settings=self._settings,
                sizes=sizes._replace(users=len(visitors)),
                shared=shared,
                known=UserData.of(engine, sizes, numbers[known]),
                known_count=len(known),
                item_rows=item_rows,
                item_vectors=item_vectors,
                # Each part decays with everyone's rankings, so all end with the same weights.
                rows=self.rows.part(rankings[turns], gaps=np.diff(turns, prepend=-1) - 1),
                users=own_numbers[self._visits[rankings[turns]]],
                last_gap=len(rankings) - 1 - int(turns[-1]),
            )


def _divide(visits: Ints, numbers: Ints, parts: int) -> Iterator[Share]:
    """Deal the visitors out in turn, and likewise the anonymous rankings. No share is empty."""
    is_anonymous = numbers[visits] == ANONYMOUS
    owners = np.where(is_anonymous, is_anonymous.cumsum(), visits) % parts
    has_come = np.bincount(visits, minlength=len(numbers)) > 0
    for part in range(parts):
        if (turns := np.flatnonzero(owners == part)).size:
            own = part + parts * np.flatnonzero(has_come[part::parts])
            known, new = own[numbers[own] >= 0], own[numbers[own] == NEWCOMER]
            yield Share(turns, known, np.concatenate([known, new]))
