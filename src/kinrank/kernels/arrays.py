"""Array types, and the small loops that NumPy would run with a temporary.

Except for `fill` and `decay_values`, the kernels take C-ordered arrays whose size is a positive
multiple of `WIDTH`.
"""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.simd import WIDTH, load, store, total

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Links = NDArray[np.int32]
Flags = NDArray[np.uint8]

Array = TypeVar("Array", bound=NDArray[Any])


def grown(array: Array, rows: int, fill: float = 0) -> Array:
    """The array itself if it has this many rows, or else a copy with room to spare."""
    if len(array) >= rows:
        return array
    larger = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return cast(Array, larger)


def grown_in_place(array: Array, rows: int) -> Array:
    """Grow a large array in place, which copies nothing. Earlier views of it become invalid."""
    if len(array) < rows:
        array = np.require(array, requirements=["OWNDATA", "WRITEABLE"])
        array.resize((rows, *array.shape[1:]), refcheck=False)
    return array


@inlined
def span(start: int, stop: int) -> range:
    """`range` with unsigned indices, which spare a loop Numba's test for counting from the end."""
    return range(np.uint64(start), np.uint64(stop))


@inlined
def dot(a: Floats, b: Floats) -> float:
    sums = load(a, 0) * load(b, 0)
    for i in range(WIDTH, a.size, WIDTH):
        sums += load(a, i) * load(b, i)
    return float(total(sums))


@inlined
def squared_distance(a: Floats, b: Floats) -> float:
    gaps = load(a, 0) - load(b, 0)
    sums = gaps * gaps
    for i in range(WIDTH, a.size, WIDTH):
        gaps = load(a, i) - load(b, i)
        sums += gaps * gaps
    return float(total(sums))


@inlined
def add_scaled(target: Floats, source: Floats, scale: float) -> None:
    for i in range(0, source.size, WIDTH):
        store(target, i, load(target, i) + scale * load(source, i))


@inlined
def multiply(target: Floats, scale: float) -> None:
    for i in range(0, target.size, WIDTH):
        store(target, i, scale * load(target, i))


@inlined
def multiply_each(target: Floats, scales: Floats) -> None:
    for i in range(0, target.size, WIDTH):
        store(target, i, load(scales, i) * load(target, i))


@inlined
def copy(source: Floats, target: Floats) -> None:
    for i in range(0, source.size, WIDTH):
        store(target, i, load(source, i))


@inlined
def fill(target: Floats, value: float) -> None:
    for i in range(target.size):
        target.flat[i] = value


@kernel
def decay_values(values: Floats, factor: float) -> None:
    """Multiply any number of values. The tiniest become 0, before they turn subnormal and slow."""
    for i in range(values.size):
        values[i] = values[i] * factor if abs(values[i]) > 1e-100 else 0.0
