"""Learning the priors: how far users lie from their cluster, and clusters from their centre."""

import math
from typing import Self

import numpy as np

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, add_scaled
from kinrank.kernels.compiler.jit import kernel
from kinrank.kernels.compiler.struct import Struct
from kinrank.policies.mixture.clusters import Clusters
from kinrank.policies.mixture.gaussian_level import GaussianLevel
from kinrank.policies.mixture.population import Population
from kinrank.policies.mixture.prior_variances import PriorVariances

# First guesses at the variance of an attraction, in units of σ²·p(1 − p): what the features
# together give, and what the constant gives. Each has the deviations of its log's prior.
USER_GUESS, USER_CONSTANT, USER_DOUBTS = 0.8, 0.4, (1.5, 0.45)
CLUSTER_GUESS, CLUSTER_CONSTANT, CLUSTER_DOUBTS = 3.0, 0.45, (1.0, 0.1)
INHERITED = 0.5  # the power with which clusters take the users' ratios between features
CENTRE_PART = 0.15  # the centre's variance, over the clusters'


class Priors(Struct):
    varying: int  # features
    users: PriorVariances
    clusters: PriorVariances
    centre: GaussianLevel  # the prior of the mean of the clusters' prior
    message: Floats
    factor: Floats
    share: Floats
    pooled: Floats  # (d,)

    scratch = ("message", "factor", "share", "pooled")

    @classmethod
    def empty(cls, dim: int, varying: int) -> Self:
        return cls(
            varying=varying,
            users=PriorVariances.empty(dim, *USER_DOUBTS),
            clusters=PriorVariances.empty(dim, *CLUSTER_DOUBTS),
            centre=GaussianLevel.empty(dim),
            message=cholesky.matrices(dim=dim),
            factor=cholesky.matrices(dim=dim),
            share=cholesky.matrices(dim=dim),
            pooled=np.zeros(dim),
        )

    @kernel
    def weigh_user(self, population: Population, cluster: int) -> None:
        """Note the user who was just placed."""
        clusters = population.clusters
        clusters.gather(cluster)
        self._pool(clusters.prior, clusters.message)
        mean, noise = clusters.means[cluster], clusters.noise.variance
        self.users.weigh(population.share, population.precision, mean, self.pooled, noise)

    @kernel
    def refit(self, population: Population, crowd: Floats) -> None:
        clusters, prior = population.clusters, population.clusters.prior
        self.centre.mean[0] = clusters.noise.rate
        self._fit_centre(clusters, crowd)
        self._pool(self.centre, self.message)
        for cluster in range(clusters.used):
            if clusters.size(cluster):
                clusters.gather(cluster)
                prior.lift(clusters.message, clusters.factors[cluster], self.share)
                noise = clusters.noise.variance
                self.clusters.weigh(self.share, prior.precision, prior.mean, self.pooled, noise)
        self.clusters.step(0)
        self.users.step(population.count)
        self._set_precisions(population.precision, prior.precision, clusters.noise.unit())
        self._fit_centre(clusters, crowd)
        for cluster in range(clusters.used):
            clusters.settle(cluster)

    @kernel
    def _set_precisions(self, users: Floats, clusters: Floats, unit: float) -> None:
        users[0] = 1 / (USER_CONSTANT * unit * self.users.ratio(0))
        clusters[0] = 1 / (CLUSTER_CONSTANT * unit * self.clusters.ratio(0))
        for i in range(1, users.size):
            users[i] = self.varying / (USER_GUESS * unit * self.users.ratio(i))
            ratio = self.clusters.ratio(i) * math.exp(INHERITED * self.users.own[i])
            clusters[i] = self.varying / (CLUSTER_GUESS * unit * ratio)
            self.centre.precision[i] = clusters[i] / CENTRE_PART

    @kernel
    def _fit_centre(self, clusters: Clusters, crowd: Floats) -> None:
        """Estimate the mean of the clusters' prior, for which the crowd counts as one of them."""
        prior = clusters.prior
        prior.factorise(crowd, self.factor)
        prior.lift(crowd, self.factor, self.message)
        for cluster in range(clusters.used):
            clusters.refresh(cluster)
            prior.lift(clusters.message, clusters.factors[cluster], self.share)
            add_scaled(self.message, self.share, 1.0)
        self.centre.factorise(self.message, self.factor)
        self.centre.estimate(self.message, self.factor, prior.mean)

    @kernel
    def _pool(self, prior: GaussianLevel, message: Floats) -> None:
        for i in range(self.pooled.size):
            self.pooled[i] = prior.precision[i] + message[i, i]
