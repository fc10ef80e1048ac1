"""The terms of a closed form, whose coefficients are factored polynomials in the sizes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache
from math import lcm, prod
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from flint import fmpz_mpoly, fmpz_mpoly_ctx

if TYPE_CHECKING:
    import sympy

Monomial = tuple[tuple[str, int], ...]
"""The symbols of some sizes, each with its power."""

Factor = tuple[tuple[int, Monomial], ...]
"""An irreducible polynomial in the sizes, as coefficients and monomials from the leading one."""

Parameter: TypeAlias = "str | sympy.Expr"
"""The name of one of the model's variables, or a part of a coefficient that the user gave."""


class Term(NamedTuple):
    """constant * prod factor^(halves / 2) * prod parameter^power."""

    constant: Fraction
    factors: tuple[tuple[Factor, int | Fraction], ...] = ()
    powers: tuple[tuple[Parameter, int], ...] = ()

    def times(self, other: Term) -> Term:
        halves, powers = dict(self.factors), dict(self.powers)
        for factor, half in other.factors:
            halves[factor] = halves.get(factor, 0) + half
        for name, power in other.powers:
            powers[name] = powers.get(name, 0) + power
        kept = tuple(item for item in powers.items() if item[1])
        return Term(self.constant * other.constant, in_order(halves), kept)

    def to_the(self, power: int) -> Term:
        factors = tuple((factor, power * halves) for factor, halves in self.factors)
        return Term(self.constant**power, factors, tuple((n, power * p) for n, p in self.powers))


def sizes_to(powers: Iterable[tuple[str, int | Fraction]]) -> Term:
    """A product of any powers of sizes, which are given by their symbols."""
    halves: dict[Factor, int | Fraction] = defaultdict(int)
    for size, power in powers:
        halves[(1, ((size, 1),)),] += 2 * power
    return Term(Fraction(1), in_order(halves))


def in_order(halves: Mapping[Factor, int | Fraction]) -> tuple[tuple[Factor, int | Fraction], ...]:
    """The factors that are present: D, then D - 1, then D - 2, then those of higher degree."""
    return tuple((factor, halves[factor]) for factor in sorted(halves, key=_rank) if halves[factor])


@cache
def _rank(factor: Factor) -> tuple[object, ...]:
    (leading, top), (last, bottom) = factor[0], factor[-1]
    return sum(power for _, power in top), top, leading, 0 if bottom else -last, len(factor), factor


def factored(polynomial: fmpz_mpoly) -> Term:
    """A polynomial in the sizes, other than 0."""
    content, factors = polynomial.factor()
    sizes = polynomial.context().names()
    halves = {
        tuple([(int(c), _monomial(sizes, powers)) for powers, c in factor.terms()]): 2 * int(power)
        for factor, power in factors
    }
    return Term(Fraction(int(content)), in_order(halves))


@cache
def _monomial(sizes: tuple[str, ...], powers: tuple[int, ...]) -> Monomial:
    return tuple((size, int(power)) for size, power in zip(sizes, powers, strict=True) if power)


def collect(terms: Iterable[Term], sizes: Iterable[str]) -> list[Term]:
    """Add up the terms that have the same parameters and the same roots."""
    ring = fmpz_mpoly_ctx.get(tuple(sizes), "lex")

    @cache
    def expanded(factor: Factor) -> fmpz_mpoly:
        powers = ((c, tuple(dict(m).get(size, 0) for size in ring.names())) for c, m in factor)
        return ring.from_dict({exponents: c for c, exponents in powers})

    groups = defaultdict(list)
    for term in terms:
        roots = tuple((factor, halves % 2) for factor, halves in term.factors if halves % 2)
        groups[frozenset(term.powers), roots].append(term)
    collected = []
    for group in groups.values():
        tables = [Counter(dict(term.factors)) for term in group]
        least = {f: min(table[f] for table in tables) for f in set[Factor]().union(*tables)}
        unit = Fraction(1, lcm(*(term.constant.denominator for term in group)))
        total = ring.constant(0)
        for term, table in zip(group, tables, strict=True):
            rest = prod(expanded(f) ** int((table[f] - low) // 2) for f, low in least.items())
            total += int(term.constant / unit) * rest
        if total != 0:
            collected.append(Term(unit, in_order(least), group[0].powers).times(factored(total)))
    return collected
