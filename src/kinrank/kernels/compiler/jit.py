"""The decorators that compile a function, and the cache of what they compile."""

import contextlib
import functools
import hashlib
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching, event

from kinrank.kernels.compiler.calls import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    # Numba misses an edit to a callee in another file, so the folder is named for all kernels.
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        source = path.read_bytes()
        if b"kinrank.kernels" in source or path.parent.name == "kernels":
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("kinrank")
    return str(Path(root, digest.hexdigest()[:16]))


_CACHE_FOLDER = _cache_folder()
_OPTIONS = {
    "nopython": True,
    # Without Numba's runtime nothing is reference-counted, and an allocation cannot compile.
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}


class _CacheFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Numba numbers a function's files in turn, so two processes that compile it for different
    types can take one number, and leave the index pointing at the other's code."""

    def save(self, key: Any, data: Any) -> None:
        name = self._data_name(secrets.randbits(63))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})


def _compile(function: Function, inline: bool) -> Function:
    compiled = Kernel(function, targetoptions=_OPTIONS | {"forceinline": inline})
    others_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        # Where no folder is writable, each process compiles for itself.
        with contextlib.suppress(RuntimeError):
            compiled.enable_caching()
            compiled._cache._cache_file.__class__ = _CacheFiles
    finally:
        numba.config.CACHE_DIR = others_folder
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function or a `Struct`'s method. It may not allocate, and checks no bounds."""
    return _compile(function, inline=False)


def inlined(function: Function) -> Function:
    """A kernel so short that calling it would cost more than its work."""
    return _compile(function, inline=True)


def direct(method: Any, *examples: Any) -> Callable[..., Any]:
    """A struct's kernel, for arguments of exactly these types. It saves the µs of checking them."""
    types = tuple(map(numba.typeof, (method.__self__, *examples)))
    return functools.partial(method.__func__.compile(types), method.__self__)


@functools.cache
def _say_compiling() -> None:
    print("Compiling kernels, for up to a minute. Later runs reuse them.", file=sys.stderr)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _say_compiling()

    def on_end(self, _: object) -> None:
        pass


def saying_when_compiling() -> Any:
    """A context in which the first kernel that is not in the cache prints a notice."""
    return event.install_listener("numba:compile", _Announcer())
