"""The public front for a running service. It loads neither Numba nor NumPy."""

from kinrank.client.client import Client

__all__ = ["Client"]
