"""Arrays as a family admits them: finite, and where it says so symmetric with no diagonal."""

from collections.abc import Sequence

import numpy as np
from array_api_compat import array_namespace

from graphinv.ensemble.devices import DeviceArray as Array
from graphinv.ensemble.devices import to_host
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from wick.model.families import Family
from wick.model.irreducibles import beside

LARGEST_SQUARE = 1e300
# Numbers that went through text or float32 agree to about this share of their range.
_TOLERANCE = 1e-5


def admitted(family: Family, arrays: Sequence[Array]) -> list[Array]:
    """In float64, and exactly as the family promises. They may be the same arrays, uncopied."""
    xp = array_namespace(*arrays)
    wide = [xp.astype(M, xp.float64, copy=False) for M in without_diagonals(family, arrays)]
    return [_symmetric_part(M) for M in wide] if family.symmetric else wide


def without_diagonals(family: Family, arrays: Sequence[Array]) -> Sequence[Array]:
    """With 0 on the diagonals if the family has none, whatever they held."""
    if not family.zero_diagonal:
        return arrays
    xp = array_namespace(*arrays)
    return [xp.where(beside(M, np.eye(M.shape[-1], dtype=bool)), 0.0, M) for M in arrays]


def require_moderate(chunk: Stacks, arrays: Sequence[Array]) -> None:
    """Name the first of a chunk's matrices that is not finite, or is too large to square."""
    xp = array_namespace(*arrays)
    flat = [xp.astype(array, xp.float64, copy=False).reshape(chunk.n, -1) for array in arrays]
    with np.errstate(over="ignore", invalid="ignore"):
        fits = to_host(sum(xp.vecdot(rows, rows) for rows in flat)) < LARGEST_SQUARE
    if not fits.all():
        chunk.require_finite(0, arrays)
        culprit = chunk.describe(int(fits.argmin()))
        raise InputError(f"the squares of {culprit} overflow float64; rescale the matrices")


def symmetrised(chunk: Stacks, family: Family, corners: Sequence[float]) -> list[Array]:
    """The chunk's `admitted` numbers, or the refusal of a family of symmetric matrices.

    `corners` has the first entry of each name's first matrix, which a constant diagonal must equal.
    """
    xp, results = array_namespace(*chunk.sources), []
    arrays = without_diagonals(family, chunk.sources)
    for source, M, corner in zip(chunk.sources, arrays, corners, strict=True):
        gap = to_host(xp.max(M - M.mT, axis=(1, 2)))
        diagonals = xp.linalg.diagonal(source)
        varies = family.zero_diagonal and (to_host(diagonals) != corner).any()
        if gap.any() or varies:
            tolerance = _tolerance(chunk, M, arrays)
            _require_symmetric(chunk, M, gap, tolerance)
        if varies:
            _require_constant(chunk, to_host(diagonals), corner, tolerance)
        results.append(_symmetric_part(M) if gap.any() else M)
    return results


def _tolerance(chunk: Stacks, M: Array, arrays: Sequence[Array]) -> np.ndarray:
    """For each matrix of M, one of the chunk's `arrays`, the gap that rounding explains."""
    xp = array_namespace(M)
    low, high = (to_host(f(M, axis=(1, 2))).astype(float) for f in (xp.min, xp.max))
    if not np.isfinite(high - low).all():
        require_moderate(chunk, arrays)
    return _TOLERANCE * (high - low) + 16 * chunk.epsilon * np.maximum(high, -low)


def _require_symmetric(chunk: Stacks, M: Array, gap: np.ndarray, tolerance: np.ndarray) -> None:
    if (gap > tolerance).any():
        index = int((gap > tolerance).argmax())
        matrix = to_host(M[index])
        i, j = np.argwhere(abs(matrix - matrix.T) > tolerance[index])[0]
        raise InputError(
            f"{chunk.describe(index)} is not symmetric: it has {matrix[i, j]:.6g} at "
            f"[{i}, {j}] and {matrix[j, i]:.6g} at [{j}, {i}]; the general family takes it"
        )


def _symmetric_part(M: Array) -> Array:
    xp = array_namespace(M)
    wide = xp.astype(M, xp.float64, copy=False)
    return (wide + wide.mT) / 2


def _require_constant(
    chunk: Stacks, diagonals: np.ndarray, corner: float, tolerance: np.ndarray
) -> None:
    found, first = (_unbounded_as_one(np.array(values, float)) for values in (diagonals, corner))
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
