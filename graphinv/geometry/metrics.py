"""The inner products of arXiv:2202.06829, section 4, as linear maps fitted to a population."""

from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from graphinv.ensemble.devices import to_host
from graphinv.errors import InputError
from graphinv.geometry.redundancy import (
    SQUARABLE,
    TOLERANCE,
    distinct_columns,
    is_noise,
    root_mean_square,
)
from graphinv.geometry.search import row_lengths, unit_rows

METRICS = ("diagonal", "mahalanobis", "value", "unscaled", "plain")

_ABOUT_ZERO = ("value", "plain")
_UNSCALED = ("unscaled", "plain")
_SUM_ERROR = 16 * np.finfo(float).eps  # relative error of a value that is a long sum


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
        self.center_kind = "zero" if metric in _ABOUT_ZERO else "mean"
        if center is not None:
            self.center_kind = "given"
        elif metric in _ABOUT_ZERO:
            center = np.zeros(self.k)
        elif self.n < 2:
            raise InputError("deviations from the mean need 2 or more samples, and 1 sample came")
        else:
            center = values.mean(axis=0)
        self.center = _finite(center, "the centre")
        if self.center.shape != (self.k,):
            raise InputError(f"the centre has shape {self.center.shape}, for {self.k} observables")

        self.columns = np.arange(self.k)
        self.scale = np.ones(self.k)
        self.constant = self.repeated = 0
        self.rank: int | None = None
        self.shrinkage = 0.0
        errors = np.empty((0, self.k)) if rounding is None else np.asarray(rounding, float)
        deviations = values - self.center
        spread = root_mean_square(deviations)
        varies = ~is_noise(spread, errors, TOLERANCE * np.abs(self.center))
        if not varies.any():
            raise InputError(f"none of the {self.k} observables varies over the {self.n} samples")
        if metric not in _UNSCALED:
            scale = spread[varies]
            floor = np.maximum(TOLERANCE, _SUM_ERROR * np.abs(self.center[varies]) / scale)
            scaled, errors = deviations[:, varies] / scale, errors[:, varies] / scale
            kept = distinct_columns(scaled, errors, floor)
            self.constant, self.repeated = int(np.sum(~varies)), int(np.sum(~kept))
            self.columns, self.scale = self.columns[varies][kept], scale[kept]
            if metric == "mahalanobis":
                self._fit_axes(scaled[:, kept], errors[:, kept], floor[kept], shrinkage)
        elif not 1 / SQUARABLE < spread.max() < SQUARABLE:
            raise InputError(
                f"values of size {spread.max():.1g} cannot be squared in the {metric} metric; "
                "rescale the matrices, or use the diagonal metric"
            )

    def _fit_axes(
        self, scaled: np.ndarray, errors: np.ndarray, floor: np.ndarray, shrinkage: float | None
    ) -> None:
        # The covariance would square the condition number, and observables are nearly collinear.
        _, spreads, axes = np.linalg.svd(np.linalg.qr(scaled, mode="r"), full_matrices=False)
        spreads /= np.sqrt(self.n)
        resolution = np.maximum(TOLERANCE * spreads[0], row_lengths(axes * floor))
        real = ~is_noise(spreads, errors @ axes.T, resolution)
        self._axes, self._variances = axes[real], spreads[real] ** 2
        self.rank = len(self._variances)
        if shrinkage is None:
            shrinkage = _least_shrinkage(self._variances, self.n / 2)
        self.shrinkage = shrinkage

    def shrunk(self, shrinkage: float) -> "Geometry":
        """This Mahalanobis geometry with another shrinkage, at no further cost."""
        check_metric(self.metric, None, shrinkage)
        other = copy(self)
        other.shrinkage = shrinkage
        return other

    def transform(self, values: ArrayLike) -> np.ndarray:
        """Coordinates x(u) with x(u) . x(v) = g(u, v), for values of shape (..., k)."""
        values = _finite(values, "the values")
        if values.shape[-1:] != (self.k,):
            raise InputError(f"expected {self.k} values in a row, not shape {values.shape}")
        scaled = self.deviations(values)
        if self.rank is None:
            return scaled
        gains = ((1 - self.shrinkage) * self._variances + self.shrinkage) ** -0.5
        if not self.shrinkage:
            return scaled @ (self._axes.T * gains)
        # A new vector can leave the span of the population, where only the shrinkage is left.
        outside = self.shrinkage**-0.5
        return scaled * outside + scaled @ (self._axes.T * (gains - outside)) @ self._axes

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """(u - c) / scale, for the `columns` that the metric keeps."""
        return (values.take(self.columns, axis=-1) - self.center[self.columns]) / self.scale

    def inner(self, first: ArrayLike, second: ArrayLike) -> np.ndarray:
        """g(u, v), row by row, with broadcasting."""
        return np.einsum("...i,...i->...", self.transform(first), self.transform(second))

    def length(self, values: ArrayLike) -> np.ndarray:
        """sqrt(g(u, u)) for each row."""
        return row_lengths(self.transform(values))

    def cosine(self, first: ArrayLike, second: ArrayLike) -> np.ndarray:
        """g(u, v) / sqrt(g(u, u) g(v, v)), row by row; 0 where a vector is the centre itself."""
        units = unit_rows(self.transform(first)), unit_rows(self.transform(second))
        return np.clip(np.einsum("...i,...i->...", *units), -1, 1)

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
        notes = []
        if self.constant:
            notes.append(f"{self.constant:,} constant, left out")
        if self.repeated:
            notes.append(f"{self.repeated:,} equal to others, counted once")
        if self.rank is not None and self.rank < len(self.columns):
            notes.append(f"rank {self.rank:,}")
        if self.shrinkage:
            notes.append(f"covariance shrunk towards its diagonal (shrinkage {self.shrinkage:.3g})")
        return notes

    def __str__(self) -> str:
        about = " about a given centre" if self.center_kind == "given" else ""
        fitted = f"{self.metric} metric{about} on {self.k:,} observables"
        return "; ".join([f"{fitted}, from a population of {self.n:,}", *self.adjustments()])

    def __repr__(self) -> str:
        return f"<Geometry: {self}>"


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
    if len(variances) <= rank:
        return 0.0
    low, high = TOLERANCE**4, 1.0
    for _ in range(60):
        middle = float(np.sqrt(low * high))
        kept = (1 - middle) * variances
        low, high = (middle, high) if (kept / (kept + middle)).sum() > rank else (low, middle)
    return high
