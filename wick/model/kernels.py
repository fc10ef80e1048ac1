"""The loops of the fit and of the linear maps, over (n, R, C) arrays in memory.

Each entry loses its centre before it enters a sum, so only the additions of `_plus` may be
reordered. That lets the sums run in vector registers, and costs no accuracy.
Rows go four at a time: they share a column's sum, and their transposes share cache lines.
"""

import numba
import numpy as np
from numpy import uint64  # An unsigned index needs no check for being negative.

from graphinv._support.jit import kernel

_PURPOSE = "the kernels of the Gaussian model"
_CACHED_ENTRIES = 1 << 14
_inlined = numba.njit(forceinline=True, error_model="numpy")


@numba.njit(fastmath={"reassoc", "contract"})
def _plus(total: float, term: float, factor: float = 1.0) -> float:
    return total + term * factor


@_inlined
def _centre(values: np.ndarray, k: int) -> float:
    """Take the mean from row k, and give the sum that it had."""
    total, length = 0.0, values.shape[1]
    for i in range(length):
        total += values[k, i]
    for i in range(length):
        values[k, i] -= total / length
    return total


@_inlined
def _centred(stack: np.ndarray, k: int, i: int, j: int, off: float, on: float) -> float:
    return stack[k, uint64(i), j] - (on if j == i else off)


@_inlined
def _mirrored(stack: np.ndarray, k: int, i: int, j: int, centre: float) -> tuple[float, float]:
    """The sum and the difference of two entries across the diagonal."""
    below, above = stack[k, uint64(i), uint64(j)] - centre, stack[k, uint64(j), uint64(i)] - centre
    return below + above, below - above


@_inlined
def _overlap(
    A: np.ndarray, a: np.ndarray, B: np.ndarray, b: np.ndarray, k: int, square: bool
) -> tuple[float, float]:
    _, R, C = A.shape
    x, y, even, odd = a[k, 0], b[k, 0], 0.0, 0.0
    if not square:
        for i in range(R):
            for j in range(C):
                even = _plus(even, A[k, i, j] - x, B[k, i, j] - y)
        return even, odd
    for top in range(R % 4, R, 4):
        for j in range(top):
            e = o = 0.0
            for i in range(4):
                (s, t), (u, v) = _mirrored(A, k, top + i, j, x), _mirrored(B, k, top + i, j, y)
                e, o = _plus(e, s, u), _plus(o, t, v)
            even, odd = even + e, odd + o
    for i in range(R):
        even += 2 * (A[k, i, i] - a[k, 1]) * (B[k, i, i] - b[k, 1])
        for j in range(max(i - (i - R) % 4, 0), i):
            (s, t), (u, v) = _mirrored(A, k, i, j, x), _mirrored(B, k, i, j, y)
            even, odd = even + s * u, odd + t * v
    return even / 2, odd / 2


@kernel(_PURPOSE, error_model="numpy")
def margins(
    stack: np.ndarray,
    centres: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    diagonal: np.ndarray,
    own: np.ndarray,
) -> None:
    """`own` gets each matrix's overlap with itself, while that is in the cache."""
    n, R, C = stack.shape
    flat, D = stack.reshape(n, R * C), diagonal.shape[1]
    first = min(R // 8 + _CACHED_ENTRIES // C + 1, R)
    for k in range(n):
        # The first rows give a centre near enough to cost no digits, which is corrected below.
        off, on = np.float64(stack[k, 0, C - 1]), np.float64(stack[k, 0, 0])
        total = trace = squares = 0.0
        for i in range(first * C):
            total = _plus(total, flat[k, i] - off)
        for i in range(min(first, D)):
            total -= stack[k, i, i] - off
        for i in range(D):
            trace += stack[k, i, i] - on
        off += total / (first * C - min(first, D))
        on = on + trace / D if D else off
        for i in range(R % 4):
            total = 0.0
            for j in range(C):
                a = _centred(stack, k, i, j, off, on)
                columns[k, j] += a
                total, squares = _plus(total, a), _plus(squares, a, a)
            rows[k, i] = total
        for i in range(R % 4, R, 4):
            s = t = u = v = 0.0
            for j in range(C):
                a, b = _centred(stack, k, i, j, off, on), _centred(stack, k, i + 1, j, off, on)
                c, d = _centred(stack, k, i + 2, j, off, on), _centred(stack, k, i + 3, j, off, on)
                columns[k, j] += (a + b) + (c + d)
                s, t, u, v = _plus(s, a), _plus(t, b), _plus(u, c), _plus(v, d)
                squares = _plus(squares, _plus(a * a, b, b) + _plus(c * c, d, d))
            rows[k, i], rows[k, i + 1], rows[k, i + 2], rows[k, i + 3] = s, t, u, v
        for i in range(D):
            diagonal[k, i] = stack[k, i, i] - on
        _centre(columns, k)
        error = (_centre(rows, k) - _centre(diagonal, k)) / (R * C - D)
        centres[k, 0], centres[k, 1] = off + error, on if D else off + error
        if D:
            own[k, 0], own[k, 1] = _overlap(stack, centres, stack, centres, k, True)
        else:
            own[k, 0] = squares - R * C * error**2


@kernel(_PURPOSE)
def overlaps(
    A: np.ndarray, a: np.ndarray, B: np.ndarray, b: np.ndarray, square: bool, sums: np.ndarray
) -> None:
    for k in range(len(A)):
        sums[k, 0], sums[k, 1] = _overlap(A, a, B, b, k, square)


@kernel(_PURPOSE)
def fill_normal(generator: np.random.Generator, out: np.ndarray) -> None:
    """The generator's own normals, a quarter sooner."""
    for i in range(len(out)):
        out[i] = generator.standard_normal()


@kernel(_PURPOSE)
def add_scaled(out: np.ndarray, weights: np.ndarray, source: np.ndarray, turned: bool) -> None:
    """out[k] += weights[k] * source[k], or its transpose, whose rows go four at a time."""
    n, R, C = out.shape
    for k in range(n):
        weight, whole = weights[k], R - R % 4 if turned else 0
        for top in range(0, whole, 4):
            for j in range(C):
                for i in range(4):
                    out[k, uint64(top + i), j] += weight * source[k, j, uint64(top + i)]
        for i in range(R - whole):
            row = uint64(whole + i)
            for j in range(C):
                out[k, row, j] += weight * (source[k, j, row] if turned else source[k, row, j])
