"""Kernels mean what the same lines mean in Python, though they skip most of Numba's passes."""

import gc
import itertools

import numba
import numpy as np
import pytest

from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct


@kernel
def visit(start, stop, step, out):
    count = 0
    for i in range(start, stop, step):
        out[count] = i
        count += 1
    return count


def test_a_range_has_the_numbers_of_pythons():
    out = np.zeros(20, np.int64)
    for bounds in itertools.product(range(-5, 6), range(-5, 6), [-7, -2, -1, 1, 2, 3, 7]):
        assert out[: visit(*bounds, out)].tolist() == list(range(*bounds))
    assert visit(0, 5, 0, out) == 0


@inlined
def ends(row):
    return row[0], row[-1] > 0


def branches(table, limit):
    total, last, a, b = 0, -1, 1, 2
    for i in range(len(table)):
        if i == 1:
            continue
        first, is_positive = ends(table[i, 1:])
        total += first**2 if is_positive else min(first, 0.5)  # an integer becomes a float
        while total > limit:
            total /= 2
            if total < 1:
                break
        else:
            last = i
        a, b = b, a + b
        table[i, -2], table[i][:1] = total, a
    return total, last, b, table.shape[1]


@pytest.mark.parametrize("limit", [0.1, 2.0, 100.0])
def test_branches_loops_and_indices_agree_with_python(limit):
    ours, pythons = (np.random.default_rng(0).normal(size=(9, 4)) * 2 for _ in range(2))
    assert kernel(branches)(ours, limit) == pytest.approx(branches(pythons, limit))
    assert ours == pytest.approx(pythons)


@kernel
def root(number):
    if number < 0:
        raise ValueError("it is negative")
    return number**0.5 if number else None


@kernel
def checked(number):
    if number > 9:
        raise OverflowError
    return number


def test_an_error_or_none_reaches_python_through_the_callers():
    @kernel
    def outer(number):
        return root(checked(number))

    assert (outer(4.0), outer(0.0)) == (2, None)
    with pytest.raises(ValueError, match="it is negative"):
        outer(-1.0)
    with pytest.raises(OverflowError):
        outer(10.0)


def test_a_kernel_can_use_the_less_common_parts_of_numba():
    @kernel
    def best(values):
        return values.argmax()

    assert best(np.array([1.0, 3.0, 2.0])) == 1


def test_other_numba_code_still_allocates_and_raises():
    @numba.njit
    def ordinary(size):
        return min(np.ones(size).sum(), 9) / (size - 1)

    assert kernel(lambda a: min(a, 9))(10.0) == 9
    assert ordinary(3) == 1.5
    with pytest.raises(ZeroDivisionError):
        ordinary(1)


class Holder(Struct):
    part: Struct

    @kernel
    def ask(self):
        return self.part.answer()


def test_a_struct_that_is_defined_again_gets_code_of_its_own():
    def holder(number):
        class Part(Struct):
            unused: int = 0

            @kernel
            def answer(self):
                return number

        return Holder(part=Part())

    assert [holder(number).ask() for number in (1, 2)] == [1, 2]


def test_compiling_leaves_the_garbage_collector_as_it_was():
    before = gc.get_threshold()
    kernel(lambda a: a + 1)(1)
    assert gc.get_threshold() == before
