"""Calls of a kernel, from Python and from other kernels.

A kernel is translated to LLVM's IR once in a process, for each list of argument types. Another
kernel calls that IR. Only for a call from Python is it wrapped, linked, optimised and cached. No
public option does that, so this module subclasses Numba's dispatcher and replaces its compiler.
"""

import contextlib
import functools
import gc
import inspect
from collections.abc import Iterator
from typing import Any

from numba import TypingError, extending, types
from numba.core import target_extension
from numba.core.typing import templates

from kinrank.kernels.compiler import progress, target
from kinrank.kernels.compiler.cache import KernelCache
from kinrank.kernels.compiler.translation import translate


class Kernel(target.TargetDispatcher):
    """Python calls it as any Numba function. To other kernels it is an intrinsic."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self._cache, self._compiler = KernelCache(self.py_func), _EntryCompiler(self)

    def _compilation_chain_init_hook(self) -> None:
        """Numba would search every installed package for extensions, which kernels do not use."""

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
            return context.call_compiled(builder, _translated(self, signature.args), args)

        key = object()
        extending.lower_builtin(key, types.VarArg(types.Any))(lower)
        return key

    def signature(self, *args: Any) -> Any:
        signature = _translated(self, tuple(map(types.unliteral, args))).signature
        return signature.replace(pysig=inspect.signature(self.py_func))


@functools.cache
def _translated(kernel: Kernel, args: tuple[Any, ...]) -> Any:
    progress.show(kernel.py_func.__qualname__)
    return translate(kernel.targetctx, kernel.py_func, args, kernel.flags())


class _EntryCompiler:
    """What a dispatcher turns to when the cache lacks a kernel that Python has called."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def compile(self, args: Any, _return_type: None) -> Any:
        with (
            progress.compiling(),
            _collecting_seldom(),
            target_extension.target_override(target.NAME),
        ):
            try:
                translation = _translated(self._kernel, tuple(args))
            except TypingError:
                translation = None
            if translation is None:
                self._kernel.targetctx.load_all_of_numba()
                translation = _translated(self._kernel, tuple(args))
            progress.show(f"machine code for {self._kernel.py_func.__qualname__}", is_long=True)
            return _with_machine_code(translation)


def _with_machine_code(translation: Any) -> Any:
    description, environment = translation.fndesc, translation.environment
    context = translation.target_context.subtarget(environment=environment, fndesc=description)
    library = context.codegen().create_library(description.qualname)
    library.enable_object_caching()
    library.add_linking_library(translation.library)
    with context.push_code_library(library):
        context.create_cpython_wrapper(library, description, environment, None, release_gil=True)
    library.make_machine_code(description.llvm_cpython_wrapper_name)
    entry_point = context.get_executable(library, description, environment)
    return translation._replace(library=library, entry_point=entry_point)


@contextlib.contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Compiling makes so many objects that searching them for cycles took a tenth of its time."""
    thresholds = gc.get_threshold()
    if thresholds[0]:  # or else the program has turned collection off
        gc.set_threshold(50_000, 1000, 1000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
