"""A Numba target for kernels alone, so that nothing here changes how other Numba code compiles.

It is Numba's CPU target, with a `Library` that puts off machine code, a memory of the types that it
has resolved, and at first only the parts of Numba that kernels commonly use. The contexts that it
subclasses and the registries of targets are internal.
"""

import functools
import importlib
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import (
    cgutils,
    compiler,
    cpu,
    dispatcher,
    fastmathpass,
    registry,
    target_extension,
    typing,
)
from numba.core.runtime import _nrt_python

from kinrank.kernels.compiler.library import Library

NAME = "kinrank"

# Importing one of these registers what it implements. The rest of Numba would import SciPy.
_COMMON_PARTS = (
    "core.optional",
    "cpython.builtins",
    "cpython.iterators",
    "cpython.numbers",
    "cpython.rangeobj",
    "cpython.slicing",
    "cpython.tupleobj",
    "np.arrayobj",
    "np.random.generator_methods",
)


class _Typing(typing.Context):  # type: ignore[misc]
    """Type inference asks the same questions in each of its rounds, and in every kernel."""

    def __init__(self) -> None:
        self._answers: dict[Any, Any] = {}
        super().__init__()

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        if keywords or isinstance(function, str):  # the arguments may be values, such as slices
            return super().resolve_function_type(function, args, keywords)
        if self._answers.get(key := (function, tuple(args))) is None:
            self._answers[key] = super().resolve_function_type(function, args, keywords)
        return self._answers[key]

    def resolve_getattr(self, kind: Any, name: str) -> Any:
        if self._answers.get(key := (kind, name)) is None:
            self._answers[key] = super().resolve_getattr(kind, name)
        return self._answers[key]


class _Context(cpu.CPUContext):  # type: ignore[misc]
    def init(self) -> None:
        super().init()
        self.codegen()._library_class = Library
        # Of Numba's runtime, which is never started, taking a `Generator` from Python needs this.
        helper = "meminfo_new_from_pyobject"
        llvm.add_symbol(f"NRT_{helper}", _nrt_python.c_helpers[helper])

    def load_additional_registries(self) -> None:
        for each in _common_registries():
            self.install_registry(each)

    def load_all_of_numba(self) -> None:
        """For a kernel that uses more than the common parts, such as an array's `argmax`."""
        registry.cpu_target.target_context.refresh()
        super().load_additional_registries()

    def post_lowering(self, module: Any, library: Any) -> None:
        """As Numba's, but without linking in its runtime."""
        if self.fastmath:
            fastmathpass.rewrite_module(module, self.fastmath)

    def call_compiled(self, builder: Any, callee: Any, args: Any) -> Any:
        """Emit a call of a `CompileResult`. An error is handed on without being decoded."""
        self.add_linking_libs([callee.library])
        signature, name = callee.signature, callee.fndesc.mangled_name
        if isinstance(signature.return_type, types.Optional):  # its status may also mean None
            return self.call_internal(builder, callee.fndesc, signature, args)
        if name not in builder.module.globals:
            kind = self.call_conv.get_function_type(signature.return_type, signature.args)
            ir.Function(builder.module, kind, name)
        function = builder.module.globals[name]
        result = cgutils.alloca_once(builder, function.args[0].type.pointee)
        exception = self.call_conv._get_excinfo_argument(builder.function)
        packed = self.get_arg_packer(signature.args).as_arguments(builder, args)
        status = builder.call(function, [result, exception, *packed])
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
            builder.ret(status)
        return self.get_returned_value(builder, signature.return_type, builder.load(result))


@functools.cache
def _common_registries() -> list[Any]:
    for name in _COMMON_PARTS:
        importlib.import_module(f"numba.{name}")
    own = "numba.cpython.mathimpl", "numba.np.npyimpl"
    return [importlib.import_module(name).registry for name in own]


class _Descriptor(registry.CPUTarget):  # type: ignore[misc]
    @functools.cached_property
    def typing_context(self) -> Any:
        return _Typing()

    @functools.cached_property
    def target_context(self) -> Any:
        return _Context(self.typing_context, NAME)


class TargetDispatcher(dispatcher.Dispatcher):
    targetdescr = _Descriptor(NAME)

    def flags(self) -> Any:
        flags = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
        return flags


class _Overload(TargetDispatcher):
    """What Numba writes in Python, such as `min`. It takes all of Numba's passes, to IR alone."""

    def compile(self, args: Any) -> Any:
        if args not in self.overloads:
            flags = self.flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            result = compiler.compile_extra(
                self.typingctx, self.targetctx, self.py_func, args, None, flags, {}
            )

            def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                return context.call_compiled(builder, result, values)

            # Numba looks up a call's implementation by the callee's entry point.
            self.targetctx._defns[call].append(call, args)
            self.overloads[args] = result._replace(entry_point=call)
        return self.overloads[args].entry_point


def _jit(**options: Any) -> Any:
    return functools.partial(_Overload, targetoptions=options | {"nopython": True})


class _Target(target_extension.CPU):  # type: ignore[misc]
    pass


target_extension.target_registry[NAME] = _Target
target_extension.dispatcher_registry[_Target] = _Overload
target_extension.jit_registry[_Target] = _jit
