"""The passes over all entries that a model needs: compiled for NumPy, and on its device for others.

Matrices are (..., R, C). Each is centred first, so that a large mean costs no digits.
"""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace, device

from graphinv.ensemble.devices import DeviceArray as Array


class Margins(NamedTuple):
    """Matrices, their `centres`, and the column sums, row sums and diagonal without those.

    `centres` (..., 2) has the mean entry off the diagonal and on it. Only where both axes are in
    one space is there a diagonal. Elsewhere both are the mean of all, and `diagonal` is empty.
    `own` is `overlaps` with themselves, where that was asked for and came cheaply.
    """

    matrices: Array
    centres: Array
    columns: Array
    rows: Array
    diagonal: Array
    own: Array | None = None

    @classmethod
    def of(cls, matrices: Array, square: bool, own: bool = False) -> "Margins":
        *batch, R, C = matrices.shape
        D = R if square and R > 1 else 0
        if isinstance(matrices, np.ndarray):
            from wick.model import kernels

            stack = _for_kernels(matrices, -1, R, C)
            found = [np.zeros((len(stack), length)) for length in (2, C, R, D, 2 * own)]
            kernels.margins(stack, *found)
            return cls(matrices, *(part.reshape(*batch, part.shape[1]) for part in found))
        xp = array_namespace(matrices)
        off, diagonal = matrices[..., 0, -1], xp.linalg.diagonal(matrices)[..., :D]
        total = xp.sum(matrices - off[..., None, None], axis=(-2, -1))
        off = off + (total - xp.sum(diagonal - off[..., None], axis=-1)) / (R * C - D)
        on = diagonal[..., 0] + xp.mean(diagonal - diagonal[..., :1], axis=-1) if D else off
        centred = _centred(matrices, centres := xp.stack([off, on], axis=-1), D)
        sums = xp.sum(centred, axis=-2), xp.sum(centred, axis=-1), diagonal - on[..., None]
        means = (xp.sum(s, axis=-1, keepdims=True) / max(s.shape[-1], 1) for s in sums)
        return cls(matrices, centres, *(s - mean for s, mean in zip(sums, means, strict=True)))

    def turned(self) -> "Margins":
        """Those of the transposes."""
        return self._replace(matrices=self.matrices.mT, columns=self.rows, rows=self.columns)


def overlaps(first: Margins, second: Margins) -> Array:
    """sum_ij A_ij B_ij of the centred matrices, as (..., 2).

    The two numbers are for the symmetric and antisymmetric parts, or without a diagonal, all and 0.
    """
    *batch, R, C = first.matrices.shape
    D = first.diagonal.shape[-1]
    if second is first and first.own is not None and first.own.size:
        return first.own
    if isinstance(first.matrices, np.ndarray):
        from wick.model import kernels

        A, B = (_for_kernels(m.matrices, -1, R, C) for m in (first, second))
        a, b = (m.centres.reshape(-1, 2) for m in (first, second))
        kernels.overlaps(A, a, B, b, D > 0, sums := np.empty_like(a))
        return sums.reshape(*batch, 2)
    xp = array_namespace(first.matrices)
    A = _centred(first.matrices, first.centres, D)
    B = A if second is first else _centred(second.matrices, second.centres, D)
    if not D:
        total = xp.sum(A * B, axis=(-2, -1))
        return xp.stack([total, 0 * total], axis=-1)
    parts = [xp.sum(f(A, A.mT) * f(B, B.mT), axis=(-2, -1)) for f in (xp.add, xp.subtract)]
    return xp.stack(parts, axis=-1) / 4


class Term(NamedTuple):
    """Matrices (..., n, R, C), or with `turn` their transposes, times a weight (..., 1)."""

    matrices: Array
    turn: bool
    weight: np.ndarray


def assembled(rows: Array, columns: Array, diagonal: Array, terms: Iterable[Term]) -> Array:
    """The matrices rows_i + columns_j + delta_ij diagonal_i + the terms."""
    if not isinstance(rows, np.ndarray):
        total = rows[..., None] + columns[..., None, :]
        for matrices, turn, weight in terms:
            total += beside(total, weight[..., None, None]) * (matrices.mT if turn else matrices)
        return with_diagonal(total, diagonal) if diagonal.shape[-1] else total
    from wick.model import kernels

    batch, R, C = rows.shape[:-1], rows.shape[-1], columns.shape[-1]
    total = np.empty((prod(batch), R, C))
    kernels.outer_sums(
        *(_for_kernels(a, len(total), a.shape[-1]) for a in (rows, columns, diagonal)), total
    )
    for matrices, turn, weight in terms:
        shape = matrices.shape[-2:]
        source = _for_kernels(np.broadcast_to(matrices, (*batch, *shape)), -1, *shape)
        kernels.add_scaled(source, _for_kernels(np.broadcast_to(weight, batch), -1), turn, total)
    return total.reshape(*batch, R, C)


def fill_normal(generator: np.random.Generator, out: np.ndarray) -> None:
    """Fill a contiguous array with white noise."""
    from wick.model import kernels

    kernels.fill_normal(generator, out.reshape(-1))


def with_diagonal(matrices: Array, added: Array) -> Array:
    """The matrices, which this may overwrite, with (..., D) or (..., 1) added to the diagonals."""
    if isinstance(matrices, np.ndarray):
        np.einsum("...ii->...i", matrices)[...] += added
        return matrices
    return matrices + _identity_like(matrices) * added[..., None]


def hollow(matrices: Array) -> Array:
    """A copy with 0 on the diagonals, whatever they held."""
    return array_namespace(matrices).where(_identity_like(matrices), 0.0, matrices)


def _identity_like(matrices: Array) -> Array:
    xp = array_namespace(matrices)
    return xp.eye(matrices.shape[-1], dtype=xp.bool, device=device(matrices))


def beside(array: Array, numbers: np.ndarray) -> Array:
    """The numbers in the library and on the device of `array`."""
    return array_namespace(array).asarray(np.array(numbers, float), device=device(array))


def _centred(matrices: Array, centres: Array, D: int) -> Array:
    off, on = centres[..., 0, None, None], centres[..., 1, None, None]
    if not D:
        return matrices - off
    return matrices - array_namespace(matrices).where(_identity_like(matrices), on, off)


def _for_kernels(matrices: np.ndarray, *shape: int) -> np.ndarray:
    """Read-only whether or not they were, since Numba would compile for each."""
    dtype = np.float32 if matrices.dtype == np.float32 else np.float64
    stack = np.ascontiguousarray(matrices, dtype).reshape(shape)
    stack.flags.writeable = False
    return stack
