import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import graphinv as gi
import wick
from graphinv.graphs import as_observables
from graphinv.testing import graphs

A, B = gi.Observable("ij,ij"), gi.Observable("ij,ji")
exact = st.integers(-5, 5) | st.fractions(-3, 3, max_denominator=7)


def polynomials(coefficients=exact):
    terms = st.just(1) | graphs(3, names=("M", "N"))
    return st.dictionaries(terms, coefficients, max_size=3).map(gi.Polynomial)


@given(polynomials(), polynomials(), polynomials())
def test_ring_laws(p, q, r):
    assert p * (q + r) == q * p + p * r
    assert (p - q) * (p + q) == p**2 - q**2
    assert p - p == 0
    assert hash(p + q - q) == hash(p)


@given(polynomials(exact | st.floats(allow_nan=False, allow_infinity=False)))
def test_text_and_pickles_read_back(p):
    assert gi.Polynomial(str(p)) == pickle.loads(pickle.dumps(p)) == p


def test_it_is_a_mapping():
    p = 2 * A - B + 1
    assert p == {A: 2, B: -1, 1: 1} == gi.Polynomial("2*ab,ab - ij,ji + 1")
    assert p != {A: 2, B: -1}
    assert (p[A], p["ab,ba"], p[1], len(p), p.degree) == (2, -1, 1, 3, 2)
    assert "ii" not in p
    assert as_observables({"ij,ij": 2, "ij,ji": -1, "1": 1}) == ((p,), True)
    assert type(A * B) is type(A**2) is gi.Observable
    assert np.float64(0.5) * A == A / 2 == {A: Fraction(1, 2)}
    assert A + B - B == A


def test_symbolic_coefficients_and_latex():
    g = sympy.Symbol("g")
    p = (g + 1) * A - g * (B + 0) + Fraction(1, 3)
    assert p == {A: g + 1, B: -g, 1: Fraction(1, 3)}
    assert str(p) == "1/3 + (g + 1) ij,ij - (g) ij,ji"
    assert p.latex() == (
        r"\frac{1}{3} + \left(g + 1\right) \sum_{i,j} M_{ij}^{2} - g \sum_{i,j} M_{ij} M_{ji}"
    )


def test_free_terms_read_back():
    p = gi.Polynomial("ij->i - 1e-3 ii->i")
    assert p == {"ij->i": 1, "ii->i": -0.001} == gi.Polynomial(str(p))


@pytest.mark.parametrize(
    "given",
    ["ii +", "1/0 ii", "1e999 ii", "g ii", "ii + ii->i", "2 * -ii", {"ii": "2"}, {"ii": np.nan}],
    ids=str,
)
def test_bad_polynomials(given):
    with pytest.raises(gi.InputError):
        gi.Polynomial(given)


def test_huge_powers_are_refused():
    with pytest.raises(gi.LimitError):
        sum(gi.observables(3)) ** 12


def test_distinct_sums_merge_only_indices_of_one_space():
    W, v = np.arange(12.0).reshape(3, 4) ** 2, np.array([1.0, -2, 3, 5])
    pairs = [(j, k) for j in range(4) for k in range(4) if j != k]
    at_rows = [sum(W[i, j] * v[k] for j, k in pairs) for i in range(3)]
    arrays, spaces = {"W": W, "v": v}, "W(row,column) v(column)"
    assert wick.evaluate_distinct("W_ij v_k->i", arrays, spaces=spaces).tolist() == at_rows
    assert wick.evaluate_distinct("ij,jk->i", np.ones((2, 2))).tolist() == [0, 0]
    assert wick.evaluate_distinct("2 W_ij v_k + 1", arrays, spaces=spaces) == 2 * sum(at_rows) + 1
    assert gi.evaluate(wick.in_unrestricted_sums("W_ij v_k", spaces=spaces), arrays) == sum(at_rows)


def test_sympys_numbers_print_and_parse_back():
    polynomial = gi.Polynomial(
        {1: sympy.Rational(-1, 2), "ii": sympy.Integer(3), "ij": sympy.Float(-2.5)}
    )
    assert gi.Polynomial(str(polynomial)) == gi.Polynomial("-1/2 + 3 ii - 2.5 ij")
    assert polynomial.latex().startswith(r"-\frac{1}{2} + 3 \sum_{i} M_{ii} - 2.5")


def test_long_sums_and_their_squares():
    graphs = gi.observables(max_degree=3)
    total = sum(reversed(graphs))
    assert list(total) == graphs
    assert total - total + "v_i->i" == {"v_i->i": 1}
    with pytest.raises(gi.InputError, match="as a vector"):
        gi.evaluate(total + "M_i", np.eye(2))
    wide = sum(gi.observables(max_degree=4)[:170])
    assert sum((wide**2).values()) == 170**2
