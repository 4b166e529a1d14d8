"""How well a clustering of users matches the true one."""

import numpy as np

from kinrank.kernels.arrays import Ints


def adjusted_rand_index(found: Ints, true: Ints) -> float:
    """1 for the same clustering, and about 0 for an unrelated one (Hubert and Arabie, 1985)."""
    (_, found, found_sizes), (_, true, true_sizes) = (
        np.unique(labels, return_inverse=True, return_counts=True) for labels in (found, true)
    )
    in_found, in_true = _pairs(found_sizes), _pairs(true_sizes)
    in_both = _pairs(np.unique(found * len(true) + true, return_counts=True)[1])
    if in_found == in_true == in_both:
        return 1.0
    by_chance = in_found * in_true / (len(true) * (len(true) - 1) / 2)
    return (in_both - by_chance) / ((in_found + in_true) / 2 - by_chance)


def _pairs(sizes: Ints) -> float:
    return float(sizes @ (sizes - 1)) / 2
