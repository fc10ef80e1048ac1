"""Columns and directions that hold nothing new: constants, copies, and rounding error."""

import numpy as np

from graphinv.geometry.search import row_lengths

TOLERANCE = 1e-10
_MARGIN = 4  # a spread must be this many times what rounding alone would give
_SUM_ERROR = 16 * np.finfo(float).eps  # relative error of a value that is a long sum


def root_mean_square(columns: np.ndarray) -> np.ndarray:
    """sqrt(<x^2>) down each column, without overflow, or 0 where there are no rows."""
    return np.hypot.reduce(columns) / np.sqrt(max(1, len(columns)))


class Variation:
    """How the columns of (n, k) `values` vary about a `center`, beyond their noise.

    `rounding` holds rows of changes that rounding of the input could cause. A spread is noise if
    it is within reach of those, or under a relative `TOLERANCE`.

    Attributes:
        spread: The root mean square of each column about the centre.
        varies: Whether that is more than noise.
    """

    def __init__(self, values: np.ndarray, center: np.ndarray, rounding: np.ndarray) -> None:
        self._scaled = values - center
        self.spread = root_mean_square(self._scaled)
        self.varies = self.spread > _noise(rounding, TOLERANCE * np.abs(center))
        scale = np.where(self.varies, self.spread, np.inf)
        self._scaled /= scale
        self._rounding = rounding / scale
        self._floor = np.maximum(TOLERANCE, _SUM_ERROR * np.abs(center) / scale)

    def distinct(self) -> np.ndarray:
        """Whether each column varies, and equals no earlier one after scaling, up to sign.

        Equal columns have equal projections on a random direction, so only neighbours in that order
        are compared, and the work is linear in the number of columns.
        """
        n = len(self._scaled)
        projection = np.random.default_rng(0).standard_normal(n) @ self._scaled / np.sqrt(n)
        signs, keys = np.where(projection < 0, -1, 1), np.abs(projection)
        # A difference of size e projects to e times a standard normal number.
        reach = 16 * _noise(self._rounding, self._floor)
        order = np.argsort(keys)
        low, high = np.searchsorted(keys[order], [keys - reach, keys + reach])

        keep = self.varies.copy()
        for column in np.flatnonzero(high - low > 1):
            if keep[column]:
                near = order[low[column] : high[column]]
                near = near[keep[near]]
                gaps, errors = (
                    rows[:, near] * signs[near] - rows[:, [column]] * signs[column]
                    for rows in (self._scaled, self._rounding)
                )
                floor = np.maximum(self._floor[near], self._floor[column])
                equal = near[root_mean_square(gaps) <= _noise(errors, floor)]
                keep[np.sort(equal)[1:]] = False
        return keep

    def principal_axes(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvectors, as rows, and the eigenvalues of these columns' correlation matrix.

        Directions of noise are left out.
        """
        # The covariance would square the condition number, and observables are nearly collinear.
        triangle = np.linalg.qr(self._scaled[:, columns], mode="r") / np.sqrt(len(self._scaled))
        _, spreads, axes = np.linalg.svd(triangle, full_matrices=False)
        floor = np.maximum(TOLERANCE * spreads[0], row_lengths(axes * self._floor[columns]))
        real = spreads > _noise(self._rounding[:, columns] @ axes.T, floor)
        return axes[real], spreads[real] ** 2


def _noise(rounding: np.ndarray, floor: np.ndarray) -> np.ndarray:
    return np.maximum(floor, _MARGIN * root_mean_square(rounding))
