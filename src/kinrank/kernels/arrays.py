"""Array types, and the small loops that NumPy would run with a temporary.

Except for `fill` and `decay`, the kernels take C-ordered arrays whose size is a positive multiple
of `WIDTH`.
"""

from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.simd import WIDTH, intrinsic, load, store, total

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


def stretched(array: Array, rows: int) -> Array:
    """`grown` in place, for gigabytes: the system moves pages, not bytes. Views of it go bad."""
    if len(array) < rows:
        array = np.require(array, requirements=["OWNDATA", "WRITEABLE"])
        array.resize((rows, *array.shape[1:]), refcheck=False)
    return array


@inlined
def span(start: int, stop: int) -> range:
    """`range` with unsigned indices, which spare a loop Numba's test for counting from the end."""
    return range(np.uint64(start), np.uint64(stop))


def _row(context: Any, builder: Any, kind: Any, data: Any, length: Any) -> Any:
    row, size = context.make_array(kind)(context, builder), cgutils.intp_t(kind.dtype.bitwidth // 8)
    context.populate_array(
        row, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
    )
    return row._getvalue()


@intrinsic
def tail(_: Any, row: Any, start: Any) -> Any:
    """`row[start:]`, without the tests that fit a slice to its array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.make_array(row)(context, builder, args[0])
        length = builder.sub(whole.nitems, args[1])
        return _row(context, builder, row, builder.gep(whole.data, [args[1]]), length)

    return (row(row, types.intp), generate) if row.ndim == 1 and row.is_c_contig else None


@intrinsic
def local(_: Any, length: Any, dtype: Any) -> Any:
    """Work space of a constant length, on the stack: it lasts until the kernel returns."""
    kind = types.Array(dtype.instance_type, 1, "C")

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), length.literal_value)
        return _row(context, builder, kind, data, cgutils.intp_t(length.literal_value))

    return kind(length, dtype), generate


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
def decay(values: Floats, factor: float) -> None:
    """Multiply any number of values. The tiniest become 0, before they turn subnormal and slow."""
    for i in range(values.size):
        values[i] = values[i] * factor if abs(values[i]) > 1e-100 else 0.0
