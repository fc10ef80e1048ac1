import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphinv as gi
from graphinv.contraction.cpu import runner, tape
from graphinv.contraction.planning.contraction import contraction_of
from graphinv.testing import graphs, matrices

K4 = "ij,ik,il,jk,jl,kl"
DENSE = [
    K4,
    "ij,jk,ki,il,lj,kl,kl,ii,jm",
    "ij,ik,il,im,jk,jl,jm,kl,km,lm",
    "ia,ib,ic,ja,jb,cj,ka,bk,kc",
    "ij,ik,il,jk,jl,kl,la,ab,ac,ad,bc,db,cd",
    "ij,ik,il,jk,jl,kl,ia,ib,ic,ab,bc,ca",
    "ij,ik,il,jk,jl,ka,ab,bl,aa",
]


def nested_loops(graph, named):
    size = len(next(iter(named.values())))
    edges = gi.Observable(graph).edges
    return sum(
        math.prod(named[name][index[row]][index[column]] for row, column, name in edges)
        for index in itertools.product(range(size), repeat=gi.Observable(graph).vertex_count)
    )


def einsum(graph, named):
    edges = gi.Observable(graph).edges
    operands = [item for row, column, name in edges for item in (named[name], [row, column])]
    return np.einsum(*operands, [], optimize="greedy")


def test_reference_values_exactly(reference):
    expected = reference("values")
    named = {"M": expected["M"], "N": expected["N"]}
    assert gi.evaluate(list(expected["values"]), named).tolist() == list(
        expected["values"].values()
    )
    assert {text: gi.evaluate(text, named) for text in expected["values"]} == expected["values"]


@given(st.lists(graphs(8, names="MN", max_vertices=5), min_size=1, max_size=6), st.data())
def test_agreement_with_nested_loops(observables, data):
    M = data.draw(matrices(max_size=3))
    named = {"M": M, "N": data.draw(matrices(len(M), len(M)))}
    assert gi.evaluate(observables, named).tolist() == [nested_loops(o, named) for o in observables]


@given(graphs(6), matrices(max_size=11, max_entry=2), st.randoms())
def test_permutation_invariance(graph, M, chance):
    order = chance.sample(range(len(M)), len(M))
    assert gi.evaluate(graph, M[np.ix_(order, order)]) == gi.evaluate(graph, M)


@given(graphs(3), graphs(3), matrices())
def test_a_disjoint_union_is_a_product(first, second, M):
    assert gi.evaluate(first * second, M) == gi.evaluate(first, M) * gi.evaluate(second, M)


@given(graphs(6), matrices())
def test_reversing_edges_is_transposing(graph, M):
    assert gi.evaluate(graph.transpose(), M) == gi.evaluate(graph, M.T)


@given(graphs(5), matrices(), st.integers(-3, 3))
def test_homogeneity(graph, M, scale):
    assert gi.evaluate(graph, scale * M) == scale**graph.degree * gi.evaluate(graph, M)


def test_graphs_that_need_loops_alone_and_together():
    named = {"M": np.random.default_rng(0).integers(-2, 3, (3, 3)).tolist()}
    expected = [nested_loops(graph, named) for graph in DENSE]
    assert gi.evaluate(DENSE, named).tolist() == expected
    assert [gi.evaluate(graph, named) for graph in DENSE] == expected


@pytest.mark.parametrize("seed", range(6))
def test_many_dense_graphs_share_one_plan(seed):
    chance = random.Random(seed)
    observables = [
        gi.Observable.from_edges(
            (*chance.choices(range(6), k=2), chance.choice("MMN"))
            for _ in range(chance.randint(6, 17))
        )
        for _ in range(40)
    ]
    named = dict(zip("MN", np.random.default_rng(seed).integers(-1, 3, (2, 4, 4)), strict=True))
    assert gi.evaluate(observables, named).tolist() == [einsum(o, named) for o in observables]


def test_every_graph_to_degree_six():
    observables = gi.observables(max_degree=6, connected=True)
    named = {"M": np.random.default_rng(1).integers(-3, 4, (3, 3))}
    assert gi.evaluate(observables, named).tolist() == [einsum(o, named) for o in observables]


@pytest.mark.parametrize("D", [1, 2, 4, 7, 8, 9, 15, 16, 17, 24, 33, 41])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sizes_around_the_vector_width(D, dtype):
    observables = [*gi.observables(max_degree=4, connected=True), K4, "ij,jk,kl,lm,im,jj,ll"]
    stack = np.random.default_rng(D).integers(-3, 4, (2, D, D))
    values = gi.evaluate(observables, stack.astype(dtype))
    assert values[1].tolist() == [einsum(o, {"M": stack[1]}) for o in observables]


