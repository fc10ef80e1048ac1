from collections import Counter
from math import comb

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import graphinv as gi
from graphinv.cli.commands import app


def matched(pattern, graph, induced):
    """The copies that NetworkX's matcher finds, each once, as their nodes."""
    kind = nx.isomorphism.DiGraphMatcher if graph.is_directed() else nx.isomorphism.GraphMatcher
    matcher = kind(graph, pattern)
    maps = (
        matcher.subgraph_isomorphisms_iter() if induced else matcher.subgraph_monomorphisms_iter()
    )
    edge = tuple if graph.is_directed() else frozenset
    copies = {}
    for found in maps:
        image = {vertex: node for node, vertex in found.items()}
        copies[frozenset(edge(map(image.get, e)) for e in pattern.edges)] = list(found)
    return list(copies.values())


@settings(max_examples=30)
@given(st.data(), st.integers(0, 999), st.booleans(), st.booleans())
def test_counts_equal_those_of_the_matcher(data, seed, induced, directed):
    vertices = range(data.draw(st.integers(3, 4 if directed else 5)))
    pairs = st.sampled_from([(i, j) for i in vertices for j in vertices if i != j])
    edges = data.draw(st.lists(pairs, min_size=2, max_size=9))
    pattern = nx.DiGraph(edges) if directed else nx.Graph(edges)
    graph = nx.gnp_random_graph(9, 0.4 if directed else 0.55, seed, directed)
    copies = matched(pattern, graph, induced)
    assert gi.subgraph_counts(pattern, graph, induced, directed) == len(copies)
    touched = Counter(node for copy in copies for node in copy)
    at_nodes = gi.subgraph_counts(pattern, graph, induced, directed, at_nodes=True)
    assert at_nodes.tolist() == [touched[node] for node in graph]


def test_a_free_index_counts_one_place_in_the_pattern():
    graphs = [nx.star_graph(3), nx.path_graph(3)]
    counts = gi.subgraph_counts(["ij,jk->j", "ij,jk->i"], graphs)
    assert [each.tolist() for each in counts] == [
        [[3, 0, 0, 0], [0, 2, 2, 2]],
        [[0, 1, 0], [1, 0, 1]],
    ]


def test_weights_and_the_diagonal_are_ignored_and_axes_are_those_of_evaluate():
    weighted = np.arange(1.0, 17).reshape(4, 4)
    assert gi.subgraph_counts("ij,jk,ki", weighted) == 4
    assert weighted[0, 0] == 1
    counts = gi.subgraph_counts(["ij", "ij,kl"], np.broadcast_to(weighted, (2, 3, 4, 4)))
    assert (counts.shape, counts.dtype, counts[1, 2].tolist()) == ((2, 3, 2), np.int64, [6, 3])
    assert gi.subgraph_counts([], [sparse.csr_array(weighted)] * 3).shape == (3, 0)


@pytest.mark.parametrize(("leaves", "spokes"), [(4, 30_001), (5, 10_001), (5, 100_001)])
def test_counts_are_exact_past_the_range_of_floats(leaves, spokes):
    half = sparse.coo_array(
        (np.ones(spokes), ([0] * spokes, range(1, spokes + 1))), (spokes + 1,) * 2
    )
    count = gi.subgraph_counts(nx.star_graph(leaves), half + half.T)
    assert int(count) == comb(spokes, leaves) > 2**53
    assert isinstance(count, np.int64 if count < 2**63 else int)


def test_counts_with_cycles_are_exact_past_the_range_of_floats():
    pages = 9_001
    book = nx.complete_multipartite_graph(1, 1, pages)
    assert int(gi.subgraph_counts(nx.complete_multipartite_graph(1, 1, 5), book)) == comb(pages, 5)


def test_sums_too_large_to_be_exact_are_refused():
    with pytest.raises(gi.LimitError, match="too large to be exact"):
        gi.subgraph_counts(nx.star_graph(7), nx.star_graph(20_000))


def test_directions_must_be_asked_for():
    ring = nx.cycle_graph(3, nx.DiGraph)
    with pytest.raises(gi.InputError, match=r"matrix 1 has an edge that runs only one way"):
        gi.subgraph_counts("ij,jk", [nx.path_graph(3), ring])
    with pytest.raises(gi.InputError, match="pattern with directions"):
        gi.subgraph_counts(iter([ring]), nx.complete_graph(3))
    assert gi.subgraph_counts(["ij,jk", "ij,ik"], ring, directed=True).tolist() == [3, 0]
    assert (
        gi.subgraph_counts(nx.path_graph(2), nx.DiGraph([(0, 1), (1, 0), (1, 2)]), directed=True)
        == 1
    )


@pytest.mark.parametrize(
    ("patterns", "graphs", "message"),
    [
        ("ij,ij", nx.path_graph(3), "not a simple graph"),
        (["ij", "ij->i"], nx.path_graph(3), "free index"),
        ("ij", sparse.csr_array(np.ones((2, 3))), "square"),
        ("ij", np.ones((2, 3)), "square"),
    ],
)
def test_bad_input_is_refused(patterns, graphs, message):
    with pytest.raises(gi.InputError, match=message):
        gi.subgraph_counts(patterns, graphs)


@pytest.fixture
def command(tmp_path, capsys):
    """Run ``graphinv subgraphs`` on a triangle with a tail, and give the lines of its table."""
    (tmp_path / "paw.txt").write_text("ann bob\nbob cat\ncat ann\ncat dan\n")

    def run(options):
        line = ["subgraphs", str(tmp_path / "paw.txt"), *options.split(), "--format", "tsv"]
        assert app.run(line) == 0
        return [row.split("\t") for row in capsys.readouterr().out.splitlines()]

    return run


def test_the_command_counts_in_all_and_at_named_nodes(command):
    header, row = command("--layout edges --induced")
    assert header[1:] == list(map(str, gi.patterns(max_vertices=4)))
    assert row[1:] == list("421001000")
    rows = command("--layout edges --patterns cycles --vertices 3 --at-nodes")
    assert [row[1:] for row in rows[1:]] == [["ann", "1"], ["bob", "1"], ["cat", "1"], ["dan", "0"]]
    assert command("--layout arcs --directed --observable ij,jk")[1][1] == "4"
