"""Holds a function's IR, and makes machine code only for a kernel that Python calls.

Numba links every function with all that it calls, optimises the lot, and makes machine code of it.
With kernels nested ten deep, most of that work is thrown away. No public option avoids it, so this
module subclasses Numba's code library.
"""

import functools
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen


class Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def add_ir_module(self, module: Any) -> None:
        self._final_module.link_in(llvm.parse_assembly(str(module)))

    def finalize(self) -> None:
        """Only shrink the IR, since every entry point that reaches it will copy it."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(self._final_module, _pass_builder(self.codegen))
        self._finalized = True

    def make_machine_code(self, entry: str) -> None:
        """Link in all that this library calls, and export only the function of this name."""
        callees = [library._final_module.clone() for library in _callees(self, {})]
        module = self._final_module = _linked([self._final_module, *callees])
        module.verify()
        # Were they internal, LLVM would inline each that has one caller, and take twice as long.
        _set_linkage(module, "linkonce_odr", entry)
        builder = self.codegen._pass_builder()
        builder.getModulePassManager().run(module, builder)
        # Names are unique only in one process, and cached code comes from many.
        _set_linkage(module, "internal", entry)
        self._finalize_final_module()


@functools.cache
def _pass_builder(generator: Any) -> Any:
    return generator._pass_builder()


def _callees(library: Any, found: dict[Any, None]) -> dict[Any, None]:
    for callee in library._linking_libraries:
        if callee not in found:
            found[callee] = None
            _callees(callee, found)
    return found


def _linked(modules: list[Any]) -> Any:
    """They are joined by halves, because each link reads all of the module that it adds to."""
    if len(modules) == 1:
        return modules[0]
    half = len(modules) // 2
    first = _linked(modules[:half])
    first.link_in(_linked(modules[half:]))
    return first


def _set_linkage(module: Any, linkage: str, entry: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.name != entry:
            function.linkage = linkage
