"""Exclude candidates by their cells. `rows` gives each one's row, which may be −1 for the last."""

import math

import numpy as np

from kinrank.kernels.arrays import Flags, Floats, Ints, Links, span
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.memory import local
from kinrank.kernels.topk import EXCLUDED

# Which items pass is unpredictable, so these loops look a ceiling up instead of branching.


@kernel
def exclude_flagged(scores: Floats, rows: Ints, codes: Links, flags: Flags) -> None:
    """Exclude the items whose cells have a flagged code."""
    ceilings = local(2, np.float64)
    ceilings[0], ceilings[1] = math.inf, EXCLUDED
    for j in span(0, scores.size):
        scores[j] = min(scores[j], ceilings[flags[codes[rows[j]]]])


@kernel
def exclude_outside(scores: Floats, rows: Ints, numbers: Floats, low: float, high: float) -> None:
    """Exclude the items whose numbers are NaN, or outside these bounds."""
    ceilings = local(2, np.float64)
    ceilings[0], ceilings[1] = EXCLUDED, math.inf
    for j in span(0, scores.size):
        number = numbers[rows[j]]
        scores[j] = min(scores[j], ceilings[int(low <= number) & int(number <= high)])
