"""Splitting and merging clusters, where the evidence favours it.

Both tests compare one cluster with two. The members' surprises are added to the evidence for two,
which would otherwise stand for one assignment of the members and not for all the likely ones.
"""

import math

from kinrank.kernels.arrays import Ints, add_scaled
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.policies.mixture.clusters import MOST_CLUSTERS, Clusters
from kinrank.policies.mixture.split_statistics import SplitStatistics

# Log odds of two clusters against one. The gap keeps a pair from parting and joining by turns.
SPLIT_ABOVE = 3.0
MERGE_BELOW = 1.0
PATIENCE = 6  # sweeps, after which halves that have not split are dealt again

MERGED = -1  # in place of an age: a cluster changes at most once a sweep


@kernel
def reshape(clusters: Clusters, survey: SplitStatistics, moved: Ints) -> None:
    """End a sweep, and write where each half's members have gone."""
    for half in range(moved.size):
        moved[half] = half
    used = clusters.used
    for cluster in range(used):
        if clusters.size(cluster):
            _merge_with_nearest(clusters, survey, cluster, moved)
    for cluster in range(used):
        if clusters.ages[cluster] == MERGED:
            clusters.ages[cluster] = 1
        else:
            _split_or_wait(clusters, survey, cluster, moved)
    while clusters.used and clusters.size(clusters.used - 1) == 0:
        clusters.used -= 1


@kernel
def split_odds(clusters: Clusters, cluster: int) -> float:
    """The log odds of a cluster's halves being two clusters."""
    a, b = 2 * cluster, 2 * cluster + 1
    apart = clusters.evidence_of(clusters.halves[a]) + clusters.evidence_of(clusters.halves[b])
    apart += _prior_odds(clusters.half_sizes[a], clusters.half_sizes[b])
    apart += clusters.surprises[a] + clusters.surprises[b]
    return float(apart - clusters.evidence(cluster))


@kernel
def pair_odds(clusters: Clusters, a: int, b: int) -> float:
    """The log odds of two clusters being two, and not one."""
    apart = clusters.evidence(a) + clusters.evidence(b)
    apart += _prior_odds(clusters.size(a), clusters.size(b))
    for half in range(2 * a, 2 * a + 2):
        add_scaled(clusters.message, clusters.halves[half], 1.0)
    return float(apart - clusters.evidence_of(clusters.message))


@inlined
def _prior_odds(first: int, second: int) -> float:
    """Under a Chinese restaurant process with concentration 1."""
    return math.lgamma(first) + math.lgamma(second) - math.lgamma(first + second)


@kernel
def _merge_with_nearest(
    clusters: Clusters, survey: SplitStatistics, cluster: int, moved: Ints
) -> None:
    lowest, nearest = MERGE_BELOW, -1
    for other in range(cluster + 1, clusters.used):
        if clusters.size(other):
            odds = pair_odds(clusters, cluster, other)
            odds += survey.overlaps[cluster, other] + survey.overlaps[other, cluster]
            if odds < lowest:
                lowest, nearest = odds, other
    if nearest >= 0:
        # The two become the halves, so a wrong merge is soon undone.
        _move(clusters, 2 * cluster + 1, 2 * cluster, moved)
        _move(clusters, 2 * nearest, 2 * cluster + 1, moved)
        _move(clusters, 2 * nearest + 1, 2 * cluster + 1, moved)
        clusters.ages[cluster] = MERGED


@kernel
def _split_or_wait(clusters: Clusters, survey: SplitStatistics, cluster: int, moved: Ints) -> None:
    vacancy, sizes = clusters.vacancy(), clusters.half_sizes[2 * cluster :]
    clusters.ages[cluster] += 1
    if sizes[0] == 0 or sizes[1] == 0:
        clusters.ages[cluster] = 0
    elif (
        vacancy < MOST_CLUSTERS
        and split_odds(clusters, cluster) + survey.narrowing_gain(cluster) > SPLIT_ABOVE
    ):
        survey.note_split(cluster)
        _move(clusters, 2 * cluster + 1, 2 * vacancy, moved)
        clusters.ages[cluster] = clusters.ages[vacancy] = 0
    elif clusters.ages[cluster] > PATIENCE:
        clusters.ages[cluster] = 0


@kernel
def _move(clusters: Clusters, source: int, target: int, moved: Ints) -> None:
    size, surprise = clusters.half_sizes[source], clusters.surprises[source]
    if size:
        clusters.add(target, clusters.halves[source], 1.0, size, surprise)
        clusters.add(source, clusters.halves[source], -1.0, -size, -surprise)
        moved[source] = target
