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
        self._targets = results if self._is_wide else arguments.T @ results

    def solve(self, penalty: ArrayLike) -> np.ndarray:
        """The matrix M. Several penalties add a leading axis."""
        _require_positive(penalty)
        # A penalty that rounding would swallow leaves the system singular.
        shift = np.maximum(penalty, 1e-14 * self._gram.trace())[..., None, None]
        solution = np.linalg.solve(self._gram + shift * np.eye(len(self._gram)), self._targets).mT
        return solution @ self.arguments if self._is_wide else solution

    def left_out_residuals(self, penalty: ArrayLike, stride: int = 1) -> np.ndarray:
        """``y_i - M_i x_i`` for every `stride`-th row, where M_i is fitted without that row.

        Several penalties add a leading axis.
        """
        _require_positive(penalty)
        values, vectors, projected = self._spectrum
        rows = vectors[::stride] if self._is_wide else self.arguments[::stride] @ vectors
        inverses = 1 / (values + np.expand_dims(penalty, -1))
        products = rows @ (inverses[..., None] * projected)
        diagonal = (inverses @ rows.T**2)[..., None]
        if self._is_wide:
            return products / diagonal
        return (self.results[::stride] - products) / (1 - diagonal)

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values, vectors = np.linalg.eigh(self._gram)
        return values.clip(0), vectors, vectors.T @ self._targets


def best_penalty(
    problems: Iterable[Ridge], arguments: np.ndarray, most_rows: int | None = None
) -> float:
    """The one penalty with the least leave-one-out error over all the problems.

    The candidates scale with `arguments`, so the fit does not depend on the vectors' unit. The
    error of a problem with more than `most_rows` is estimated on evenly spaced rows.
    """
    candidates = _CANDIDATES * np.vdot(arguments, arguments) / len(arguments)
    if not candidates.all():
        raise InputError("every argument vector is zero, so nothing can be learnt")
    errors = np.zeros(len(candidates))
    for problem in problems:
        rows = len(problem.results)
        stride = -(-rows // (most_rows or rows))
        step = max(_BLOCK * stride // problem.results.size, 1)
        for start in range(0, len(candidates), step):
            misses = problem.left_out_residuals(candidates[start : start + step], stride)
            errors[start : start + step] += stride * np.einsum("pij,pij->p", misses, misses)
    return float(candidates[errors.argmin()])


def _require_positive(penalty: ArrayLike) -> None:
    if not 0 < np.min(penalty) < np.inf:
        raise InputError(f"the ridge penalty must be a positive number, not {penalty!s}")
