"""Run the recursion on polynomials, and collect the result by parameter with factored coefficients.

FLINT does the arithmetic, on polynomials in the sizes and in each parameter times its scale.
Whatever else a user's coefficients hold, such as g or 1/D, is one more variable to it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from itertools import groupby
from math import prod
from typing import Any

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx, fmpz_mpoly
from sympy import Add, Dummy, Expr, Mul, Rational, Symbol

from graphinv._support.progress import track
from graphinv.graphs.notation import Coefficient
from wick.engine.builder import Theory
from wick.engine.calculations import Calculation
from wick.model.bases import Basis, InVariables, Variable
from wick.symbolic.writing import split

_Terms = tuple[tuple[tuple[int, ...], str], ...]
"""A polynomial in the sizes as a key. FLINT's own have no hash, and its fractions a slow one."""


def theory_of(basis: Basis) -> Theory:
    degrees = [variable.degree for variable in basis.variables]
    return Theory(basis.spaces, frozenset(basis.couplings), (degrees.count(1), degrees.count(2)))


def derive(calculation: Calculation, basis: Basis) -> list[list[Expr]]:
    """The terms of each result."""
    ring = _Ring(basis, {0, *(c for row in calculation.sums for c in row.values())})
    couplings = {key: ring.coupling(polynomial) for key, polynomial in basis.couplings.items()}
    outputs = calculation.recursion.run(couplings, ring.sizes).tolist()
    results, formulas = calculation.results(outputs, ring.coefficients.__getitem__), []
    with track("Factoring", len(results)) as advance:
        for result in results:
            formulas.append(ring.terms(result))
            advance(1)
    return formulas


class _Ring:
    """Polynomials in the scaled parameters, the other parts of some coefficients, and the sizes."""

    def __init__(self, basis: Basis, coefficients: Collection[Coefficient]) -> None:
        scales = {Symbol(variable.name): _scale(variable) for variable in basis.variables}
        sizes, scaled = list(map(Symbol, basis.sizes)), {p: Dummy() for p in scales}
        unscaled = {p: scaled[p] / scales[p] for p in scales}
        exact = (_exact(c, [*scales, *sizes]) for c in coefficients)
        in_scaled = [c.xreplace(unscaled) if c.is_polynomial(*scales) else c for c in exact]
        found, polynomials = sympy.sring(in_scaled, domain=sympy.QQ)
        self._others = [part for part in found.symbols if part not in (*scaled.values(), *sizes)]

        generators = [*scaled.values(), *self._others, *sizes]
        self._x = fmpq_mpoly_ctx.get(("x", len(generators)), "lex").gens()
        self._zero = 0 * self._x[0]
        self.sizes = dict(zip(basis.spaces.spaces, self._x[-len(sizes) :], strict=True))
        images = [self._x[generators.index(part)] for part in found.symbols]
        self.coefficients = {}
        for given, polynomial in zip(coefficients, polynomials, strict=True):
            terms = ((powers, fmpq(str(c))) for powers, c in polynomial.items())
            self.coefficients[given] = self._zero + _at(terms, images)

        self._meanings = [*(p * scales[p] for p in scales), *map(sympy.factor, self._others)]
        self._in_sizes = fmpq_mpoly_ctx.get(basis.sizes, "lex")
        # Most terms, and most of their parts, recur many times.
        self._term, self._monomial = cache(self._new_term), cache(self._new_monomial)
        self._factored = cache(self._newly_factored)

    def coupling(self, polynomial: InVariables) -> fmpq_mpoly:
        return self._zero + sum(
            _at(in_sizes.terms(), self.sizes.values()) * prod(self._x[v] for v in monomial)
            for monomial, in_sizes in polynomial.items()
        )

    def terms(self, polynomial: fmpq_mpoly) -> list[Expr]:
        """One for each product of parameters."""
        count, terms = len(self._meanings), []
        for powers, group in groupby(polynomial.terms(), key=lambda term: term[0][:count]):
            terms.append(self._term(powers, _as_key(group, count)))
        return _collected(terms) if self._others else terms

    def _new_term(self, powers: tuple[int, ...], coefficient: _Terms) -> Expr:
        return Mul(*self._factored(coefficient), self._monomial(powers))

    def _new_monomial(self, powers: tuple[int, ...]) -> Expr:
        return Mul(*(x ** int(n) for x, n in zip(self._meanings, powers, strict=True)))

    def _newly_factored(self, terms: _Terms) -> list[Expr]:
        polynomial = self._in_sizes.from_dict({powers: fmpq(c) for powers, c in terms})
        return [base**power for base, power in _factors(polynomial)]


def _at(terms: Iterable[tuple[tuple[int, ...], Any]], values: Collection[Any]) -> Any:
    """The value of a polynomial that is given by its powers and coefficients."""
    return sum(c * prod(map(pow, values, map(int, powers))) for powers, c in terms)


def _exact(coefficient: Coefficient, own: Iterable[Symbol]) -> Expr:
    """0.1 means a tenth, and a symbol with the name of one of our own is that one."""
    expression, names = sympy.sympify(coefficient, strict=True), {x.name: x for x in own}
    floats = {x: Rational(repr(float(x))) for x in expression.atoms(sympy.Float)}
    return expression.xreplace(floats | {x: names.get(x.name, x) for x in expression.free_symbols})


def _scale(variable: Variable) -> Expr:
    """The root is taken of each factor, so that those of different variables cancel."""
    above, below = _factors(variable.scale.numerator), _factors(variable.scale.denominator)
    powers = [*above, *((base, -power) for base, power in below)]
    return Mul(*(base ** Rational(power, 2) for base, power in powers))


def _factors(polynomial: fmpz_mpoly | fmpq_mpoly) -> list[tuple[Expr, int]]:
    """The content and the irreducible factors of a polynomial in the sizes, with their powers."""
    sizes, (content, factors) = polynomial.context().names(), polynomial.factor()
    listed = [(_expression(_as_key(factor.terms()), sizes), int(n)) for factor, n in factors]
    return [(Rational(int(content.numerator), int(content.denominator)), 1), *listed]


def _as_key(terms: Iterable[tuple[tuple[int, ...], Any]], first: int = 0) -> _Terms:
    """The sizes are the variables from the `first` on."""
    return tuple([(powers[first:], str(c)) for powers, c in terms])


@cache
def _expression(terms: _Terms, sizes: tuple[str, ...]) -> Expr:
    return _at(((powers, int(c)) for powers, c in terms), list(map(Symbol, sizes)))


def _collected(terms: Iterable[Expr]) -> list[Expr]:
    """Add up the terms that differ only by a rational function of the sizes."""
    groups = defaultdict(list)
    for term in terms:
        powers = (factor.as_base_exp() for factor in split(term)[0])
        rational = Mul(*(base ** (power // 1) for base, power in powers if power.is_Rational))
        groups[term / rational].append(rational)
    totals = (rest * sympy.factor(Add(*alike)) for rest, alike in groups.items())
    return [total for total in totals if total != 0]
