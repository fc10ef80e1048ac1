"""Classifying pairs by where their cosine falls: section 6 of arXiv:2202.06829."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

SPLITS = 20
TRAINING_SHARE = 0.65


def divide(
    low_mean: ArrayLike, low_std: ArrayLike, high_mean: ArrayLike, high_std: ArrayLike
) -> np.ndarray:
    """m_low + (2 / pi) arctan(s_low / s_high) (m_high - m_low), the paper's equation (6.1).

    Equal deviations put the divide half way, and that includes two zeros.

    Examples:
        >>> float(divide(0.0, 0.3, 1.0, 0.3))
        0.5
    """
    share = np.where(np.equal(low_std, high_std), 0.5, np.arctan2(low_std, high_std) * 2 / np.pi)
    return low_mean + share * np.subtract(high_mean, low_mean)


def correct(
    training: Sequence[np.ndarray], test: Sequence[np.ndarray], learnt: bool
) -> list[np.ndarray]:
    """Which test cosines lie strictly between the two divides of their class.

    Both arguments hold a (splits, pairs) array for each class. The classes rise in the order
    given, or if it is `learnt` in that of the training means. Crossed divides leave none right.
    """
    means = np.array([cosines.mean(axis=1) for cosines in training])
    stds = np.array([cosines.std(axis=1) for cosines in training])
    order = np.argsort(means if learnt else np.zeros_like(means), axis=0, kind="stable")
    mean, std = (np.take_along_axis(moment, order, axis=0) for moment in (means, stds))
    outer = np.full((1, means.shape[1]), np.inf)
    bounds = np.vstack([-outer, divide(mean[:-1], std[:-1], mean[1:], std[1:]), outer])
    place = np.argsort(order, axis=0)
    lower, upper = (np.take_along_axis(bounds, place + side, axis=0)[..., None] for side in (0, 1))
    return [(lower[c] < cosines) & (cosines < upper[c]) for c, cosines in enumerate(test)]


def random_splits(members: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """The training and the test part of `members`, with a row for each of the random splits."""
    shuffled = random.permuted(np.tile(members, (SPLITS, 1)), axis=1)
    return np.split(shuffled, [round(TRAINING_SHARE * len(members))], axis=1)
