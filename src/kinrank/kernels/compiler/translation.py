"""Translates one function from Python's bytecode to LLVM's IR, and no further.

Numba's own pipeline has some thirty passes, and most end with a new analysis of which variables are
live. They serve closures, generators, `with` blocks, array expressions and reference counts, none
of which a kernel has. So this module calls the few steps that matter, which are all internal.
"""

from collections.abc import Callable
from typing import Any

from numba.core import (
    analysis,
    bytecode,
    compiler,
    funcdesc,
    interpreter,
    ir_utils,
    ssa,
    targetconfig,
    typed_passes,
    typing,
)
from numba.core.rewrites import static_binop, static_getitem, static_raise

from kinrank.kernels.compiler.lowering import Lowering

# These mark the constants in `pair[0]`, `x**2` and `raise ValueError("why")`.
_REWRITES = (
    static_getitem.RewriteConstGetitems,
    static_binop.DetectStaticBinops,
    static_raise.RewriteConstRaises,
)


def translate(context: Any, function: Callable[..., Any], args: tuple[Any, ...], flags: Any) -> Any:
    """Numba's `CompileResult` for these argument types. Its library holds no machine code."""
    context.refresh()
    context = compiler._make_subtarget(context, flags)
    # Numba's overloads, which compile during type inference, inherit these flags.
    with targetconfig.ConfigStack().enter(flags):
        code = _read_bytecode(function, args)
        variables, returned, calls, _ = typed_passes.type_inference_stage(
            context.typing_context, context, code, args, None
        )
        code = typed_passes.PreLowerStripPhis()._strip_phi_nodes(code)
        description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            code, variables, returned, calls, context.mangler, flags.forceinline, False, ()
        )
        library = context.codegen().create_library(description.qualname)
        with context.push_code_library(library):
            lowering = Lowering(context, library, description, code)
            lowering.lower()
    # These would keep all of the function's syntax in memory.
    description.typemap = description.calltypes = None
    return compiler.compile_result(
        target_context=context,
        signature=typing.signature(returned, *args),
        fndesc=description,
        library=library,
        environment=lowering.env,
        objectmode=False,
        lifted=(),
    )


def _read_bytecode(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """Numba's IR, in static single assignment form."""
    identity = bytecode.FunctionIdentity.from_function(function)
    code = interpreter.Interpreter(identity).interpret(bytecode.ByteCode(identity))
    analysis.dead_branch_prune(code, args)
    for rewrite in (kind() for kind in _REWRITES):
        for label, block in code.blocks.items():
            if rewrite.match(code, block, None, None):
                code.blocks[label] = rewrite.apply()
    code = ssa.reconstruct_ssa(code)
    code._definitions = ir_utils.build_definitions(code.blocks)
    return code
