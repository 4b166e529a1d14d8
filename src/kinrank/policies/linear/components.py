"""Sharing within the components of a graph of users, as in CLUB and C4-TS."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.kernels import cholesky
from kinrank.kernels.arrays import Floats, Ints, copy, grown, squared_distance
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.graph import END, Graph
from kinrank.kernels.items import Observations
from kinrank.policies.base import NEWCOMER
from kinrank.policies.linear.ridges import Ridges
from kinrank.policies.linear.sharing import Sharing
from kinrank.policies.linear.totals import EVERYONE, Totals

COMPLETE_UP_TO = 1000  # users; later ones get about 2·ln(users) random edges
ABSENT = -1


class Components(Sharing):
    """Users start linked, and an edge is cut for good once its ends' estimates are far apart."""

    population: Totals  # serves anonymous visitors
    split: float
    printed_radius: int
    graph: Graph
    users: Ridges
    tastes: Floats  # (users, d) each user's own estimate
    radii: Floats  # (users,)
    joined: int = 0
    cluster_of: Ints  # (users,)
    clusters: Ridges
    sizes: Ints  # (clusters,)
    count: int = 1  # of clusters' slots, some of which may have been emptied since
    emptied: Ints  # (clusters,) a stack of those
    spare: int = 0  # its height
    largest: int = 0
    members: Ints  # (users,) the largest cluster's, in any order: newcomers are linked to them
    places: Ints  # (users,) where each of them stands in `members`
    runner_up: int = 0  # no other cluster is larger than this

    @classmethod
    def empty(cls, ridge: float, dim: int, split: float, radius: str) -> Self:
        return cls(
            population=Totals.empty(ridge, dim),
            split=split,
            printed_radius=radius == "printed",
            graph=Graph.empty(),
            users=Ridges.empty(ridge, dim),
            tastes=np.zeros((0, dim)),
            radii=np.zeros(0),
            cluster_of=np.zeros(0, np.int64),
            clusters=Ridges.empty(ridge, dim, 1),
            sizes=np.zeros(1, np.int64),
            emptied=np.zeros(0, np.int64),
            members=np.zeros(0, np.int64),
            places=np.zeros(0, np.int64),
        )

    def reserve(self, users: int) -> None:
        sparse_edges = users * math.ceil(2 * math.log(users + 1))
        self.graph.reserve(users, min(users, COMPLETE_UP_TO) ** 2 + sparse_edges)
        self.users.reserve(users)
        self.clusters.reserve(users)
        self.cluster_of = grown(self.cluster_of, users, ABSENT)
        for name in ("tastes", "radii", "sizes", "emptied", "members", "places"):
            setattr(self, name, grown(getattr(self, name), users))

    def labels(self, users: int) -> Ints:
        return self.cluster_of[:users]

    @kernel
    def read(self, user: int, factor: Floats, response: Floats) -> None:
        if user >= 0:
            self.clusters.read(self.cluster_of[user], factor, response)
        elif user == NEWCOMER and self.joined:
            self.clusters.read(self.largest, factor, response)
        else:
            self.population.read(EVERYONE, factor, response)

    @kernel
    def learn(self, user: int, seen: Observations, rng: Generator) -> None:
        self.population.learn(EVERYONE, seen)
        if user < 0:
            return
        if self.cluster_of[user] == ABSENT:
            self._join(user, rng)
        self.users.learn(user, seen)
        self.clusters.learn(self.cluster_of[user], seen)
        taste = self.tastes[user]
        copy(self.users.responses[user], taste)
        cholesky.solve(self.users.factors[user], taste)
        self.radii[user] = self._radius(self.users.exposures[user])
        arc = self.graph.first[user]
        while arc != END:
            other, following = self.graph.target[arc], self.graph.next[arc]
            reach = self.radii[user] + self.radii[other]
            if squared_distance(taste, self.tastes[other]) >= reach * reach:
                self._cut(arc)
            arc = following

    @kernel
    def fade(self, factor: float) -> None:
        self.population.fade(factor)
        self.users.fade(factor)
        self.clusters.fade(factor)

    def forget(self, user: int) -> None:
        while (arc := int(self.graph.first[user])) != END:
            self._cut(arc)
        # The user is now a cluster alone.
        cluster = self.cluster_of[user]
        self.population.subtract(self.users, user)
        self.users.clear(user)
        self.clusters.clear(cluster)
        self.cluster_of[user] = ABSENT
        self.tastes[user] = self.radii[user] = self.sizes[cluster] = 0
        self.joined -= 1
        if cluster == self.largest:
            self._find_largest()
        if cluster != self.largest:
            self.emptied[self.spare] = cluster
            self.spare += 1

    @inlined
    def _radius(self, examined: float) -> float:
        root = math.sqrt(1 + math.log1p(examined))
        shrink = 1 + examined if self.printed_radius else math.sqrt(1 + examined)
        return self.split * root / shrink

    @kernel
    def _join(self, user: int, rng: Generator) -> None:
        """Link a newcomer into the largest component. Linked to all, it would rejoin them all."""
        size = self.sizes[self.largest]
        links = size
        if self.joined >= COMPLETE_UP_TO:
            links = min(size, math.ceil(2 * math.log(self.joined)))
        for place in range(links):
            if links < size:
                self._swap(place, place + int(rng.random() * (size - place)))
            self.graph.link(user, self.members[place])
        self.members[size], self.places[user] = user, size
        self.cluster_of[user] = self.largest
        self.sizes[self.largest] += 1
        self.joined += 1

    @kernel
    def _cut(self, arc: int) -> None:
        """Delete an edge, and if a part comes off, move its users to a cluster of their own."""
        leavers = self.graph.cut(arc)
        if leavers == 0:
            return
        old, new = self.cluster_of[self.graph.queues[0, 0]], self.count
        if self.spare:
            self.spare -= 1
            new = self.emptied[self.spare]
        else:
            self.count += 1
        for user in self.graph.queues[:leavers, 0]:
            self.cluster_of[user] = new
            self.clusters.absorb(new, self.users, user, 1.0)
            self.sizes[old] -= 1
            if old == self.largest:
                self._swap(self.places[user], self.sizes[old])
        self.clusters.absorb(old, self.clusters, new, -1.0)
        self.sizes[new] = leavers
        self.runner_up = max(self.runner_up, leavers)
        if self.sizes[self.largest] < self.runner_up:
            self._find_largest()

    @kernel
    def _find_largest(self) -> None:
        best = self.largest
        for cluster in range(self.count):
            if self.sizes[cluster] > self.sizes[best]:
                best = cluster
        self.runner_up = self.sizes[best]
        if best != self.largest:
            self.largest, place = best, 0
            for user in range(self.cluster_of.size):
                if self.cluster_of[user] == best:
                    self.members[place], self.places[user] = user, place
                    place += 1

    @inlined
    def _swap(self, a: int, b: int) -> None:
        self.members[a], self.members[b] = self.members[b], self.members[a]
        self.places[self.members[a]], self.places[self.members[b]] = a, b
