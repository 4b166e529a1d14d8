"""How well a clustering of users matches the true one."""

from collections import Counter
from collections.abc import Hashable, Iterable

from kinrank.kernels.arrays import Ints


def adjusted_rand_index(found: Ints, true: Ints) -> float:
    """1 for the same clustering, and about 0 for an unrelated one (Hubert and Arabie, 1985)."""
    # Most worlds have few users, for whom NumPy's calls would cost far more than the counting.
    labels = found.tolist(), true.tolist()
    in_found, in_true, in_both = *map(_pairs, labels), _pairs(zip(*labels, strict=True))
    if in_found == in_true == in_both:
        return 1.0
    by_chance = in_found * in_true / (len(true) * (len(true) - 1) / 2)
    return (in_both - by_chance) / ((in_found + in_true) / 2 - by_chance)


def _pairs(labels: Iterable[Hashable]) -> float:
    return sum(size * (size - 1) for size in Counter(labels).values()) / 2
