"""SIMD vectors for kernels.

Numba has no vector type, and LLVM's automatic vectoriser needs long loops, while the rows of a
20 × 20 triangle are short. So this module adds LLVM's portable vectors, through Numba's public
extension API. They do arithmetic with each other and with numbers, and exist only inside kernels.
Where kernels run as plain Python, they are short NumPy arrays.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numpy.typing import NDArray

from kinrank.kernels.compiler.jit import compiled_as

WIDTH = 4  # features are padded with zeros to a multiple of this


def padded(length: int, multiple: int = WIDTH) -> int:
    return -(-length // multiple) * multiple


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


extending.register_model(_Lanes)(_Model)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any, width: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = context.get_value_type(_Lanes(kind.dtype, width))
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: _Lanes) -> Any:
    vector = context.get_value_type(wanted)
    if isinstance(given, _Lanes):
        resize = builder.fpext if given.dtype < wanted.dtype else builder.fptrunc
        return value if given == wanted else resize(value, vector)
    number = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), wanted.width)(None))


def _loader(width: int) -> Any:
    def load(_: Any, array: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_pointer(context, builder, array, args[0], args[1], width), align=1)

        kind = _Lanes(array.dtype, width)
        return (kind(array, types.intp), generate) if array.is_c_contig else None

    return load


def _run(array: NDArray[Any], start: int, width: int) -> Any:
    """A view of consecutive numbers. Unlike compiled code, it fails past the array's end."""
    return array.reshape(-1)[start : start + width].reshape(width)


@compiled_as(_loader(WIDTH))
def load(array: NDArray[Any], start: int) -> Any:
    """`WIDTH` consecutive numbers, from a flat position in a C-ordered array."""
    return _run(array, start, WIDTH).copy()


@compiled_as(_loader(8))
def load_8(array: NDArray[Any], start: int) -> Any:
    return _run(array, start, 8).copy()


@compiled_as(_loader(32))
def load_32(array: NDArray[Any], start: int) -> Any:
    return _run(array, start, 32).copy()


def _store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(context, builder, args[2], lanes, _Lanes(array.dtype, lanes.width))
        builder.store(
            value, _pointer(context, builder, array, args[0], args[1], lanes.width), align=1
        )

    return (types.none(array, types.intp, lanes), generate) if array.is_c_contig else None


@compiled_as(_store)
def store(array: NDArray[Any], start: int, lanes: Any) -> None:
    """The reverse of `load`, in the array's precision."""
    _run(array, start, len(lanes))[:] = lanes


def _gather(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    kind = _Lanes(a, WIDTH)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(kind)(ir.Undefined)
        for i, number in enumerate(args):
            vector = builder.insert_element(vector, number, ir.IntType(32)(i))
        return vector

    return kind(a, a, a, a), generate


@compiled_as(_gather)
def gather(a: float, b: float, c: float, d: float) -> Any:
    """Four numbers as one vector."""
    return np.array([a, b, c, d])


def _lane(_: Any, lanes: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return lanes.dtype(lanes, types.intp), generate


@compiled_as(_lane)
def lane(lanes: Any, index: int) -> Any:
    return lanes[index]


def _total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [builder.extract_element(args[0], ir.IntType(32)(i)) for i in range(lanes.width)]
        while len(parts) > 1:
            half = len(parts) // 2
            parts = [builder.fadd(a, b) for a, b in zip(parts[:half], parts[half:], strict=True)]
        return parts[0]

    return lanes.dtype(lanes), generate


@compiled_as(_total)
def total(lanes: Any) -> Any:
    return lanes.sum()


def _larger(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return a(a, b), generate


@compiled_as(_larger)
def larger(a: Any, b: Any) -> Any:
    return np.where(a > b, a, b)


def _reaching(_: Any, lanes: Any, threshold: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        thresholds = _convert(context, builder, args[1], threshold, lanes)
        flags = builder.fcmp_ordered(">=", args[0], thresholds)
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.width)), ir.IntType(64))

    return types.int64(lanes, threshold), generate


@compiled_as(_reaching)
def reaching(lanes: Any, threshold: float) -> int:
    """An integer with a bit set for each lane that is at least the threshold."""
    return sum(1 << i for i, value in enumerate(lanes) if value >= threshold)


def _count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, args: builder.ctpop(args[0])


@compiled_as(_count_bits)
def count_bits(bits: int) -> int:
    return bits.bit_count()


def _define(instruction: str, *operators: Any) -> None:
    def typing(_: Any, a: Any, b: Any) -> Any:
        # Numbers take the lanes' precision, and lanes of two precisions the greater.
        result = max((x for x in (a, b) if isinstance(x, _Lanes)), key=lambda x: x.dtype.bitwidth)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            sides = (_convert(context, builder, *x, result) for x in zip(args, (a, b), strict=True))
            return getattr(builder, instruction)(*sides, flags=("contract",))

        return result(a, b), generate

    apply = extending.intrinsic(typing)

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the lambda's own signature
        return (lambda a, b: apply(a, b)) if _Lanes in (type(a), type(b)) else None

    for each in operators:
        extending.overload(each, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
