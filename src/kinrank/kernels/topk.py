"""The k best of many scores, with ties broken at random."""

import math

import numpy as np

from kinrank.kernels.arrays import Floats, Ints, span
from kinrank.kernels.jit import inlined, kernel

EXCLUDED = -math.inf
_BLOCK = 16


@inlined
def _lot(index: int, salt: int) -> np.uint64:
    """A number that looks random and differs for each index (the SplitMix64 finaliser)."""
    bits = np.uint64(salt) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _worse(scores: Floats, a: int, b: int, salt: int) -> bool:
    if scores[a] != scores[b]:
        return bool(scores[a] < scores[b])
    return bool(_lot(a, salt) < _lot(b, salt))


@inlined
def _sink(scores: Floats, heap: Ints, size: int, index: int, salt: int) -> None:
    """Put an index in place of the root of a heap that keeps its worst on top."""
    parent, child = 0, 1
    while child < size:
        if child + 1 < size and _worse(scores, heap[child + 1], heap[child], salt):
            child += 1
        if not _worse(scores, heap[child], index, salt):
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = index


@inlined
def _rise(scores: Floats, heap: Ints, child: int, index: int, salt: int) -> None:
    while child > 0 and _worse(scores, index, heap[(child - 1) >> 1], salt):
        heap[child] = heap[(child - 1) >> 1]
        child = (child - 1) >> 1
    heap[child] = index


@inlined
def _any_reaches(scores: Floats, start: int, bar: float) -> bool:
    found = False
    for i in span(0, _BLOCK):
        found |= scores[np.uint64(start) + np.uint64(i)] >= bar
    return found


@kernel
def top_k(scores: Floats, k: int, salt: int, best: Ints) -> int:
    """Write the indices of the k highest scores to `best`, highest first, and count them.

    Scores equal to `EXCLUDED` are passed over. A random `salt` orders equal scores uniformly.
    """
    size = start = 0
    while start < scores.size and size < k:
        if scores[start] > EXCLUDED:
            _rise(scores, best, size, start, salt)
            size += 1
        start += 1
    for block in range(start, scores.size, _BLOCK):
        bar = scores[best[0]]
        # Most blocks hold nothing good enough, and a vector comparison says so at once.
        if block + _BLOCK <= scores.size and not _any_reaches(scores, block, bar):
            continue
        for index in span(block, min(block + _BLOCK, scores.size)):
            if scores[index] >= bar and _worse(scores, best[0], index, salt):
                _sink(scores, best, size, index, salt)
                bar = scores[best[0]]
    for last in range(size - 1, 0, -1):
        worst = best[0]
        _sink(scores, best, last, best[last], salt)
        best[last] = worst
    return size
