"""Errors of means over pairs, from leaving out one word at a time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


class WordJackknife:
    """``variance = sum_w d_w^2 - sum_p d_p^2``, for (2, pairs) word numbers.

    d_w is how far a figure moves without the pairs of the word w, and d_p without the pair p. A
    pair's own noise is in the d_w of both its words, so it is taken off once. The variance is never
    below that of independent pairs, and it is NaN where one word is in every pair of a class.
    """

    def __init__(self, words: np.ndarray) -> None:
        low, high = np.sort(words, axis=0)
        self._words = 2 * (high.max(initial=0) + 1)
        high[low == high] += self._words // 2  # A word that is its own partner counts once.
        twins, _ = pd.factorize(low * self._words + high)
        self._units = np.stack([low, high, self._words + twins])

    def contrast(
        self, values: np.ndarray, classes: Sequence[np.ndarray], weights: Sequence[float] = (1,)
    ) -> tuple[float, float, float]:
        """``sum_c weight_c mean(values[class_c])``, its error, and its degrees of freedom."""
        size = self._words + len(values)
        total, moves = 0.0, np.zeros(size)
        for members, weight in zip(classes, weights, strict=True):
            own, units = values[members], self._units.take(members, axis=1).ravel()
            left = len(own) - np.bincount(units, minlength=size)
            mean = own.mean() if len(own) else np.nan
            total += weight * mean
            sums = np.bincount(units, np.tile(own - mean, 3), size)
            moves += weight * sums / left if left.all() else np.nan
        words, pairs = np.split(moves**2, [self._words])
        variance = np.maximum(words.sum() - pairs.sum(), pairs.sum())
        # Satterthwaite's count, halved because each pair is seen through two words.
        freedom = words.sum() ** 2 / (2 * words @ words) if words.any() else np.nan
        return float(total), float(np.sqrt(variance)), freedom

    def share(self, hits: np.ndarray, classes: Sequence[np.ndarray]) -> tuple[float, float]:
        """The mean of the classes' shares of hits, and its error."""
        value, error, _ = self.contrast(hits, classes, [1 / len(classes)] * len(classes))
        # With every pair right there is no spread, but the next pair could still be wrong.
        one_pair = 1 / (len(classes) * max(1, min(map(len, classes))))
        return value, float(np.maximum(error, one_pair))
