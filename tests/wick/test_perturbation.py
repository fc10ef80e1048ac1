"""Polynomials, exact cumulants, series and identities."""

from fractions import Fraction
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
    TYPED,
    Dense,
    numeric,
    random_model,
    typed_case,
    typed_graphs,
    value,
)
from wick.engine import batches, limits
from wick.engine.builder import expectations
from wick.model import residues
from wick.model.normal_ordering import normal_ordering
from wick.symbolic.closed_forms import basis_for
from wick.symbolic.derivation import theory_of

D, variance, g = wick.symbols["D"], wick.symbols["variance"], sympy.Symbol("g", positive=True)
NORM, QUARTIC = gi.Observable("ij,ij"), gi.Observable("ij,kj,kl,il")
MIXED = 3 - gi.Observable("ii") / 3 + 0.5 * NORM - 2 * gi.Observable("ij,jk,ki")
UNIT = {"mean": 0, "variance": 1}


def cycle(length, names="M"):
    edges = ((v, (v + 1) % length, names[v % len(names)]) for v in range(length))
    return gi.Observable.from_edges(edges)


@pytest.mark.parametrize("given", [MIXED, dict(MIXED), str(MIXED)])
def test_a_polynomial_has_one_expectation(given):
    model = random_model(4)
    expected = pytest.approx(Dense.of(model).series(MIXED, 0, 0)[0])
    assert model.expect(given) == expected
    assert value(wick.expectation(given), model) == expected
    steps, numbers = wick.contractions(given), model.substitutions()
    assert sum(s.multiplicity * numeric(s.contribution, numbers) for s in steps) == expected


def test_constants_and_zero_are_polynomials():
    model, listed = random_model(4), [gi.Polynomial(0), gi.Polynomial(Fraction(5, 2)), MIXED]
    assert list(model.expect(listed[:2])) == [0, 2.5]
    assert wick.expectation(listed[:2]) == [0, sympy.Rational(5, 2)]
    assert model.cumulant(listed[1:]) == 0
    assert wick.cumulant(listed[1:]) == 0
    spread = model.expect(MIXED**2) - model.expect(MIXED) ** 2
    assert model.covariance(listed) == pytest.approx(np.diag([0, 0, spread]))


def test_the_variances_of_polynomials_in_floats_are_the_exact_ones():
    model, listed = random_model(4), (MIXED, gi.Polynomial(1), NORM - "ij,ji")
    ordering = normal_ordering(listed, model.spaces)
    floats = model.parametrisation.couplings(np.array([model.values] * 2))
    found = ordering.variances(floats, ordering.coefficients(floats), ordering.overlaps(floats))
    assert found[:, 1] == pytest.approx([model.cumulant([P, P]) for P in listed])


@pytest.mark.parametrize("unit", [1, 1e-30, 1e30])
@pytest.mark.parametrize("room", [1, 1 << 24])
def test_residues_give_the_nearest_floats_to_the_fractions(unit, room, monkeypatch):
    monkeypatch.setattr(residues, "_MAX_VALUES", room)
    own = random_model(4).parametrisation
    model = wick.GaussianModel.from_values(random_model(4).values * unit**own.degrees, own)
    # The last has the largest prime that would do for its denominator.
    listed = (MIXED, gi.Polynomial(1), NORM - "ij,ji", NORM * Fraction(-1, 2097143))
    ordering, exact = normal_ordering(listed, model.spaces), own.exact_couplings(model.values)
    edges = 2 * int(ordering.degrees.max())
    modular = residues.Residues.of(exact, edges, 2 * [ordering.weights])
    v = ordering.coefficients(modular)
    assert modular.floats(v).tolist() == list(map(float, ordering.coefficients(exact)))
    variances = modular.floats(ordering.variances(modular, v, ordering.overlaps(modular)))
    assert variances.tolist() == [model.cumulant([P, P]) for P in listed]


@pytest.mark.parametrize(
    "coefficient",
    [g, g / D, (g + 1) ** 2, 1 / variance, sympy.sqrt(2 * D - 2), sympy.exp(g) / (D**2 - 1) - 0.25],
)
def test_symbolic_coefficients_are_kept(coefficient):
    P = coefficient * NORM + "ij,ji"
    norm, crossed = wick.expectation([NORM, "ij,ji"], family="iid")
    (formula,) = wick.formulas(P, family="iid")
    point = {g: 0.7, D: 5, variance: 1.3, wick.symbols["mean"]: 0.4}
    expected = pytest.approx(float((coefficient * norm + crossed).subs(point)))
    assert float(formula.expression.subs(point)) == expected
    parsed = sympy.parse_expr(formula.right_side(), {symbol.name: symbol for symbol in point})
    assert float(parsed.subs(point)) == expected


