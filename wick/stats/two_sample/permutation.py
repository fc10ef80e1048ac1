"""Exchanging units between two groups, which gives exact p-values for any statistic.

A unit is the part of one cluster that is in one group. Two units of one cluster, such as a pair,
are swapped or not. The other units are dealt out afresh.
"""

from collections.abc import Callable
from math import comb
from typing import NamedTuple

import numpy as np

from wick.stats.verdict import LEVEL

_BATCH_ENTRIES = 1 << 21
_TIE = 1 - 1e-9
_Statistics = Callable[[np.ndarray], np.ndarray]


class Design(NamedTuple):
    """Each matrix's unit. The units are `pairs` of the first group and of the second, in the same
    order, and then the `alone` ones of each group."""

    units: np.ndarray
    pairs: int
    alone: tuple[int, int]

    @classmethod
    def of(cls, clusters: np.ndarray, second: np.ndarray) -> "Design":
        """From each matrix's cluster, and whether it is in the second group."""
        is_shared = np.isin(clusters, np.intersect1d(clusters[second], clusters[~second]))
        keys = np.column_stack([2 * ~is_shared + second, clusters])
        distinct, units = np.unique(keys, axis=0, return_inverse=True)
        pairs, _, *alone = np.bincount(distinct[:, 0], minlength=4).tolist()
        return cls(units.ravel(), pairs, (alone[0], alone[1]))

    @property
    def sizes(self) -> tuple[int, int]:
        return self.pairs + self.alone[0], self.pairs + self.alone[1]

    @property
    def noun(self) -> str:
        if len(self.units) > sum(self.sizes) or (self.pairs and any(self.alone)):
            return "clusters"
        return "pairs" if self.pairs else "matrices"

    @property
    def is_enough(self) -> bool:
        """Whether there are enough arrangements for a significant p."""
        first, second = (min(count, 99) for count in self.alone)
        arrangements = 2 ** min(self.pairs, 99) * comb(first + second, first)
        return min(self.sizes) > 1 and arrangements * LEVEL > 1 + (first == second)

    def in_blocks(self, length: int) -> "Design":
        """With runs of about `length` units as clusters."""
        counts = [self.pairs, self.pairs, *self.alone]
        kinds = np.repeat(range(4), counts)
        blocks = np.concatenate([np.arange(n) * max(n // length, 1) // max(n, 1) for n in counts])
        clusters = 4 * blocks + np.maximum(kinds, 1)  # The two halves of the pairs share theirs.
        return Design.of(clusters[self.units], kinds[self.units] % 2 == 1)

    def unit_means(self, rows: np.ndarray) -> np.ndarray:
        """The mean row of each unit. Where all are paired, less that of its pair."""
        counts = np.bincount(self.units)
        ordered = rows[np.argsort(self.units, kind="stable")]
        means = np.add.reduceat(ordered, counts.cumsum() - counts) / counts[:, None]
        if any(self.alone):
            return means
        halves = (means[: self.pairs] - means[self.pairs :]) / 2
        return np.vstack([halves, -halves])

    def test_columns(self, scores: np.ndarray, count: int, seed: int | None) -> np.ndarray:
        """The p-values of Welch's t for each column of the units' scores."""
        powers, (m, n) = np.hstack([scores, scores**2]), self.sizes
        totals, floor = powers.sum(axis=0), 1e-12 * (scores**2).mean(axis=0) + 1e-300

        def t_squared(second: np.ndarray) -> np.ndarray:
            sums = second @ powers
            (a, aa), (b, bb) = np.hsplit((totals - sums) / m, 2), np.hsplit(sums / n, 2)
            return (a - b) ** 2 / np.maximum((aa - a * a) / (m - 1) + (bb - b * b) / (n - 1), floor)

        return self._p_values(t_squared, powers.shape[1], count, seed)

    def test_together(self, scores: np.ndarray, count: int, seed: int | None) -> float:
        """The p-value of |difference of the groups' means|^2 over its variance."""
        # A rotation leaves no more columns than units.
        scores = np.transpose(np.linalg.qr((scores - scores.mean(axis=0)).T, mode="r"))
        norms, (m, n) = (scores**2).sum(axis=1), self.sizes

        def distance(second: np.ndarray) -> np.ndarray:
            # The scores are centred, so the sums of the two groups are opposite.
            squared = ((second @ scores) ** 2).sum(axis=1)
            within = norms.sum() - second @ norms - squared / m, second @ norms - squared / n
            variance = within[0] / (m * (m - 1)) + within[1] / (n * (n - 1))
            return (squared / np.maximum(variance, 1e-12 * norms.mean() + 1e-300))[:, None]

        return float(self._p_values(distance, scores.shape[1], count, seed)[0, 0])

    def _p_values(
        self, statistics: _Statistics, width: int, count: int, seed: int | None
    ) -> np.ndarray:
        """The chance of each statistic being so large: alone, and among all of them.

        `statistics` takes arrangements, which are 1 for the units in the second group, and needs
        `width` numbers for each. The second chance is the step-down maximum of Westfall and Young.
        The true arrangement counts as a draw, so no p is 0.
        """
        true = np.repeat([0.0, 1.0, 0.0, 1.0], [self.pairs, self.pairs, *self.alone])
        observed, generator = statistics(true[None])[0], np.random.default_rng(seed)
        order, bar = np.argsort(observed), np.sort(observed) * _TIE
        alone, among = np.ones((2, len(bar)))
        step = max(_BATCH_ENTRIES // max(len(true), width), 1)
        for rows in np.diff([*range(0, count, step), count]):
            swaps = generator.integers(2, size=(rows, self.pairs))
            dealt = generator.permuted(np.tile(true[2 * self.pairs :], (rows, 1)), axis=1)
            drawn = statistics(np.hstack([swaps, 1 - swaps, dealt]))[:, order]
            alone += (drawn >= bar).sum(axis=0)
            among += (np.maximum.accumulate(drawn, axis=1) >= bar).sum(axis=0)
        among = np.maximum.accumulate(among[::-1])[::-1]
        return np.array([alone, among])[:, np.argsort(order)] / (count + 1)
