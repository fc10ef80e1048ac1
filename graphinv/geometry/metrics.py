"""The inner products of arXiv:2202.06829, section 4, as linear maps fitted to a population."""

import numpy as np
from numpy.typing import ArrayLike

from graphinv.ensemble.devices import to_host
from graphinv.errors import InputError
from graphinv.geometry.redundancy import TOLERANCE, Variation
from graphinv.geometry.search import row_lengths, unit_rows

METRICS = ("diagonal", "mahalanobis", "value", "unscaled", "plain")

_ABOUT_ZERO = ("value", "plain")
_SQUARABLE = 1e140  # numbers between this and its inverse can be squared and summed


class Geometry:
    """An inner product g(u, v) = (u - c)^T K (v - c), with c and K taken from a population.

    | metric | c | K |
    |---|---|---|
    | ``diagonal`` | mean | 1 / <(O - c)^2> on the diagonal |
    | ``mahalanobis`` | mean | the inverse of <(O - c)(O - c)^T> |
    | ``value`` | 0 | 1 / <O^2> on the diagonal |
    | ``unscaled`` | mean | identity |
    | ``plain`` | 0 | identity |

    Averages divide by n. The first three metrics leave out columns with no spread about c, and
    count once the columns that are equal after scaling.

    Args:
        values: The population, (n, k): a row per matrix and a column per observable.
        metric: One of `METRICS`.
        center: k numbers to use for c in place of the mean, such as a model's predictions.
        shrinkage: For ``mahalanobis``, the s in (1 - s) R + s I that replaces the correlation
            matrix R. By default it is 0 up to a rank of n / 2, and beyond that the least that
            brings the effective rank back to n / 2.
        rounding: Rows of changes in the values that rounding of the input could cause. A column
            or direction that varies no more than these counts as constant.

    Examples:
        >>> geometry = Geometry([[1, 10], [2, 30], [3, 20]])
        >>> float(geometry.cosine([1, 10], [3, 30]).round(6))
        -1.0
    """

    def __init__(
        self,
        values: ArrayLike,
        metric: str = "diagonal",
        *,
        center: ArrayLike | None = None,
        shrinkage: float | None = None,
        rounding: ArrayLike | None = None,
    ) -> None:
        check_metric(metric, center, shrinkage)
        values = _finite(values, "the values")
        if values.ndim != 2 or 0 in values.shape:
            raise InputError(f"expected values of shape (n, k), not {values.shape}")
        self.metric = metric
        self.n, self.k = values.shape
        if center is not None:
            self.center_kind, self.center = "given", _finite(center, "the centre")
        elif metric in _ABOUT_ZERO:
            self.center_kind, self.center = "zero", np.zeros(self.k)
        else:
            self.center_kind, self.center = "mean", values.mean(axis=0)
        if self.center.shape != (self.k,):
            raise InputError(f"the centre has shape {self.center.shape}, for {self.k} observables")

        errors = np.empty((0, self.k)) if rounding is None else np.asarray(rounding, float)
        variation = Variation(values, self.center, errors)
        if not variation.varies.any():
            raise InputError(f"none of the {self.k} observables varies over {self.n} sample(s)")
        if metric in ("unscaled", "plain"):
            if not 1 / _SQUARABLE < (size := variation.spread.max()) < _SQUARABLE:
                raise InputError(f"values of size {size:.1g} cannot be squared; rescale them")
            self.columns, self.scale, self.constant = np.arange(self.k), np.ones(self.k), 0
        else:
            self.columns = np.flatnonzero(variation.distinct())
            self.scale = variation.spread[self.columns]
            self.constant = int(np.sum(~variation.varies))
        self.repeated = self.k - self.constant - len(self.columns)

        self.rank: int | None = None
        self.shrinkage = shrinkage or 0.0
        if metric == "mahalanobis":
            self._axes, self._variances = variation.principal_axes(self.columns)
            self.rank = len(self._variances)
            if shrinkage is None and self.rank > self.n / 2:
                self.shrinkage = _least_shrinkage(self._variances, self.n / 2)

    def deviations(self, values: ArrayLike) -> np.ndarray:
        """(u - c) / scale in the `columns` that the metric keeps, for values of shape (..., k)."""
        values = _finite(values, "the values")
        if values.shape[-1:] != (self.k,):
            raise InputError(f"expected {self.k} values in a row, not shape {values.shape}")
        return (values.take(self.columns, axis=-1) - self.center[self.columns]) / self.scale

    def transform(self, values: ArrayLike) -> np.ndarray:
        """Coordinates x(u) with x(u) . x(v) = g(u, v), for values of shape (..., k)."""
        scaled = self.deviations(values)
        if self.rank is None:
            return scaled
        gains = ((1 - self.shrinkage) * self._variances + self.shrinkage) ** -0.5
        if not self.shrinkage:
            return scaled @ (self._axes.T * gains)
        # A new vector can leave the span of the population, where only the shrinkage is left.
        outside = self.shrinkage**-0.5
        return scaled * outside + scaled @ (self._axes.T * (gains - outside)) @ self._axes

    def inner(self, first: ArrayLike, second: ArrayLike) -> np.ndarray:
        """g(u, v), row by row, with broadcasting."""
        return np.vecdot(self.transform(first), self.transform(second))

    def length(self, values: ArrayLike) -> np.ndarray:
        """sqrt(g(u, u)) for each row."""
        return row_lengths(self.transform(values))

    def cosine(self, first: ArrayLike, second: ArrayLike) -> np.ndarray:
        """g(u, v) / sqrt(g(u, u) g(v, v)), row by row; 0 where a vector is the centre itself."""
        units = unit_rows(self.transform(first)), unit_rows(self.transform(second))
        return np.clip(np.vecdot(*units), -1, 1)

    def summary(self) -> dict[str, str | float | None]:
        """What was fitted, and on how much data, as plain values."""
        return {
            "metric": self.metric,
            "population": self.n,
            "center": self.center_kind,
            "observables": self.k,
            "constant": self.constant,
            "repeated": self.repeated,
            "rank": self.rank,
            "shrinkage": self.shrinkage,
        }

    def adjustments(self) -> list[str]:
        """Each way in which the metric departs from its plain formula, in words."""
        notes = {
            f"{self.constant:,} constant, left out": self.constant,
            f"{self.repeated:,} equal to others, counted once": self.repeated,
            f"rank {self.rank}": self.rank not in (None, len(self.columns)),
            f"covariance shrunk (shrinkage {self.shrinkage:.3g})": self.shrinkage,
        }
        return [note for note, applies in notes.items() if applies]

    @property
    def title(self) -> str:
        about = " about a given centre" if self.center_kind == "given" else ""
        return f"{self.metric} metric{about}"

    def __repr__(self) -> str:
        fitted = f"{self.title} on {self.k:,} observables, from a population of {self.n:,}"
        return "; ".join([fitted, *self.adjustments()])


