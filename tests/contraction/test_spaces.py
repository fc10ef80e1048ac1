"""Rectangles, vectors and values at each node."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphinv as gi
from graphinv import testing
from graphinv.contraction.cpu import runner, tape
from graphinv.contraction.planning.contraction import contraction_of
from graphinv.graphs import FREE, array_name, is_vector, vector_colour

SPACES = {"A": ("a", "b"), "B": ("b", "c"), "S": ("a", "a"), "v": ("a",), "w": ("c",)}
RECTANGLE = "M(row,column)"
K23 = "ia,ib,ic,ja,jb,jc"
K33 = "ia,ib,ic,ja,jb,jc,ka,kb,kc"


def einsum(graph, named):
    operands, free = [], []
    for row, column, colour in gi.Observable(graph).edges:
        if colour == FREE:
            free = [row]
        else:
            operands += [named[array_name(colour)], [row] if is_vector(colour) else [row, column]]
    return np.einsum(*operands, free, optimize="greedy").tolist()


@st.composite
def edge_lists(draw):
    """Factors that keep to SPACES, on vertices (space, number). The first is in space a."""
    edges = []
    for name in ["A", *draw(st.lists(st.sampled_from("AAABBSSvw"), max_size=11))]:
        ends = [(space, draw(st.integers(0, 2))) for space in SPACES[name]]
        edges.append((ends[0], ends[-1], name if len(ends) == 2 else vector_colour(name)))
    return edges


@st.composite
def arrays(draw):
    sizes = {space: draw(st.integers(1, 10)) for space in "abc"}
    integers = np.random.default_rng(draw(st.integers(0, 99))).integers
    return {name: integers(-1, 3, [sizes[s] for s in sides]) for name, sides in SPACES.items()}


def closed(edges):
    return gi.Observable.from_edges(edges)


def opened(edges):
    return gi.Observable.from_edges([*edges, (edges[0][0], edges[0][0], FREE)])


@pytest.mark.parametrize("case", ["rectangle", "matrix and vector", "two layers", "recurrent"])
def test_reference_values_exactly(reference, case):
    expected = reference("typed")[case]
    texts = [row["text"] for row in expected["observables"]]
    values = gi.evaluate(texts, expected["arrays"], spaces=expected["spaces"])
    assert values[0].tolist() == [row["value_on_first"] for row in expected["observables"]]


@given(st.lists(edge_lists(), min_size=1, max_size=4), arrays(), st.sampled_from([closed, opened]))
def test_agreement_with_einsum(lists, named, graph):
    observables = list(map(graph, lists))
    mixed = {n: a.astype(np.float32 if n in "Bv" else float) for n, a in named.items()}
    assert gi.evaluate(observables, mixed).tolist() == [einsum(o, named) for o in observables]


@given(edge_lists(), arrays(), st.integers(0, 99))
def test_each_space_may_be_permuted_on_its_own(edges, named, seed):
    sizes = dict(zip("abc", [*named["A"].shape, len(named["w"])], strict=True))
    orders = dict(
        zip(sizes, map(np.random.default_rng(seed).permutation, sizes.values()), strict=True)
    )
    moved = {n: array[np.ix_(*map(orders.get, SPACES[n]))] for n, array in named.items()}
    value, at_nodes = gi.evaluate(closed(edges), named), gi.evaluate(opened(edges), named)
    assert gi.evaluate(closed(edges), moved) == value
    assert gi.evaluate(opened(edges), moved).tolist() == at_nodes[orders["a"]].tolist()
    assert at_nodes.sum() == value


@pytest.mark.parametrize("graph", ["ij,ik,il,jk,jl,kl", "ij,jk,ik,jl,kl,il,la,ab,bc,bd,cd", K33])
def test_every_vertex_of_a_graph_with_loops_may_be_free(graph):
    edges = gi.Observable(graph).edges
    vertices = range(gi.Observable(graph).vertex_count)
    observables = [gi.Observable.from_edges([*edges, (v, v, FREE)]) for v in vertices]
    named = {"M": np.random.default_rng(0).integers(-2, 3, (5, 5))}
    assert gi.evaluate(observables, named).tolist() == [einsum(o, named) for o in observables]


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (8, 5), (16, 3), (5, 24), (530, 6), (7, 530)])
def test_shapes_around_the_vector_width_and_the_panel(shape):
    observables = [*gi.observables(max_degree=5, spaces=RECTANGLE, connected=True), K23]
    trees = ["ij,kj", "ij,ij,ik"]
    stack = np.random.default_rng(0).integers(-2, 3, (2, *shape)).astype(float)
    named = {"M": stack[0]}
    values = gi.evaluate(observables[::-3], stack, spaces=RECTANGLE)
    assert values[0].tolist() == [einsum(o, named) for o in observables[::-3]]
    stack[1] = np.nan  # Padded rows must not run into the next matrix.
    assert gi.evaluate(trees, stack[0]).tolist() == [einsum(tree, named) for tree in trees]


@pytest.mark.parametrize("shape", [(45, 3), (3, 45), (9, 13)])
@pytest.mark.parametrize("largest_own_product", [0, 1024])
def test_teams_and_blas(monkeypatch, shape, largest_own_product):
    monkeypatch.setattr(tape, "LARGEST_OWN_OPERAND", largest_own_product**2)
    monkeypatch.setattr(runner, "_ROWS_PER_MEMBER", 2)
    contraction_of.cache_clear()
    observables = ["ij,kj,kl,il", "ij,kj,kl,il,ia,bj", "ij,ij,kj,kl,il", K23, K33]
    named = {"M": np.random.default_rng(1).integers(-2, 3, shape)}
    values = gi.Plan(observables)(named, workers=3)
    assert values.tolist() == [einsum(o, named) for o in observables]


@pytest.mark.parametrize("shape", [(50_000, 384), (384, 50_000)])
def test_a_long_matrix_forms_the_small_product(shape):
    entries = 50_000 * 384
    assert gi.Plan("ij,kj,kl,il").flops(shape) < 1.1 * 384 * entries
    assert gi.Plan(gi.observables(max_degree=4, spaces=RECTANGLE)).workspace_bytes(shape) < (
        1.1 * 8 * entries
    )
    for graph in [K23, K33, "ij,kj,kl,il->i", "ij,kj,kl,il->j", K23 + "->i", K23 + "->a"]:
        assert gi.Plan(graph).workspace_bytes(shape) < 3.2 * 8 * entries


def test_a_loop_stands_in_for_a_product_that_would_be_too_large():
    M = np.random.default_rng(2).integers(-2, 3, (900, 7))
    plan = gi.Plan(K23)
    assert plan.workspace_bytes(M.shape) < 8 * 900**2 / 20
    assert plan(M) == ((M @ M.T) ** 3).sum()


def test_axes_of_the_result():
    stack = np.random.default_rng(3).integers(-3, 4, (2, 3, 4, 5))
    rows = stack.sum(axis=-1)
    assert gi.evaluate("ij", stack).tolist() == rows.sum(axis=-1).tolist()
    assert gi.evaluate(["ij", "ij,ik"], stack).shape == (2, 3, 2)
    assert gi.evaluate("ij->i", stack).tolist() == rows.tolist()
    assert gi.evaluate(["ij->j"], stack).shape == (2, 3, 1, 5)
    assert gi.evaluate(["ij->j", "ij,kl->j"], stack[0, 0]).shape == (2, 5)
    assert gi.evaluate("ij->i", gi.Ensemble(stack)).tolist() == rows.reshape(6, 4).tolist()
    assert gi.evaluate("v_i v_i", {"v": rows}).tolist() == (rows**2).sum(axis=-1).tolist()
    assert gi.evaluate("v_i->i", {"v": [1, 2]}).tolist() == [1, 2]


def test_dask_takes_rectangles_vectors_polynomials_and_a_free_index():
    da = pytest.importorskip("dask.array")
    integers = np.random.default_rng(4).integers
    named = {"W": integers(-3, 4, (2, 3, 4, 5)), "v": integers(-3, 4, (2, 3, 5))}
    lazy = {name: da.from_array(array, chunks=2) for name, array in named.items()}
    observables = ["W_ij v_j -> i", 2 * gi.Observable("W_ij->i") + 1]
    expected = [np.einsum("abij,abj->abi", named["W"], named["v"]), 2 * named["W"].sum(-1) + 1]
    values = gi.evaluate(observables, lazy)
    assert values.shape == (2, 3, 2, 4)
    assert values.compute().tolist() == np.stack(expected, axis=2).tolist()


@pytest.mark.parametrize(
    ("observables", "arrays", "message"),
    [
        ("ij,jk", np.ones((3, 4)), r"joins the .* of M \(.\) and the .* of M"),
        (["ij->i", "ij"], np.ones((3, 3)), "ij has no free index"),
        (["ij->i", "ij->j"], np.ones((3, 4)), "evaluate them apart"),
        (["v_i", "v_ij"], {"v": np.ones((3, 3))}, "v"),
        ("M_ij v_j", {"M": np.ones((3, 2)), "v": [1, np.inf]}, r"v has infinity at \[1\]"),
        (["ij->i", "ij,ij->i"], [[1, 1], [1e200, 1]], "ij,ij->i overflows"),
    ],
)
def test_bad_input(observables, arrays, message):
    with pytest.raises(gi.InputError, match=message):
        gi.evaluate(observables, arrays)


def test_declared_spaces_are_kept_to():
    with pytest.raises(gi.InputError, match="breaks the spaces"):
        gi.evaluate("ij,ji", np.ones((3, 3)), spaces=RECTANGLE)
    with pytest.raises(gi.InputError, match="moveaxis"):
        gi.evaluate("ij", np.ones((3, 3, 5)))
    assert gi.evaluate("ij", np.ones((3, 3, 5)), spaces=RECTANGLE).tolist() == [15] * 3


def test_sizes_for_a_plans_figures():
    plan = gi.Plan("v_i A_ij v_k A_kj")
    assert plan.flops({"A": (10, 7), "v": (10,)}) == 2 * 70 + 2 * 7
    assert plan.flops(10) == 2 * 100 + 2 * 10
    with pytest.raises(gi.InputError, match="size of v"):
        plan.flops({"A": (10, 7)})


@given(
    st.booleans().flatmap(lambda f: testing.graphs(spaces=SPACES, free=f)), testing.arrays(SPACES)
)
def test_the_strategies_keep_to_their_spaces(graph, named):
    assert gi.evaluate(graph, named, spaces=SPACES).tolist() == einsum(graph, named)
