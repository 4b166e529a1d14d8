"""Builds the IR of a common operation once, as a function that LLVM inlines at each use.

Reading one cell of an array takes some thirty instructions before they are optimised. llvmlite
builds and prints each of them in Python, which is far slower than LLVM is at copying them.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

# It takes a builder and some values, emits instructions, and returns their result.
Emitter = Callable[[Any, Sequence[Any]], Any]

_numbers = itertools.count()


def outlined(context: Any, returned: Any, args: Sequence[Any], emit: Emitter) -> Emitter:
    """An emitter of one call, which does what `emit` does with values of these Numba types.

    The code must not raise, call a kernel, or return the address of its own stack.
    """
    kind = ir.FunctionType(context.get_value_type(returned), map(context.get_value_type, args))
    name = f"kinrank.outlined.{next(_numbers)}"
    library = context.codegen().create_library(name)
    function = ir.Function(library.create_ir_module(name), kind, name)
    function.attributes.add("alwaysinline")
    inside = ir.IRBuilder(function.append_basic_block())
    result = emit(inside, function.args)
    inside.ret(kind.return_type(None) if result is None else result)
    library.add_ir_module(function.module)

    def call(builder: Any, values: Sequence[Any]) -> Any:
        context.add_linking_libs([library])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return call
