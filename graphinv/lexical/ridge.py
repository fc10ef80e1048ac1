"""Ridge regression without an intercept, and the choice of its penalty."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from graphinv.errors import InputError

# Candidate penalties, in units of the mean squared length of an argument.
_CANDIDATES = np.logspace(-4, 3, 15)


class Ridge:
    """The problem ``min sum_i |y_i - M x_i|^2 + penalty |M|^2``, for any penalty.

    The x_i are the rows of X, and the y_i those of Y. Several penalties add a leading axis.
    """

    def __init__(self, X: np.ndarray, Y: np.ndarray) -> None:
        self.X, self.Y = X, Y

    def solve(self, penalty: ArrayLike) -> np.ndarray:
        """``M = Y^T X (X^T X + penalty I)^-1``."""
        X, Y, shift = self.X, self.Y, self._shift(penalty)
        if len(X) < X.shape[1]:  # The same, by a smaller system.
            return np.linalg.solve(X @ X.T + shift * np.eye(len(X)), Y).mT @ X
        return np.linalg.solve(X.T @ X + shift * np.eye(X.shape[1]), X.T @ Y).mT

    def left_out_residuals(self, penalty: ArrayLike, stride: int = 1) -> np.ndarray:
        """``y_i - M_i x_i`` for every `stride`-th row, where M_i is fitted without that row."""
        U, s, _ = np.linalg.svd(self.X, full_matrices=False)
        shrunk = U[::stride] * (s**2 / (s**2 + self._shift(penalty)))
        leverages = np.vecdot(shrunk, U[::stride])[..., None]
        return (self.Y[::stride] - shrunk @ (U.T @ self.Y)) / (1 - leverages)

    def _shift(self, penalty: ArrayLike) -> np.ndarray:
        if not 0 < np.min(penalty) < np.inf:
            raise InputError(f"the ridge penalty must be a positive number, not {penalty!s}")
        # A penalty that rounding would swallow leaves the system singular.
        return np.maximum(penalty, 1e-12 * np.vdot(self.X, self.X))[..., None, None]


def best_penalty(
    problems: Iterable[Ridge], arguments: np.ndarray, most: int | None = None
) -> float:
    """The one penalty with the least leave-one-out error over all the problems.

    The candidates scale with `arguments`, so the fit does not depend on the vectors' unit. The
    error of a problem with more than `most` rows is estimated on evenly spaced ones.
    """
    candidates = _CANDIDATES * np.vdot(arguments, arguments) / len(arguments)
    if not candidates.all():
        raise InputError("every argument vector is zero, so nothing can be learnt")
    errors = np.zeros(len(candidates))
    for problem in problems:
        stride = -(-len(problem.X) // most) if most else 1
        misses = problem.left_out_residuals(candidates, stride)
        errors += stride * np.einsum("pij,pij->p", misses, misses)
    return float(candidates[errors.argmin()])
