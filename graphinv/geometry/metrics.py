"""The inner products of arXiv:2202.06829, section 4, as linear maps fitted to a population."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from graphinv.errors import InputError
from graphinv.geometry.redundancy import TOLERANCE, distinct_columns, is_noise, root_mean_square
from graphinv.geometry.search import row_lengths, unit_rows


class _Recipe(NamedTuple):
    centered: bool
    scaled: bool


_RECIPES = {
    "diagonal": _Recipe(centered=True, scaled=True),
    "mahalanobis": _Recipe(centered=True, scaled=True),
    "value": _Recipe(centered=False, scaled=True),
    "unscaled": _Recipe(centered=True, scaled=False),
    "plain": _Recipe(centered=False, scaled=False),
}
METRICS = tuple(_RECIPES)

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
        recipe = _checked_recipe(metric, center, shrinkage)
        values = _finite(values, "the values")
        if values.ndim != 2 or 0 in values.shape:
            raise InputError(f"expected values of shape (n, k), not {values.shape}")
        self.metric = metric
        self.n, self.k = values.shape
        self.center_kind = "given" if center is not None else "mean" if recipe.centered else "zero"
        if self.center_kind == "mean" and self.n < 2:
            raise InputError("deviations from the mean need 2 or more samples, and 1 sample came")
        if center is None:
            center = values.mean(axis=0) if recipe.centered else np.zeros(self.k)
        self.center = _finite(center, "the centre")
        if self.center.shape != (self.k,):
            raise InputError(f"the centre has shape {self.center.shape}, for {self.k} observables")

        self.columns = np.arange(self.k)
        self.scale = np.ones(self.k)
        self.constant = self.repeated = 0
        self.rank: int | None = None
        self.shrinkage = 0.0
        if recipe.scaled:
            errors = np.empty((0, self.k)) if rounding is None else np.asarray(rounding, float)
            scaled, errors, floor = self._fit_scales(values, errors)
            if metric == "mahalanobis":
                self._fit_axes(scaled, errors, floor, shrinkage)

    def _fit_scales(self, values: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, ...]:
        """Choose columns and scales. Give the scaled values, their errors and their resolution."""
        size = np.maximum(values.max(axis=0), -values.min(axis=0))
        size[size == 0] = 1
        scaled = values - self.center
        scaled /= size  # squares of high-degree observables would overflow
        spread = root_mean_square(scaled)
        varies = ~is_noise(spread, errors / size, TOLERANCE)
        if not varies.any():
            raise InputError(f"none of the {self.k} observables varies over the {self.n} samples")
        columns, spread = np.flatnonzero(varies), spread[varies]
        scaled = _take(scaled, columns)
        scaled /= spread
        scale = size[columns] * spread
        errors = errors[:, columns] / scale
        floor = np.maximum(TOLERANCE, _SUM_ERROR / spread)

        kept = np.flatnonzero(distinct_columns(scaled, errors, floor))
        self.constant, self.repeated = self.k - len(columns), len(columns) - len(kept)
        self.columns, self.scale = columns[kept], scale[kept]
        return _take(scaled, kept), errors[:, kept], floor[kept]

    def _fit_axes(
        self, scaled: np.ndarray, errors: np.ndarray, floor: np.ndarray, shrinkage: float | None
    ) -> None:
        # The covariance would square the condition number, so decompose the data itself.
        _, spreads, axes = np.linalg.svd(_fewer_rows(scaled) / np.sqrt(self.n), full_matrices=False)
        resolution = np.maximum(TOLERANCE * spreads[0], row_lengths(axes * floor))
        real = ~is_noise(spreads, errors @ axes.T, resolution)
        self._axes, self._variances = axes[real], spreads[real] ** 2
        self.rank = len(self._variances)
        if shrinkage is None:
            shrinkage = _least_shrinkage(self._variances, self.n / 2)
        self.shrinkage = shrinkage

    def shrunk(self, shrinkage: float) -> "Geometry":
        """This Mahalanobis geometry with another shrinkage, at no further cost."""
        _checked_recipe(self.metric, None, shrinkage)
        other = copy(self)
        other.shrinkage = shrinkage
        return other

    def transform(self, values: ArrayLike) -> np.ndarray:
        """Coordinates x(u) with x(u) . x(v) = g(u, v), for values of shape (..., k)."""
        values = _finite(values, "the values")
        if values.shape[-1:] != (self.k,):
            raise InputError(f"expected {self.k} values in a row, not shape {values.shape}")
        points = _take(values, self.columns) - self.center[self.columns]
        if self.rank is None:
            return np.divide(points, self.scale, out=points)
        gains = ((1 - self.shrinkage) * self._variances + self.shrinkage) ** -0.5
        if not self.shrinkage:
            return points @ (self._axes.T * gains / self.scale[:, None])
        # A new vector can leave the span of the population, where only the shrinkage is left.
        outside = self.shrinkage**-0.5
        points /= self.scale
        return points * outside + (points @ self._axes.T * (gains - outside)) @ self._axes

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

    def summary(self) -> dict[str, Any]:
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


def _checked_recipe(metric: str, center: ArrayLike | None, shrinkage: float | None) -> _Recipe:
    if metric not in METRICS:
        raise InputError(f"unknown metric {metric!r}; choose from {', '.join(METRICS)}")
    if center is not None and not _RECIPES[metric].centered:
        raise InputError(f"the {metric} metric takes no centre: it uses values, not deviations")
    if shrinkage is not None and metric != "mahalanobis":
        raise InputError(f"shrinkage belongs to the mahalanobis metric, not to {metric}")
    if shrinkage is not None and not 0 <= shrinkage <= 1:
        raise InputError(f"shrinkage must be between 0 and 1, not {shrinkage}")
    return _RECIPES[metric]


def _finite(numbers: ArrayLike, what: str) -> np.ndarray:
    array = np.asarray(numbers, float)
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"NaN or infinity in {what}, at index {place}")
    return array


def _take(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The given ascending columns, with no copy when they are all there are."""
    return values if len(columns) == values.shape[-1] else values.take(columns, axis=-1)


def _fewer_rows(rows: np.ndarray) -> np.ndarray:
    """Fewer rows with the same singular values and axes, by QR in blocks that fit in cache."""
    k = rows.shape[1]
    height = max(8 * k, 256)
    while len(rows) > 2 * k:
        height = min(height, len(rows))
        whole = len(rows) // height * height
        triangles = np.linalg.qr(rows[:whole].reshape(-1, height, k), mode="r")
        rows = np.vstack([np.reshape(triangles, (-1, k)), rows[whole:]])
    return rows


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
