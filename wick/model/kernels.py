"""The two passes of `passes` over (n, R, C) arrays in memory, without temporary arrays.

They are six times as fast as NumPy's. Each entry loses its centre before it enters a sum, so only
the additions of `_plus` may be reordered. That is what lets the sums run in vector registers.
"""

import numba
import numpy as np

from graphinv._support.jit import kernel

_PURPOSE = "the kernels of the Gaussian model"
_TILE = 128  # Rows of a transpose that stay in the cache together.


@numba.njit(fastmath={"reassoc", "contract"})
def _plus(total: float, term: float) -> float:
    return total + term


@numba.njit
def _centre(values: np.ndarray) -> None:
    total = 0.0
    for i in range(len(values)):
        total = _plus(total, values[i])
    mean = total / len(values)
    for i in range(len(values)):
        values[i] -= mean


@kernel(_PURPOSE)
def margins(
    stack: np.ndarray,
    centres: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    diagonal: np.ndarray,
) -> None:
    n, R, C = stack.shape
    flat, D = stack.reshape(n, R * C), diagonal.shape[1]
    for k in range(n):
        # Summing differences from one entry makes the mean right to its last digit.
        off, on = np.float64(stack[k, 0, C - 1]), np.float64(stack[k, 0, 0])
        total = trace = 0.0
        for i in range(R * C):
            total = _plus(total, flat[k, i] - off)
        for i in range(D):
            total -= stack[k, i, i] - off
            trace += stack[k, i, i] - on
        off += total / (R * C - D)
        on = on + trace / D if D else off
        centres[k, 0], centres[k, 1] = off, on
        for i in range(R):
            total = 0.0
            for j in range(C):
                entry = stack[k, i, j] - (on if j == i else off)
                columns[k, j] += entry
                total = _plus(total, entry)
            rows[k, i] = total
        for i in range(D):
            diagonal[k, i] = stack[k, i, i] - on
        _centre(columns[k])
        _centre(rows[k])
        if D:
            _centre(diagonal[k])


@kernel(_PURPOSE)
def overlaps_of_squares(
    A: np.ndarray, a: np.ndarray, B: np.ndarray, b: np.ndarray, sums: np.ndarray
) -> None:
    n, D, _ = A.shape
    for k in range(n):
        x, y, even, odd = a[k, 0], b[k, 0], 0.0, 0.0
        for start in range(0, D, _TILE):
            for i in range(start, D):
                for j in range(np.uint64(start), np.uint64(min(start + _TILE, i))):
                    s, t, u, v = A[k, i, j] - x, A[k, j, i] - x, B[k, i, j] - y, B[k, j, i] - y
                    even = _plus(even, (s + t) * (u + v))
                    odd = _plus(odd, (s - t) * (u - v))
        for i in range(D):
            even += 2 * (A[k, i, i] - a[k, 1]) * (B[k, i, i] - b[k, 1])
        sums[k, 0], sums[k, 1] = even / 2, odd / 2


@kernel(_PURPOSE)
def overlaps_of_rectangles(
    A: np.ndarray, a: np.ndarray, B: np.ndarray, b: np.ndarray, sums: np.ndarray
) -> None:
    for k in range(len(A)):
        x, y, total = a[k, 0], b[k, 0], 0.0
        for i in range(A.shape[1]):
            total = _plus(total, (A[k, i] - x) * (B[k, i] - y))
        sums[k, 0] = total
