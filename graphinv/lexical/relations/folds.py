"""Cross-validation over pairs in which no test word is in a training pair."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee


def word_disjoint_folds(
    first: np.ndarray, second: np.ndarray, folds: int, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Positions of the training and the test pairs of each fold, for pairs of word numbers.

    The words are cut into groups. A fold tests the pairs with both words in its group, and trains
    on those with neither. A pair that joins two groups is tested in no fold, so the words are
    first put in a breadth-first order, which keeps partners together.
    """
    words, ends = np.unique(np.stack([first, second]), return_inverse=True)
    ends = random.permutation(len(words))[ends.reshape(2, -1)]
    links = coo_array((np.ones(len(first)), tuple(ends)), shape=(len(words), len(words)))
    place = np.argsort(reverse_cuthill_mckee((links + links.T).tocsr(), symmetric_mode=True))
    place = (place + random.integers(len(words))) % len(words)  # so that the cuts move too
    groups = (place * folds // len(words))[ends]
    for fold in range(folds):
        inside = groups == fold
        yield np.flatnonzero(~inside.any(axis=0)), np.flatnonzero(inside.all(axis=0))


def clustered_standard_error(terms: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The standard error of a sum of centred terms, one a pair, where shared words correlate.

    The variance is the sum of t_p t_q over all pairs p and q with a word in common. It is never
    taken to be below that of independent pairs.
    """
    low, high = np.minimum(first, second), np.maximum(first, second)
    two_words = low != high
    by_word = np.bincount(np.r_[low, high[two_words]], np.r_[terms, terms[two_words]])
    # Pairs that have both words in common have now been counted twice.
    _, same = np.unique((low.astype(np.int64) * (high.max() + 1) + high), return_inverse=True)
    by_pair = np.bincount(same, terms * two_words)
    return float(np.sqrt(max(by_word @ by_word - by_pair @ by_pair, terms @ terms)))
