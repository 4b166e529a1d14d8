"""One worker's task: to learn some users' rankings of one interval, on a copy of the model.

A part carries all that it needs, and its worker keeps nothing. So any worker can learn it, and
another can learn it again.
"""

from typing import NamedTuple, Self

import numpy as np

from kinrank.core.engine import Engine
from kinrank.core.log_rows import Rows
from kinrank.core.parallel.evidence import USERS, Evidence
from kinrank.core.settings import Settings
from kinrank.core.users import NOBODY
from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.candidates import CandidateSet
from kinrank.policies.history import FlatHistory
from kinrank.policies.state import Arrays, Sizes, Variable


class UserData(NamedTuple):
    """All that an engine keeps for some users. It moves with them, and so needs no merging."""

    arrays: Arrays
    history: FlatHistory | None

    @classmethod
    def of(cls, engine: Engine, sizes: Sizes, users: Ints) -> Self:
        arrays = {variable.name: variable.read()[users] for variable in _own(engine, sizes)}
        if not engine.keeps_history:
            return cls(arrays, None)
        history = FlatHistory.of(engine.visit.history, users)
        entries = history.lengths.sum()
        history.rows, history.marks = history.rows[:entries], history.marks[:entries]
        return cls(arrays, history)

    def put(self, engine: Engine, sizes: Sizes, users: Ints) -> None:
        """Give the data to users of whom the engine has none. A negative number discards them."""
        is_kept = users >= 0
        kept = slice(None) if is_kept.all() else is_kept
        for variable in _own(engine, sizes):
            values = variable.read()
            values[users[kept]] = self.arrays[variable.name][kept]
            variable.write(values)
        if self.history:
            lengths = self.history.lengths
            entries = is_kept.repeat(lengths)
            rows, marks = self.history.rows[entries], self.history.marks[entries]
            flat = FlatHistory(
                users=users[is_kept], lengths=lengths[is_kept], rows=rows, marks=marks
            )
            flat.write_to(engine.visit.history)


class Part(NamedTuple):
    """Its users are numbered from 0, with those whom the model knows first."""

    settings: Settings
    sizes: Sizes
    shared: Arrays  # the variables of the engine, as if it had no users
    known: UserData
    known_count: int
    item_rows: Ints  # (codes,) in the catalogue
    item_vectors: Floats  # (codes, features)
    rows: Rows
    users: Ints  # (rankings,)
    last_gap: int  # how many rankings the other parts learn after this one's last


class Lesson(NamedTuple):
    evidence: Evidence
    users: UserData
    log_decays: Floats  # (rankings,)


def learn_part(part: Part) -> Lesson:
    sizes, count = part.sizes, len(part.users)
    engine = Engine.restore(part.settings, sizes._replace(users=0), part.shared)
    engine.reserve(sizes.users, 0)
    part.known.put(engine, sizes, np.arange(part.known_count))
    candidates = CandidateSet.of(part.item_rows, part.item_vectors)
    part.rows.teach(engine, candidates, np.arange(count), part.users, np.full(count, NOBODY))
    engine.age(part.last_gap)
    users = UserData.of(engine, sizes, np.arange(sizes.users))
    return Lesson(Evidence.of(engine.model, sizes), users, part.rows.log_decays)


def _own(engine: Engine, sizes: Sizes) -> list[Variable]:
    return [v for v in engine.model.variables(sizes) if v.name.startswith(USERS)]
