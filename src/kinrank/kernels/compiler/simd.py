"""Vector registers for kernels.

The compiler's own vectoriser needs long loops, and the rows of a 20 × 20 triangle are short. These
values are LLVM's portable vectors, so they compile for any processor. They do arithmetic
with each other and with numbers, and exist only inside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

WIDTH = 4  # features are padded with zeros to a multiple of this

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic(prefer_literal=True)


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

        return (
            (_Lanes(array.dtype, width)(array, types.intp), generate) if array.is_c_contig else None
        )

    return intrinsic(load)


@intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Ask for the cache line at a flat position, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data, number = context.make_array(array)(context, builder, args[0]).data, ir.IntType(32)
        place = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [place.type, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(hint, [place, number(1), number(3), number(1)])  # to write, and keep, data

    return types.none(array, types.intp), generate


# load(array, start) takes consecutive numbers from a flat position in a C-ordered array.
load, load_32 = _loader(WIDTH), _loader(32)


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load`, in the array's precision."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(context, builder, args[2], lanes, _Lanes(array.dtype, lanes.width))
        builder.store(
            value, _pointer(context, builder, array, args[0], args[1], lanes.width), align=1
        )

    return (types.none(array, types.intp, lanes), generate) if array.is_c_contig else None


@intrinsic
def gather(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four numbers as lanes."""
    kind = _Lanes(a, WIDTH)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(kind)(ir.Undefined)
        for i, number in enumerate(args):
            vector = builder.insert_element(vector, number, ir.IntType(32)(i))
        return vector

    return kind(a, a, a, a), generate


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return lanes.dtype(lanes, types.intp), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [builder.extract_element(args[0], ir.IntType(32)(i)) for i in range(lanes.width)]
        while len(parts) > 1:
            half = len(parts) // 2
            parts = [builder.fadd(a, b) for a, b in zip(parts[:half], parts[half:], strict=True)]
        return parts[0]

    return lanes.dtype(lanes), generate


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return a(a, b), generate


@intrinsic
def reaching(_: Any, lanes: Any, bar: Any) -> Any:
    """An integer with a bit for each lane that is at least the bar."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.fcmp_ordered(">=", args[0], _convert(context, builder, args[1], bar, lanes))
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.width)), ir.IntType(64))

    return types.int64(lanes, bar), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, args: builder.ctpop(args[0])


def _define(instruction: str, *operators: Any) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        # Numbers take the lanes' precision, and lanes of two precisions the greater.
        result = max((x for x in (a, b) if isinstance(x, _Lanes)), key=lambda x: x.dtype.bitwidth)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            sides = (_convert(context, builder, *x, result) for x in zip(args, (a, b), strict=True))
            return getattr(builder, instruction)(*sides, flags=("contract",))

        return result(a, b), generate

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the lambda's own signature
        return (lambda a, b: apply(a, b)) if _Lanes in (type(a), type(b)) else None

    for each in operators:
        extending.overload(each, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
