"""Run the recursion on polynomials, and collect the result by parameter with factored coefficients.

The first size is not a variable of the polynomials. It is a power of two, larger than twice any
coefficient, so each coefficient in it is one long integer whose digits are read off at the end.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import groupby, product
from math import comb, isqrt, lcm, prod
from numbers import Rational
from operator import mul
from typing import TypeVar

from flint import fmpz, fmpz_mpoly, fmpz_mpoly_ctx

from graphinv._support.progress import track
from graphinv.errors import LimitError
from graphinv.graphs.notation import Coefficient
from wick.engine.builder import Theory
from wick.engine.calculations import Calculation
from wick.model.bases import Basis, Variable
from wick.symbolic.terms import Term, collect, factored

MAX_TERMS = 10_000_000

_Value = TypeVar("_Value", int, fmpz_mpoly)
_Sum = list[tuple[Term, int, int]]
"""Each a unit, a whole multiple of it, and the number of the output that they multiply."""


def theory_of(basis: Basis) -> Theory:
    """The couplings that a basis has, and a watch on the size of one derivation in it."""
    count, total = Counter(variable.degree for variable in basis.variables), 0
    # A graph has only some of the variables of several arrays, so count at most those of one.
    means, covariances = min(count[1], 2), min(count[2], 11)

    def watch(degree: int, values: int) -> None:
        """Each value may hold every monomial of its degree."""
        nonlocal total
        total += values * sum(
            _multisets(means, degree - 2 * k) * _multisets(covariances, k)
            for k in range(degree // 2 + 1)
        )
        if total > MAX_TERMS:
            raise LimitError(
                f"the closed form needs {total:.1e} terms or more on the way, past the limit of "
                f"{MAX_TERMS:.0e}; ask for fewer at a time, for a smaller family, with some "
                "parameters zero, or for a number from a GaussianModel"
            )

    return Theory(basis.spaces, frozenset(basis.couplings), watch)


def _multisets(kinds: int, size: int) -> int:
    return comb(kinds + size - 1, size) if size else 1


def derive(calculation: Calculation, basis: Basis) -> list[list[Term]]:
    """The closed form of each result."""
    recursion, spaces = calculation.recursion, basis.spaces.spaces
    sums = [_in_units(coefficients, basis) for coefficients in calculation.sums]
    bounds = {
        key: sum(abs(int(c)) for term in polynomial.values() for c in term.coeffs())
        for key, polynomial in basis.couplings.items()
    }
    outputs = recursion.run(bounds, dict.fromkeys(spaces, 1)).tolist()
    largest = (max(r.values(), default=0) for r in _results(calculation, sums, outputs, abs))
    bits = max(largest, default=0).bit_length() + 2

    ring = fmpz_mpoly_ctx.get(("x", len(basis.variables) + len(spaces) - 1), "lex")
    x, zero = ring.gens(), ring.constant(0)
    first, others = fmpz(2) ** bits, x[len(basis.variables) :]
    sizes = [zero + first, *others]
    couplings = {
        key: calculation.sign
        * sum(c.compose(*sizes) * prod(x[v] for v in monomial) for monomial, c in terms.items())
        for key, terms in basis.couplings.items()
    }
    outputs = recursion.run(couplings, dict(zip(spaces, [first, *others], strict=True))).tolist()
    read, formulas = _reader(basis, bits), []
    with track("Factoring", len(calculation.results)) as advance:
        for result in _results(calculation, sums, outputs, int):
            terms = [
                term if unit == (1, (), ()) else unit.times(term)
                for unit, value in result.items()
                for term in read(zero + value)
            ]
            formulas.append(collect(terms, basis.sizes) if len(result) > 1 else terms)
            advance(1)
    return formulas


def _in_units(coefficients: Mapping[int, Coefficient], basis: Basis) -> _Sum:
    """Split each coefficient into whole multiples of a few terms."""
    pieces = [(term, n) for n, c in coefficients.items() for term in _terms_of(c, basis)]
    unit = Fraction(1, lcm(*(term.constant.denominator for term, _ in pieces)))
    return [(term._replace(constant=unit), int(term.constant / unit), n) for term, n in pieces]


def _terms_of(coefficient: Coefficient, basis: Basis) -> list[Term]:
    if isinstance(coefficient, Rational | float):  # 0.1 means a tenth.
        return [Term(Fraction(str(coefficient)))]
    from wick.symbolic.expressions import terms_of

    return terms_of(coefficient, basis.sizes, {variable.name for variable in basis.variables})


def _results(
    calculation: Calculation,
    sums: Sequence[_Sum],
    outputs: Sequence[_Value],
    sign: Callable[[int], int],
) -> Iterator[dict[Term, _Value]]:
    """What multiplies each unit in each result. With `abs` for the sign, a bound on it."""
    values: list[dict[Term, _Value]] = [{} for _ in sums]
    for value, pieces in zip(values, sums, strict=True):
        for unit, multiple, number in pieces:
            value[unit] = value.get(unit, 0) + sign(multiple) * outputs[number]
    for products in calculation.results:
        result: dict[Term, _Value] = {}
        for weight, numbers in products:
            for chosen in product(*(values[number].items() for number in numbers)):
                units, factors = zip(*chosen, strict=True)
                unit = reduce(Term.times, units)
                result[unit] = result.get(unit, 0) + sign(weight) * reduce(mul, factors)
        yield result


def _reader(basis: Basis, bits: int) -> Callable[[fmpz_mpoly], list[Term]]:
    """The function that turns a polynomial of the ring into terms. Most parts recur many times."""
    ring, count = fmpz_mpoly_ctx.get(basis.sizes, "lex"), len(basis.variables)
    variables = list(map(_scaled, basis.variables))

    @cache
    def monomial(exponents: tuple[fmpz, ...]) -> Term:
        used = (
            v.to_the(int(power)) for v, power in zip(variables, exponents, strict=True) if power
        )
        return reduce(Term.times, used, Term(Fraction(1)))

    @cache
    def coefficient(parts: tuple[tuple[tuple[fmpz, ...], fmpz], ...]) -> Term:
        digits, half = {}, 1 << bits - 1
        for others, packed in parts:
            rest, power = int(packed), 0
            while rest:
                rest, digit = divmod(rest + half, 2 * half)
                digits[power, *map(int, others)], power = digit - half, power + 1
        return factored(ring.from_dict(digits))

    @cache
    def term(parts: tuple[tuple[tuple[fmpz, ...], fmpz], ...]) -> Term:
        in_sizes = tuple((exponents[count:], packed) for exponents, packed in parts)
        return monomial(parts[0][0][:count]).times(coefficient(in_sizes))

    def read(polynomial: fmpz_mpoly) -> list[Term]:
        groups = groupby(polynomial.terms(), key=lambda part: part[0][:count])
        return [term(tuple(parts)) for _, parts in groups]

    return read


def _scaled(variable: Variable) -> Term:
    """What a variable of the polynomials stands for: scale * parameter."""
    above, below = factored(variable.scale.numerator), factored(variable.scale.denominator)
    square = above.times(below.to_the(-1))
    constant = Fraction(isqrt(square.constant.numerator), isqrt(square.constant.denominator))
    return Term(constant, tuple((f, h // 2) for f, h in square.factors), ((variable.name, 1),))
