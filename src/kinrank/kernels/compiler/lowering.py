"""Turns Numba's typed IR into as few of LLVM's instructions as it can.

The time to build, print, parse and optimise a kernel is in proportion to its instructions, and
Numba's `Lower` emits many that the optimiser deletes at once. This subclass keeps variables off the
stack, and outlines indexing and loops. What each operation means is still up to Numba.
"""

import collections
import functools
import operator
from collections.abc import Sequence
from typing import Any

from llvmlite.ir import MDValue
from numba import types
from numba.core import cgutils, ir, lowering

from kinrank.kernels.compiler.outlining import Emitter, outlined

_emitters: dict[Any, Emitter] = {}


class Lowering(lowering.Lower):  # type: ignore[misc]
    def init(self) -> None:
        self._assignments = collections.Counter(
            assignment.target.name
            for block in self.blocks.values()
            for assignment in block.find_insts(ir.Assign)
        )
        self._begun: set[Any] = set()
        self._values: dict[str, Any] = {}

    def lower_block(self, block: Any) -> None:
        self._begun.add(self.builder.block)
        for statement in block.body:
            self.loc = statement.loc
            try:
                self.lower_inst(statement)
            except Exception as error:
                error.add_note(f"The statement is in {self.loc}.")
                raise
        if any(self.blkmap[label] in self._begun for label in block.terminator.get_targets()):
            self.builder.block.terminator.set_metadata("llvm.loop", self._loop_options)

    @functools.cached_property
    def _loop_options(self) -> Any:
        """For a branch that goes back. Loops of a constant length are still unrolled.

        Unrolling the others as well made far more code to optimise, and no policy faster.
        """
        option = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        options = MDValue(self.module, [], str(len(self.module.metadata)))
        options.operands = options, option  # LLVM wants a loop's node to begin with itself
        return options

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        # In static single assignment form, only a former phi node is assigned twice. Any other
        # variable needs a slot only if a block that reads it was lowered first.
        if self._assignments[name] == 1 and name not in self.varmap:
            self._values[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def loadvar(self, name: str) -> Any:
        return self._values[name] if name in self._values else self.builder.load(self.getvar(name))

    def getvar(self, name: str) -> Any:
        if name not in self.varmap:
            kind = self.context.get_value_type(self.typeof(name))
            self.varmap[name] = cgutils.alloca_once(self.builder, kind)
        return self.varmap[name]

    def lower_expr(self, kind: Any, expr: Any) -> Any:
        if expr.op in ("pair_first", "pair_second"):
            pair = self.loadvar(expr.value.name)
            return self.builder.extract_value(pair, int(expr.op == "pair_second"))
        if expr.op == "static_getitem" and isinstance(self.typeof(expr.value.name), types.Array):
            return self.lower_getitem(
                kind, expr, expr.value, expr.index_var, self.fndesc.calltypes[expr]
            )
        if expr.op == "getiter" and isinstance(self.typeof(expr.value.name), types.RangeType):
            return self._range_iterator(self.loadvar(expr.value.name))
        if expr.op == "iternext":
            return self._apply("iternext", self.fndesc.calltypes[expr], [expr.value], kind)
        return super().lower_expr(kind, expr)

    def lower_binop(self, kind: Any, expr: Any, function: Any) -> Any:
        if expr.static_rhs is not ir.UNDEFINED:
            return super().lower_binop(kind, expr, function)
        return self._apply(function, self.fndesc.calltypes[expr], [expr.lhs, expr.rhs], kind)

    def lower_getitem(self, kind: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        return self._apply(operator.getitem, signature, [array, index], kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        return self._apply(operator.setitem, signature, [array, index, value], types.Any)

    def _apply(self, function: Any, signature: Any, variables: Sequence[Any], kind: Any) -> Any:
        """Call an operator, with its arguments and its result cast as type inference chose."""
        if (key := (function, signature)) not in _emitters:
            _emitters[key] = _emitter(self.context, function, signature)
        values = [self._cast_var(*each) for each in zip(variables, signature.args, strict=True)]
        result = _emitters[key](self.builder, values)
        return self.context.cast(self.builder, result, signature.return_type, kind)

    def _range_iterator(self, bounds: Any) -> Any:
        """As Numba's model of one, but with no branches. A step of 0 gives an empty range."""
        builder = self.builder
        start, stop, step = cgutils.unpack_tuple(builder, bounds, 3)
        zero, one = step.type(0), step.type(1)
        sign = builder.select(builder.icmp_signed(">", step, zero), one, step.type(-1))
        distance = builder.add(builder.sub(stop, start), builder.sub(step, sign))
        stands = builder.icmp_signed("==", step, zero)
        count = builder.select(
            stands, zero, builder.sdiv(distance, builder.select(stands, one, step))
        )
        position, remaining = (cgutils.alloca_once_value(builder, x) for x in (start, count))
        return cgutils.make_anonymous_struct(builder, [position, stop, step, remaining])


def _emitter(context: Any, function: Any, signature: Any) -> Emitter:
    resolved = signature
    implemented = function
    if not isinstance(function, str):
        implemented = context.typing_context.resolve_value_type(function)
        resolved = implemented.get_call_type(context.typing_context, signature.args, {})
    emit: Emitter = context.get_function(implemented, resolved)
    if _can_outline(function, *signature.args):
        return outlined(context, signature.return_type, signature.args, emit)
    return emit


def _can_outline(function: Any, subject: Any, index: Any = None, value: Any = None) -> bool:
    """Whether the operation is long, and cannot raise."""
    if function == "iternext":
        return isinstance(subject, types.RangeIteratorType)
    if function not in (operator.getitem, operator.setitem) or not isinstance(subject, types.Array):
        return False
    axes = index.types if isinstance(index, types.BaseTuple) else [index]
    if function is operator.getitem:
        return all(isinstance(axis, types.Integer) or axis == types.slice2_type for axis in axes)
    return len(axes) == subject.ndim and all(isinstance(axis, types.Integer) for axis in axes)
