"""Backfitting: an item's offset and a user's taste each learn from what the other leaves over."""

from kinrank.kernels.arrays import Floats, dot
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.observations import Observations
from kinrank.policies.mixture.batch import Batch
from kinrank.policies.mixture.noise import Noise
from kinrank.policies.mixture.offsets import Offsets

# An offset learns from the taste's errors, and keeps the early ones long after the taste is right.
# Where the features explain most of the attraction, that costs more than the offsets gain. These
# three constants limit the offsets' part there.
DOMINANT_RATIO = 6.0  # the features' variance over the offsets', at which the limits half apply
WARM_UP_ROUNDS = 1000.0  # the offsets learn at half speed by then, when the taste is roughly right
IGNORED_PART = 0.5  # of each offset, which the taste does not subtract and so can take over


@kernel
def feature_dominance(taste: Floats, offsets: Offsets, noise: Noise) -> float:
    """Rises from 0 to 1 as this taste explains more of the attractions than the offsets do."""
    explained = dot(taste, taste) - taste[0] ** 2
    ratio = explained * offsets.precision / noise.variance
    return float(ratio**2 / (ratio**2 + DOMINANT_RATIO**2))


@kernel
def backfit(
    observations: Observations,
    start: int,
    batch: Batch,
    taste: Floats,
    offsets: Offsets,
    noise: Noise,
    dominance: float,
    rounds: float,
) -> None:
    """Update the noise and the offsets, and leave in the batch what the taste has to learn.

    The batch holds the coordinates of the observations from `start` on.
    """
    for i in range(batch.count):
        row, forecast = observations.rows[start + i], observations.forecasts[start + i]
        exposure, reward = observations.exposures[start + i], observations.rewards[start + i]
        # A correction reuses the forecast of the round that it corrects, and so is exact.
        if not (observations.is_correction and forecast[0]):
            by_taste, offset = dot(batch.points[i], taste), offsets.mean(row)
            forecast[0] = noise.weight(by_taste + offset)
            forecast[1] = forecast[0] * (1 - dominance * WARM_UP_ROUNDS / (rounds + WARM_UP_ROUNDS))
            forecast[2], forecast[3] = by_taste, offset * (1 - IGNORED_PART * dominance)
            forecast[4], forecast[5] = by_taste + offset, dot(batch.points[i], batch.solved[i])
        weight, offset_weight, by_taste, by_offset, estimate, uncertainty = forecast
        if observations.is_correction:
            noise.correct(exposure, reward, estimate, uncertainty, weight)
        else:
            noise.learn(exposure, reward, estimate, uncertainty, weight)
        offsets.learn(row, offset_weight * exposure, offset_weight * (reward - exposure * by_taste))
        batch.exposures[i] = weight * exposure
        batch.rewards[i] = weight * (reward - exposure * by_offset)
