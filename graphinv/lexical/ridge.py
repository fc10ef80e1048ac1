"""Ridge regression without an intercept, and the choice of its penalty."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from graphinv.errors import InputError

# Candidate penalties, in units of the mean squared length of an argument.
_CANDIDATES = np.logspace(-4, 3, 15)
_BLOCK = 1 << 16  # numbers in a temporary array that stays in cache


class Ridge:
    """The problem ``min sum_i |y_i - M x_i|^2 + penalty |M|^2``, for any penalty.

    `arguments` holds the x_i as rows, and `results` the y_i. The solution is
    ``M = Y^T X (X^T X + penalty I)^-1``.
    """

    def __init__(self, arguments: np.ndarray, results: np.ndarray) -> None:
        self.arguments, self.results = arguments, results
        self._is_wide = len(arguments) < arguments.shape[1]
        self._gram = arguments @ arguments.T if self._is_wide else arguments.T @ arguments

    def solve(self, penalty: float) -> np.ndarray:
        """The matrix M."""
        _require_positive(penalty)
        # A penalty that rounding would swallow leaves the system singular.
        penalty = max(penalty, 1e-14 * self._gram.trace())
        system = self._gram + penalty * np.eye(len(self._gram))
        if self._is_wide:
            return np.linalg.solve(system, self.results).T @ self.arguments
        return np.linalg.solve(system, self.arguments.T @ self.results).T

    def left_out_residuals(self, penalty: ArrayLike) -> np.ndarray:
        """``y_i - M_i x_i`` for each row, where M_i is fitted without it. Penalties may be many."""
        _require_positive(penalty)
        values, basis, projected = self._spectrum
        inverses = 1 / (values + np.expand_dims(penalty, -1))
        if self._is_wide:
            residuals = basis @ (inverses[..., None] * projected)
            residuals /= (inverses @ basis.T**2)[..., None]
        else:
            residuals = self.results - basis @ (inverses[..., None] * projected)
            residuals /= 1 - (inverses @ basis.T**2)[..., None]
        return residuals

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values, vectors = np.linalg.eigh(self._gram)
        basis = vectors if self._is_wide else self.arguments @ vectors
        return values.clip(0), basis, basis.T @ self.results


def best_penalty(problems: Iterable[Ridge], arguments: np.ndarray) -> float:
    """The one penalty with the least leave-one-out error over all the problems.

    The candidates scale with `arguments`, so the fit does not depend on the vectors' unit.
    """
    candidates = _CANDIDATES * np.vdot(arguments, arguments) / len(arguments)
    if not candidates.all():
        raise InputError("every argument vector is zero, so nothing can be learnt")
    errors = np.zeros(len(candidates))
    for problem in problems:
        step = max(_BLOCK // problem.results.size, 1)
        for start in range(0, len(candidates), step):
            misses = problem.left_out_residuals(candidates[start : start + step])
            errors[start : start + step] += np.einsum("pij,pij->p", misses, misses)
    return float(candidates[errors.argmin()])


def _require_positive(penalty: ArrayLike) -> None:
    if not 0 < np.min(penalty) < np.inf:
        raise InputError(f"the ridge penalty must be a positive number, not {penalty!s}")
