"""Rectangles, vectors, a free index, leading axes and polynomials on the array back end."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
import sympy

import graphinv as gi
from graphinv.contraction.array_api import operations
from graphinv.contraction.planning import costs

TYPED = ["W_ij", "W_ij W_kj v_k", "W_ij W_il W_kj W_kl v_i", "v_i v_i W_jk", "v_i"]
FREE = ["W_ij -> i", "W_ij W_kj v_k -> i", "v_i -> i", "v_i W_jk W_jk v_l -> i"]
K33 = " ".join(f"W_{row}{column}" for row in "abc" for column in "ijk") + " v_a"


def integers(*shape):
    return np.random.default_rng(1).integers(-3, 4, shape)


@pytest.fixture(params=["exact", "torch", "jax.numpy"])
def convert(request):
    if request.param == "exact":
        return lambda array: np.array(array).astype(object)
    return pytest.importorskip(request.param).asarray


@pytest.mark.parametrize("case", ["rectangle", "matrix and vector", "two layers", "recurrent"])
@pytest.mark.parametrize("library", ["exact", "torch"])
def test_reference_values(reference, case, library):
    case = reference("typed")[case]
    arrays = {name: np.array(stack[0]) for name, stack in case["arrays"].items()}
    convert = pytest.importorskip("torch").asarray if library == "torch" else np.object_
    values = gi.evaluate(
        [row["text"] for row in case["observables"]],
        {name: convert(array) for name, array in arrays.items()},
    )
    assert values.tolist() == [row["value_on_first"] for row in case["observables"]]


def test_leading_axes_and_a_free_index(convert):
    W, v = integers(2, 3, 4, 5), integers(2, 3, 4)
    closed = W.sum((2, 3)), np.einsum("abij,abkj,abk->ab", W, W, v)
    at_nodes = W.sum(3), np.einsum("abij,abkj,abk->abi", W, W, v), v
    at_nodes += (np.einsum("abi,abjk,abjk,abl->abi", v, W, W, v),)
    arrays = {"W": convert(W), "v": convert(v)}
    assert gi.evaluate(TYPED[:2], arrays).tolist() == np.stack(closed, 2).tolist()
    assert gi.evaluate(FREE, arrays).tolist() == np.stack(at_nodes, 2).tolist()


def test_loops_run_over_their_own_axis(convert, monkeypatch):
    monkeypatch.setattr(operations, "CACHED_ENTRIES", 100)
    W, v = integers(2, 3, 5), integers(2, 3)
    expected = np.einsum("zai,zaj,zak,zbi,zbj,zbk,zci,zcj,zck,za->za", *[W] * 9, v, optimize=True)
    assert (
        gi.evaluate(f"{K33} -> a", {"W": convert(W), "v": convert(v)}).tolist() == expected.tolist()
    )


def test_a_tall_matrix_forms_no_large_product(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(costs, "_HARMLESS_ENTRIES", 1)
    W = integers(40, 3)
    gram = W @ W.T
    values = gi.evaluate(["ij,kj,il,kl", "ij,kj,il,kl,im,km"], torch.asarray(W))
    assert values.tolist() == [(gram**2).sum(), (gram**3).sum()]


def test_all_free_observables_equal_the_kernels():
    torch = pytest.importorskip("torch")
    clique = ",".join(map("".join, combinations("ijkl", 2))) + "->i"
    plan, stack = gi.Plan([*gi.observables(max_degree=3, free=1), clique]), integers(2, 3, 3)
    assert plan(torch.asarray(stack)).tolist() == plan(stack).tolist()


def test_polynomials(convert):
    M = integers(2, 3, 3)
    polynomial = 2 * gi.Observable("ij,ji") - gi.Observable("ii") + 1
    expected = 2 * np.einsum("zij,zji->z", M, M) - np.einsum("zii->z", M) + 1
    assert gi.evaluate(polynomial, convert(M)).tolist() == expected.tolist()


def test_exact_vectors_and_coefficients():
    arrays = {"W": [[Fraction(1, 2), 1, 0], [2, 0, Fraction(1, 3)]], "v": [Fraction(1, 5), 1]}
    assert gi.evaluate("W_ij v_i -> j", arrays).tolist() == [
        Fraction(21, 10),
        Fraction(1, 5),
        Fraction(1, 3),
    ]
    g = sympy.Symbol("g")
    assert gi.evaluate({"ij": g, "ii": Fraction(1, 3)}, sympy.eye(2)) == 2 * g + sympy.Rational(
        2, 3
    )


def test_gradients_reach_matrices_and_vectors():
    torch = pytest.importorskip("torch")
    W, v = (torch.tensor(integers(*s) / 3, requires_grad=True) for s in [(1, 2, 3), (1, 2)])
    for plan in (gi.Plan([*TYPED, K33]), gi.Plan(FREE)):
        assert torch.autograd.gradcheck(
            lambda W, v, plan=plan: plan({"W": W, "v": v}), (W, v), fast_mode=True
        )
