"""Statistics of a series of vectors, one for each matrix, that merge from chunk to chunk."""

from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

import numpy as np


class Series(NamedTuple):
    """Of n vectors: the mean, the sum of squares about it, and how they are ordered.

    Attributes:
        jumps: The sum of squared differences between neighbours.
        strides: The sum of the fourth powers of the distances between neighbours.
        peaks, peaks_at: Each column's value of greatest magnitude, and its place in the series.
        clusters: The count and the sum of each cluster, in order of first appearance.
    """

    n: int
    mean: np.ndarray
    squares: np.ndarray
    jumps: np.ndarray
    strides: float
    ends: tuple[np.ndarray, np.ndarray]
    peaks: np.ndarray
    peaks_at: np.ndarray
    clusters: dict[int, np.ndarray]

    @classmethod
    def of(cls, series: np.ndarray, clusters: np.ndarray | None = None) -> "Series":
        """From (columns, n)."""
        mean, at = series.mean(axis=1), abs(series).argmax(axis=1)
        sums = {}
        if clusters is not None:
            numbers, places = np.unique(clusters, return_inverse=True)
            totals = np.zeros((len(numbers), 1 + len(series)))
            np.add.at(totals, places, np.vstack([np.ones(len(clusters)), series]).T)
            sums = dict(zip(numbers.tolist(), totals, strict=True))
        centred, steps = series - mean[:, None], np.diff(series) ** 2
        return cls(
            series.shape[1],
            mean,
            np.einsum("cn,cn->c", centred, centred),
            steps.sum(axis=1),
            np.sum(steps.sum(axis=0) ** 2),
            (series[:, 0].copy(), series[:, -1].copy()),
            series[np.arange(len(series)), at],
            at,
            sums,
        )

    def merge(self, other: "Series") -> "Series":
        n, shift = self.n + other.n, other.mean - self.mean
        step, later = (other.ends[0] - self.ends[1]) ** 2, abs(other.peaks) > abs(self.peaks)
        added = {key: self.clusters.get(key, 0) + sums for key, sums in other.clusters.items()}
        return Series(
            n,
            self.mean + shift * (other.n / n),
            self.squares + other.squares + shift**2 * (self.n * other.n / n),
            self.jumps + other.jumps + step,
            self.strides + other.strides + step.sum() ** 2,
            (self.ends[0], other.ends[1]),
            np.where(later, other.peaks, self.peaks),
            np.where(later, other.peaks_at + self.n, self.peaks_at),
            self.clusters | added,
        )

    def standard_errors(self, clustered: bool = True) -> np.ndarray:
        """Of the mean: from the spread of the clusters, if any, or else of the vectors."""
        if clustered and self.clusters:
            totals = np.array(list(self.clusters.values()))
            excess = totals[:, 1:] - totals[:, :1] * self.mean
            return np.sqrt((excess**2).sum(axis=0) * len(totals) / (len(totals) - 1)) / self.n
        return np.sqrt(self.squares / (self.n * (self.n - 1) or np.nan))

    def serial_correlations(self) -> np.ndarray:
        """Of neighbouring vectors or clusters, column by column."""
        if self.clusters:
            totals = np.array(list(self.clusters.values()))
            return Series.of((totals[:, 1:] / totals[:, :1]).T).serial_correlations()
        # Without the ends, one outlier that comes first or last would give a correlation of 1/2.
        jumps = self.jumps + sum((end - self.mean) ** 2 for end in self.ends)
        return 1 - jumps / np.where(self._varies(), 2 * self.squares, np.nan)

    def pooled_correlation(self) -> tuple[float, float]:
        """That of neighbours in all columns at once (von Neumann's ratio), and its error."""
        jumps, squares = self.jumps.sum(), self.squares.sum()
        if self.n < 3 or not self._varies().any():
            return 0.0, 1.0
        scatter = max(self.strides - jumps**2 / (self.n - 1), 0) / (2 * squares) ** 2
        least = 2 * np.sum((self.squares / squares) ** 2) / self.n
        return 1 - jumps / (2 * squares), np.sqrt(max(scatter, least))

    def _varies(self) -> np.ndarray:
        """About its rounded mean, a constant column would seem perfectly correlated."""
        return self.squares > self.n * (1e-12 * self.mean) ** 2


def merge_each(left: list[Series], right: list[Series]) -> list[Series]:
    """Merge them in pairs. Either list may lack the last ones."""
    return [reduce(Series.merge, filter(None, pair)) for pair in zip_longest(left, right)]
