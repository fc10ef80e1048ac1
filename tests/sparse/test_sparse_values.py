"""The sparse back end against einsum on dense integers, where both are exact."""

import threading
import time
from contextlib import contextmanager
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import graphinv as gi
from graphinv._support.progress import shown_by
from graphinv.contraction.sparse import batches, planner, runner
from graphinv.contraction.sparse.matrices import renumbered, structure_of
from graphinv.graphs import FREE, array_name, is_vector, vector_colour

TRIANGLE, SQUARE, K4 = "ij,jk,ki", "ij,jk,kl,li", "ij,ik,il,jk,jl,kl"


def always_sparse():
    batches._schedule.cache_clear()
    return mock.patch.object(batches, "_WORTH_COMPARING", np.inf)


def einsum(observable, arrays):
    operands, kept = [], []
    for i, j, colour in gi.Observable(observable).edges:
        if colour == FREE:
            kept = [i]
        else:
            operands += [arrays[array_name(colour)], [i] if is_vector(colour) else [i, j]]
    return np.einsum(*operands, kept, optimize=True)


def random_matrix(seed, size, symmetric=False, binary=False, hollow=False, density=0.3):
    """Small integers of both signs, so that sums cancel, and two hubs, so that order matters."""
    random = np.random.default_rng(seed)
    present = random.random((size, size)) < density
    present[random.integers(size, size=2)] = True
    matrix = random.integers(-2, 3, (size, size)) * present
    matrix = matrix + matrix.T if symmetric else matrix
    matrix = matrix * (1 - hollow * np.eye(size, dtype=int))
    return (matrix != 0).astype(int) if binary else matrix


@st.composite
def observables(draw, free):
    size = draw(st.integers(2, 6))
    pairs = [(i, j) for i in range(size) for j in range(i)]
    links = draw(st.lists(st.sampled_from(pairs), min_size=size - 1, max_size=2 * size))
    names = draw(st.sampled_from(["M", "M", "MN"]))
    edges = [
        (*pair[:: draw(st.sampled_from([1, -1]))], draw(st.sampled_from(names))) for pair in links
    ]
    vertices = st.sampled_from(sorted({vertex for pair in links for vertex in pair}))
    colours = st.sampled_from(["M", vector_colour("v")])
    edges += [(v, v, draw(colours)) for v in draw(st.lists(vertices, max_size=2))]
    return gi.Observable.from_edges(edges + [(v := draw(vertices), v, FREE)] * free)


@settings(max_examples=100)
@given(st.data(), st.integers(0, 99), st.tuples(*[st.booleans()] * 3), st.booleans(), st.booleans())
def test_sparse_equals_dense(data, seed, structure, free, searched):
    chosen = data.draw(st.lists(observables(free), min_size=1, max_size=3))
    arrays = {
        "M": random_matrix(seed, 14, *structure),
        "N": random_matrix(seed + 1, 14),
        "v": np.arange(14) % 4 - 1,
    }
    mixed = arrays | {"M": sparse.coo_array(arrays["M"])}
    with (
        always_sparse(),
        mock.patch.object(planner, "_SEARCH_WORK", 0 if searched else 1e99),
    ):
        found = gi.evaluate(chosen, mixed)
    assert found.tolist() == [einsum(o, arrays).tolist() for o in chosen]


@pytest.mark.parametrize("structure", [(True, True, True), (True, False, False), (False,) * 3])
def test_every_pattern_to_five_vertices_on_a_graph_with_hubs(structure):
    matrix = random_matrix(1, 70, *structure, density=0.02)
    chosen = gi.patterns(max_vertices=5)
    dense = gi.evaluate(chosen, matrix)
    with always_sparse(), mock.patch.object(planner, "_SEARCH_WORK", 0):
        assert (gi.evaluate(chosen, sparse.csr_array(matrix)) == dense).all()
    assert np.count_nonzero(dense) > 25


