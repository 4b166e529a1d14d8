"""Calls from one kernel to another.

Numba optimises every function together with all that it calls, and makes machine code of the lot.
With kernels nested ten deep, most of that work is thrown away. Here a kernel that another calls is
only translated to LLVM's IR, and the rest is done once, for the kernel that Python calls. No public
option does that, so this module subclasses Numba's dispatcher and its code library.
"""

import functools
import inspect
from typing import Any

from numba import extending, types
from numba.core import codegen, compiler, registry
from numba.core.typing import templates


class _Translation(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """Python calls it as any Numba function. To other kernels it is an intrinsic."""

    @functools.cached_property
    def _numba_type_(self) -> Any:
        kernel = self

        class Call(templates.AbstractTemplate):  # type: ignore[misc]
            key = kernel.key

            def generic(self, args: Any, keywords: Any) -> Any:
                return None if keywords else kernel.signature(*args)

        return types.Function(Call)

    @functools.cached_property
    def key(self) -> object:
        """What a call is lowered by."""

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            result = _translate(self, signature.args)
            context.add_linking_libs([result.library])
            return context.call_internal(builder, result.fndesc, result.signature, args)

        key = object()
        extending.lower_builtin(key, types.VarArg(types.Any))(lower)
        return key

    def signature(self, *args: Any) -> Any:
        signature = _translate(self, tuple(map(types.unliteral, args))).signature
        return signature.replace(pysig=inspect.signature(self.py_func))


@functools.cache
def _translate(kernel: Kernel, args: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    kernel.targetdescr.options.parse_as_flags(flags, kernel.targetoptions)
    flags.no_compile = flags.no_cpython_wrapper = True
    typing, target = kernel.typingctx, kernel.targetctx
    library = _Translation(target.codegen(), kernel.py_func.__qualname__)
    return compiler.compile_extra(typing, target, kernel.py_func, args, None, flags, {}, library)
