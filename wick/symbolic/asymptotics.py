"""Expansions of closed forms at large D, where every size is of order D."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache
from itertools import count, product
from numbers import Integral
from typing import Any, NamedTuple

from graphinv.errors import InputError, LimitError
from wick.model.bases import starting
from wick.symbolic.terms import Factor, Monomial, Term, sizes_to

MAX_ORDER = 100

_Series = dict[tuple[int, ...], Fraction]
"""The coefficient of each product of powers of 1/size."""


class Growth(NamedTuple):
    """A parameter grows as this power of the geometric mean of some sizes."""

    power: Fraction
    sizes: tuple[str, ...]

    @property
    def term(self) -> Term:
        return sizes_to((size, self.power / len(self.sizes)) for size in self.sizes)


def rescaled(growth: Mapping[str, Growth], given: Mapping[Any, Any] | None) -> dict[str, Growth]:
    """With the powers that the user gave. A name such as XH stands for all that start with it."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"expected a scaling such as {{'mu1': 1, 'X0': 0.5}}, not {given!r}")
    growth = dict(growth)
    for key, text in sorted(((str(k), str(p)) for k, p in (given or {}).items())):
        names = starting(key, growth)
        try:
            power = Fraction(text).limit_denominator(1000)
        except (ValueError, ZeroDivisionError):
            raise InputError(f"{key} scales as a power of D such as 1/2, not {text!r}") from None
        growth |= {name: growth[name]._replace(power=power) for name in names}
    return growth


def expand(
    terms: Sequence[Term], order: int, growth: Mapping[str, Growth]
) -> tuple[list[Term], Fraction | None]:
    """The powers of D down to `order` below the leading one, and the power of what is left."""
    if not isinstance(order, Integral) or order < 0:
        raise InputError(f"the order counts powers of 1/D from 0, the leading one; got {order}")
    if order > MAX_ORDER:
        raise LimitError(f"order {order} is past the limit of {MAX_ORDER}")
    used = {size for term in terms for f, _ in term.factors for _, sizes in f for size, _ in sizes}
    sizes = tuple(sorted(used.union(*(g.sizes for g in growth.values()))))
    leading = [_leading(term, growth, sizes) for term in terms]
    tops = [Fraction(sum(halves for _, halves in term.factors), 2) for term in leading]
    lowest, kept, dropped = max(tops, default=0) - order, [], []
    for term, first, top in zip(terms, leading, tops, strict=True):
        length = max((top - lowest) // 1 + 1, 0)
        dropped.append(top - length)
        for powers, c in _series(term.factors, sizes, length).items():
            smaller = sizes_to(zip(sizes, powers, strict=True)).to_the(-1)._replace(constant=c)
            kept.append((sum(powers) - top, first.times(smaller)))
    return [term for _, term in sorted(kept, key=lambda pair: pair[0])], max(dropped, default=None)


def _leading(term: Term, growth: Mapping[str, Growth], sizes: tuple[str, ...]) -> Term:
    """With each factor replaced by a monomial of its top degree, and each parameter scaled."""
    leading = term._replace(factors=())
    for factor, halves in term.factors:
        _, monomial = _top(factor)
        leading = leading.times(
            sizes_to((size, power * halves / Fraction(2)) for size, power in monomial)
        )
    for name, power in term.powers:
        if isinstance(name, str):
            leading = leading.times(growth[name].term.to_the(power))
        elif {str(symbol) for symbol in name.free_symbols} & {*sizes, *growth}:
            raise InputError(f"the coefficient {name} has no expansion in powers of 1/D")
    return leading


def _top(factor: Factor) -> tuple[int, Monomial]:
    return max(factor, key=lambda part: sum(power for _, power in part[1]))


@cache
def _series(
    factors: tuple[tuple[Factor, int], ...], sizes: tuple[str, ...], length: int
) -> _Series:
    """A product of powers over its leading monomial, to `length` orders in 1/D."""

    def times(first: _Series, second: _Series) -> _Series:
        found: _Series = defaultdict(Fraction)
        for (a, x), (b, y) in product(first.items(), second.items()):
            if sum(a) + sum(b) < length:
                found[tuple(map(int.__add__, a, b))] += x * y
        return {powers: c for powers, c in found.items() if c}

    series = {(0,) * len(sizes): Fraction(1)} if length else {}
    for factor, halves in factors:
        # (lead (1 + x))^e by the binomial theorem, whose terms end or grow ever smaller.
        (lead, top), e = _top(factor), Fraction(halves, 2)
        x = {
            tuple(dict(top).get(s, 0) - dict(monomial).get(s, 0) for s in sizes): Fraction(c, lead)
            for c, monomial in factor
            if monomial != top
        }
        if (halves % 2 and lead != 1) or ((halves % 2 or e < 0) and 0 in map(sum, x)):
            raise InputError("a coefficient has a root or a denominator with no expansion in 1/D")
        term = {powers: c * Fraction(lead) ** (halves // 2) for powers, c in series.items()}
        series = {}
        for n in count():
            if not term:
                break
            series |= {powers: series.get(powers, 0) + c for powers, c in term.items()}
            term = times(term, {powers: c * (e - n) / (n + 1) for powers, c in x.items()})
    return {powers: c for powers, c in series.items() if c}
