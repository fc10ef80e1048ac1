"""The couplings of a model as numbers: exact integers for one model, floats for many.

Sums of deltas cancel heavily when some covariances are far smaller than others, or zero. Floats
are fractions over powers of two, so in a small enough unit of the matrix entries every coupling is
an integer, and nothing is rounded until the end.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from math import isqrt
from typing import Any

import numpy as np

from graphinv.errors import InputError
from wick.engine.recursion import Coupling
from wick.model.families import GENERAL, Family, Names, evaluated, parameters


@dataclass(frozen=True)
class ExactCouplings:
    """The couplings of the matrices multiplied by 2**bits."""

    values: dict[Coupling, int]
    bits: int

    @classmethod
    def of(cls, vector: np.ndarray, names: Names, D: int) -> "ExactCouplings":
        """From the general parameters."""
        tensors, scales = evaluated(GENERAL, names, D)
        degrees = [parameter.degree for parameter in parameters(GENERAL, names)]
        ratios = [value.as_integer_ratio() for value in (vector * scales).tolist()]
        bits = max(-(-low.bit_length() // d) for (_, low), d in zip(ratios, degrees, strict=True))
        whole = [(top << bits * d) // low for (top, low), d in zip(ratios, degrees, strict=True)]
        return cls({key: c for key, c in _combined(tensors, whole).items() if c}, bits)

    def floats(self, values: Iterable[Any], degrees: Iterable[int]) -> np.ndarray:
        """Round values of these degrees in the matrix entries, in the entries' own unit."""
        pairs = zip(values, degrees, strict=True)
        try:
            return np.array([v / (1 << self.bits * int(degree)) for v, degree in pairs], float)
        except OverflowError:
            raise InputError("a value overflows float64; rescale the matrices") from None

    def deviations(self, variances: Iterable[Any], degrees: Iterable[int]) -> np.ndarray:
        """The square roots, taken before rounding so that a variance cannot overflow."""
        roots = [isqrt(max(int(variance * 4**64), 0)) for variance in variances]
        return self.floats([Fraction(root, 2**64) for root in roots], degrees)


def float_couplings(
    vectors: np.ndarray, names: Names, D: int, family: Family = GENERAL
) -> dict[Coupling, np.ndarray]:
    """The couplings of many models, from their parameters, one model a row."""
    tensors, scales = evaluated(family, names, D)
    return _combined(tensors, list((vectors * scales).T))


def only(couplings: dict[Coupling, Any], degree: int) -> dict[Coupling, Any]:
    """The couplings of the mean (1) or of the covariance (2), with the others 0."""
    return {key: value for key, value in couplings.items() if len(key[0]) == degree}


def _combined(tensors: list[dict[Coupling, int]], weights: list[Any]) -> dict[Coupling, Any]:
    couplings: dict[Coupling, Any] = defaultdict(int)
    for tensor, weight in zip(tensors, weights, strict=True):
        for key, coefficient in tensor.items():
            couplings[key] = couplings[key] + coefficient * weight
    return dict(couplings)
