"""Mergeable statistics of linear combinations of graphs on the centred matrices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import graphinv as gi
from graphinv.ensemble.stacks import Stacks
from wick.model.blocks import add_V0
from wick.stats.reading import Reader

_CHUNK_VALUES = 1 << 19
_WATCHED_ENTRIES = 128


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


class Findings(NamedTuple):
    """The weighted graphs, the sum of each graph, and a sample of the matrices' entries."""

    series: Summary
    totals: np.ndarray
    entries: Summary

    def merge(self, other: Findings) -> Findings:
        series, entries = self.series.merge(other.series), self.entries.merge(other.entries)
        return Findings(series, self.totals + other.totals, entries)

    @property
    def averages(self) -> np.ndarray:
        return self.totals / self.series.n

    def neighbour_correlation(self) -> float:
        """Of neighbouring matrices, entry by entry: 0 on average if their order means nothing."""
        weights = self.entries.squares / (self.entries.squares.sum() or 1)
        return np.nansum(weights * (self.entries.serial_correlations() + 1 / self.entries.n))


@dataclass(frozen=True)
class Survey:
    """Summarises ``weights @ plan(M / 2**exponents - mean)``."""

    plan: gi.Plan
    weights: Any
    exponents: np.ndarray
    mean: np.ndarray
    read: Reader
    clusters: np.ndarray | None
    workers: int | None

    def over(self, stacks: Stacks) -> Findings:
        size = max(_CHUNK_VALUES // sum(self.weights.shape), 64)
        return stacks.reduce(self._chunk, Findings.merge, "Evaluating observables", size)

    def _chunk(self, chunk: Stacks) -> Findings:
        matrices = self.read(chunk)
        matrices *= 0.5 ** self.exponents[:, None, None]
        add_V0(matrices, -self.mean.reshape(-1, 2))
        sources = tuple(np.ascontiguousarray(matrices.swapaxes(0, 1)))
        values = self.plan(chunk.part(0, chunk.n, sources), self.workers)
        clusters = None if self.clusters is None else self.clusters[chunk.positions]
        entries = matrices.reshape(chunk.n, -1).T
        watched = np.random.default_rng(0).integers(len(entries), size=_WATCHED_ENTRIES)
        series = Summary.of(self.weights @ values.T, clusters)
        return Findings(series, values.sum(axis=0), Summary.of(entries[watched]))
