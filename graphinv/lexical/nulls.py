"""What chance makes of the offset error: random pairings, and random directions of the pairs."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

PAIRINGS = ("y", "all")
FLIPS = 9_999

_MOST_ENUMERATED = 15  # groups, whose 16,384 distinct flips cost about as much as the sample
_BLOCK = 1 << 20
_ROUNDING = 1e-7  # of a deviation, which is the root of a difference of sums


def offset_error(differences: np.ndarray) -> float:
    """``Err = min_a sum_i |d_i - a|^2``, for the d_i in rows."""
    centred = differences - differences.mean(axis=0)
    return _square(centred)


def exact_moments(x: np.ndarray, y: np.ndarray, pairing: str) -> tuple[float, float]:
    """The mean m and the deviation sigma of Err over all pairings of k rows with k rows.

    Permuting the y's, with X and Y centred: ``m = |X|^2 + |Y|^2`` and
    ``sigma^2 = 4 |X Y^T|^2 / (k - 1)``.

    Shuffling all n = 2k words, with G their centred Gram matrix: ``m = 2 (k - 1) tr G / (n - 1)``
    and ``sigma^2 = 4 (k - 1) |U|^2 / ((n - 1)(n - 3))``, where U is the off-diagonal part of G less
    its row and column effects.
    """
    k, n = len(x), 2 * len(x)
    if pairing == "y":
        x, y = x - x.mean(axis=0), y - y.mean(axis=0)
        mean = _square(x) + _square(y)
        variance = 4 * _square_of_products(x, y) / (k - 1)
    else:
        words = np.vstack([x, y])
        words -= words.mean(axis=0)
        diagonal = np.einsum("ij,ij->i", words, words)
        trace = diagonal.sum()
        # G's rows sum to zero, so the sums without the diagonal are minus the diagonal.
        effects = n / (n - 2) * _square(diagonal) - trace**2 / ((n - 1) * (n - 2))
        mean = 2 * (k - 1) * trace / (n - 1)
        variance = 4 * (k - 1) * (_square_of_products(words, words) - effects) / ((n - 1) * (n - 3))
    return _moments(mean, variance)


def sampled_moments(
    x: np.ndarray, y: np.ndarray, pairing: str, draws: int, seed: int
) -> tuple[float, float]:
    """The mean and the deviation of Err over `draws` random pairings."""
    random, k, words = np.random.default_rng(seed), len(x), np.vstack([x, y])
    movable = np.arange(k if pairing == "y" else 0, 2 * k)
    order, errors = np.arange(2 * k), np.empty(draws)
    for draw in range(draws):
        order[movable] = random.permutation(movable)
        errors[draw] = offset_error(words[order[:k]] - words[order[k:]])
    return _moments(errors.mean(), errors.var(ddof=1))


def connected_groups(pairs: np.ndarray) -> np.ndarray:
    """A number from 0 for each of the (k, 2) pairs of words, the same along chains of words."""
    words, ends = np.unique(pairs, return_inverse=True)
    first, second = ends.reshape(-1, 2).T
    links = coo_array((np.ones(len(pairs)), (first, second)), (len(words), len(words)))
    return connected_components(links, directed=False)[1][first]


def flip_p(differences: np.ndarray, seed: int) -> float:
    """The share of sign patterns e with ``|sum e_i d_i| >= |sum d_i|``, so with no larger an Err.

    A row d_i is flipped whole, so it is the sum of a group of pairs. Up to 15 rows every pattern is
    tried. Beyond that, the observed one stands among `FLIPS` drawn.
    """
    k = len(differences)
    if k < differences.shape[1]:  # The same inner products, in fewer columns.
        differences = np.transpose(np.linalg.qr(differences.T, mode="r"))
    total = differences.sum(axis=0)
    observed = total @ total - 1e-10 * _square(differences)

    def as_extreme(flipped: np.ndarray) -> int:
        sums = total - 2 * (flipped.astype(np.float64) @ differences)
        return int(np.count_nonzero(np.einsum("ij,ij->i", sums, sums) >= observed))

    if k <= _MOST_ENUMERATED:
        patterns = np.arange(1 << (k - 1))
        return as_extreme(patterns[:, None] >> np.arange(k) & 1) / len(patterns)
    random, step = np.random.default_rng(seed), max(_BLOCK // k, 32)
    blocks = ((min(step, FLIPS - start), k) for start in range(0, FLIPS, step))
    hits = sum(as_extreme(random.integers(2, size=shape, dtype=bool)) for shape in blocks)
    return (1 + hits) / (1 + FLIPS)


def _square(array: np.ndarray) -> float:
    return float(np.vdot(array, array))


def _square_of_products(x: np.ndarray, y: np.ndarray) -> float:
    """``|X Y^T|^2``, through the smaller of the two kinds of product."""
    return _square(x @ y.T) if len(x) <= x.shape[1] else float(np.vdot(x.T @ x, y.T @ y))


def _moments(mean: float, variance: float) -> tuple[float, float]:
    return mean, variance**0.5 if variance > (_ROUNDING * mean) ** 2 else 0.0
