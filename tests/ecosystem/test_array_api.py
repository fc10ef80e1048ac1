"""PyTorch, JAX and exact entries, against nested loops and the kernels."""

import math
import subprocess
import sys
import tracemalloc
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import graphinv as gi
from graphinv.contraction.array_api import operations
from graphinv.testing import graphs, matrices

A = [[1, 2], [3, 4]]
K4 = "ij,ik,il,jk,jl,kl"
K5, K6 = (gi.Observable.from_edges(combinations(range(size), 2)) for size in (5, 6))
MIXED = ["ii", "ij,ik", "ij,ij,ji", "ij,jk,ki", "ii,ij,jk,kl,li", "ij,kl,ll", K4, K4 + ",ii,lm"]


def by_nested_loops(observable, named):
    observable = gi.Observable(observable)
    D = len(next(iter(named.values())))
    return sum(
        math.prod(named[name][at[i]][at[j]] for i, j, name in observable.edges)
        for at in product(range(D), repeat=observable.vertex_count)
    )


def integers(*shape):
    return np.random.default_rng(0).integers(-3, 4, shape)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.fixture(params=["torch", "jax.numpy"])
def xp(request):
    return pytest.importorskip(request.param)


@given(st.lists(graphs(9, names="MN", max_vertices=5), min_size=1, max_size=4), matrices(3, 3))
def test_any_graphs_equal_nested_loops(observables, M):
    named = {"M": M.astype(int).astype(object), "N": integers(3, 3).astype(object)}
    expected = [by_nested_loops(observable, named) for observable in observables]
    assert gi.evaluate(observables, named).tolist() == expected


@settings(max_examples=25)
@given(st.lists(st.integers(0, 2), min_size=15, max_size=15))
def test_dense_graphs_nest_their_loops(choices):
    pairs = zip(combinations(range(6), 2), choices, strict=True)
    edges = [(i, j, "M") if choice else (j, i, "N") for (i, j), choice in pairs]
    observables = [gi.Observable.from_edges(edges[start:]) for start in (0, 2, 5)]
    named = dict(zip("MN", integers(2, 2, 2).astype(object), strict=True))
    assert gi.evaluate(observables, named).tolist() == [
        by_nested_loops(observable, named) for observable in observables
    ]


@pytest.mark.parametrize("entries", [1, 100, 1 << 19])
def test_blocks_of_any_size_give_the_same(entries, monkeypatch):
    monkeypatch.setattr(operations, "CACHED_ENTRIES", entries)
    stack, observables = integers(3, 3, 3).astype(object), [*MIXED, K5, K6]
    expected = [[by_nested_loops(o, {"M": M}) for o in observables] for M in stack]
    assert gi.evaluate(observables, stack).tolist() == expected


def test_all_to_degree_five_equal_the_kernels():
    observables, stack = gi.observables(max_degree=5), integers(2, 4, 4)
    assert (gi.evaluate(observables, stack.astype(object)) == gi.evaluate(observables, stack)).all()


def test_fractions_stay_exact():
    M = [[Fraction(1, 3), 2], [Fraction(-5, 7), Fraction(1, 2)]]
    N = [[1, Fraction(1, 11)], [np.int64(2**62), 0]]
    observables = [*MIXED, "M_ij N_ij^2", "N_ii M_jk"]
    values = gi.evaluate(observables, {"M": [M, N], "N": [N, M]})
    N[1][0] = 2**62
    for row, named in zip(values, [{"M": M, "N": N}, {"M": N, "N": M}], strict=True):
        assert row.tolist() == [by_nested_loops(observable, named) for observable in observables]
    assert {type(value) for value in values.flat} == {Fraction}


def test_python_integers_do_not_overflow():
    assert gi.evaluate("ij,ij", [[2**70 + 1]]) == (2**70 + 1) ** 2
    assert gi.evaluate("M_ij^1001", np.array([[3]], dtype=object)) == 3**1001
    path = gi.Observable.from_edges((i, i + 1) for i in range(60))
    assert gi.evaluate(path, np.array([[1, 1], [0, 1]], dtype=object)) == 62