def test_long_and_large_graphs():
    path = gi.Observable.from_edges((v, v + 1) for v in range(60))
    assert gi.evaluate(path, sparse.csr_array([[1, 1], [0, 1]])) == 62
    ring = gi.Observable.from_edges((v, (v + 1) % 20) for v in range(20))
    assert gi.evaluate(ring, nx.complete_graph(3)) == 2**20 + 2
    assert (
        gi.evaluate(gi.Observable.from_networkx(nx.complete_graph(8)), nx.complete_graph(9))
        == 362880
    )
    assert (
        gi.evaluate(gi.Observable.from_networkx(nx.petersen_graph()), nx.complete_graph(3)) == 120
    )


def test_the_real_graphs(reference, real_graphs):
    for name, expected in reference("graphs").items():
        values, counts = expected["values"], expected["induced_subgraphs"]
        assert gi.evaluate(list(values), real_graphs[name]).tolist() == list(values.values())
        found = gi.subgraph_counts(list(counts), real_graphs[name], induced=True)
        assert found.tolist() == list(counts.values())


@pytest.fixture
def real_graphs(shared_data):
    graphs = {}
    for path in (shared_data / "graphs").glob("*.csv"):
        edges = np.loadtxt(path, int, delimiter=",", skiprows=1)
        edges = edges[edges[:, 0] != edges[:, 1]]
        one_way = sparse.coo_array((np.ones(len(edges), bool), edges.T), (edges.max() + 1,) * 2)
        graphs[path.name] = one_way + one_way.T
    return graphs


def test_rectangles_of_different_sizes_with_a_vector_and_a_free_index():
    random = np.random.default_rng(0)
    shapes = [(2, 5), (6, 3), (1, 1)]
    W = [random.integers(-1, 3, shape) for shape in shapes]
    v = [random.integers(1, 4, columns) for _, columns in shapes]
    samples = [{"W": w, "v": vector} for w, vector in zip(W, v, strict=True)]
    closed = ["W_ij W_kj W_kl W_il v_j", "v_i W_jk", "W_ij W_ij"]
    expected = [[einsum(o, sample) for o in closed] for sample in samples]
    assert gi.evaluate(closed, {"W": W, "v": v}).tolist() == expected
    assert gi.evaluate(closed, samples).tolist() == expected
    free = "W_ij W_kj W_kl W_il v_m -> j"
    found = gi.evaluate(free, {"W": [sparse.csc_array(w) for w in W], "v": v})
    assert [each.tolist() for each in found] == [einsum(free, s).tolist() for s in samples]


def test_results_have_the_axes_of_dense_ones():
    stack = np.array([random_matrix(seed, 4) for seed in range(3)])
    listed = [sparse.csr_array(matrix) for matrix in stack]
    for chosen in ("ij,ik", ["ij"], "2 ij - ii + 1", "ij->j", ["ij->i", "ij,jk->i - 3 ij->j"], []):
        assert np.array_equal(gi.evaluate(chosen, listed), gi.evaluate(chosen, stack))
        assert np.array_equal(gi.Plan(chosen)(listed[0]), gi.evaluate(chosen, stack[0]))


def test_graphs_without_nodes_or_edges():
    graphs = [nx.Graph(), nx.empty_graph(3), nx.complete_graph(3)]
    assert gi.evaluate([TRIANGLE, "ij"], graphs).tolist() == [[0, 0], [0, 0], [6, 6]]
    assert [v.tolist() for v in gi.evaluate("ij->i", graphs)] == [[], [0, 0, 0], [2, 2, 2]]


def test_batches_threads_and_pauses_change_nothing(monkeypatch):
    matrices = [random_matrix(seed, size) for seed, size in enumerate([5, 40, 7, 6, 9, 3, 30, 8])]
    expected = [[einsum(o, {"M": m}) for o in (K4, SQUARE, "ij,jk")] for m in matrices]
    monkeypatch.setattr(batches, "_BATCH_LOAD", 120)
    monkeypatch.setattr(runner, "_SMALLEST_JOB", 10)
    monkeypatch.setattr(runner, "_WORK_BETWEEN_CHECKS", 500.0)
    for workers in (1, 3):
        assert gi.evaluate([K4, SQUARE, "ij,jk"], matrices, workers).tolist() == expected


