"""The engine and the closed forms for rectangles, vectors and several spaces."""

from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import graphinv as gi
import wick
from tests.wick.isserlis import TYPED, numeric, typed_case, typed_graphs, value
from wick.model.bases import BASES

S = wick.symbols
LAYERS = TYPED["layers"][0]


def test_expectations_match_the_reference(reference):
    for case in (case for case in reference("typed").values() if "arrays" in case):
        arrays = {name: np.array(stack) for name, stack in case["arrays"].items()}
        model = wick.fit(arrays, spaces=case["spaces"])
        texts = [row["text"] for row in case["observables"]]
        expected = pytest.approx([row["expectation"] for row in case["observables"]], rel=1e-9)
        assert model.expect(texts) == expected
        formulas = wick.formulas(texts, spaces=case["spaces"])
        assert [numeric(formula, model.substitutions()) for formula in formulas] == expected
        assert [value(formula.expression, model) for formula in formulas] == expected


@pytest.mark.parametrize("case", TYPED)
@settings(max_examples=10)
@given(data=st.data())
def test_numbers_bases_and_steps_equal_isserlis(case, data):
    spaces, model, dense = typed_case(case)
    graph = data.draw(typed_graphs(spaces, 5))
    expected = pytest.approx(dense.expect(graph), rel=1e-8, abs=1e-8)
    assert model.expect(graph) == expected
    for basis in BASES:
        (formula,) = wick.formulas(graph, spaces=spaces, basis=basis)
        assert numeric(formula, model.substitutions(basis)) == expected
    steps, numbers = wick.contractions(graph, spaces=spaces), model.substitutions()
    assert sum(s.multiplicity * numeric(s.contribution, numbers) for s in steps) == expected


@pytest.mark.parametrize("case", TYPED)
@settings(max_examples=4)
@given(data=st.data())
def test_covariances_equal_isserlis(case, data):
    spaces, model, dense = typed_case(case)
    A, B = (data.draw(typed_graphs(spaces, 3, vertices=2)) for _ in range(2))
    expected = pytest.approx(dense.expect(A * B) - dense.expect(A) * dense.expect(B), abs=1e-8)
    assert model.covariance([A, B])[0, 1] == expected
    assert model.cumulant([A, B]) == expected
    assert value(wick.cumulant([A, B], spaces=spaces), model) == expected


def test_independent_rectangles_have_the_moments_of_wishart():
    n, p, variance = S["D_row"], S["D_column"], S["variance"]
    second, third = wick.expectation(
        ["ij,kj,kl,il", "ij,kj,kl,ml,mn,in"], spaces="M(row,column)", family="iid", zero="mean"
    )
    assert second == n * p * (n + p + 1) * variance**2
    assert third == n * p * (n**2 + p**2 + 3 * n * p + 3 * n + 3 * p + 4) * variance**3


def test_only_indices_of_one_space_can_coincide():
    spaces, model, _ = typed_case("rectangle")
    expected = model.expect("ij,kj") - model.expect("ij,ij")
    assert model.expect("ij,kj", distinct=True) == pytest.approx(expected)
    assert value(wick.expectation("ij,kj", spaces=spaces, distinct=True), model) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("basis", BASES)
def test_each_variable_has_its_own_latex_and_the_text_parses_back(basis):
    spaces, model, _ = typed_case("layers")
    variables = sorted(model.substitutions(basis))
    assert len({wick.latex(S[name]) for name in variables}) == len(variables)
    (formula,) = wick.formulas("B_ij A_jk b_j", spaces=spaces, basis=basis)
    parsed = sympy.parse_expr(formula.right_side(), {name: S[name] for name in variables})
    assert value(parsed, model, basis) == pytest.approx(model.expect("B_ij A_jk b_j"))


@pytest.mark.parametrize("order", [0, 2])
@pytest.mark.parametrize("text", ["A_ij A_kj b_k", "B_ij A_jk B_il A_lk"])
def test_an_expansion_in_several_sizes_errs_by_its_remainder(text, order):
    spaces, model, _ = typed_case("layers")
    series, exact = (
        wick.large_d(text, spaces=spaces, order=order),
        wick.expectation(text, spaces=spaces),
    )
    numbers = {S[name]: sympy.Rational(Fraction(x)) for name, x in model.parameters.items()}
    errors = []
    for D in (10**8, 10**16):
        hidden, inputs, outputs = (sympy.Integer(ratio * D) for ratio in (4, 1, 9))
        sizes = {S["D_hidden"]: hidden, S["D_in"]: inputs, S["D_out"]: outputs}
        entries = {"mu1_A": hidden * inputs, "mu1_b": hidden, "mu1_B": hidden * outputs}
        scaled = numbers | {S[x]: numbers[S[x]] * sympy.sqrt(n) for x, n in entries.items()}
        error = exact.xreplace(scaled | sizes) - series.expression.xreplace(numbers | sizes)
        errors.append(abs(error.evalf(30)) / sympy.Integer(D) ** series.remainder)
    assert errors[1] < 2 * errors[0] + 1e-9
    assert "D_hidden, D_in, D_out of order D" in str(series)


def test_a_leading_coefficient_may_be_a_sum_of_sizes():
    n, p = S["D_row"], S["D_column"]
    series = wick.large_d("ij,kj,kl,il", spaces="M(row,column)", family="iid", zero="mean")
    assert series.expression == sympy.expand(n * p * (n + p) * S["variance"] ** 2)


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("ij,jk,ki->i", {}, "free index"),
        ("v_i M_ij", {}, "uses? v as a vector"),
        ("A_ij A_jk", {"spaces": LAYERS}, "breaks the spaces"),
        ("C_ij", {"spaces": LAYERS}, "do not declare"),
        ("A_ij", {"spaces": LAYERS, "family": "five"}, "general and iid"),
    ],
)
def test_what_does_not_fit_is_refused(text, keywords, message):
    with pytest.raises(gi.InputError, match=message):
        wick.expectation(text, **keywords)
