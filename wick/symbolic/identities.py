"""Polynomials that the theorem gives, and the relations that hold at a finite size."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Unpack

from sympy import Add, Expr

from graphinv.graphs import (
    Observable,
    ObservablesLike,
    Polynomial,
    PolynomialLike,
    SpacesLike,
    as_observables,
    as_spaces,
    in_distinct_sums,
    in_unrestricted_sums,
)
from wick.engine import calculations
from wick.engine.calculations import Calculation, closed, one
from wick.model.bases import Basis
from wick.model.layout import Sizes, sizes_of
from wick.symbolic.closed_forms import Choices, basis_for
from wick.symbolic.derivation import derive, theory_of


def normal_ordered(
    observables: ObservablesLike, **choices: Unpack[Choices]
) -> Polynomial | list[Polynomial]:
    """:O:, which is O less its means and its contractions with itself, as a polynomial.

    Each graph then has the expectation 0, and graphs of different degrees become uncorrelated.

    Examples:
        >>> normal_ordered("ij,ij", family="iid", zero="mean")[1]
        -D**2*variance
    """
    listed, single = closed(observables)
    basis = basis_for(listed, choices)
    found = calculations.normal_ordered(listed, theory_of(basis), partial(_expressions, basis))
    return found[0] if single else found


def schwinger_dyson(
    observables: ObservablesLike,
    interaction: PolynomialLike | None = None,
    **choices: Unpack[Choices],
) -> list[Polynomial]:
    """Polynomials whose expectations vanish under the action S + V, where V is the `interaction`.

    Each inequivalent factor x of each graph x F gives one, by an integration by parts:

        x F - <x> F - sum_y <x y>_c (dF/dy - F dV/dy),

    in which <x> and <x y>_c are those of the Gaussian action S.
    """
    (listed, _), V = closed(observables), one(interaction or Polynomial())
    basis = basis_for((*listed, V), choices)
    return calculations.schwinger_dyson(listed, V, theory_of(basis), partial(_expressions, basis))


def reduced(
    observables: ObservablesLike, D: Sizes, *, spaces: SpacesLike | None = None
) -> Polynomial | list[Polynomial]:
    """The equal polynomial at size D whose graphs have at most D vertices, and are independent.

    A sum over more than D distinct indices is empty, which relates its graph to smaller ones.
    With several spaces, D has the size of each by name.

    Examples:
        >>> reduced("ij,jk", D=1)
        Polynomial('ii,ii')
    """
    listed, single = as_observables(observables)
    declared = as_spaces(spaces, {name for quantity in listed for name in quantity.names})
    declared.check(listed)
    room = Counter(sizes_of(declared, D))

    def fitting(polynomial: Mapping[Observable, object]) -> Polynomial:
        counts = {graph: Counter(declared.of_vertices(graph.edges)) for graph in polynomial}
        return Polynomial({g: c for g, c in polynomial.items() if counts[g] <= room})

    found = []
    for quantity in listed:
        small = fitting(quantity.terms)
        distinct = fitting(in_distinct_sums(quantity - small, spaces=declared))
        found.append(small + in_unrestricted_sums(distinct, spaces=declared))
    return found[0] if single else found


def _expressions(basis: Basis, calculation: Calculation) -> list[Expr]:
    return [Add(*terms) for terms in derive(calculation, basis)]
