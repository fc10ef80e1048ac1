"""Expansions of closed forms at large D."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from numbers import Integral
from typing import Any

from graphinv.errors import InputError, LimitError
from graphinv.graphs.partitions import block_count
from wick.symbolic.bases import Basis, Variable
from wick.symbolic.derivation import Factor, Term
from wick.symbolic.formula import Formula

MAX_ORDER = 100


def scaling_of(basis: Basis, given: Mapping[Any, Any] | None) -> dict[str, Fraction]:
    """The power of D for each parameter. A name such as XH stands for all that start with it."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"expected a scaling such as {{'mu1': 1, 'X0': 0.5}}, not {given!r}")
    scaling = {variable.name: _natural_power(variable) for variable in basis.variables}
    for key, power in sorted(((str(k), p) for k, p in (given or {}).items()), key=lambda kp: kp[0]):
        matches = [name for name in scaling if f"{name}_".startswith(f"{key}_")]
        if not matches:
            raise InputError(
                f"there is no parameter {key!r} to scale; they are {' '.join(scaling)}"
            )
        try:
            scaling |= dict.fromkeys(matches, Fraction(str(power)).limit_denominator(1000))
        except (ValueError, ZeroDivisionError):
            raise InputError(f"{key} scales as a power of D such as 1/2, not {power!r}") from None
    return scaling


def _natural_power(variable: Variable) -> Fraction:
    """The power that keeps the mean of each entry fixed, and a moment's mean term."""
    head = variable.name.split("_")[0]
    if head == "m" and variable.graph:
        return Fraction(block_count(variable.graph[1]))
    return Fraction({"mu1": 2, "mu2": 1}.get(head, 0), 2)


def expand(formula: Formula, order: int, scaling: Mapping[str, Fraction]) -> Formula:
    """Keep the powers of D down to `order` below the leading one."""
    if not isinstance(order, Integral) or order < 0:
        raise InputError(f"the order counts powers of 1/D from 0, the leading one; got {order}")
    if order > MAX_ORDER:
        raise LimitError(f"order {order} is past the limit of {MAX_ORDER}")
    if not formula.terms:
        return formula
    leading = [
        sum(Fraction(halves * (len(factor) - 1), 2) for factor, halves in term.factors)
        + sum(scaling[name] * power for name, power in term.powers)
        for term in formula.terms
    ]
    lowest = max(leading) - order
    kept, dropped = [], []
    for term, top in zip(formula.terms, leading, strict=True):
        length = max((top - lowest) // 1 + 1, 0)
        dropped.append(top - length)
        for step, c in enumerate(_series(term.factors, length)):
            factors = (((0, 1), 2 * (top - step)),) if top != step else ()
            if c:
                kept.append((step - top, Term(c * term.constant, factors, term.powers)))
    terms = [term for _, term in sorted(kept, key=lambda pair: pair[0])]
    return replace(formula, terms=terms, scaling=scaling, remainder=Fraction(max(dropped)))


@cache
def _series(factors: tuple[tuple[Factor, int], ...], length: int) -> list[Fraction]:
    """The first coefficients in 1/D of a product of powers, divided by its leading power of D."""
    series = [Fraction(step == 0) for step in range(length)]
    for factor, halves in factors:
        # g = f^e solves f g' = e f' g. Only factors with leading coefficient 1 have e not whole.
        f, e = factor[::-1], Fraction(halves, 2)
        g = [Fraction(f[0]) ** (halves // 2)]
        for n in range(1, length):
            reach = range(1, min(n, len(f) - 1) + 1)
            g.append(sum(((e + 1) * k - n) * f[k] * g[n - k] for k in reach) / Fraction(n * f[0]))
        series = [
            sum((series[k] * g[n - k] for k in range(n + 1)), Fraction()) for n in range(length)
        ]
    return series
