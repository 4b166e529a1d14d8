"""How well a clustering of users matches the true one."""

import numpy as np

from kinrank.kernels.arrays import Ints


def adjusted_rand_index(found: Ints, true: Ints) -> float:
    """1 for the same clustering, and about 0 for an unrelated one (Hubert and Arabie, 1985)."""
    found, true = (np.unique(labels, return_inverse=True)[1] for labels in (found, true))
    in_found, in_true = _pairs(found), _pairs(true)
    in_both = _pairs(found * len(true) + true)
    if in_found == in_true == in_both:
        return 1.0
    by_chance = in_found * in_true / (len(true) * (len(true) - 1) / 2)
    return (in_both - by_chance) / ((in_found + in_true) / 2 - by_chance)


def _pairs(labels: Ints) -> float:
    sizes = np.unique(labels, return_counts=True)[1]
    return float(sizes @ (sizes - 1)) / 2
