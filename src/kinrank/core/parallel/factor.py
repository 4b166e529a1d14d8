"""The variables of FactorTS that a merge cannot simply add."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from kinrank.kernels.arrays import Floats
from kinrank.policies.factor.priors import STARTING_LOGIT, Priors
from kinrank.policies.state import Arrays

PRECISIONS, INFORMATIONS = "items/effects/precisions", "items/effects/informations"
HINTS = "hints/values"

# An effect's data are turned into counts at its posterior mean under this stand-in for its prior.
PRIOR_PRECISION = 1 / Priors().population.items
LARGEST_LOGIT = 20.0
NEWTON_STEPS = 30


def exceptions(before: Arrays, copies: Sequence[Arrays]) -> dict[str, Floats]:
    """The merged values of those variables, from a model's and those of its copies."""
    precisions, informations = _effects(before, copies)
    # An item's usual base hint is a mean that is weighted by the precision of its effect.
    pulls = sum(copy[PRECISIONS] * (copy[HINTS] - before[HINTS]) for copy in copies)
    weights = np.max([precisions, *(copy[PRECISIONS] for copy in copies)], axis=0)
    hints = before[HINTS] + pulls / np.where(weights > 0, weights, 1)
    # Calibration forgets as it learns, and a sum would forget the same forecasts many times.
    forgetful = [name for name in before if name.startswith("calibration/")]
    means = {name: np.mean([copy[name] for copy in copies], axis=0) for name in forgetful}
    return {PRECISIONS: precisions, INFORMATIONS: informations, HINTS: hints, **means}


class _Counts(NamedTuple):
    """The logistic likelihood that has the slope and curvature of an effect's data at its mean."""

    means: Floats
    exposures: Floats
    clicks: Floats

    @classmethod
    def of(cls, precisions: Floats, informations: Floats) -> Self:
        means = (informations + PRIOR_PRECISION * STARTING_LOGIT) / (precisions + PRIOR_PRECISION)
        means = means.clip(-LARGEST_LOGIT, LARGEST_LOGIT)
        chances = _chances(means)
        exposures = precisions / (chances * (1 - chances))
        return cls(means, exposures, informations - precisions * means + exposures * chances)


def _effects(before: Arrays, copies: Sequence[Arrays]) -> tuple[Floats, Floats]:
    """Merge the items' effects as counts of exposures and clicks, which do add.

    An effect's precision is relinearised as its mean moves. When an item stops being clicked, each
    copy lowers its logit by much and gains no precision, so their sum would fall far too low.
    """
    inflation = before["inflation"]
    precisions, informations = before[PRECISIONS].copy(), before[INFORMATIONS].copy()
    rows = np.any([copy[INFORMATIONS] != informations for copy in copies], axis=0)
    old, *learned = (
        _Counts.of(arrays[PRECISIONS][rows] / inflation, arrays[INFORMATIONS][rows] / inflation)
        for arrays in (before, *copies)
    )
    means, exposures, clicks = old
    for new in learned:
        # The other terms of the logit can make exposures seem to fall. Only the slope then counts.
        lost = np.maximum(old.exposures - new.exposures, 0)
        exposures = exposures + (new.exposures - old.exposures + lost)
        clicks = clicks + (new.clicks - old.clicks + lost * _chances(new.means))
    for _ in range(NEWTON_STEPS):
        chances = _chances(means)
        slopes, curvatures = clicks - exposures * chances, exposures * chances * (1 - chances)
        precisions[rows] = inflation * curvatures
        informations[rows] = inflation * (slopes + curvatures * means)
        steps = (slopes - PRIOR_PRECISION * (means - STARTING_LOGIT)) / (
            curvatures + PRIOR_PRECISION
        )
        if np.abs(steps).max(initial=0) < 1e-6:
            break
        means = (means + steps.clip(-1, 1)).clip(-LARGEST_LOGIT, LARGEST_LOGIT)
    return precisions, informations


def _chances(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits)))
