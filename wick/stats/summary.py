"""Mergeable statistics of linear combinations of graphs on the centred matrices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

import graphinv as gi
from graphinv.stacks import Stacks
from wick.blocks import add_V0
from wick.stats.reading import Reader

_CHUNK_VALUES = 1 << 19


@dataclass(frozen=True)
class Summary:
    """Of a series of n vectors: the mean, the sum of squares about it, and how it is ordered.

    `jumps` is the sum of squared differences between neighbours. `clusters` has the count and the
    sum of each cluster, in order of first appearance.
    """

    n: int
    mean: np.ndarray
    squares: np.ndarray
    jumps: np.ndarray
    ends: tuple[np.ndarray, np.ndarray]
    clusters: dict[int, np.ndarray]

    @classmethod
    def of(cls, series: np.ndarray, clusters: np.ndarray | None = None) -> Summary:
        """From (columns, n)."""
        mean = series.mean(axis=1)
        sums = {}
        if clusters is not None:
            numbers, firsts, places = np.unique(clusters, return_index=True, return_inverse=True)
            totals = np.zeros((len(numbers), 1 + len(series)))
            np.add.at(totals, places, np.vstack([np.ones(len(clusters)), series]).T)
            sums = {int(numbers[place]): totals[place] for place in np.argsort(firsts)}
        squares, jumps = (np.vecdot(d, d) for d in (series - mean[:, None], np.diff(series)))
        ends = series[:, 0].copy(), series[:, -1].copy()
        return cls(series.shape[1], mean, squares, jumps, ends, sums)

    def merge(self, other: Summary) -> Summary:
        n, step = self.n + other.n, other.mean - self.mean
        added = {key: self.clusters.get(key, 0) + sums for key, sums in other.clusters.items()}
        return Summary(
            n,
            self.mean + step * (other.n / n),
            self.squares + other.squares + step**2 * (self.n * other.n / n),
            self.jumps + other.jumps + (other.ends[0] - self.ends[1]) ** 2,
            (self.ends[0], other.ends[1]),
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
        """Of neighbouring vectors or clusters."""
        if self.clusters:
            totals = np.array(list(self.clusters.values()))
            return Summary.of((totals[:, 1:] / totals[:, :1]).T).serial_correlations()
        # Without the ends, one outlier that comes first or last would give a correlation of 1/2.
        jumps = self.jumps + sum((end - self.mean) ** 2 for end in self.ends)
        return 1 - jumps / np.where(self.squares > 0, 2 * self.squares, np.nan)


@dataclass(frozen=True)
class Survey:
    """Summarises ``weights @ plan(M / 2**exponents - mean)``, and averages the graphs too."""

    plan: gi.Plan
    weights: Any
    exponents: np.ndarray
    mean: np.ndarray
    read: Reader
    clusters: np.ndarray | None
    workers: int | None

    def over(self, stacks: Stacks) -> tuple[Summary, np.ndarray]:
        size = max(_CHUNK_VALUES // sum(self.weights.shape), 64)
        summary, totals = stacks.reduce(self._chunk, _merge, "Evaluating observables", size)
        return summary, totals / stacks.n

    def _chunk(self, chunk: Stacks) -> tuple[Summary, np.ndarray]:
        matrices = self.read(chunk)
        matrices *= 0.5 ** self.exponents[:, None, None]
        add_V0(matrices, -self.mean.reshape(-1, 2))
        sources = tuple(np.ascontiguousarray(matrices.swapaxes(0, 1)))
        values = self.plan(chunk.part(0, chunk.n, sources), self.workers)
        clusters = None if self.clusters is None else self.clusters[chunk.positions]
        return Summary.of(self.weights @ values.T, clusters), values.sum(axis=0)


def _merge(first: tuple[Summary, Any], second: tuple[Summary, Any]) -> tuple[Summary, Any]:
    return first[0].merge(second[0]), first[1] + second[1]
