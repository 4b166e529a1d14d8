"""Views, work space and prefetching for kernels.

Each is a public `intrinsic`, built with the helpers in `numba.core.cgutils`, as Numba's own guide
to extensions does. Kernels cannot allocate, and Numba has neither stack arrays nor a prefetch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from kinrank.kernels.compiler.jit import compiled_as


def _row(context: Any, builder: Any, kind: Any, data: Any, length: Any) -> Any:
    row, size = context.make_array(kind)(context, builder), cgutils.intp_t(kind.dtype.bitwidth // 8)
    context.populate_array(
        row, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
    )
    return row._getvalue()


def _tail(_: Any, row: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.make_array(row)(context, builder, args[0])
        length = builder.sub(whole.nitems, args[1])
        return _row(context, builder, row, builder.gep(whole.data, [args[1]]), length)

    return (row(row, types.intp), generate) if row.ndim == 1 and row.is_c_contig else None


@compiled_as(_tail)
def tail(row: NDArray[Any], start: int) -> Any:
    """`row[start:]`, without the tests that fit a slice to its array."""
    return row[start:]


def _local(_: Any, length: Any, dtype: Any) -> Any:
    kind = types.Array(dtype.instance_type, 1, "C")

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), length.literal_value)
        return _row(context, builder, kind, data, cgutils.intp_t(length.literal_value))

    return kind(length, dtype), generate


@compiled_as(_local)
def local(length: int, dtype: type) -> Any:
    """Uninitialised work space of a constant length, which lasts until the kernel returns."""
    return np.zeros(length, dtype)


def _prefetch(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data, number = context.make_array(array)(context, builder, args[0]).data, ir.IntType(32)
        place = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [place.type, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(hint, [place, number(1), number(3), number(1)])  # to write, and keep, data

    return types.none(array, types.intp), generate


@compiled_as(_prefetch)
def prefetch(array: NDArray[Any], start: int) -> None:
    """Ask for the cache line at a flat position, without waiting for it."""
