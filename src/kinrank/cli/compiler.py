"""What the commands use of the kernels' compiler.

The kernel cache is keyed by the source of every file that imports the compiler. Only this file of
the commands does, so that adding or editing a command leaves the cache valid.
"""

from kinrank.kernels.compiler.cache import FOLDER as CACHE_FOLDER
from kinrank.kernels.compiler.progress import silence as silence_compiler

__all__ = ["CACHE_FOLDER", "silence_compiler"]
