"""95% intervals over runs."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from kinrank.kernels.arrays import Floats


def mean_interval(samples: Floats) -> tuple[Any, Any, Any]:
    """The mean along the first axis, with the ends of its Student interval: NaN for one run."""
    mean, runs = samples.mean(axis=0), len(samples)
    if runs < 2:
        return mean, mean * np.nan, mean * np.nan
    half = stdtrit(runs - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(runs)
    return mean, mean - half, mean + half
