"""Ridge regression without an intercept, and the choice of its penalty."""

from collections.abc import Sequence

import numpy as np

from graphinv.errors import InputError

# Candidate penalties, in units of the mean squared length of an argument.
_CANDIDATES = np.logspace(-4, 3, 15)


class Ridge:
    """The problem ``min sum_i |y_i - M x_i|^2 + penalty |M|^2``, for any penalty.

    `arguments` holds the x_i as rows, and `results` the y_i. The solution is
    ``M = Y^T X (X^T X + penalty I)^-1``.
    """

    def __init__(self, arguments: np.ndarray, results: np.ndarray) -> None:
        self.arguments = np.asarray(arguments, dtype=np.float64)
        self.results = np.asarray(results, dtype=np.float64)
        self._left, self._singular, self._right = np.linalg.svd(self.arguments, full_matrices=False)
        self._projected = self._left.T @ self.results

    def solve(self, penalty: float) -> np.ndarray:
        """The matrix M."""
        if not 0 < penalty < np.inf:
            raise InputError(f"the ridge penalty must be a positive number, not {penalty}")
        gains = self._singular / (self._singular**2 + penalty)
        return (self._projected.T * gains) @ self._right

    def left_out_error(self, penalty: float) -> float:
        """``sum_i |y_i - M_i x_i|^2``, where M_i is fitted without row i."""
        kept = self._singular**2 / (self._singular**2 + penalty)
        residuals = self.results - self._left @ (kept[:, None] * self._projected)
        leverages = self._left**2 @ kept
        return float(np.einsum("ij,ij->i", residuals, residuals) @ (1 - leverages) ** -2.0)


def best_penalty(problems: Sequence[Ridge]) -> float:
    """The one penalty with the least leave-one-out error over all the problems."""
    rows = sum(len(problem.arguments) for problem in problems)
    unit = sum(np.vdot(problem.arguments, problem.arguments) for problem in problems) / rows
    if unit == 0:
        raise InputError("every argument vector is zero, so nothing can be learnt")
    return min(
        map(float, unit * _CANDIDATES),
        key=lambda penalty: sum(problem.left_out_error(penalty) for problem in problems),
    )
