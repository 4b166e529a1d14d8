"""The coordinates in which the mixture learns, whatever the features' units."""

from typing import Self

import numpy as np

from kinrank.kernels.arrays import Floats, add_scaled, dot, fill
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.simd import padded
from kinrank.kernels.compiler.struct import Struct

MOST_AXES = 63  # each user costs the square of this
SAMPLED_ITEMS = 20_000  # enough to find the principal axes


class Basis(Struct):
    """Coordinate 0 is the constant 1. The rest are the features, centred and of unit variance.

    Past `MOST_AXES` features, they are the leading principal components of those. The map is fixed
    by the first catalogue, so that what was learned keeps its meaning when items change.
    """

    centre: Floats  # (features,)
    scales: Floats  # (features,)
    axes: Floats  # (coordinates − 1, features), with no rows where the features are kept
    count: int  # of coordinates, before padding
    varying: int  # how many of them differ between items
    work: Floats  # (features,)

    scratch = ("work",)

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        features = vectors.shape[1]
        centre, deviations = vectors.mean(axis=0), vectors.std(axis=0)
        # Scoring is in single precision, in which smaller differences are lost.
        varying = deviations > np.maximum(1e-7 * np.abs(centre), 1e-30)
        # A constant column may vary in later items. Its own size is the best guess of how much.
        typical = np.median(deviations[varying]) if varying.any() else 1.0
        scales = 1 / np.where(varying, deviations, np.maximum(np.abs(centre), typical))
        axes = np.zeros((0, features))
        if features > MOST_AXES:
            sample = (vectors[:: -(-len(vectors) // SAMPLED_ITEMS)] - centre) * scales
            axes = _principal_axes(sample)
        return cls(
            centre=centre,
            scales=scales,
            axes=axes,
            count=1 + min(features, MOST_AXES),
            varying=max(1, min(varying.sum(), MOST_AXES)),
            work=np.zeros(features),
        )

    @property
    def dim(self) -> int:
        return padded(self.count)

    @kernel
    def locate(self, vector: Floats, point: Floats) -> None:
        """Write an item's coordinates."""
        fill(point, 0.0)
        point[0] = 1.0
        standard = self.work if len(self.axes) else point[1:]
        for i in range(min(vector.size, standard.size)):
            standard[i] = (vector[i] - self.centre[i]) * self.scales[i]
        for axis in range(len(self.axes)):
            point[1 + axis] = dot(self.axes[axis], self.work)

    @kernel
    def translate(self, taste: Floats, weights: Floats) -> float:
        """Write a taste as weights on the features themselves, and return the constant term."""
        fill(weights, 0.0)
        for axis in range(len(self.axes)):
            add_scaled(weights, self.axes[axis], taste[1 + axis])
        constant = taste[0]
        for i in range(weights.size):
            weights[i] = (weights[i] if len(self.axes) else taste[1 + i]) * self.scales[i]
            constant -= weights[i] * self.centre[i]
        return float(constant)


def _principal_axes(sample: Floats) -> Floats:
    """Scaled alike, so that the coordinates' mean variance is 1."""
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    leading = slice(-1, -1 - MOST_AXES, -1)
    return np.ascontiguousarray(axes.T[leading] / np.sqrt(variances[leading].mean() or 1))