def test_sympy_matrices():
    M = sympy.Matrix(2, 2, sympy.symbols("a:d"))
    assert sympy.expand(gi.evaluate("ij,jk,ki", M) - (M**3).trace()) == 0
    hilbert = sympy.Matrix(3, 3, lambda i, j: sympy.Rational(1, i + j + 1))
    values = gi.evaluate("ij,ji", [hilbert, 2 * hilbert])
    assert values.tolist() == [(hilbert**2).trace(), 4 * (hilbert**2).trace()]
    assert isinstance(values[0], sympy.Rational)


@pytest.mark.parametrize("entry", ["2", None, float("nan"), sympy.nan, -sympy.oo, 1j, [1]])
def test_entries_that_are_no_numbers(entry):
    stack = np.full((2, 2, 2), Fraction(1, 2))
    stack[1, 0, 1] = entry
    with pytest.raises(gi.InputError, match=r"matrix 1 has .* at \[0, 1\]"):
        gi.evaluate("ij,ij", stack)


def test_k4_needs_no_more_than_a_few_matrices(monkeypatch):
    monkeypatch.setattr(operations, "CACHED_ENTRIES", 1)
    plan, ones = gi.Plan(K4), np.ones((32, 32), dtype=object)
    plan(ones[:2, :2])
    tracemalloc.start()
    assert plan(ones) == 32**4
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * ones.nbytes


def test_numba_stays_unloaded():
    code = "import sys, graphinv; print(graphinv.evaluate('ii', [[2**70]]), 'numba' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == f"{2**70} False\n"


def test_values_and_shapes_are_those_of_numpy(xp):
    stack = integers(2, 3, 3)
    for observables, data in [([*MIXED, K5], stack), ("ij", stack[0]), (["ij"], stack[0])]:
        values = gi.evaluate(observables, xp.asarray(data))
        assert type(values) is type(xp.asarray(data))
        np.testing.assert_array_equal(values, gi.evaluate(observables, data))
        assert tuple(values.shape) == np.shape(gi.evaluate(observables, data))
    assert tuple(gi.evaluate([], xp.asarray(stack)).shape) == (2, 0)


def test_lists_and_mappings(xp):
    assert gi.evaluate("ij,ik", [xp.asarray(A), 2 * xp.asarray(A)]).tolist() == [58, 232]
    assert gi.evaluate("ij,ik", [np.array(A), 2 * xp.asarray(A)]).tolist() == [58, 232]
    assert gi.evaluate("M_ij N_ij", {"N": np.eye(2), "M": xp.asarray(A), "P": None}) == 5


def test_narrow_types_are_widened(xp):
    assert gi.evaluate("ij,ij", xp.full((2, 2), 200, dtype=xp.uint8)) == 160000
    assert gi.evaluate("ij,ij", xp.full((2, 2), 300, dtype=xp.float16)) == 360000
    assert gi.evaluate("ij,ij", xp.full((2, 2), 3, dtype=xp.bfloat16)).dtype == xp.float32
    assert gi.evaluate("ij", xp.ones((2, 2), dtype=xp.bool)) == 4


@pytest.mark.parametrize(
    ("observable", "data"),
    [
        ("ii", np.ones((2, 3))),
        ("ij", np.ones((0, 2, 2))),
        ("ij", np.ones((2, 2, 3))),
        ("ij", np.ones((2, 2), np.complex64)),
        ("N_ij", np.ones((2, 2))),
        ("ii", np.array([A, [[1, np.nan], [0, 1]]])),
        (gi.Observable.from_edges(combinations(range(9), 2)), np.ones((100, 100))),
    ],
)
def test_errors_are_those_of_numpy(xp, observable, data):
    with pytest.raises(gi.InputError) as expected:
        gi.evaluate(observable, data)
    with pytest.raises(type(expected.value)) as raised:
        gi.evaluate(observable, xp.asarray(data))
    assert str(raised.value) == str(expected.value)


