"""All the code that touches Numba's internals."""
