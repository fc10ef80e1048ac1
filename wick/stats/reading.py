"""Arrays as a family admits them: finite, and where it says so symmetric with no diagonal."""

from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace

from graphinv.ensemble.devices import DeviceArray as Array
from graphinv.ensemble.devices import to_host
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from wick.model.families import Family, blocks_of
from wick.model.irreducibles import hollow, require_moderate

# Numbers that went through text or float32 agree to about this share of their range.
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Reader:
    """Gives a chunk as a float64 array for each name, less the constant `diagonals`.

    The arrays are where the chunk's are, and may be the caller's own: do not write to them.
    """

    symmetric: bool
    diagonals: tuple[float, ...] | None

    @classmethod
    def of(cls, stacks: Stacks, family: Family) -> "Reader":
        blocks_of(
            family, stacks.spaces
        )  # Refuses rectangles and vectors, in a family without them.
        if not family.zero_diagonal:
            return cls(family.symmetric, None)
        _, firsts = next(stacks.chunks(1))
        return cls(True, tuple(_unbounded_as_one(np.array([f[0, 0, 0] for f in firsts], float))))

    def __call__(self, chunk: Stacks) -> tuple[Array, ...]:
        xp = array_namespace(*chunk.sources)
        with np.errstate(over="ignore", invalid="ignore"):
            arrays = tuple(xp.astype(a, xp.float64, copy=False) for a in self.admitted(chunk))
        require_moderate(chunk, arrays)
        return arrays

    def admitted(self, chunk: Stacks) -> tuple[Array, ...]:
        """The same, but perhaps in float32, and not checked for NaN or overflow."""
        if not self.symmetric:
            return chunk.sources
        return tuple(self._symmetrised(chunk, place) for place in range(len(chunk.sources)))

    def _symmetrised(self, chunk: Stacks, place: int) -> Array:
        xp = array_namespace(source := chunk.sources[place])
        matrices = xp.astype(hollow(source) if self.diagonals else source, xp.float64, copy=False)
        gaps = matrices - matrices.mT
        extremes = [
            xp.min(matrices, axis=(1, 2)),
            *(xp.max(a, axis=(1, 2)) for a in (matrices, gaps)),
        ]
        low, high, gap = to_host(xp.stack(extremes))
        tolerance = _TOLERANCE * (high - low) + 16 * chunk.epsilon * np.maximum(high, -low)
        if self.diagonals:
            found = _unbounded_as_one(to_host(xp.linalg.diagonal(source)).astype(float))
            _require_constant(chunk, found, self.diagonals[place], np.nan_to_num(tolerance))
        if (gap > tolerance).any():
            index = int((gap > tolerance).argmax())
            matrix = to_host(matrices[index])
            i, j = np.argwhere(abs(matrix - matrix.T) > tolerance[index])[0]
            raise InputError(
                f"{chunk.describe(index)} is not symmetric: it has {matrix[i, j]:.6g} at "
                f"[{i}, {j}] and {matrix[j, i]:.6g} at [{j}, {i}]; the general family takes it"
            )
        return (matrices + matrices.mT) / 2 if gap.any() else matrices


def _require_constant(
    chunk: Stacks, found: np.ndarray, first: float, tolerance: np.ndarray
) -> None:
    same = np.isclose(found, first, rtol=16 * chunk.epsilon, atol=tolerance[:, None])
    if not same.all():
        index, i = np.argwhere(~same)[0]
        raise InputError(
            f"the correlation family needs a constant diagonal, but {chunk.describe(index)} "
            f"has {found[index, i]:.6g} at [{i}, {i}] and the first matrix starts with "
            f"{first:.6g}; the symmetric family takes a varying one"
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
