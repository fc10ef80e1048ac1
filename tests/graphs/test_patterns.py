import networkx as nx
import numpy as np
import pytest
from networkx.algorithms.isomorphism import DiGraphMatcher, GraphMatcher

import graphinv as gi
from graphinv.graphs.patterns import as_patterns, copies


@pytest.mark.parametrize(
    ("kind", "directed", "counts"),
    [
        ("connected", False, [1, 2, 6, 21, 112]),  # OEIS A001349
        ("connected", True, [2, 13, 199]),  # A003085
        ("trees", False, [1, 1, 2, 3, 6, 11, 23]),  # A000055
        ("trees", True, [1, 3, 8, 27]),  # A000238
        ("cycles", False, [0, 1, 1]),
        ("cycles", True, [1, 1, 1]),
    ],
)
def test_published_counts(kind, directed, counts):
    found = [len(gi.patterns(kind, n, directed=directed)) for n in range(2, len(counts) + 2)]
    assert found == counts


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_copies_equal_the_matcher(induced, directed):
    graph = nx.gnp_random_graph(7, 0.45, seed=1, directed=directed)
    adjacency = nx.to_numpy_array(graph)
    matcher = DiGraphMatcher if directed else GraphMatcher
    for pattern in gi.patterns(max_vertices=4 - directed, directed=directed):
        small = (nx.DiGraph if directed else nx.Graph)([edge[:2] for edge in pattern.edges])
        found = matcher(graph, small)
        maps = found.subgraph_isomorphisms_iter if induced else found.subgraph_monomorphisms_iter
        expected = len(list(maps())) // len(list(matcher(small, small).isomorphisms_iter()))
        terms = copies(pattern, induced, directed).items()
        sums = [np.einsum(f"{term}->", *[adjacency] * term.degree) for term, _ in terms]
        assert sum(c * int(value) for (_, c), value in zip(terms, sums, strict=True)) == expected


def test_patterns_come_from_networkx_and_are_simple():
    assert as_patterns(nx.cycle_graph(4)) == (tuple(gi.patterns("cycles", 4)), True)
    for text in ("ii,ij", "ij,ij", "2 ij", "A_ij"):
        with pytest.raises(gi.InputError, match="not a simple graph"):
            as_patterns(text)
