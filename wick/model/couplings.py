"""The couplings of a model as numbers: exact integers for one model, floats for many.

Sums of deltas cancel heavily when some covariances are far smaller than others, or zero. Floats
are fractions over powers of two, so in a small enough unit of the entries every coupling is an
integer, and nothing is rounded until the end.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import isqrt
from numbers import Rational
from typing import TypeVar

import numpy as np

from graphinv.errors import InputError
from graphinv.graphs.notation import Coefficient
from wick.engine.deltas import Coupling

UNIT: Coupling = ((), ())
"""The key of the number 1 in the unit of the entries, which makes a polynomial homogeneous."""

Tensors = Sequence[Mapping[Coupling, int]]
"""What one unit of each weight adds to the couplings."""

_Value = TypeVar("_Value", int, np.ndarray)


@dataclass(frozen=True)
class ExactCouplings:
    """The couplings of the arrays multiplied by 2**bits."""

    values: dict[Coupling, int]
    bits: int

    @classmethod
    def of(cls, weights: np.ndarray, tensors: Tensors) -> "ExactCouplings":
        """From each parameter times its scale."""
        degrees = [max((len(key[0]) for key in tensor), default=1) for tensor in tensors]
        ratios = list(zip(map(float.as_integer_ratio, weights.tolist()), degrees, strict=True))
        bits = max(-(-low.bit_length() // degree) for (_, low), degree in ratios)
        whole = [(top << bits * degree) // low for (top, low), degree in ratios]
        values = {key: c for key, c in _combined(tensors, whole).items() if c}
        return cls(values | {UNIT: 1 << bits}, bits)

    def floats(self, values: Iterable[int | Fraction], degrees: Iterable[int]) -> np.ndarray:
        """Round values of these degrees in the entries, in the entries' own unit."""
        return rounded(values, (1 << self.bits * degree for degree in map(int, degrees)))

    def deviations(self, variances: Iterable[int | Fraction], degrees: Iterable[int]) -> np.ndarray:
        """The square roots, taken before rounding so that a variance cannot overflow."""
        roots = (isqrt(max((v.numerator << 256) // v.denominator, 0)) for v in variances)
        return rounded(roots, (1 << self.bits * degree + 128 for degree in map(int, degrees)))


def fraction(coefficient: Coefficient) -> int | Fraction:
    """A polynomial's coefficient as an exact number."""
    if isinstance(coefficient, Rational):
        top, bottom = int(coefficient.numerator), int(coefficient.denominator)
        return top if bottom == 1 else Fraction(top, bottom)
    try:
        return Fraction(float(coefficient))
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"a model needs coefficients that are real numbers, not {coefficient}; "
            "substitute numbers, or ask wick.expectation for a closed form"
        ) from None


def rounded(values: Iterable[int | Fraction], divisors: Iterable[int]) -> np.ndarray:
    """The floats nearest to the quotients."""
    pairs = zip(values, divisors, strict=True)
    try:
        return np.array([v.numerator / (v.denominator * divisor) for v, divisor in pairs], float)
    except OverflowError:
        raise InputError("a value overflows float64; rescale the matrices") from None


def float_couplings(weights: np.ndarray, tensors: Tensors) -> dict[Coupling, np.ndarray]:
    """The couplings of many models, from their parameters times the scales, one model a row."""
    return _combined(tensors, list(weights.T))


def only(couplings: Mapping[Coupling, _Value], degree: int) -> dict[Coupling, _Value]:
    """The couplings of the mean (1) or of the covariance (2), with the others 0."""
    return {key: value for key, value in couplings.items() if len(key[0]) in (0, degree)}


def _combined(tensors: Tensors, weights: Sequence[_Value]) -> dict[Coupling, _Value]:
    couplings: dict[Coupling, _Value] = {}
    for tensor, weight in zip(tensors, weights, strict=True):
        for key, coefficient in tensor.items():
            couplings[key] = couplings.get(key, 0) + coefficient * weight
    return couplings
