"""Run the recursion on polynomials, and collect the result by parameter with factored coefficients.

D is not a variable of the polynomials. It is a power of two, larger than twice any coefficient,
so each coefficient in D is one long integer whose digits are read off at the end.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from math import comb, isqrt, prod
from typing import Any, NamedTuple

from flint import fmpz, fmpz_mpoly_ctx, fmpz_poly

from graphinv._support.progress import track
from graphinv.errors import LimitError
from wick.engine.recursion import Coupling, Graph, expectations
from wick.symbolic.bases import Basis

MAX_TERMS = 10_000_000

Factor = tuple[int, ...]
"""An irreducible polynomial in D, as its coefficients from the constant up."""

Combination = Sequence[tuple[int, Sequence[Graph]]]
"""A sum of whole multiples of products of expectations."""


class Term(NamedTuple):
    """constant * prod factor^(halves / 2) * prod parameter^power."""

    constant: Fraction
    factors: tuple[tuple[Factor, int | Fraction], ...]
    powers: tuple[tuple[str, int], ...]


def derive(
    combinations: Sequence[Combination],
    basis: Basis,
    aliases: Mapping[Coupling, Coupling] | None = None,
) -> list[list[Term]]:
    """The closed form of each combination.

    `aliases` says which coupling of the basis each coupling of the graphs is, if not itself.
    """
    known = {key: key for key in basis.couplings} if aliases is None else aliases
    graphs = list({g: None for combination in combinations for _, gs in combination for g in gs})
    _check_size(Counter(map(len, graphs)), basis)
    recursion = expectations(graphs, known)
    _check_size(recursion.graph_counts(), basis)

    def combine(couplings: dict[Coupling, Any], D: Any, sign: Callable[[int], int]) -> list[Any]:
        weights = {key: couplings[alias] for key, alias in known.items()}
        value: Any = dict(zip(graphs, recursion.run(weights, D), strict=True))
        return [sum(sign(c) * prod(map(value.get, gs)) for c, gs in cs) for cs in combinations]

    sizes = {
        key: sum(abs(int(c)) for term in polynomial.values() for c in term.coeffs())
        for key, polynomial in basis.couplings.items()
    }
    bits = int(max(combine(sizes, 1, abs), default=0)).bit_length() + 2
    D = fmpz(2) ** bits
    ring = fmpz_mpoly_ctx.get(("x", len(basis.variables)), "lex")
    x, zero = ring.gens(), ring.constant(0)
    polynomials = {
        key: sum((c(D) * prod(x[v] for v in monomial) for monomial, c in polynomial.items()), zero)
        for key, polynomial in basis.couplings.items()
    }
    results = combine(polynomials, D, int)
    read = _reader(basis, bits)
    formulas = []
    with track("Factoring", len(results)) as advance:
        for result in results:
            formulas.append([read(*term) for term in (zero + result).terms()])
            advance(1)
    return formulas


def _check_size(graph_counts: Mapping[int, int], basis: Basis) -> None:
    """Count the graphs of each degree, times the monomials that a graph of one matrix can have."""
    count = Counter(variable.degree for variable in basis.variables)
    means, covariances = min(count[1], 2), min(count[2], 11)
    terms = sum(
        graphs * comb(means + degree - 2 * k - 1, means - 1) * comb(covariances + k - 1, k)
        for degree, graphs in graph_counts.items()
        for k in range(degree // 2 + 1)
    )
    if terms > MAX_TERMS:
        raise LimitError(
            f"the closed form needs {terms:.1e} terms or more on the way, past the limit of "
            f"{MAX_TERMS:.0e}; ask for fewer at a time, for a smaller family, or for a number "
            "with GaussianModel.expect"
        )


def _reader(basis: Basis, bits: int) -> Callable[[Hashable, Hashable], Term]:
    """The function that turns a term of the ring into a `Term`. Most parts recur many times."""
    scales = []
    for variable in basis.variables:
        (top, above), (bottom, below) = map(
            _factor, (variable.scale.numerator, variable.scale.denominator)
        )
        above.subtract(below)
        scales.append((Fraction(isqrt(top), isqrt(bottom)), above))

    @cache
    def monomial(exponents: tuple[fmpz, ...]) -> tuple[Fraction, Counter[Factor], Any]:
        used = [(number, int(power)) for number, power in enumerate(exponents) if power]
        halves: Counter[Factor] = Counter()
        for number, power in used:
            halves.update({factor: power * half for factor, half in scales[number][1].items()})
        constant = prod(scales[number][0] ** power for number, power in used)
        return Fraction(constant), halves, tuple((basis.variables[n].name, p) for n, p in used)

    @cache
    def coefficient(packed: fmpz) -> tuple[int, Counter[Factor]]:
        digits, rest, half = [], int(packed), 1 << bits - 1
        while rest:
            rest, digit = divmod(rest + half, 2 * half)
            digits.append(digit - half)
        return _factor(fmpz_poly(digits))

    @cache
    def term(exponents: Hashable, packed: Hashable) -> Term:
        (scale, halves, powers), (content, factors) = monomial(exponents), coefficient(packed)
        total = dict(halves)
        for factor, power in factors.items():
            total[factor] = total.get(factor, 0) + 2 * power
        listed = sorted(total.items(), key=lambda item: (len(item[0]), item[0][-1], -item[0][0]))
        return Term(scale * content, tuple(item for item in listed if item[1]), powers)

    return term


def _factor(polynomial: fmpz_poly) -> tuple[int, Counter[Factor]]:
    content, factors = polynomial.factor()
    return int(content), Counter({tuple(map(int, f.coeffs())): power for f, power in factors})
