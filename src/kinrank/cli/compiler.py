"""What the commands use of the kernels' compiler.

The kernel cache is keyed by the source of every file that imports the compiler. Only this file of
the commands does, so that adding or editing a command leaves the cache valid.
"""

from kinrank.kernels.compiler.cache import _FOLDER as CACHE_FOLDER
from kinrank.kernels.compiler.jit import saying_when_compiling

__all__ = ["CACHE_FOLDER", "saying_when_compiling"]
