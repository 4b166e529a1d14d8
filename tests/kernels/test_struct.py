import copy

import numba
import numpy as np
import pytest

from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct


class Tally(Struct):
    table: np.ndarray
    rng: np.random.Generator
    calls: int = 0
    last: float = 0.0

    @kernel
    def note(self, row):
        self.calls += 1
        self.last = self.table[row, 1, 2] = self.rng.random()


def tally():
    return Tally(table=np.zeros((2, 2, 3)), rng=np.random.default_rng(0))


def test_python_and_kernels_see_the_same_fields():
    first, second, third = np.random.default_rng(0).random(3)
    struct = tally()
    struct.note(1)
    assert (struct.calls, struct.last, struct.table[1, 1, 2]) == (1, first, first)
    struct.table, struct.calls = np.zeros((9, 4, 5)), 10
    struct.note(8)
    assert (struct.calls, struct.table[8, 1, 2], struct.rng.random()) == (11, second, third)


def test_a_copy_is_independent():
    struct = tally()
    copy.deepcopy(struct).note(0)
    assert (struct.calls, struct.table.sum()) == (0, 0)


@pytest.mark.parametrize("table", [np.zeros((2, 2, 3), np.float32), np.zeros((3, 2, 2)).T])
def test_an_array_that_kernels_would_misread_is_refused(table):
    with pytest.raises(TypeError):
        tally().table = table


def test_a_kernel_that_allocates_does_not_compile():
    @kernel
    def allocate(size):
        return np.zeros(size).sum()

    with pytest.raises(numba.TypingError, match="zeros"):
        allocate(3)


def test_a_misspelt_or_missing_field_is_refused():
    given = {"table": np.zeros((1, 1, 1)), "rng": np.random.default_rng(0)}
    with pytest.raises(TypeError, match="no field 'cals'"):
        Tally(**given, cals=3)
    with pytest.raises(TypeError, match="needs a value for 'rng'"):
        Tally(table=given["table"])
    with pytest.raises(AttributeError, match="no field 'cals'"):
        tally().cals = 3
