from fractions import Fraction
from itertools import permutations
from math import prod

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import graphinv as gi
import wick
from graphinv.testing import graphs
from tests.wick.isserlis import (
    FAMILY_PARAMETERS,
    family_model,
    isserlis,
    numeric,
    random_model,
    value,
)
from wick.model.bases import BASES

D, mu1, X2, X3 = (wick.symbols[name] for name in ("D", "mu1", "X2", "X3"))
FAMILIES = ["general", *FAMILY_PARAMETERS]


def test_closed_forms_and_numbers_match_the_reference(reference):
    data = reference("expectations")
    for case in data["cases"]:
        model, expected = wick.GaussianModel(case["D"], data["parameters"]), case["values"]
        closed = [numeric(f, model.substitutions()) for f in wick.formulas(list(expected))]
        assert closed == pytest.approx(list(expected.values()), rel=1e-9)
        assert model.expect(list(expected)) == pytest.approx(list(expected.values()), rel=1e-9)
        for text in list(expected)[::40]:
            assert value(wick.expectation(text), model) == pytest.approx(expected[text], rel=1e-9)


@given(graphs(7, min_degree=5, max_vertices=6), st.integers(2, 4))
def test_high_degrees_equal_isserlis(observable, size):
    model = random_model(size, seed=size)
    assert model.expect(observable) == pytest.approx(isserlis(model, observable), rel=1e-9)


@settings(max_examples=25)
@given(graphs(5, min_degree=2, names=("M", "N"), max_vertices=5))
def test_two_matrices_equal_isserlis(observable):
    model = random_model(4, names=("M", "N"))
    expected = pytest.approx(isserlis(model, observable), rel=1e-9)
    assert model.expect(observable) == expected
    for basis in BASES:
        (formula,) = wick.formulas(observable, basis=basis, names=("M", "N"))
        assert numeric(formula, model.substitutions(basis)) == expected


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=10)
@given(graphs(6, min_degree=3, max_vertices=5))
def test_the_three_bases_agree_in_every_family(family, observable):
    model = family_model(family, 5)
    expected = pytest.approx(isserlis(model, observable), rel=1e-8, abs=1e-8)
    for basis in BASES:
        (formula,) = wick.formulas(observable, basis=basis, family=family)
        assert numeric(formula, model.substitutions(basis)) == expected


def test_each_moment_predicts_itself():
    low = gi.observables(max_degree=2)
    found = wick.expectation(low, basis="moments")
    assert all(expression.is_Symbol for expression in found)
    assert len(set(found)) == 13


@pytest.mark.parametrize("basis", BASES)
def test_expressions_are_in_sympys_own_form_and_equal_their_text(basis):
    for formula in wick.formulas(gi.observables(max_degree=3)[::3], basis=basis):
        terms = sympy.Add.make_args(formula.expression)
        rebuilt = sympy.Add(*(sympy.Mul(*sympy.Mul.make_args(term)) for term in terms))
        assert formula.expression == rebuilt
    model, (formula,) = random_model(6), wick.formulas("ii,ij,jk", basis=basis)
    names = {symbol.name: symbol for symbol in formula.expression.free_symbols}
    parsed = sympy.parse_expr(formula.right_side(), names)
    assert value(parsed, model, basis) == pytest.approx(model.expect("ii,ij,jk"))


def test_coefficients_come_factored():
    expression = wick.expectation("ij,ij")
    assert expression.coeff(X2) == D * (D - 3) / 2
    assert expression.coeff(X3) == sympy.Mul(D - 1, D - 2, sympy.S.Half)


def test_names_that_sympy_owns_are_ordinary():
    model = random_model(4, names=("E", "I", "S"))
    text = "S_ij I_jk E_ki"
    assert value(wick.expectation(text), model) == pytest.approx(isserlis(model, text))


def test_a_long_cycle_counts_maps_by_genus():
    """In the orthogonal ensemble <tr M^10> is a known polynomial, led by a Catalan number."""
    cycle = gi.Observable.from_edges((v, (v + 1) % 10) for v in range(10))
    expression = wick.expectation(cycle, family="five")
    couplings = dict.fromkeys(FAMILY_PARAMETERS["five"], 0)
    couplings |= {"variance_symmetric": 1, "variance_diagonal": 2}
    found = sympy.Poly(expression.subs(couplings), D).all_coeffs()
    assert found == [42, 386, 2290, 7150, 12143, 8229, 0]


def test_cumulants_of_a_chi_square():
    variance, mean = wick.symbols["variance"], wick.symbols["mean"]
    third = wick.cumulant(["ij,ij"] * 3, family="iid")
    assert third == 8 * D**2 * variance**3 + 24 * D**2 * mean**2 * variance**2
    assert wick.cumulant(["ii", "ij", "ii"]) == 0


def test_the_second_cumulant_is_the_covariance():
    model, pair = random_model(5), ["ij,jk,ki", "ii,ij"]
    assert value(wick.cumulant(pair), model) == pytest.approx(model.covariance(pair)[0, 1])


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("observables", ["ij,jk,ki", "ii,ij,kk", ["ij,ji", "ii,ij"]])
def test_an_expansion_errs_by_its_remainder(observables, order):
    series = wick.large_d(observables, order=order, scaling={"XH": "1/2", "X3": -1})
    numbers = {name: Fraction(x) for name, x in random_model(5).parameters.items()}
    scaled = {name: x * D ** series.scaling[name] for name, x in numbers.items()}
    error = wick.cumulant(observables).subs(scaled) - series.expression.subs(numbers)
    near, far = (abs((error / D**series.remainder).subs(D, 10**k).evalf(20)) for k in (8, 16))
    assert far < 2 * near + 1e-9
    assert near < 1e3


