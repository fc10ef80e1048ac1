"""The inner products of arXiv:2202.06829, section 4, as linear maps fitted to a population."""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from graphinv.errors import InputError
from graphinv.geometry.redundancy import (
    SQUARABLE,
    TOLERANCE,
    distinct_columns,
    is_noise,
    root_mean_square,
)
from graphinv.geometry.search import row_lengths, unit_rows
from graphinv.geometry.spectrum import least_shrinkage, principal_axes, row_blocks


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
        recipe = _checked_recipe(metric, center, shrinkage)
        values = np.asarray(values, float)
        if values.ndim != 2 or 0 in values.shape:
            raise InputError(f"expected values of shape (n, k), not {values.shape}")
        self.metric = metric
        self.n, self.k = values.shape
        self.center_kind = "given" if center is not None else "mean" if recipe.centered else "zero"
        if self.center_kind == "mean" and self.n < 2:
            raise InputError("deviations from the mean need 2 or more samples, and 1 sample came")
        with np.errstate(invalid="ignore"):
            means = np.ones(self.n) @ values / self.n
        if not np.isfinite(means).all():
            _finite(values, "the values")
        if center is None:
            center = means if recipe.centered else np.zeros(self.k)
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
        if recipe.scaled:
            scaled, errors, floor = self._fit_scales(deviations, spread, errors, varies)
            if metric == "mahalanobis":
                self._fit_axes(scaled, errors, floor, shrinkage)
        elif not 1 / SQUARABLE < spread.max() < SQUARABLE:
            raise InputError(
                f"values of size {spread.max():.1g} cannot be squared in the {metric} metric; "
                "rescale the matrices, or use the diagonal metric"
            )

    def _fit_scales(
        self, deviations: np.ndarray, spread: np.ndarray, errors: np.ndarray, varies: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Choose columns and scales. Give the scaled values, their errors and their resolution."""
        columns, scale = np.flatnonzero(varies), spread[varies]
        scaled = _take(deviations, columns)
        scaled /= scale
        errors = errors[:, columns] / scale
        floor = np.maximum(TOLERANCE, _SUM_ERROR * np.abs(self.center[columns]) / scale)

        kept = np.flatnonzero(distinct_columns(scaled, errors, floor))
        self.constant, self.repeated = self.k - len(columns), len(columns) - len(kept)
        self.columns, self.scale = columns[kept], scale[kept]
        return _take(scaled, kept), errors[:, kept], floor[kept]

    def _fit_axes(
        self, scaled: np.ndarray, errors: np.ndarray, floor: np.ndarray, shrinkage: float | None
    ) -> None:
        spreads, axes = principal_axes(scaled)
        spreads /= np.sqrt(self.n)
        resolution = np.maximum(TOLERANCE * spreads[0], row_lengths(axes * floor))
        real = ~is_noise(spreads, errors @ axes.T, resolution)
        self._axes, self._variances = axes[real], spreads[real] ** 2
        self.rank = len(self._variances)
        if shrinkage is None:
            shrinkage = least_shrinkage(self._variances, self.n / 2)
        self.shrinkage = shrinkage

    def shrunk(self, shrinkage: float) -> "Geometry":
        """This Mahalanobis geometry with another shrinkage, at no further cost."""
        _checked_recipe(self.metric, None, shrinkage)
        other = copy(self)
        other.shrinkage = shrinkage
        return other

    def transform(self, values: ArrayLike) -> np.ndarray:
        """Coordinates x(u) with x(u) . x(v) = g(u, v), for values of shape (..., k)."""
        values = self._checked(values)
        points = [*self._coordinates(values)]
        joined = points[0] if len(points) == 1 else np.vstack(points)
        return joined.reshape(*values.shape[:-1], joined.shape[1])

    def _checked(self, values: ArrayLike) -> np.ndarray:
        values = _finite(values, "the values")
        if values.shape[-1:] != (self.k,):
            raise InputError(f"expected {self.k} values in a row, not shape {values.shape}")
        return values

    def _coordinates(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """`transform`, a block of rows at a time."""
        blocks = row_blocks(values.reshape(-1, self.k))
        deviations = (_take(block, self.columns) - self.center[self.columns] for block in blocks)
        if self.rank is None:
            return (np.divide(block, self.scale, out=block) for block in deviations)
        gains = ((1 - self.shrinkage) * self._variances + self.shrinkage) ** -0.5
        onto_axes = self._axes.T / self.scale[:, None]
        if not self.shrinkage:
            onto_axes *= gains
            return (block @ onto_axes for block in deviations)
        # A new vector can leave the span of the population, where only the shrinkage is left.
        outside = self.shrinkage**-0.5
        onto_axes *= gains - outside
        return (b * (outside / self.scale) + b @ onto_axes @ self._axes for b in deviations)

    def inner(self, first: ArrayLike, second: ArrayLike) -> np.ndarray:
        """g(u, v), row by row, with broadcasting."""
        return np.einsum("...i,...i->...", self.transform(first), self.transform(second))

    def length(self, values: ArrayLike) -> np.ndarray:
        """sqrt(g(u, u)) for each row."""
        values = self._checked(values)
        lengths = np.concatenate([*map(row_lengths, self._coordinates(values))])
        return lengths.reshape(values.shape[:-1])[()]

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