def test_a_coefficient_takes_part_in_the_expansion():
    series = wick.large_d(g * QUARTIC / D**3 + NORM / D**3, family="iid", zero="mean")
    assert series.expression == 2 * g * variance**2
    root = sympy.sqrt(wick.symbols["X2"])
    assert wick.large_d(root * NORM, keep="X2").expression == D**2 * root**3 / 2
    with pytest.raises(gi.InputError, match="no expansion"):
        wick.large_d(sympy.log(D) * NORM)


def test_a_cumulant_keeps_its_digits_at_large_d():
    parameters = random_model(5).parameters | {"mu1": 2000.0}
    model, triangles = wick.GaussianModel(2000, parameters), ["ij,jk,ki"] * 3
    assert model.cumulant(triangles) == pytest.approx(
        value(wick.cumulant(triangles), model), rel=1e-12
    )


def test_the_cumulants_of_a_chi_square_to_high_order():
    model = wick.GaussianModel(3, UNIT, "iid")
    assert model.cumulant([NORM] * 10) == 9 * 2**9 * prod(range(1, 10))
    assert list(model.series(NORM, NORM, order=8)) == [9 * (-2) ** k for k in range(9)]


def test_known_series():
    entries = wick.series(NORM, "ij,ij,ij,ij", order=3, family="iid", zero="mean")
    assert [c.subs(variance, 1) for c in entries] == [D**2 * c for c in (1, -12, 384, -19008)]
    model, expected = wick.GaussianModel(2, UNIT, "iid"), [4, -80, 3904, -274688]
    assert list(model.series(NORM, QUARTIC, order=3)) == expected
    closed = wick.series([NORM, "ii"], QUARTIC, order=3, family="iid", zero="mean")
    assert [[c.subs({variance: 1, D: 2}) for c in row] for row in closed] == [expected, [0] * 4]


@pytest.mark.parametrize(
    ("size", "observable", "interaction", "order"),
    [(2, NORM, QUARTIC, 3), (2, MIXED, MIXED, 2), (3, "ij,ji", "ij,jk,ki - 2 ii,ij", 2)],
)
def test_series_equal_the_expansion_of_the_polynomials(size, observable, interaction, order):
    model = random_model(size)
    expected = Dense.of(model).series(observable, interaction, order)
    assert model.series(observable, interaction, order) == pytest.approx(expected, rel=1e-8)


def test_series_in_several_spaces():
    spaces, model, dense = typed_case("layers")
    observable, interaction = "A_ij b_i", "B_ij b_j - 1/2 b_i^3"
    expected = pytest.approx(dense.series(observable, interaction, 2), rel=1e-8)
    assert model.series(observable, interaction, order=2) == expected
    formulas = wick.formulas(observable, interaction=interaction, order=2, spaces=spaces)
    assert [numeric(formula, model.substitutions()) for formula in formulas] == expected


def test_setting_parameters_to_zero_before_is_setting_them_after():
    whole = wick.expectation(QUARTIC)
    zeros = {s: 0 for s in whole.free_symbols if s.name.startswith(("mu", "XH"))}
    assert wick.expectation(QUARTIC, zero=["mean", "XH"]) == whole.xreplace(zeros)
    assert wick.expectation(QUARTIC, keep="X0 X2 X3") == whole.xreplace(zeros)
    assert wick.expectation(QUARTIC, keep=[]) == 0


def test_orthogonal_symmetry_reaches_past_the_general_limit():
    """The leading terms of the orthogonal ensemble are the Catalan numbers."""
    series = wick.large_d(cycle(16), basis="delta", keep=["c_ij_ij", "c_ij_ji"])
    assert series.expression == 1430 * D**9 * wick.symbols["c_ij_ji"] ** 8


@pytest.mark.parametrize("basis", ["representation", "delta"])
@settings(max_examples=8)
@given(graphs(4, max_vertices=5))
def test_schwinger_dyson_identities_vanish_in_closed_form(basis, graph):
    identities = wick.schwinger_dyson(graph, basis=basis)
    assert all(identity[graph] == 1 for identity in identities)
    assert set(wick.expectation(identities, basis=basis)) == {0}


@pytest.mark.parametrize("case", TYPED)
@settings(max_examples=3)
@given(data=st.data())
def test_identities_and_normal_ordering_hold_in_any_spaces(case, data):
    spaces, model, _ = typed_case(case)
    graph = data.draw(typed_graphs(spaces, 3))
    closed = [
        *wick.schwinger_dyson(graph, spaces=spaces),
        wick.normal_ordered(graph, spaces=spaces),
    ]
    assert set(wick.expectation(closed, spaces=spaces)) == {0}
    numbers = [*model.schwinger_dyson(graph), model.normal_ordered(graph)]
    assert model.expect(numbers) == pytest.approx(0, abs=1e-9)


