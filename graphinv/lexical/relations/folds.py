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
