"""The moments of arrays in the irreducible blocks, in O(D^2) a matrix.

The small blocks X0 and XH come from sums of rows and columns. The large ones are never formed:
they are the arrays themselves, symmetrised or not, less what of that lies in the small blocks.
Each matrix is centred as it is read, so that a large mean costs neither digits nor time.

`arrays` has one array (..., n, *shape) for each name of the layout, in NumPy or on a device.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement
from math import sqrt
from typing import NamedTuple, Self

import numpy as np
from array_api_compat import array_namespace

from graphinv.ensemble.devices import DeviceArray as Array
from graphinv.ensemble.devices import to_host
from wick.model.blocks import Blocks
from wick.model.families import Kind
from wick.model.irreducibles import beside
from wick.model.layout import Layout


def moments(layout: Layout, arrays: Sequence[Array]) -> Blocks:
    """The general model that fits the n arrays of each name."""
    margins, xp = {}, array_namespace(*arrays)
    for (name, axes), array in zip(layout.spaces.items(), arrays, strict=True):
        matrices = array if len(axes) == 2 else array[..., None, :]  # A vector is one row.
        margins[name] = _Margins.of(matrices, Kind.of(axes) is Kind.SQUARE)
    coordinates = {name: own.coordinates() for name, own in margins.items()}
    sums = {}
    for name, block in layout.blocks.items():
        if block.kind not in ("X0", "XH"):
            continue
        listed = [coordinates[row.array][block.kind, row.channel.label] for row in block.rows]
        rows = xp.stack(listed, axis=-3)
        if name == "X0":
            mean = xp.mean(rows, axis=-2, keepdims=True)
            mean += xp.mean(rows - mean, axis=-2, keepdims=True)  # Its rounding is no variance.
            rows, n = rows - mean, rows.shape[-2]
        flat = rows.reshape(*rows.shape[:-2], -1)
        sums[name] = to_host(xp.vecdot(flat[..., None, :], flat[..., None, :, :]))
    sums |= _large_sums(layout, margins, sums)
    covariances = {name: sums[name] / (n * d or np.inf) for name, d in layout.dimensions.items()}
    return Blocks(to_host(mean[..., 0, 0]), covariances)


class _Margins(NamedTuple):
    """Matrices (..., R, C), their `centres`, and the sums and the diagonal without those.

    `centres` (..., 2) has the mean entry off the diagonal and on it. Only where both axes are in
    one space is there a diagonal. Elsewhere both are the mean of all, and `diagonal` is empty.
    The kernels centre each entry as they go, and find the matrices' `own` overlaps in the same
    pass. On a device, `matrices` is a centred copy.
    """

    matrices: Array
    centres: Array
    columns: Array
    rows: Array
    diagonal: Array
    own: Array | None = None

    @classmethod
    def of(cls, matrices: Array, square: bool) -> Self:
        *batch, R, C = matrices.shape
        D = R if square and R > 1 else 0
        if isinstance(matrices, np.ndarray):
            from wick.model import kernels

            stack = _for_kernels(matrices)
            found = [np.zeros((len(stack), length)) for length in (2, C, R, D, 2)]
            kernels.margins(stack, *found)
            return cls(matrices, *(part.reshape(*batch, part.shape[1]) for part in found))
        xp = array_namespace(matrices)
        off, diagonal = matrices[..., 0, -1], xp.linalg.diagonal(matrices)[..., :D]
        total = xp.sum(matrices - off[..., None, None], axis=(-2, -1))
        off = off + (total - xp.sum(diagonal - off[..., None], axis=-1)) / (R * C - D)
        on = diagonal[..., 0] + xp.mean(diagonal - diagonal[..., :1], axis=-1) if D else off
        levels = off[..., None, None]
        if D:
            levels = xp.where(beside(on, np.eye(D, dtype=bool)), on[..., None, None], levels)
        centred = matrices - levels
        sums = xp.sum(centred, axis=-2), xp.sum(centred, axis=-1), diagonal - on[..., None]
        about_means = (s - xp.sum(s, axis=-1, keepdims=True) / max(s.shape[-1], 1) for s in sums)
        return cls(centred, xp.stack([off, on], axis=-1), *about_means)

    def coordinates(self) -> dict[tuple[str, str], Array]:
        """sum_ij Ea_ij M_ij and sum_ijq F_pq Ta_ij,q M_ij, by the block and the label a."""
        R, C = self.matrices.shape[-2:]
        level, extra = self.centres[..., :1], self.centres[..., 1:] - self.centres[..., :1]
        columns, rows = self.columns * R**-0.5, self.rows * C**-0.5
        if self.diagonal.shape[-1] > 2:
            third = self.rows + self.columns
            third *= -1 / R
            third += self.diagonal
            third *= sqrt(R / (R - 2))
        else:
            third = 0 * rows
        trivial = {("X0", "1"): level * sqrt(R * C) + extra, ("X0", "2"): extra * sqrt(R - 1)}
        return trivial | {("XH", "1"): columns, ("XH", "2"): rows, ("XH", "3"): third}

    def overlaps(self, other: Self, turned: bool) -> Array:
        """sum_ij A_ij B_ij of the centred matrices, or with `turned` of A and B^T, as (..., 2).

        The two are for the symmetric and antisymmetric parts, or without a diagonal, all and 0.
        """
        if other is self and self.own is not None:
            return self.own
        A, B = self.matrices, other.matrices.mT if turned else other.matrices
        square = self.diagonal.shape[-1] > 0
        if isinstance(A, np.ndarray):
            from wick.model import kernels

            a, b = self.centres.reshape(-1, 2), other.centres.reshape(-1, 2)
            sums = np.empty_like(a)
            kernels.overlaps(_for_kernels(A), a, _for_kernels(B), b, square, sums)
            return sums.reshape(self.centres.shape)
        xp = array_namespace(A)
        if not square:
            total = xp.sum(A * B, axis=(-2, -1))
            return xp.stack([total, 0 * total], axis=-1)
        parts = [xp.sum(f(A, A.mT) * f(B, B.mT), axis=(-2, -1)) for f in (xp.add, xp.subtract)]
        return xp.stack(parts, axis=-1) / 4


def _large_sums(
    layout: Layout, margins: dict[str, _Margins], small: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The sums of products in the large blocks, given those in the `small` ones."""
    places = {
        (row.array, int(row.channel.label)): (name, place)
        for name, block in layout.blocks.items()
        if block.kind == "XH"
        for place, row in enumerate(block.rows)
    }

    def XH(x: str, a: int, y: str, b: int) -> np.ndarray:
        (name, first), (_, second) = places[x, a], places[y, b]
        return small[name][..., first, second]

    @cache
    def overlaps(x: str, y: str, turned: bool) -> np.ndarray:
        each = margins[x].overlaps(margins[y], turned)
        return to_host(beside(each, np.ones(each.shape[-2])) @ each)  # Quicker than a sum.

    def product(kind: str, x: str, y: str) -> np.ndarray:
        """Transposing exchanges the column sums, 1, with the row sums, 2."""
        turned = layout.spaces[x] != layout.spaces[y]
        even, odd = (overlaps(x, y, turned)[..., part] for part in (0, 1))
        if turned:
            return even - XH(x, 1, y, 2) - XH(x, 2, y, 1)
        alike = XH(x, 1, y, 1) + XH(x, 2, y, 2)
        if kind == "XHH":
            return even - alike
        crossed = XH(x, 1, y, 2) + XH(x, 2, y, 1)
        if kind == "X3":
            return odd - (alike - crossed) / 2
        return even - (alike + crossed) / 2 - XH(x, 3, y, 3)

    sums = {}
    for name, block in layout.blocks.items():
        if name not in small:
            sums[name] = total = np.empty((*small["X0"].shape[:-2], *[len(block.rows)] * 2))
            for (r, x), (c, y) in combinations_with_replacement(enumerate(block.rows), 2):
                total[..., r, c] = total[..., c, r] = product(block.kind, x.array, y.array)
    return sums


def _for_kernels(matrices: np.ndarray) -> np.ndarray:
    """As (n, R, C), and read-only whether or not they were, since Numba would compile for each."""
    dtype = np.float32 if matrices.dtype == np.float32 else np.float64
    stack = np.ascontiguousarray(matrices, dtype).reshape(-1, *matrices.shape[-2:])
    stack.flags.writeable = False
    return stack