def test_full_matrices_go_to_the_dense_back_end_and_thin_ones_do_not(monkeypatch):
    sizes = []
    dense = batches.cpu.evaluate

    def spy(contraction, matrices, *rest):
        sizes.append(matrices["M"].shape)
        return dense(contraction, matrices, *rest)

    monkeypatch.setattr(batches.cpu, "evaluate", spy)
    full = [random_matrix(seed, 150, density=1) for seed in range(3)]
    matrices = [full[0], np.eye(150, dtype=int), full[1], np.eye(400, dtype=int), full[2]]
    samples = [{"M": matrix, "v": np.arange(len(matrix)) % 3} for matrix in matrices]
    for text in ("M_ij M_jk M_kl M_li v_i", "M_ij M_jk M_kl M_li v_j -> i"):
        found = gi.evaluate(text, samples)
        assert [value.tolist() for value in found] == [einsum(text, s).tolist() for s in samples]
    assert sizes == [(3, 150, 150)] * 2


def test_a_list_of_full_arrays_is_never_made_sparse(monkeypatch):
    random = np.random.default_rng(0)
    matrices = [random.integers(1, 4, shape) for shape in [(2, 3), (4, 4), (2, 3), (3, 2)]]
    monkeypatch.delattr(batches, "connected_values")
    for text in ("ij,kj,kl,il", "ij,kj->j"):
        found = [value.tolist() for value in gi.evaluate(text, matrices)]
        assert found == [einsum(text, {"M": matrix}).tolist() for matrix in matrices]
    with pytest.raises(gi.InputError, match="matrix 2 has NaN"):
        gi.evaluate("ij", [*matrices[:2], matrices[2] * np.nan])


@pytest.mark.parametrize(
    "vector",
    [[2, 30, 1], {2: 1, 0: 2, 1: 30}, sparse.coo_array(np.array([2, 30, 1]))],
    ids=["list", "by row", "sparse"],
)
def test_a_vector_follows_the_rows_of_a_matrix_without_names(vector):
    path = nx.to_scipy_sparse_array(nx.path_graph(3))
    assert gi.evaluate("v_i M_ij", {"M": path, "v": vector}) == 63


def test_a_table_has_a_vector_on_each_row():
    table = pd.DataFrame([[1, 2, 30], [1, 1, 1]], columns=[2, 0, 1])
    assert gi.evaluate("v_i M_ij", {"M": [nx.path_graph(3)] * 2, "v": table}).tolist() == [63, 4]


def test_declared_spaces_name_a_lone_matrix():
    assert gi.evaluate("W_ij W_ij", sparse.csr_array([[1, 2]]), spaces="W(out,in)") == 5


@given(st.integers(0, 999), st.booleans(), st.booleans(), st.integers(0, 2))
def test_structure_and_renumbering_agree_with_dense_arrays(seed, symmetric, binary, changes):
    random, matrix = np.random.default_rng(seed), random_matrix(seed, 6, symmetric, binary)
    matrix[tuple(random.integers(6, size=(2, changes)))] ^= 1
    held, order = sparse.csr_array(matrix.astype(float)), random.permutation(6)
    structure = structure_of(held)
    assert structure.symmetric == (matrix == matrix.T).all()
    moved = renumbered(held, order, structure)
    assert moved.has_sorted_indices
    assert (moved.toarray() == matrix[order][:, order]).all()


def test_each_graph_keeps_its_own_order_of_nodes_when_it_goes_dense():
    first = nx.gnp_random_graph(90, 0.9, 0)
    second = nx.Graph(list(first.edges)[::-1])
    found = gi.evaluate(f"{SQUARE}->i", [first, second] * 10)
    assert found[1].tolist() == [found[0][node] for node in second] != found[0].tolist()