def check_metric(metric: str, center: object = None, shrinkage: float | None = None) -> None:
    """Refuse settings that no `Geometry` has."""
    if metric not in METRICS:
        raise InputError(f"unknown metric {metric!r}; choose from {', '.join(METRICS)}")
    if center is not None and metric in _ABOUT_ZERO:
        raise InputError(f"the {metric} metric takes no centre: it uses values, not deviations")
    if shrinkage is not None and metric != "mahalanobis":
        raise InputError(f"shrinkage belongs to the mahalanobis metric, not to {metric}")
    if shrinkage is not None and not 0 <= shrinkage <= 1:
        raise InputError(f"shrinkage must be between 0 and 1, not {shrinkage}")


def _finite(numbers: ArrayLike, what: str) -> np.ndarray:
    array = np.asarray(to_host(numbers), float)
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"NaN or infinity in {what}, at index {place}")
    return array


def _least_shrinkage(variances: np.ndarray, rank: float) -> float:
    """The least s for which the effective rank, sum (1 - s) v / ((1 - s) v + s), is <= `rank`."""
    low, high = TOLERANCE**4, 1.0
    for _ in range(60):
        middle = float(np.sqrt(low * high))
        kept = (1 - middle) * variances
        low, high = (middle, high) if (kept / (kept + middle)).sum() > rank else (low, middle)
    return high
