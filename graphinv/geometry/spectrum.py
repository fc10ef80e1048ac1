"""The principal axes of a population, and how far to shrink its covariance."""

from collections.abc import Iterator

import numpy as np

from graphinv.geometry.redundancy import TOLERANCE

_RESOLVED = 1e-5  # an eigenvalue of X^T X this far below the largest still has 11 digits
_SHIFT = 1e-11  # more than rounding can take from an eigenvalue of a correlation matrix
_BLOCK = 1 << 17  # numbers that stay in cache


def row_blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    """An (n, k) array in pieces, so that what is computed from each needs no large temporary."""
    height = max(_BLOCK // rows.shape[1], 4 * rows.shape[1])
    return (rows[start : start + height] for start in range(0, max(len(rows), 1), height))


def principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The singular values of X, largest first, and its right singular vectors as rows.

    X^T X is fast, but squares the condition number. Where that costs digits, its eigenvectors
    only turn X to columns that are nearly orthogonal. However unequal their lengths, the Cholesky
    factor of their inner products is as accurate as the triangle of a QR decomposition.
    """
    n, k = rows.shape
    if n <= 2 * k:
        return np.linalg.svd(rows, full_matrices=False)[1:]
    squares, turn = np.linalg.eigh(rows.T @ rows)
    if squares[0] > _RESOLVED * squares[-1]:
        return np.sqrt(squares[::-1]), turn.T[::-1]
    gram = np.zeros((k, k))
    for block in row_blocks(rows):
        turned = block @ turn
        gram += turned.T @ turned
    gram[np.diag_indices(k)] = gram.diagonal() * (1 + _SHIFT) + TOLERANCE**4
    _, values, axes = np.linalg.svd(np.linalg.cholesky(gram).T)
    return values, axes @ turn.T


def least_shrinkage(variances: np.ndarray, rank: float) -> float:
    """The least s for which the effective rank, sum (1 - s) v / ((1 - s) v + s), is <= `rank`."""
    if len(variances) <= rank:
        return 0.0
    low, high = TOLERANCE**4, 1.0
    for _ in range(60):
        middle = float(np.sqrt(low * high))
        kept = (1 - middle) * variances
        low, high = (middle, high) if (kept / (kept + middle)).sum() > rank else (low, middle)
    return high
