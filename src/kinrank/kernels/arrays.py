"""Array types, and the small loops that NumPy would run with a temporary."""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from kinrank.kernels.jit import inlined, summing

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


@inlined
def span(start: int, stop: int) -> range:
    """`range` with unsigned indices, which spare a loop Numba's test for counting from the end."""
    return range(np.uint64(start), np.uint64(stop))


@summing
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@summing
def squared_distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += (a[i] - b[i]) ** 2
    return total


@inlined
def add_scaled(target: Floats, source: Floats, scale: float) -> None:
    for i in range(target.size):
        target[i] += scale * source[i]


@inlined
def copy(source: Floats, target: Floats) -> None:
    """Copy between C-ordered arrays of one shape."""
    for i in range(target.size):
        target.flat[i] = source.flat[i]


@inlined
def fill(target: Floats, value: float) -> None:
    for i in range(target.size):
        target.flat[i] = value