def test_the_default_scaling_keeps_the_mean_and_is_stated():
    series = wick.large_d("ij,ij")
    assert series.expression == D**2 * mu1**2 + D**2 * X2 / 2 + D**2 * X3 / 2
    assert "mu1 -> D*mu1" in str(series)
    assert mu1 not in wick.large_d("ij,ij", scaling={"mu1": 0}).expression.free_symbols


@settings(max_examples=20)
@given(graphs(4, max_vertices=4))
def test_sums_over_distinct_indices(observable):
    model = random_model(4)
    expected = pytest.approx(isserlis(model, observable, distinct=True), rel=1e-9, abs=1e-9)
    assert model.expect(observable, distinct=True) == expected
    assert numeric(wick.formulas(observable, distinct=True)[0], model.substitutions()) == expected


def test_values_convert_both_ways():
    matrix, listed = np.arange(16.0).reshape(4, 4) ** 2 % 7, gi.observables(degree=2)
    off = matrix - np.diag(np.diag(matrix))
    assert wick.evaluate_distinct("ij,jk", matrix) == (off @ off).sum() - np.trace(off @ off)
    values = dict(zip(listed, gi.evaluate(listed, matrix), strict=True))
    converted = wick.to_distinct(values)
    assert list(converted.values()) == list(wick.evaluate_distinct(listed, matrix))
    assert wick.to_unrestricted(converted) == values
    with pytest.raises(gi.InputError, match="also needs the values of ii"):
        wick.to_distinct({"ij": 1.0})


def test_distinct_indices_never_meet_a_large_diagonal():
    matrices = np.random.default_rng(0).standard_normal((3, 4, 4)) + 1e8 * np.eye(4)
    M, N = matrices, matrices[::-1]
    triples = list(permutations(range(4), 3))
    expected = [
        sum(M[:, i, j] * N[:, j, k] * M[:, k, i] for i, j, k in triples),
        sum(M[:, i, i] * M[:, i, j] * M[:, j, k] for i, j, k in triples),
        np.zeros(3),
    ]
    found = wick.evaluate_distinct(["M_ij N_jk M_ki", "ii,ij,jk", "ij,kl,mm"], {"M": M, "N": N})
    assert pytest.approx(np.array(expected), rel=1e-12) == found.T


@pytest.mark.parametrize("family", ["five", "iid", "correlation"])
@pytest.mark.parametrize("D", [2, 3])
def test_a_family_has_its_own_couplings_where_the_deltas_are_dependent(family, D):
    model = family_model(family, D)
    (formula,) = wick.formulas("ij,kj,ki", basis="delta", family=family)
    expected = isserlis(model, gi.Observable("ij,kj,ki"))
    assert numeric(formula, model.substitutions("delta")) == pytest.approx(expected)


def test_the_contractions_of_a_square():
    steps = wick.contractions("ij,jk,kl,li")
    assert sorted(step.multiplicity for step in steps) == [1, 1, 2, 2, 4]


@settings(max_examples=15)
@given(graphs(5, names=("M", "N")))
def test_contractions_add_up(observable):
    model = random_model(5, names=("M", "N"))
    steps = wick.contractions(observable, names=model.names)
    total = sum(s.multiplicity * numeric(s.contribution, model.substitutions()) for s in steps)
    assert total == pytest.approx(model.expect(observable))


def test_latex_is_in_the_notation_of_the_literature():
    (formula,) = wick.formulas("ij,ik")
    assert r"{D (D - 1)}\, (\Lambda_{V_H}^{-1})_{22}" in formula.latex()
    assert r"(\Lambda_{V_H}^{-1})_{22}" in wick.latex(formula.expression)


@pytest.mark.parametrize("length", [13, 20, 200])
def test_hours_of_work_are_refused(length):
    with pytest.raises(gi.LimitError, match="limit"):
        wick.expectation(gi.Observable.from_edges((v, (v + 1) % length) for v in range(length)))


def test_a_high_degree_on_few_indices_is_no_work():
    model = wick.GaussianModel(3, {"mean": 0, "variance": 1}, "iid")
    assert model.expect("M_ij^40") == pytest.approx(9 * prod(range(1, 40, 2)))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"basis": "fourier"}, "no basis 'fourier'"),
        ({"family": "wishart"}, "no family 'wishart'"),
        ({"scaling": {"mu": 1}}, "no parameter 'mu'"),
        ({"scaling": {"mu1": "D"}}, "such as 1/2"),
        ({"order": -1}, "from 0"),
        ({"order": 101}, "limit of 100"),
    ],
)
def test_bad_choices_are_refused_before_the_derivation(keywords, message):
    with pytest.raises(gi.InputError, match=message):
        wick.large_d("ij^200", **keywords)  # Its own refusal would name the degree.


@pytest.mark.parametrize("keyword", ["familly", "interaction", "connected"])
@pytest.mark.parametrize("function", [wick.expectation, wick.large_d, wick.contractions])
def test_a_keyword_that_does_not_apply_lists_those_that_do(function, keyword):
    with pytest.raises(TypeError, match=f"'{keyword}'; .* family, "):
        function("ij", **{keyword: "ij,ij"})


@pytest.mark.parametrize("coefficient", [sympy.oo, sympy.nan, 1 / sympy.S.Zero])
def test_a_symbolic_coefficient_is_finite(coefficient):
    with pytest.raises(gi.InputError, match="finite"):
        wick.expectation({"ij": coefficient})
