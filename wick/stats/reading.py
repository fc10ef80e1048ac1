"""Matrices as a family admits them: finite, and where it says so symmetric with no diagonal."""

from dataclasses import dataclass

import numpy as np

from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from wick.model.blocks import diagonal
from wick.model.families import family_named

# Numbers that went through text or float32 agree to about this share of their range.
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Reader:
    """Gives a chunk as a new float64 array (c, m, D, D), less the constant `diagonals`."""

    symmetric: bool
    diagonals: np.ndarray | None

    @classmethod
    def of(cls, stacks: Stacks, family: str) -> "Reader":
        kind = family_named(family)
        if not kind.zero_diagonal:
            return cls(kind.symmetric, None)
        _, firsts = next(stacks.chunks(1))
        return cls(True, _unbounded_as_one(np.array([first[0, :1, 0] for first in firsts], float)))

    def __call__(self, chunk: Stacks) -> np.ndarray:
        matrices = np.stack(chunk.sources, axis=1, dtype=float)
        diagonals = diagonal(matrices).copy()
        if self.diagonals is not None:
            diagonal(matrices)[...] = 0
        with np.errstate(over="ignore", invalid="ignore"):
            fits = np.einsum("nxij,nxij->n", matrices, matrices) < 1e300
        if not fits.all():
            chunk.require_finite(0, list(matrices.swapaxes(0, 1)))
            culprit = chunk.describe(int(fits.argmin()))
            raise InputError(f"the squares of {culprit} overflow float64; rescale the matrices")
        if not self.symmetric:
            return matrices
        low, high = matrices.min(axis=(2, 3)), matrices.max(axis=(2, 3))
        tolerance = _TOLERANCE * (high - low) + 16 * chunk.epsilon * np.maximum(high, -low)
        if self.diagonals is not None:
            self._require_constant(chunk, _unbounded_as_one(diagonals), tolerance)
        transposed = matrices.swapaxes(2, 3)
        if (gaps := abs(matrices - transposed) > tolerance[..., None, None]).any():
            index, name, i, j = np.argwhere(gaps)[0]
            matrix = matrices[index, name]
            raise InputError(
                f"{chunk.describe(index)} is not symmetric: it has {matrix[i, j]:.6g} at "
                f"[{i}, {j}] and {matrix[j, i]:.6g} at [{j}, {i}]; the general family takes it"
            )
        return (matrices + transposed) / 2

    def _require_constant(self, chunk: Stacks, found: np.ndarray, tolerance: np.ndarray) -> None:
        assert self.diagonals is not None
        same = np.isclose(found, self.diagonals, rtol=16 * chunk.epsilon, atol=tolerance[..., None])
        if not same.all():
            index, name, i = np.argwhere(~same)[0]
            raise InputError(
                f"the correlation family needs a constant diagonal, but {chunk.describe(index)} "
                f"has {found[index, name, i]:.6g} at [{i}, {i}] and the first matrix starts with "
                f"{self.diagonals[name, 0]:.6g}; the symmetric family takes a varying one"
            )


def _unbounded_as_one(values: np.ndarray) -> np.ndarray:
    """Turn into infinity all that Fisher's transform makes of a correlation of 1.

    Rounding leaves some a few steps below 1, which gives about 18, and some above, which gives NaN.
    """
    unbounded = ~np.isfinite(values)
    with np.errstate(over="ignore", invalid="ignore"):
        for bits in (24, 53):
            steps = 2.0 ** (bits + 1) / (np.exp(2 * values) + 1)
            unbounded |= (abs(steps - steps.round()) < 1e-4) & (steps > 0.5) & (steps < 16.5)
    return np.where(unbounded, np.inf, values)
