"""The offset test: do the pairs (x, y) of a class share a vector a, with ``x - y ~ a``?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log, track
from graphinv.errors import InputError
from graphinv.io.sheets import TableLike
from graphinv.lexical import nulls, words
from graphinv.lexical.words import VectorsLike

LEVEL = 0.05
FEWEST_PAIRS = 3
FEWEST_FOR_A_VERDICT = 6  # With five groups, no p-value is under 1/16.

_STATISTICS = ["err", "null_mean", "null_sd", "r", "signed_r", "explained", "p"]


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
    if pairing not in nulls.PAIRINGS:
        raise InputError(f"got the pairing {pairing!r}; expected one of {listing(nulls.PAIRINGS)}")
    if draws is not None and draws < 2:
        raise InputError(f"a deviation needs at least 2 draws, not {draws}")
    if not embeddings:
        raise InputError("got no embeddings to test")
    table = _load_classes(pairs)
    loaded = {name: words.as_vectors(vectors) for name, vectors in embeddings.items()}
    rows = {
        name: np.column_stack([words.find_rows(vectors.index, table[side]) for side in "xy"])
        for name, vectors in loaded.items()
    }
    x_rows, y_rows = np.min(list(rows.values()), axis=0).T  # -1 where any embedding lacks the word
    usable = words.usable_rows(table, {"x": x_rows, "y": y_rows})
    members = table.groupby("class", sort=False).indices
    # Sorting makes the random draws ignore the order of the table.
    found = {
        (name, title): np.unique(rows[name][places[usable[places]]], axis=0)
        for name in loaded
        for title, places in members.items()
    }
    _report_small({title: min(len(found[name, title]) for name in loaded) for title in members})

    records = []
    with track("Testing offsets", len(found)) as advance:
        for (name, title), pair_rows in found.items():
            x, y = words.gather(loaded[name], pair_rows.T)
            groups = nulls.connected_groups(pair_rows)
            missing = np.count_nonzero(~usable[members[title]])
            counts = {"pairs": len(x), "missing": missing, "groups": len(set(groups))}
            statistics = _statistics(x, y, groups, pairing, draws, seed)
            records.append({"embedding": name, "class": title, **counts, **statistics})
            advance(1)
    return pd.DataFrame(records).set_index(["embedding", "class"])


def offset_agreement(table: pd.DataFrame, threshold: float = 2.0) -> pd.DataFrame:
    """The correlation, over classes, between the embeddings' yes/no judgments ``r > threshold``.

    `table` comes from `compare_offsets`. An embedding that judges every class alike has no
    correlation with any other, and gets NaN.
    """
    # unstack(sort=False) misplaces values in pandas 2.
    r = table["r"].unstack("embedding")[table.index.unique("embedding")].dropna()
    return (r > threshold).corr().rename_axis(columns=None)


def _load_classes(pairs: TableLike) -> pd.DataFrame:
    if isinstance(pairs, Mapping) and not {"x", "y"} <= set(pairs):
        rows = [(title, *pair) for title, members in pairs.items() for pair in members]
        pairs = io.read_table(rows, {"class": str, "x": str, "y": str})
    table = io.load_classes(pairs)
    table["class"] = words.one_spelling(table["class"]) if "class" in table else "all"
    return table.drop_duplicates(ignore_index=True)


def _report_small(sizes: dict[str, int]) -> None:
    small = [title for title, size in sizes.items() if size < FEWEST_PAIRS]
    message = f"fewer than {FEWEST_PAIRS} pairs have vectors in {listing(small)}"
    if len(small) == len(sizes):
        raise InputError(f"no class can be tested: {message}")
    if small:
        log.info(f"No statistics for {len(small):,} of {len(sizes):,} classes: {message}")


def _statistics(
    x: np.ndarray, y: np.ndarray, groups: np.ndarray, pairing: str, draws: int | None, seed: int
) -> dict[str, object]:
    k, differences = len(x), x - y
    if k < FEWEST_PAIRS:
        return dict.fromkeys(_STATISTICS, np.nan) | {"verdict": "too few pairs", "offset": None}
    err, total = nulls.offset_error(differences), np.vdot(differences, differences)
    if draws is None:
        mean, sd = nulls.exact_moments(x, y, pairing)
    else:
        mean, sd = nulls.sampled_moments(x, y, pairing, draws, seed)
    signed_r = (mean - err) / sd if sd else np.nan

    sizes = np.bincount(groups)
    sums = np.zeros((len(sizes), x.shape[1]))
    np.add.at(sums, groups, differences)
    explained, p = np.nan, nulls.flip_p(sums, seed)
    if total and len(sizes) > 1:
        misses = differences - ((sums.sum(axis=0) - sums) / (k - sizes[:, None]))[groups]
        explained = 1 - np.vdot(misses, misses) / total
    verdict = "shared offset" if p <= LEVEL else "no evidence"
    if len(sizes) < FEWEST_FOR_A_VERDICT:
        verdict = "too few pairs" if k < FEWEST_FOR_A_VERDICT else "too few groups"
    values = err, mean, sd, abs(signed_r), signed_r, explained, p, verdict, differences.mean(axis=0)
    return dict(zip([*_STATISTICS, "verdict", "offset"], values, strict=True))
