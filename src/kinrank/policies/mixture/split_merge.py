"""Splitting and merging clusters, where the evidence favours it.

Both tests compare one cluster with two. The members' surprisals are added to the evidence for two,
which would otherwise stand for one assignment of the members and not for all the likely ones.
"""

import math

from kinrank.kernels.arrays import Ints, add_scaled
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.policies.mixture.clusters import MOST_CLUSTERS, Clusters
from kinrank.policies.mixture.split_statistics import SplitStatistics

# Log odds of two clusters against one. The gap between the two keeps a pair from
# splitting and merging by turns.
SPLIT_ABOVE = 3.0
MERGE_BELOW = 1.0
# Subclusters can settle on a poor division. If they have not split after this many sweeps,
# the members are divided at random again.
OLDEST_AGE = 6

MERGED = -1  # in place of an age: a cluster changes at most once a sweep


@kernel
def split_and_merge(clusters: Clusters, statistics: SplitStatistics, moved: Ints) -> None:
    """End a sweep, and write where each subcluster's members have gone."""
    for subcluster in range(moved.size):
        moved[subcluster] = subcluster
    used = clusters.used
    for cluster in range(used):
        if clusters.size(cluster):
            _merge_with_nearest(clusters, statistics, cluster, moved)
    for cluster in range(used):
        if clusters.ages[cluster] == MERGED:
            clusters.ages[cluster] = 1
        else:
            _split_or_wait(clusters, statistics, cluster, moved)
    while clusters.used and clusters.size(clusters.used - 1) == 0:
        clusters.used -= 1


@kernel
def split_odds(clusters: Clusters, cluster: int) -> float:
    """The log odds of a cluster's subclusters being two clusters."""
    a, b = 2 * cluster, 2 * cluster + 1
    apart = clusters.evidence_of(clusters.messages[a]) + clusters.evidence_of(clusters.messages[b])
    apart += _prior_odds(clusters.sizes[a], clusters.sizes[b])
    apart += clusters.surprisals[a] + clusters.surprisals[b]
    return float(apart - clusters.evidence(cluster))


@kernel
def pair_odds(clusters: Clusters, a: int, b: int) -> float:
    """The log odds of two clusters being two, and not one."""
    apart = clusters.evidence(a) + clusters.evidence(b)
    apart += _prior_odds(clusters.size(a), clusters.size(b))
    for subcluster in range(2 * a, 2 * a + 2):
        add_scaled(clusters.message, clusters.messages[subcluster], 1.0)
    return float(apart - clusters.evidence_of(clusters.message))


@inlined
def _prior_odds(first: int, second: int) -> float:
    """Under a Chinese restaurant process with concentration 1."""
    return math.lgamma(first) + math.lgamma(second) - math.lgamma(first + second)


@kernel
def _merge_with_nearest(
    clusters: Clusters, statistics: SplitStatistics, cluster: int, moved: Ints
) -> None:
    lowest, nearest = MERGE_BELOW, -1
    for other in range(cluster + 1, clusters.used):
        if clusters.size(other):
            odds = pair_odds(clusters, cluster, other)
            odds += statistics.overlaps[cluster, other] + statistics.overlaps[other, cluster]
            if odds < lowest:
                lowest, nearest = odds, other
    if nearest >= 0:
        # The two become the subclusters, so a wrong merge is soon undone.
        _move(clusters, 2 * cluster + 1, 2 * cluster, moved)
        _move(clusters, 2 * nearest, 2 * cluster + 1, moved)
        _move(clusters, 2 * nearest + 1, 2 * cluster + 1, moved)
        clusters.ages[cluster] = MERGED


@kernel
def _split_or_wait(
    clusters: Clusters, statistics: SplitStatistics, cluster: int, moved: Ints
) -> None:
    first_empty, sizes = clusters.first_empty(), clusters.sizes[2 * cluster :]
    clusters.ages[cluster] += 1
    if sizes[0] == 0 or sizes[1] == 0:
        clusters.ages[cluster] = 0
    elif (
        first_empty < MOST_CLUSTERS
        and split_odds(clusters, cluster) + statistics.narrowing_gain(cluster) > SPLIT_ABOVE
    ):
        statistics.note_split(cluster)
        _move(clusters, 2 * cluster + 1, 2 * first_empty, moved)
        clusters.ages[cluster] = clusters.ages[first_empty] = 0
    elif clusters.ages[cluster] > OLDEST_AGE:
        clusters.ages[cluster] = 0


@kernel
def _move(clusters: Clusters, source: int, target: int, moved: Ints) -> None:
    size, surprisal = clusters.sizes[source], clusters.surprisals[source]
    if size:
        clusters.add(target, clusters.messages[source], 1.0, size, surprisal)
        clusters.add(source, clusters.messages[source], -1.0, -size, -surprisal)
        moved[source] = target
