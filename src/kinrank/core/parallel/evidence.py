"""Merges what copies of one model have learned about the weights that all users share.

Counts add, and so do the natural parameters of a Gaussian weight's data. So the model gains what
each copy has gained. `factor.py` has the few variables for which that is not so.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from kinrank.core.parallel import factor
from kinrank.core.parallel.loops import add_rows, subtract_rows
from kinrank.kernels.arrays import Floats, Ints
from kinrank.policies.base import Model
from kinrank.policies.counts import Counts
from kinrank.policies.factor.model import Factor
from kinrank.policies.keyed_table import KeyedTable
from kinrank.policies.popular import PopularModel
from kinrank.policies.state import Arrays, Sizes, Variable

USERS = "users/"  # the variables with this prefix have a row for each user


def can_merge(model: type[Model]) -> bool:
    """The other models store factors of matrices, or clusters that depend on every user."""
    return issubclass(model, Factor) or merges_exactly(model)


def merges_exactly(model: type[Model]) -> bool:
    return issubclass(model, PopularModel | Counts)


class Evidence(NamedTuple):
    """All that a model has learned, apart from what it keeps for each user."""

    arrays: Arrays
    tables: list[tuple[Ints, Floats]]  # each keyed table's keys and sums

    @classmethod
    def of(cls, model: Model, sizes: Sizes) -> Self:
        return cls(
            {variable.name: variable.read() for variable in _shared(model, sizes)},
            [(t.index.keys_by_row(), t.sums[: t.index.count]) for t in _tables(model)],
        )


def merge(model: Model, sizes: Sizes, copies: Sequence[Evidence]) -> None:
    """The copies began as this model, and have decayed as it has. Their tables are used up."""
    variables = _shared(model, sizes)
    before = {variable.name: variable.read().astype(np.float64) for variable in variables}
    learned = [copy.arrays for copy in copies]
    merged = {name: old + sum(new[name] - old for new in learned) for name, old in before.items()}
    if isinstance(model, Factor):
        merged |= factor.exceptions(before, learned)
    for variable in variables:
        variable.write(merged[variable.name].clip(variable.low, variable.high))
    least_second = -math.inf if isinstance(model, Factor) else 0.0  # an information, or a count
    for number, table in enumerate(_tables(model)):
        tables = (copy.tables[number] for copy in copies)
        # Arrays that came from another process may be read-only.
        own = [(keys.copy(), np.require(sums, requirements="W")) for keys, sums in tables]
        for keys, sums in own:
            subtract_rows(table, keys, sums)
        for keys, changes in own:
            add_rows(table, keys, changes, least_second)


def _shared(model: Model, sizes: Sizes) -> list[Variable]:
    """The variables that belong neither to users nor to a keyed table."""
    variables = list(model.variables(sizes))
    keyed = [v.name.removesuffix("keys") for v in variables if v.name.endswith("/keys")]
    return [variable for variable in variables if not variable.name.startswith((USERS, *keyed))]


def _tables(struct: object) -> Iterator[KeyedTable]:
    """The keyed tables anywhere inside a model, in an order that is the same for its copies."""
    if isinstance(struct, KeyedTable):
        yield struct
    else:
        for name in getattr(struct, "fields", ()):
            yield from _tables(getattr(struct, name))
