"""The offset test: do the pairs (x, y) of a class share a vector a, with ``x - y ~ a``?"""

from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log, track
from graphinv.errors import InputError
from graphinv.io.sheets import TableLike
from graphinv.lexical import words
from graphinv.lexical.words import VectorsLike

PAIRINGS = ("y", "all")
LEVEL = 0.05
FLIPS = 9_999
FEWEST_PAIRS = 3
FEWEST_FOR_A_VERDICT = 6  # With five groups, no p-value is under 1/16.

_STATISTICS = ["err", "null_mean", "null_sd", "r", "signed_r", "explained", "p"]
_MOST_ENUMERATED = 15  # groups, whose 16,384 distinct flips cost about as much as the sample
_ROUNDING = 1e-7  # of a deviation, which is the root of a difference of sums


def offset_test(
    vectors: VectorsLike,
    pairs: TableLike,
    *,
    pairing: str = "y",
    draws: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """``Err = sum |x - y - a|^2`` for each class of pairs, against chance.

    `pairs` is a table of (class, x, y), or a mapping from classes to lists of pairs. Repeated pairs
    count once. The result has a row for each class. Its ``r`` compares Err with random pairings,
    which permute the y's or, with ``pairing="all"``, all the words; their moments are exact unless
    `draws` is given. Its ``p`` and ``verdict`` come from reversing at random each of the ``groups``
    of pairs that shared words connect. ``offset`` is a, the mean of x - y.
    """
    table = compare_offsets({"": vectors}, pairs, pairing=pairing, draws=draws, seed=seed)
    return table.droplevel("embedding")


def compare_offsets(
    embeddings: Mapping[str, VectorsLike],
    pairs: TableLike,
    *,
    pairing: str = "y",
    draws: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The `offset_test` of several named embeddings, on the pairs that all of them have."""
    if pairing not in PAIRINGS:
        raise InputError(f"got the pairing {pairing!r}; expected one of {listing(PAIRINGS)}")
    if draws is not None and draws < 2:
        raise InputError(f"a deviation needs at least 2 draws, not {draws}")
    if not embeddings:
        raise InputError("got no embeddings to test")
    if isinstance(pairs, Mapping) and not {"x", "y"} <= set(pairs):
        listed = [(title, *pair) for title, members in pairs.items() for pair in members]
        pairs = io.read_table(listed, {"class": str, "x": str, "y": str})
    table = io.load_classes(pairs)
    table["class"] = words.one_spelling(table["class"]) if "class" in table else "all"
    table = table.drop_duplicates(ignore_index=True)
    loaded = {name: words.as_vectors(vectors) for name, vectors in embeddings.items()}
    rows = {
        name: np.column_stack([words.find_rows(vectors.index, table[side]) for side in "xy"])
        for name, vectors in loaded.items()
    }
    x_rows, y_rows = np.min(list(rows.values()), axis=0).T  # -1 where any embedding lacks the word
    usable = words.usable_rows(table, {"x": x_rows, "y": y_rows})
    classes = table.groupby("class", sort=False).indices

    records = []
    with track("Testing offsets", len(loaded) * len(classes)) as advance:
        for name, (title, members) in product(loaded, classes.items()):
            # Sorting makes the random draws ignore the order of the table.
            found = np.unique(rows[name][members[usable[members]]], axis=0)
            x, y = words.gather(loaded[name], found.T)
            groups, missing = _connected_groups(found), np.sum(~usable[members])
            counts = {"pairs": len(x), "missing": missing, "groups": len(set(groups))}
            statistics = _statistics(x, y, groups, pairing, draws, seed)
            records.append({"embedding": name, "class": title, **counts, **statistics})
            advance(1)
    result = pd.DataFrame(records)
    if len(small := result.loc[result["err"].isna(), "class"].unique()):
        message = f"fewer than {FEWEST_PAIRS} pairs have vectors in {listing(small)}"
        if len(small) == len(classes):
            raise InputError(f"no class can be tested: {message}")
        log.info(f"No statistics for {len(small):,} of {len(classes):,} classes: {message}")
    return result.set_index(["embedding", "class"])


def offset_agreement(table: pd.DataFrame, threshold: float = 2.0) -> pd.DataFrame:
    """The correlation, over classes, between the embeddings' yes/no judgments ``r > threshold``.

    `table` comes from `compare_offsets`. An embedding that judges every class alike has no
    correlation with any other, and gets NaN.
    """
    # unstack(sort=False) misplaces values in pandas 2.
    r = table["r"].unstack("embedding")[table.index.unique("embedding")].dropna()
    return (r > threshold).corr().rename_axis(columns=None)


def _connected_groups(pairs: np.ndarray) -> np.ndarray:
    """A number from 0 for each of the (k, 2) pairs of words, the same along chains of words."""
    rows, ends = np.unique(pairs, return_inverse=True)
    first, second = ends.reshape(-1, 2).T
    links = coo_array((np.ones(len(pairs)), (first, second)), (len(rows), len(rows)))
    return connected_components(links, directed=False)[1][first]


def _statistics(
    x: np.ndarray, y: np.ndarray, groups: np.ndarray, pairing: str, draws: int | None, seed: int
) -> dict[str, object]:
    k, differences = len(x), x - y
    if k < FEWEST_PAIRS:
        return dict.fromkeys(_STATISTICS, np.nan) | {"verdict": "too few pairs", "offset": None}
    err, total = _error(x, y), _square(differences)
    if draws is None:
        mean, variance = _exact_moments(x, y, pairing)
    else:
        mean, variance = _sampled_moments(x, y, pairing, draws, seed)
    sd = variance**0.5 if variance > (_ROUNDING * mean) ** 2 else 0.0
    signed_r = (mean - err) / sd if sd else np.nan

    sizes = np.bincount(groups)
    sums = np.zeros((len(sizes), x.shape[1]))
    np.add.at(sums, groups, differences)
    explained, p = np.nan, _flip_p(sums, seed)
    if total and len(sizes) > 1:
        misses = differences - ((sums.sum(axis=0) - sums) / (k - sizes[:, None]))[groups]
        explained = 1 - _square(misses) / total
    verdict = "shared offset" if p <= LEVEL else "no evidence"
    if len(sizes) < FEWEST_FOR_A_VERDICT:
        verdict = "too few pairs" if k < FEWEST_FOR_A_VERDICT else "too few groups"
    values = err, mean, sd, abs(signed_r), signed_r, explained, p, verdict, differences.mean(axis=0)
    return dict(zip([*_STATISTICS, "verdict", "offset"], values, strict=True))


def _error(x: np.ndarray, y: np.ndarray) -> float:
    return _square(x - y - (x - y).mean(axis=0))


def _exact_moments(x: np.ndarray, y: np.ndarray, pairing: str) -> tuple[float, float]:
    """The mean m and the variance sigma^2 of Err over all pairings of k rows with k rows.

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
        both = np.vstack([x, y])
        both -= both.mean(axis=0)
        diagonal = np.einsum("ij,ij->i", both, both)
        trace = diagonal.sum()
        # G's rows sum to zero, so the sums without the diagonal are minus the diagonal.
        effects = n / (n - 2) * _square(diagonal) - trace**2 / ((n - 1) * (n - 2))
        mean = 2 * (k - 1) * trace / (n - 1)
        variance = 4 * (k - 1) * (_square_of_products(both, both) - effects) / ((n - 1) * (n - 3))
    return mean, variance


def _sampled_moments(
    x: np.ndarray, y: np.ndarray, pairing: str, draws: int, seed: int
) -> tuple[float, float]:
    """The mean and the variance of Err over `draws` random pairings."""
    random, k, both = np.random.default_rng(seed), len(x), np.vstack([x, y])
    movable = np.arange(k if pairing == "y" else 0, 2 * k)
    order, errors = np.arange(2 * k), np.empty(draws)
    for draw in range(draws):
        order[movable] = random.permutation(movable)
        errors[draw] = _error(both[order[:k]], both[order[k:]])
    return errors.mean(), errors.var(ddof=1)


def _flip_p(differences: np.ndarray, seed: int) -> float:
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
    random = np.random.default_rng(seed)
    blocks = np.array_split(range(FLIPS), min(1 + k // 100, 300))
    hits = sum(as_extreme(random.integers(2, size=(len(block), k), dtype=bool)) for block in blocks)
    return (1 + hits) / (1 + FLIPS)


def _square(array: np.ndarray) -> float:
    return float(np.vdot(array, array))


def _square_of_products(x: np.ndarray, y: np.ndarray) -> float:
    """``|X Y^T|^2``, through the smaller of the two kinds of product."""
    return _square(x @ y.T) if len(x) <= x.shape[1] else float(np.vdot(x.T @ x, y.T @ y))
