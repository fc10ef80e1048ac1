import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import graphinv as gi
from graphinv.testing import graphs, matrices

M = np.array([[1, 2], [3, 4]])
A, B = gi.Observable("ij,ij"), gi.Observable("ij,ji")  # 30 and 29 on M


def test_every_spelling_keeps_its_coefficients():
    for spelling in (2 * A - B + 1, {"ij,ij": 2, "ij,ji": -1, 1: 1}, "2 ij,ij - ij,ji + 1"):
        assert gi.evaluate(spelling, M) == 32
        assert gi.evaluate([B, spelling], [M, 2 * M]).tolist() == [[29, 32], [116, 125]]


@given(graphs(3), graphs(3), matrices(), st.integers(-3, 3))
def test_evaluation_keeps_sums_and_products(first, second, matrix, c):
    x, y = gi.evaluate([first, second], matrix)
    assert gi.evaluate((first + c) * (c * second - first), matrix) == (x + c) * (c * y - x)


def test_constants_alone_and_at_each_node():
    assert gi.evaluate([gi.Polynomial(3), A - A], [M, M]).tolist() == [[3, 0], [3, 0]]
    assert gi.evaluate(gi.Observable("ij->i") / 2 + 1, M).tolist() == [2.5, 4.5]


def test_a_fraction_of_a_whole_number_is_not_rounded_twice():
    assert 49 * (1 / 49) != 1
    assert gi.evaluate(A / 49, [[7]]) == 1


def test_exact_coefficients_stay_exact_on_exact_entries():
    third = [[Fraction(1, 3)]]
    assert type(gi.evaluate(0.5 * A, third)) is float
    assert gi.evaluate(A / 2, third) == Fraction(1, 18)
    assert gi.evaluate(A + 10**400, M.astype(object)) == 10**400 + 30


def test_symbols_need_exact_entries():
    g = sympy.Symbol("g")
    assert gi.evaluate(A + B * g, sympy.Matrix(M)) == 30 + 29 * g
    assert gi.evaluate(A * sympy.sqrt(2), M) == pytest.approx(30 * 2**0.5)
    with pytest.raises(gi.InputError, match="put numbers in place of its symbols"):
        gi.evaluate(A + B * g, M)


def test_symbols_are_refused_before_any_entry_is_read():
    with pytest.raises(gi.InputError, match="put numbers in place of its symbols"):
        gi.evaluate(A + B * sympy.Symbol("g"), M * np.nan)


def test_gradients_pass_through():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(M, dtype=torch.float32, requires_grad=True)
    value = gi.evaluate(A / 2 - B + 1, tensor)
    value.backward()
    assert (value.item(), value.dtype) == (-13, torch.float32)
    assert tensor.grad.tolist() == (M - 2 * M.T).tolist()


@pytest.mark.filterwarnings("error")
def test_a_sum_that_overflows_is_named():
    with pytest.raises(gi.InputError, match=r"1e\+308 ij,ij overflows"):
        gi.evaluate([B, 1e308 * A], M)


def test_plans_of_polynomials_pickle():
    assert pickle.loads(pickle.dumps(gi.Plan(A - B)))(M) == 1