@pytest.mark.parametrize("workers", [1, 2, 3])
@pytest.mark.parametrize("largest_own_product", [0, 1024])
def test_teams_and_blas_give_the_same_values(monkeypatch, workers, largest_own_product):
    monkeypatch.setattr(tape, "LARGEST_OWN_OPERAND", largest_own_product**2)
    monkeypatch.setattr(runner, "_ROWS_PER_MEMBER", 2)
    contraction_of.cache_clear()
    observables = [*gi.observables(5, connected=True)[::5], K4, "ii,ij,jj,jk,kk,ki", "ij,ik,lj,lk"]
    named = {"M": np.random.default_rng(2).integers(-3, 4, (37, 37))}
    assert gi.evaluate(observables, named, workers).tolist() == [
        einsum(o, named) for o in observables
    ]


def test_a_large_matrix():
    M = np.random.default_rng(3).integers(-2, 3, (1030, 1030)).astype(float)
    values = gi.evaluate(["ij,jk,ki", "ij,kj,kl,il", "ij,jk,kl"], M)
    assert values.tolist() == [np.sum(M @ M * M.T), np.sum((M @ M.T) ** 2), M.sum(0) @ M @ M.sum(1)]


def test_long_and_thick_graphs():
    def path(length):
        return gi.Observable.from_edges((i, i + 1) for i in range(length))

    def cycle(length):
        return gi.Observable.from_edges((i, (i + 1) % length) for i in range(length))

    assert gi.evaluate([path(60), path(1500)], [[1, 1], [0, 1]]).tolist() == [62, 1502]
    assert gi.evaluate("M_ij^70", [[1, -1], [0, 1]]) == 3
    assert gi.evaluate(cycle(8), np.eye(100)) == 100
    assert gi.evaluate(cycle(60), [[1, 1], [1, 0]]) == 3461452808002  # The 60th Lucas number.


def test_k4_needs_no_large_intermediate():
    plan = gi.Plan(K4)
    assert plan(np.ones((50, 100, 100))).tolist() == [1e8] * 50
    assert plan.workspace_bytes(100) < 1e6


def test_rounding_error_is_comparable_to_einsum():
    observables = gi.observables(max_degree=4, connected=True)
    whole = np.random.default_rng(4).integers(-(2**40), 2**40, (24, 24))
    exact = np.array([float(einsum(o, {"M": whole.astype(object)})) for o in observables])
    scale = gi.evaluate(observables, np.abs(whole))
    ours = np.abs(gi.evaluate(observables, whole) - exact) / scale
    theirs = np.abs([einsum(o, {"M": whole.astype(float)}) for o in observables] - exact) / scale
    assert 0 < ours.mean() < 2 * theirs.mean()
    assert ours.max() < 1e-15


@pytest.mark.parametrize("D", [6, 50])
def test_the_same_bits_for_any_workers_and_chunks(D):
    plan = gi.Plan(gi.observables(max_degree=4))
    stack = np.random.default_rng(5).normal(size=(6000 // D, D, D))
    expected = plan(stack, workers=1).tobytes()
    assert all(plan(stack, workers=workers).tobytes() == expected for workers in (2, 5))
    for size in (1, 7):
        chunks = [plan(stack[start : start + size]) for start in range(0, len(stack), size)]
        assert np.concatenate(chunks).tobytes() == expected


@pytest.mark.parametrize("D", [3, 8, 9, 16, 21, 37, 70])
@pytest.mark.parametrize("dtypes", [(float, float), (np.float32, np.float32), (float, np.float32)])
def test_trees_read_the_callers_rows_in_each_sweep(D, dtypes):
    trees = ["ij,kj", "ii,ij,ij,jk,kl", "M_ij^3 N_ij N_kj M_kl", "M_ij N_ji M_ik", "M_ij N_jj N_ii"]
    M, N = np.random.default_rng(D).integers(-3, 4, (2, 3, D, D))
    named = {"M": M.astype(dtypes[0]), "N": N.astype(dtypes[1])}
    expected = [[einsum(tree, {"M": M[i], "N": N[i]}) for tree in trees] for i in range(3)]
    assert gi.evaluate(trees, named).tolist() == expected
    assert np.transpose([gi.evaluate(tree, named) for tree in trees]).tolist() == expected
