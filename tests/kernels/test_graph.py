import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from kinrank.kernels.graph import END, Graph


@pytest.mark.parametrize("seed", range(5))
def test_cuts_report_exactly_the_parts_that_come_off(seed):
    rng, nodes = np.random.default_rng(seed), 25
    graph, edges = Graph.empty(), np.zeros((nodes, nodes), bool)
    graph.reserve(nodes, 40)
    for _ in range(600):
        a, b = rng.choice(nodes, 2, replace=False).tolist()
        if not edges[a, b] and edges.sum() < 60:
            graph.link(a, b)
            edges[a, b] = edges[b, a] = True
        elif (arc := int(graph.first[a])) != END:
            b = graph.target[arc]
            leavers = graph.cut(arc)
            edges[a, b] = edges[b, a] = False
            labels = connected_components(edges)[1]
            sides = [set(np.flatnonzero(labels == labels[end])) for end in (a, b)]
            assert set(graph.queues[:leavers, 0]) in ([set()] if sides[0] == sides[1] else sides)
    assert graph.arcs_used <= 60, "deleted edges are reused"