def test_identities_with_an_interaction_vanish_at_each_order():
    V = gi.Observable("ij,jk,ki")
    identities = wick.schwinger_dyson("ii,ij", g * V, family="five")
    assert len(identities) == 2
    for series in wick.series(identities, V, order=2, family="five"):
        total = sympy.expand(sum(c * g**k for k, c in enumerate(series)))
        assert [total.coeff(g, k) == 0 for k in range(4)] == [True, True, True, False]


def test_normal_ordering_gives_hermite_polynomials_that_are_orthogonal():
    hermite = wick.normal_ordered("M_ij^4", family="iid", zero="mean")
    assert hermite == {"M_ij^4": 1, NORM: -6 * variance, 1: 3 * D**2 * variance**2}
    model = random_model(4)
    ordered = model.normal_ordered(["ii", "ij,jk", "ij,jk,ki", QUARTIC])
    covariance = model.covariance(ordered)
    assert covariance == pytest.approx(np.diag(covariance.diagonal()), abs=1e-9)


@settings(max_examples=15)
@given(graphs(4, max_vertices=5), st.integers(1, 3))
def test_reduction_keeps_the_value_with_few_vertices(graph, size):
    matrix = np.random.default_rng(0).integers(-3, 4, (size, size))
    smaller = wick.reduced(2 * graph + 1, D=size)
    assert max(term.vertex_count for term in smaller) <= size
    assert gi.evaluate(smaller, matrix) == 2 * gi.evaluate(graph, matrix) + 1


def test_reduction_in_each_space():
    matrix, sizes = np.arange(6).reshape(2, 3) ** 2, {"row": 2, "column": 3}
    tall, wide = wick.reduced(["ij,kj,lj", "ij,ik,il"], D=sizes, spaces="M(row,column)")
    assert wide == gi.Observable("ij,ik,il")
    assert max(term.vertex_count for term in tall) == 3
    assert gi.evaluate(tall, matrix) == gi.evaluate("ij,kj,lj", matrix)


@pytest.mark.parametrize(
    "work",
    [
        lambda: wick.expectation(cycle(15)),
        lambda: wick.expectation(cycle(12, "MN")),
        lambda: wick.series(NORM, QUARTIC, order=3),
        lambda: wick.series(NORM, QUARTIC, order=10**9, family="iid"),
        lambda: random_model(4).expect(cycle(16)),
        lambda: random_model(4).covariance(gi.observables(degree=5)),
        lambda: random_model(4).series(NORM, QUARTIC, order=4),
        lambda: random_model(4).series(NORM, sum(gi.observables(degree=3)), order=6),
        lambda: random_model(4).cumulant(gi.observables(degree=2)),
    ],
)
def test_work_past_a_limit_is_refused_before_it_is_done(work, monkeypatch):
    made, contract = [], batches.contract

    def counting(graphs, deltas):
        made.append(graphs.size * len(deltas))
        return contract(graphs, deltas)

    monkeypatch.setattr(batches, "contract", counting)
    with pytest.raises(gi.LimitError, match="limit"):
        work()
    assert sum(made) < 1_000_000


def test_work_within_the_limits_is_let_through():
    sixth_order = {26: 25, 24: 552, 22: 5166, 20: 69160, 18: 565590, 16: 3337380, 14: 3330756}
    forecast = limits.Forecast()
    for edges, contractions in sixth_order.items():
        forecast.add_contractions(edges, contractions)
    two_matrices = cycle(10, "MN")
    theory = theory_of(basis_for([two_matrices], {}))
    assert len(expectations([two_matrices.edges], theory).outputs) == 1


def test_one_symbol_or_none_may_be_zero():
    whole, mu1 = wick.expectation(NORM, zero=None), wick.symbols["mu1"]
    assert wick.expectation(NORM, zero=mu1) == whole - mu1**2


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: wick.series(NORM, QUARTIC, order=-1), "from 0"),
        (lambda: wick.series(NORM, [NORM, QUARTIC]), "add them up"),
        (lambda: wick.expectation(NORM, zero="mu3"), "no parameter 'mu3'"),
        (lambda: wick.formulas(NORM, order=2), "give an interaction"),
        (lambda: random_model(4).expect(g * NORM), "substitute numbers"),
        (lambda: random_model(4).cumulant([]), "at least one"),
        (lambda: wick.reduced(NORM, D=0), "size of each space"),
    ],
)
def test_bad_input(work, message):
    with pytest.raises(gi.InputError, match=message):
        work()
