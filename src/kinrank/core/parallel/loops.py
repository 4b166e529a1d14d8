"""The compiled loops of a merge."""

from kinrank.core.engine import Engine
from kinrank.kernels.arrays import Floats, Ints
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.hash_index import MISSING
from kinrank.policies.keyed_table import KeyedTable

ROUNDING = 0.1  # the share by which evidence may fall without having been lost


@kernel
def subtract_rows(table: KeyedTable, keys: Ints, sums: Floats) -> None:
    """Turn the sums of a copy of the table, which has learned more, into what it has added.

    A key with less evidence than before was evicted from the copy and came back, so all is new.
    """
    for i in range(keys.size):
        row = table.find(keys[i])
        if row == MISSING:
            continue
        before, gained = table.sums[row], 0.0
        for column in range(before.shape[1]):
            gained += sums[i, 0, column] - (1 - ROUNDING) * before[0, column]
        for j in range(before.size if gained >= 0 else 0):
            sums[i].flat[j] -= before.flat[j]


@kernel
def add_rows(table: KeyedTable, keys: Ints, changes: Floats, least_second: float) -> None:
    """Add to the keys' sums. The second of each pair stays at `least_second` or above."""
    for i in range(keys.size):
        has_changed = False
        for j in range(changes[i].size):
            has_changed |= changes[i].flat[j] != 0
        if has_changed:
            sums = table.sums[table.find_or_add(keys[i])]
            for column in range(sums.shape[1]):
                sums[0, column] = max(sums[0, column] + changes[i, 0, column], 0.0)
                sums[1, column] = max(sums[1, column] + changes[i, 1, column], least_second)


@kernel
def retire_all(engine: Engine, users: Ints) -> None:
    for user in users:
        engine.forget(user, True)