def test_vectors_alone_take_their_order_from_the_graph():
    graph = nx.Graph(["ab", "bc"])
    assert gi.evaluate("v_i->i", {"M": graph, "v": {"c": 3, "a": 1, "b": 2}}).tolist() == [1, 2, 3]


def test_a_large_graph_stays_sparse_and_a_hub_costs_little():
    size = 200_000
    spokes = np.arange(1, size)
    rows, columns = np.r_[0 * spokes, spokes], np.r_[spokes, spokes % (size - 1) + 1]
    half = sparse.coo_array((np.ones(len(rows)), (rows, columns)), (size, size))
    wheel = half + half.T
    assert gi.subgraph_counts([TRIANGLE, SQUARE, K4], wheel).tolist() == [size - 1, size - 1, 0]
    assert gi.evaluate(f"{TRIANGLE}->i", wheel)[:2].tolist() == [2 * (size - 1), 4]


def test_hopeless_work_is_refused():
    graph = sparse.block_diag([np.ones((400, 400)) - np.eye(400), sparse.eye_array(20_000, k=1)])
    with pytest.raises(gi.LimitError, match="would read more than"):
        gi.evaluate(gi.Observable.from_networkx(nx.complete_graph(7)), graph)


def test_an_interrupt_stops_other_threads_at_their_next_pause(monkeypatch):
    """No signal is sent, since one that lands in the compiler or a lock can hang the process."""
    started, deadline = threading.Event(), time.monotonic() + 20

    def endless(code, matrices, weights, out, workspace, stop, budget, probe):
        *_, index, _ = workspace
        if index[0] == 0:
            started.wait(20)
            raise KeyboardInterrupt
        started.set()
        time.sleep(0.001)
        if time.monotonic() > deadline:
            index[0] = stop
        return budget

    monkeypatch.setattr(runner, "run_loops", endless)
    with pytest.raises(KeyboardInterrupt):
        gi.evaluate(TRIANGLE, sparse.eye_array(80_000), workers=2)
    assert started.is_set()
    assert time.monotonic() < deadline


def test_progress_reaches_its_total():
    tasks = []

    @contextmanager
    def display(description, total):
        tasks.append((total, advances := []))
        yield advances.append

    with shown_by(display):
        gi.evaluate(TRIANGLE, [sparse.eye_array(80_000), np.eye(3), np.eye(2)])
    total, advances = tasks[-1]
    assert sum(advances) == total
    assert len(advances) > 3


@pytest.mark.parametrize(
    ("text", "matrices", "message"),
    [
        ("ij", [np.eye(2), np.diag([1, 1, np.nan])], "matrix 1 has NaN or infinity in row 2"),
        ("ij,ij", [np.eye(2), np.eye(3) * 1e200], "overflows float64 on matrix 1"),
        ("ij,jk", [np.eye(2), np.ones((2, 3))], "matrix 1: .*differ in length"),
        ("v_i M_ij", {"M": nx.path_graph(3), "v": [1, 2]}, "differ in length"),
        ("v_i M_ij", nx.path_graph(3), "also use 'v'"),
        ("M_i", nx.path_graph(3), "use M as a vector; got a matrix"),
        ("v_i M_ij", {"M": nx.path_graph(2), "v": ["a", "b"]}, "v: .*real number"),
        ("v_i M_ij", {"M": [nx.path_graph(2)] * 2, "v": [[1, 2]]}, "M has 2 graphs and v has 1"),
        ("ij", nx.Graph([(0, 1, {"weight": "2"})]), "real numbers"),
        ("ij", nx.Graph([(0, 1, {"weight": [1, 2]})]), "real numbers"),
        ("v_i M_ij", {"M": nx.path_graph(2), "v": np.ma.array([1, 2], mask=[0, 1])}, "masked"),
        ("M_ij N_ij", {"M": [nx.path_graph(2)] * 2, "N": nx.path_graph(2)}, "2 graphs and N has 1"),
    ],
)
def test_bad_input_is_refused(text, matrices, message):
    with pytest.raises(gi.InputError, match=message):
        gi.evaluate(text, matrices)
