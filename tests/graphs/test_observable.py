import itertools
import pickle
import random

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphinv import InputError, LimitError, Observable
from graphinv.testing import graphs


def relabelled(edges, seed):
    chance = random.Random(seed)
    vertices = sorted({vertex for edge in edges for vertex in edge[:2]})
    image = dict(zip(vertices, chance.sample(vertices, len(vertices)), strict=True))
    moved = [(image[edge[0]], image[edge[1]], *edge[2:]) for edge in edges]
    return Observable.from_edges(chance.sample(moved, len(moved)))


def least_edge_list(edges, size):
    return min(
        sorted((image[row], image[column], name) for row, column, name in edges)
        for image in itertools.permutations(range(size))
    )


def both_ways(graph):
    return list(nx.convert_node_labels_to_integers(graph).to_directed().edges())


def cycle(length, start=0):
    return [(start + i, start + (i + 1) % length) for i in range(length)]


def under_a_hub(*lengths):
    starts = itertools.accumulate(lengths, initial=0)
    rim = [
        edge
        for length, start in zip(lengths, starts, strict=False)
        for edge in cycle(length, start)
    ]
    return rim + [(-1, vertex) for vertex in range(sum(lengths))]


ROOK = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
SHRIKHANDE = nx.Graph(
    ((x, y), ((x + dx) % 4, (y + dy) % 4))
    for x, y in itertools.product(range(4), repeat=2)
    for dx, dy in [(1, 0), (0, 1), (1, 1)]
)
SYMMETRIC_GRAPHS = {
    "star": [(0, leaf) for leaf in range(1, 401)],
    "spider": [edge for leg in range(1, 21) for edge in [(0, leg), (leg, -leg)]],
    "cycle": cycle(60),
    "cycles under a hub": under_a_hub(3, 3, 6, 4, 2, 6),
    "complete": both_ways(nx.complete_graph(12)),
    "bipartite": both_ways(nx.complete_bipartite_graph(8, 8)),
    "cube": both_ways(nx.hypercube_graph(4)),
    "tree": list(nx.balanced_tree(2, 4).edges()),
    "Petersen": both_ways(nx.petersen_graph()),
    "Frucht": both_ways(nx.frucht_graph()),
    "rook": both_ways(ROOK),
    "Shrikhande": both_ways(SHRIKHANDE),
}


@given(graphs(8, names="MN"), st.integers())
def test_relabelled_graphs_are_equal(graph, seed):
    other = relabelled(graph.edges, seed)
    assert (other, hash(other), str(other)) == (graph, hash(graph), str(graph))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.sampled_from("MN")), min_size=1))
def test_the_canonical_form_is_the_same_graph(edges):
    assert least_edge_list(Observable.from_edges(edges).edges, 5) == least_edge_list(edges, 5)


@given(graphs(3, min_degree=3, max_vertices=3), graphs(3, min_degree=3, max_vertices=3))
def test_equality_is_isomorphism(first, second):
    assert (first == second) == nx.is_isomorphic(first.to_networkx(), second.to_networkx())


@pytest.mark.parametrize("name", SYMMETRIC_GRAPHS)
def test_highly_regular_graphs_have_one_form(name):
    assert len({relabelled(SYMMETRIC_GRAPHS[name], seed) for seed in range(4)}) == 1


@pytest.mark.parametrize("seed", range(20))
def test_graphs_that_refinement_cannot_split_have_one_form(seed):
    edges = both_ways(nx.random_regular_graph(3, 8 + seed // 4 * 2, seed=seed))
    assert len({relabelled(edges, other) for other in range(4)}) == 1


def test_graphs_that_hashing_confuses_differ():
    assert Observable("ij,ik") != Observable("ij,kj")
    assert Observable.from_edges(cycle(6)) != Observable.from_edges(cycle(3) + cycle(3, 3))
    assert Observable.from_edges(under_a_hub(6)) != Observable.from_edges(under_a_hub(3, 3))
    assert Observable.from_edges(both_ways(ROOK)) != Observable.from_edges(both_ways(SHRIKHANDE))


@given(graphs(30, names=["M", "N", "Obj2"]) | graphs(30))
def test_text_networkx_and_pickle_round_trip(graph):
    assert Observable(str(graph)) == graph
    assert Observable.from_networkx(graph.to_networkx()) == graph
    assert pickle.loads(pickle.dumps(graph)) == graph


def test_text_past_26_vertices():
    path = Observable.from_edges([(i, i + 1) for i in range(60)])
    assert str(path).startswith("M_{i1,i2} M_{i2,i3} ")
    assert Observable(str(path)) == path
    assert path.latex().endswith("M_{i_{60}i_{61}}")


@pytest.mark.parametrize(
    "text",
    [
        " ab , ab,bc ",
        "ij^2,jk",
        "M_ij^2 M_jk",
        "M_{ij}^{2}M_{j k}",
        "M_{i1,i2} * M_{i1,i2}*M_{i2,x}",
    ],
)
def test_spellings(text):
    assert str(Observable(text)) == "ij,ij,jk"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("", 1),
        ("print(1)", 1),
        ("ij,jkl", 4),
        ("ij,,jk", 4),
        ("ij,jk,", 6),
        ("ij;jk", 3),
        ("M_ij jk", 6),
        ("M_ijkN_kl", 1),
        ("M_{i,j,k}", 1),
        ("M_ij^0", 5),
        ("M_ij^-1", 5),
        ("__import__('os')", 1),
    ],
)
def test_malformed_notation_points_at_the_place(text, place):
    with pytest.raises(InputError, match=f"at character {place},"):
        Observable(text)


def test_the_name_of_a_set_gets_a_hint():
    with pytest.raises(InputError, match="observable_set"):
        Observable("pimo28")


def test_a_huge_power_is_refused():
    with pytest.raises(LimitError, match="100,000"):
        Observable("M_ij^" + "9" * 5000)


def test_structure():
    graph = Observable("N_kl M_ij^2 Obj_jj")
    assert (graph.degree, graph.vertex_count, graph.names) == (4, 4, ("M", "N", "Obj"))
    assert graph.components() == [Observable("N_ij"), Observable("M_ij^2 Obj_jj")]
    assert graph.latex() == r"\sum_{i,j,k,l} N_{ij} M_{kl}^{2} \mathrm{Obj}_{ll}"
    assert Observable("ij") * Observable("ii") == Observable("ij,kk")
    assert Observable("ij") ** 2 == Observable("ij,kl")
    assert Observable("ij,ik").transpose() == Observable("ij,kj")


@given(graphs(6, names="MN"), st.randoms())
def test_undirected_forgets_directions(graph, chance):
    flipped = [
        (t, s, name) if chance.random() < 0.5 else (s, t, name) for s, t, name in graph.edges
    ]
    assert Observable.from_edges(flipped).undirected() == graph.undirected()


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (nx.DiGraph({0: [1], 2: []}), "vertex 2 has no edge"),
        (nx.DiGraph(), "at least one edge"),
        (nx.DiGraph([(0, 1, {"name": "a b"})]), "matrix name"),
    ],
)
def test_networkx_graphs_that_are_not_observables(graph, cause):
    with pytest.raises(InputError, match=cause):
        Observable.from_networkx(graph)
