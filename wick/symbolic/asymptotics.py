"""Expansions of closed forms at large D, where every size is of order D."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache
from numbers import Integral
from typing import Any

from sympy import Add, Dummy, Expr, Mul, Poly, S

from graphinv.errors import InputError, LimitError
from wick.model.bases import starting
from wick.symbolic.writing import is_size

MAX_ORDER = 100

_T = Dummy("t")  # Its powers count those of 1/D.


def rescaled(scaling: Mapping[str, Fraction], given: Mapping[Any, Any]) -> dict[str, Fraction]:
    """With the powers that the user gave. A name such as XH stands for all that start with it."""
    if not isinstance(given, Mapping):
        raise InputError(f"expected a scaling such as {{'mu1': 1, 'X0': 0.5}}, not {given!r}")
    scaling = dict(scaling)
    for key, text in sorted((str(key), str(power)) for key, power in given.items()):
        names = starting(key, scaling)
        try:
            scaling |= dict.fromkeys(names, Fraction(text).limit_denominator(1000))
        except (ValueError, ZeroDivisionError):
            raise InputError(f"{key} scales as a power of D such as 1/2, not {text!r}") from None
    return scaling


def expand(terms: Sequence[Expr], order: int) -> tuple[list[Expr], Fraction | None]:
    """The powers of D down to `order` below the leading one, and the power of what is left."""
    if not isinstance(order, Integral) or order < 0:
        raise InputError(f"the order counts powers of 1/D from 0, the leading one; got {order}")
    if order > MAX_ORDER:
        raise LimitError(f"order {order} is past the limit of {MAX_ORDER}")
    tops = [sum((_graded(f)[0] for f in Mul.make_args(term)), Fraction(0)) for term in terms]
    lowest, kept, dropped = max(tops, default=0) - order, [], []
    for term, top in zip(terms, tops, strict=True):
        length = max((top - lowest) // 1 + 1, 0)
        dropped.append(top - length)
        for k, coefficient in enumerate(_series(Mul.make_args(term), length)):
            kept += [(k - top, part) for part in Add.make_args(coefficient) if part != 0]
    return [part for _, part in sorted(kept, key=lambda pair: pair[0])], max(dropped, default=None)


@cache
def _graded(factor: Expr) -> tuple[Fraction, Expr]:
    """n and f(t), where the factor is t^-n f(t) once each size is divided by t."""
    sizes = list(filter(is_size, factor.free_symbols))
    if not sizes:
        return Fraction(0), factor
    base, power = factor.as_base_exp()
    if not (power.is_Rational and base.is_polynomial(*sizes)):
        raise InputError(f"the coefficient {factor} has no expansion in powers of 1/D")
    polynomial = Poly(base, *sizes)
    degree = polynomial.total_degree() * Fraction(power.p, power.q)
    return degree, polynomial.homogenize(_T).as_expr() ** power


def _series(factors: Sequence[Expr], length: int) -> list[Expr]:
    """The first Taylor coefficients of the product of the factors' f(t)."""
    series = [S.One if k == 0 else S.Zero for k in range(length)]
    for factor in factors:
        own = [_derivative(factor, k).xreplace({_T: S.Zero}) for k in range(length)]
        series = [Add(*map(Mul, series, own[k::-1])).expand() for k in range(length)]
    return series


@cache
def _derivative(factor: Expr, k: int) -> Expr:
    """The k-th of f(t), over k!."""
    return _derivative(factor, k - 1).diff(_T) / k if k else _graded(factor)[1]
