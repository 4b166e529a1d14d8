"""An undirected graph that loses edges, and notices when a loss splits a component."""

from typing import Self

import numpy as np

from kinrank.kernels.arrays import Ints, Links, grown
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct

END = -1


class Graph(Struct):
    """Each node has a doubly linked list of arcs. Arcs a and a ^ 1 are one edge's directions."""

    first: Links  # (nodes,)
    target: Links  # (arcs,)
    next: Links  # (arcs,)
    previous: Links  # (arcs,)
    arcs_used: int = 0
    free: int = END  # deleted edges, chained through `next`
    visits: Ints  # (nodes,) which side of which search last reached each node
    searches: int = 0
    queues: Links  # (nodes, 2) the nodes that each side of a search has reached
    reached: Ints  # (2,) the queues' lengths
    expanded: Ints  # (2,) how many nodes of each queue have been opened
    cursors: Ints  # (2,) the next arc that each side will follow

    scratch = ("queues", "reached", "expanded", "cursors")

    @classmethod
    def empty(cls) -> Self:
        return cls(
            first=np.zeros(0, np.int32),
            target=np.zeros(0, np.int32),
            next=np.zeros(0, np.int32),
            previous=np.zeros(0, np.int32),
            visits=np.zeros(0, np.int64),
            queues=np.zeros((0, 2), np.int32),
            reached=np.zeros(2, np.int64),
            expanded=np.zeros(2, np.int64),
            cursors=np.zeros(2, np.int64),
        )

    def reserve(self, nodes: int, edges: int) -> None:
        self.first = grown(self.first, nodes, END)
        self.visits = grown(self.visits, nodes)
        self.queues = grown(self.queues, nodes)
        for name in ("target", "next", "previous"):
            setattr(self, name, grown(getattr(self, name), 2 * edges))

    @kernel
    def link(self, a: int, b: int) -> None:
        arc = self.free
        if arc == END:
            arc = self.arcs_used
            self.arcs_used += 2
        else:
            self.free = self.next[arc]
        self._attach(arc, a, b)
        self._attach(arc ^ 1, b, a)

    @kernel
    def cut(self, arc: int) -> int:
        """Delete an edge. If that splits a component, count the nodes of the part that left.

        They are then the first entries of `queues[:, 0]`. The search goes out from both ends, an
        arc at a time, so it costs little where they meet soon, and no more than twice the smaller
        part where they do not.
        """
        self.searches += 2
        for side in range(2):
            node = self.target[arc ^ side]
            self._detach(arc ^ side ^ 1, node)
            self.visits[node] = self.searches + side
            self.queues[0, side] = node
            self.reached[side], self.expanded[side], self.cursors[side] = 1, 0, END
        self.next[arc] = self.free
        self.free = arc
        side = 0
        while self._has_more(side):
            node = self.target[self.cursors[side]]
            self.cursors[side] = self.next[self.cursors[side]]
            if self.visits[node] == self.searches + (side ^ 1):
                return 0
            if self.visits[node] != self.searches + side:
                self.visits[node] = self.searches + side
                self.queues[self.reached[side], side] = node
                self.reached[side] += 1
            side ^= 1
        for i in range(self.reached[side]):
            self.queues[i, 0] = self.queues[i, side]
        return int(self.reached[side])

    @inlined
    def _has_more(self, side: int) -> bool:
        while self.cursors[side] == END:
            if self.expanded[side] == self.reached[side]:
                return False
            self.cursors[side] = self.first[self.queues[self.expanded[side], side]]
            self.expanded[side] += 1
        return True

    @inlined
    def _attach(self, arc: int, node: int, target: int) -> None:
        head = self.first[node]
        self.target[arc], self.next[arc], self.previous[arc] = target, head, END
        if head != END:
            self.previous[head] = arc
        self.first[node] = arc

    @inlined
    def _detach(self, arc: int, node: int) -> None:
        before, after = self.previous[arc], self.next[arc]
        if before == END:
            self.first[node] = after
        else:
            self.next[before] = after
        if after != END:
            self.previous[after] = before
