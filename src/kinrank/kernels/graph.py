"""An undirected graph that loses edges, and notices when a loss splits a component."""

from typing import Self

import numpy as np

from kinrank.kernels.arrays import Ints, Links, grown_in_place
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
    loaded_edges: int = 0  # edges that came from a file, for which room is kept on top
    # The rest is work space for the search in `cut`.
    visits: Ints  # (nodes,) which side of which search last reached each node
    searches: int = 0
    queues: Links  # (nodes, 2) the nodes that each side of a search has reached
    reached: Ints  # (2,) the queues' lengths
    expanded: Ints  # (2,) how many nodes of each queue have been opened
    cursors: Ints  # (2,) the next arc that each side will follow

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
        self.first = grown_in_place(self.first, nodes, END)
        self.visits = grown_in_place(self.visits, nodes)
        self.queues = grown_in_place(self.queues, nodes)
        arcs = 2 * (edges + self.loaded_edges)
        for name in ("target", "next", "previous"):
            setattr(self, name, grown_in_place(getattr(self, name), arcs))

    def arcs(self) -> Links:
        return list_arcs(self.first, self.target, self.next)

    def load(self, arcs: Links) -> None:
        """Give an empty graph the arcs that `arcs` returned, each node's in the same order."""
        source, target = arcs.T
        # In this order, the two directions of each edge stand side by side.
        order = np.lexsort((source, arcs.max(axis=1), arcs.min(axis=1)))
        forward, backward = arcs[order[::2]], arcs[order[1::2], ::-1]
        paired = np.array_equal(forward, backward) and (forward[:, 0] < forward[:, 1]).all()
        if not paired or (np.diff(source) < 0).any():
            raise ValueError("arcs must be sorted by their start, and have each edge once each way")
        self.arcs_used, self.loaded_edges = len(arcs), len(forward)
        numbers = np.argsort(order)
        self.reserve(0, len(self.target) // 2)
        starts, ends = np.diff(source, prepend=-1) != 0, np.diff(source, append=-1) != 0
        self.first[source[starts]], self.target[numbers] = numbers[starts], target
        self.next[numbers] = np.where(ends, END, np.roll(numbers, -1))
        self.previous[numbers] = np.where(starts, END, np.roll(numbers, 1))

    def components(self, nodes: int) -> Ints:
        """A label for each of the first nodes, which it shares with those connected to it."""
        from scipy.sparse import coo_array, csgraph

        source, target = self.arcs().T
        links = coo_array((np.ones(len(source), bool), (source, target)), (nodes, nodes))
        return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)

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


def list_arcs(first: Links, target: Links, following: Links) -> Links:
    """Walk every node's linked list. Returns a row of (node, neighbour) for each arc, by node."""
    nodes = np.flatnonzero(first != END).astype(np.int32)
    arcs, found, left = first[nodes], [np.zeros((0, 2), np.int32)], len(target)
    while nodes.size:
        if (left := left - nodes.size) < 0:
            raise ValueError("a node's list of arcs never ends")
        found.append(np.column_stack([nodes, target[arcs]]))
        arcs = following[arcs]
        nodes, arcs = nodes[arcs != END], arcs[arcs != END]
    pairs = np.concatenate(found)
    return pairs[np.argsort(pairs[:, 0], kind="stable")]
