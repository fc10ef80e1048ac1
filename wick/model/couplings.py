"""The couplings of a model as numbers: exact for one model, floats for many.

Sums of deltas cancel heavily when some covariances are far smaller than others, or zero. Floats
are fractions over powers of two, so in a small enough unit of the entries every coupling is an
integer, and nothing is rounded until the end. `Residues` are the quicker form for many sums.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Rational
from typing import Self

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from graphinv.errors import InputError
from graphinv.graphs.notation import Coefficient
from wick.engine.deltas import Coupling
from wick.engine.recursion import Recursion


@dataclass(frozen=True)
class Couplings:
    """Arrays of floats, or with `bits` the integer couplings of the entries times 2**bits."""

    values: Mapping[Coupling, int | np.ndarray]
    sizes: Mapping[str, int]
    bits: int | None = None
    moduli: np.ndarray | None = None  # Only residues have them, for the compiled sums.

    def only(self, degree: int) -> Self:
        """Those of the mean (1) or of the covariance (2), with the others 0."""
        return replace(self, values={k: v for k, v in self.values.items() if len(k[0]) == degree})

    def run(self, recursion: Recursion) -> np.ndarray:
        """The outputs as fractions, or as floats (outputs, models)."""
        outputs = recursion.run(self.values, self.sizes)
        if self.bits is None:
            return outputs
        powers = np.arange(recursion.degrees.max(initial=0) + 1, dtype=object)
        return outputs * (fmpq(1, 1 << self.bits) ** powers)[recursion.degrees]

    def numbers(self, fractions: np.ndarray) -> np.ndarray:
        """Some fractions, in the arithmetic of the outputs."""
        return fractions.astype(float)[..., None] if self.bits is None else fractions

    def reduced(self, values: np.ndarray) -> np.ndarray:
        """Sums of products, ready to be multiplied again. Only residues have anything to do."""
        return values


def rational(coefficient: Coefficient) -> fmpq:
    """A polynomial's coefficient as an exact number."""
    if isinstance(coefficient, Rational):
        return fmpq(int(coefficient.numerator), int(coefficient.denominator))
    try:
        return fmpq(*float(coefficient).as_integer_ratio())
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"a model needs coefficients that are real numbers, not {coefficient}; "
            "substitute numbers, or ask wick.expectation for a closed form"
        ) from None


def rounded(fractions: ArrayLike, divisor: int = 1) -> np.ndarray:
    """The floats nearest to the quotients."""
    try:
        return np.array(np.array(fractions, object) / divisor, float)
    except OverflowError:
        raise InputError("a value overflows float64; rescale the matrices") from None
