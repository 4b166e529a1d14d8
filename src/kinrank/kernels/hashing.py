"""Numbers that look random, and follow from a key and an index alone."""

import math
from typing import Any

import numpy as np

from kinrank.kernels.compiler.jit import inlined
from kinrank.kernels.compiler.memory import local
from kinrank.kernels.compiler.simd import load_32, singles


@inlined
def hashed(key: int, index: int) -> np.uint64:
    """The SplitMix64 generator's output number `index`, from the seed `key`."""
    bits = np.uint64(key) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def positive_hash(key: int, index: int) -> int:
    """An integer from 1 to 2⁶²."""
    return 1 + int(np.int64(hashed(key, index) >> np.uint64(2)))


@inlined
def uniform_noise(key: int, index: int) -> float:
    """A uniform number with mean 0 and variance 1."""
    return math.sqrt(3) * (positive_hash(key, index) * 2.0**-61 - 1)


@inlined
def uniform_noise_32(key: int, start: int) -> Any:
    """32 such numbers in lanes, from an index that is a multiple of 32. One hash gives four."""
    hashes = local(8, np.uint64)
    for i in range(8):
        hashes[i] = hashed(key, start + i)
    return (singles(load_32(hashes.view(np.int16), 0)) + 0.5) * (math.sqrt(3) * 2.0**-15)