def test_other_mistakes(xp):
    with pytest.raises(gi.InputError, match="ij,ij overflows float32 on the matrix"):
        gi.evaluate(["ij", "ij,ij"], xp.full((2, 2), 1e30, dtype=xp.float32))
    with pytest.raises(gi.InputError, match="ragged"):
        gi.evaluate("ij", [xp.ones((2, 2)), xp.ones((3, 3))])
    with pytest.raises(gi.InputError, match="expected one kind"):
        gi.evaluate("M_ij N_ij", {"M": xp.ones((2, 2)), "N": sympy.eye(2)})


def test_torch_integers_get_float64(torch):
    assert gi.evaluate("ij,ij", torch.full((2, 2), 2**32)).item() == 2.0**66


def test_autocast_does_not_narrow(torch):
    with torch.autocast("cpu", dtype=torch.float16):
        assert gi.evaluate("ij,jk,ki", torch.full((2, 2), 256.0)) == 2**27


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_torch_gradcheck(torch):
    stack = torch.tensor(integers(2, 3, 3) / 3, requires_grad=True)
    assert torch.autograd.gradcheck(gi.Plan(gi.observables(max_degree=4)), stack, fast_mode=True)
    plan = gi.Plan([*MIXED, K5])
    assert torch.autograd.gradcheck(plan, stack, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(plan, stack, fast_mode=True)


def test_torch_func(torch):
    stack = torch.tensor(integers(2, 3, 3) / 3, requires_grad=True)
    plan = gi.Plan(K4)
    (expected,) = torch.autograd.grad(plan(stack).sum(), stack)
    torch.testing.assert_close(torch.func.vmap(torch.func.grad(plan))(stack), expected)


def test_torch_chunks_and_loop_blocks(torch, monkeypatch):
    stack = torch.tensor(integers(3, 5, 5) / 3, requires_grad=True)
    plan = gi.Plan(MIXED)
    expected = torch.autograd.grad(plan(stack).sum(), stack)
    monkeypatch.setattr(operations, "CACHED_ENTRIES", 60)
    torch.testing.assert_close(torch.autograd.grad(plan(stack).sum(), stack), expected)


def test_torch_saves_no_loop_for_the_backward_pass(torch):
    saved = {}
    matrix = torch.ones(40, 40, requires_grad=True)

    def pack(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        assert gi.evaluate(K4, matrix) == 40**4
    assert sum(tensor.untyped_storage().nbytes() for tensor in saved.values()) < 3 * matrix.nbytes


def test_nothing_leaves_the_device(torch):
    stack = torch.empty(5, 7, 7, device="meta", requires_grad=True)
    values = gi.evaluate([*MIXED, K5], stack)
    values.sum().backward()
    assert (values.device.type, values.shape, stack.grad.device.type) == ("meta", (5, 9), "meta")
    with pytest.raises(gi.InputError, match="cpu and meta"):
        gi.evaluate("M_ij N_ij", {"M": stack, "N": torch.ones(5, 7, 7)})


def test_jax_jit_grad_and_vmap(jax, monkeypatch):
    monkeypatch.setattr(operations, "CACHED_ENTRIES", 60)
    stack = integers(2, 5, 5)
    plan = gi.Plan(["ij,jk,ki", K4])
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(lambda M: plan(M).sum())))(1.0 * stack)
    np.testing.assert_array_equal(values, plan(stack).sum(axis=1))
    # A step of 1e-9 in exact arithmetic gives the derivative to nine digits.
    step = Fraction(1, 10**9) * np.eye(25, dtype=object).reshape(25, 5, 5)
    for M, gradient in zip(stack.astype(object), gradients, strict=True):
        slopes = (plan(M + step).sum(axis=1) - plan(M).sum()) * 10**9
        np.testing.assert_allclose(np.ravel(gradient), slopes.astype(float), atol=1e-3)
