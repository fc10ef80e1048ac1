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


def balanced_accuracies(
    training: Sequence[np.ndarray], test: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean recall of each split: with the classes in the order given, and in a learnt order.

    Both arguments hold a (splits, pairs) array of cosines for each class. The learnt order is
    that of the training means. A class is right strictly between its two divides, so one whose
    divides have crossed has a recall of 0.
    """
    means = np.stack([cosines.mean(axis=1) for cosines in training], axis=1)
    stds = np.stack([cosines.std(axis=1) for cosines in training], axis=1)

    def accuracy(order: np.ndarray) -> np.ndarray:
        mean, std = (np.take_along_axis(moment, order, axis=1) for moment in (means, stds))
        divides = divide(mean[:, :-1], std[:, :-1], mean[:, 1:], std[:, 1:])
        outer = np.full((len(order), 1), np.inf)
        bounds = np.hstack([-outer, divides, outer])
        place = np.argsort(order, axis=1)
        lower, upper = (np.take_along_axis(bounds, place + side, axis=1) for side in (0, 1))
        recalls = [
            ((lower[:, [c]] < cosines) & (cosines < upper[:, [c]])).mean(axis=1)
            for c, cosines in enumerate(test)
        ]
        return np.mean(recalls, axis=0)

    given = np.broadcast_to(np.arange(len(test)), means.shape)
    return accuracy(given), accuracy(np.argsort(means, axis=1, kind="stable"))


def random_splits(members: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """The training and the test part of `members`, with a row for each of the random splits."""
    shuffled = random.permuted(np.tile(members, (SPLITS, 1)), axis=1)
    return np.split(shuffled, [round(TRAINING_SHARE * len(members))], axis=1)
