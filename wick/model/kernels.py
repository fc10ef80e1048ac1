"""The loops of `passes` over (n, R, C) arrays in memory, which need no temporary arrays.

Each entry loses its centre before it enters a sum, so only the additions of `_plus` may be
reordered. That lets the sums run in vector registers, at twice the speed and with no loss.
Transposes are read four rows at a time, which share their cache lines.
"""

import numba
import numpy as np
from numpy import uint64  # An unsigned index needs no check for being negative.

from graphinv._support.jit import kernel

_PURPOSE = "the kernels of the Gaussian model"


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


@numba.njit
def _mirrored(
    A: np.ndarray, a: float, B: np.ndarray | None, b: float, i: uint64, j: uint64
) -> tuple[float, float]:
    """The products of the sums, and of the differences, of two entries across the diagonal."""
    s, t = A[i, j] - a, A[j, i] - a
    u, v = (s, t) if B is None else (B[i, j] - b, B[j, i] - b)
    return (s + t) * (u + v), (s - t) * (u - v)


@kernel(_PURPOSE)
def overlaps_of_squares(
    first: np.ndarray, a: np.ndarray, second: np.ndarray | None, b: np.ndarray, sums: np.ndarray
) -> None:
    """`second` is None where it is `first`, which halves the reading."""
    n, D, _ = first.shape
    for k in range(n):
        A, B = first[k], None if second is None else second[k]
        x, y, even, odd = a[k, 0], b[k, 0], 0.0, 0.0
        for top in range(D % 4, D, 4):
            for j in range(uint64(top)):
                e = o = 0.0
                for i in range(4):
                    plus, minus = _mirrored(A, x, B, y, uint64(top + i), j)
                    e, o = _plus(e, plus), _plus(o, minus)
                even, odd = even + e, odd + o
        for i in range(D):
            even += _mirrored(A, a[k, 1], B, b[k, 1], uint64(i), uint64(i))[0] / 2
            for j in range(max(i - (i - D) % 4, 0), i):
                plus, minus = _mirrored(A, x, B, y, uint64(i), uint64(j))
                even, odd = even + plus, odd + minus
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


@kernel(_PURPOSE)
def outer_sums(rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    n, R, C = out.shape
    for k in range(n):
        for i in range(R):
            level = rows[k, i]
            for j in range(C):
                out[k, i, j] = level + columns[k, j]


@kernel(_PURPOSE)
def add_scaled(source: np.ndarray, weights: np.ndarray, turn: bool, out: np.ndarray) -> None:
    n, R, C = out.shape
    flat, added = out.reshape(n, R * C), source.reshape(n, R * C)
    for k in range(n):
        weight = weights[k]
        if not turn:
            for i in range(R * C):
                flat[k, i] += weight * added[k, i]
            continue
        for i in range(R % 4):
            for j in range(C):
                out[k, i, j] += weight * source[k, j, i]
        for top in range(R % 4, R, 4):
            for j in range(C):
                for i in range(4):
                    out[k, uint64(top + i), j] += weight * source[k, j, uint64(top + i)]


@kernel(_PURPOSE)
def fill_normal(generator: np.random.Generator, out: np.ndarray) -> None:
    """The generator's own normals, a quarter sooner."""
    for i in range(len(out)):
        out[i] = generator.standard_normal()
