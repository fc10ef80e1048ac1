"""The offset test: do the pairs (x, y) of a class share a vector a, with ``x - y ~ a``?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphinv._support.messages import listing
from graphinv._support.progress import log, track
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.lexical.nulls import PAIRINGS, exact_moments, flip_p, offset_error, sampled_moments
from graphinv.lexical.tables import as_table
from graphinv.lexical.words import as_vectors, find_rows, gather, missing_words, one_spelling

LEVEL = 0.05
FEWEST_PAIRS = 3
FEWEST_FOR_A_VERDICT = 6  # With five pairs, no p-value is under 1/16.

_STATISTICS = ["err", "null_mean", "null_sd", "r", "signed_r", "explained", "p"]
_ALIASES = {
    "class": ["category", "feature", "relation", "group"],
    "x": ["first", "word1"],
    "y": ["second", "word2"],
}


def offset_test(
    vectors: Any, pairs: Any, *, pairing: str = "y", draws: int | None = None, seed: int = 0
) -> pd.DataFrame:
    """``Err = sum |x - y - a|^2`` for each class of pairs, against chance.

    `pairs` is a table of (class, x, y), or a mapping from classes to lists of pairs. Repeated pairs
    count once. The result has a row for each class, in the order of the table:

    - ``pairs`` were used, and ``missing`` had a word with no vector.
    - ``null_mean`` and ``null_sd`` describe Err over random pairings, which permute the y's or,
      with ``pairing="all"``, shuffle all the words. They are exact, unless `draws` is given.
    - ``signed_r`` is ``(null_mean - err) / null_sd``, and ``r`` its size. It shows that the words
      of a pair are alike, whether or not the pairs share an offset.
    - ``explained`` is the share of ``sum |x - y|^2`` that a accounts for, when each pair is left
      out of its own a.
    - ``p`` is the chance of so small an Err if each pair's direction were random. The ``verdict``
      rests on it.
    - ``offset`` is a, the mean of x - y.
    """
    table = compare_offsets({"": vectors}, pairs, pairing=pairing, draws=draws, seed=seed)
    return table.droplevel("embedding")


def compare_offsets(
    embeddings: Mapping[str, Any],
    pairs: Any,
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
    table = _load_classes(pairs)
    spaces = {name: as_vectors(vectors) for name, vectors in embeddings.items()}
    rows = {name: _pair_rows(name, vectors, table) for name, vectors in spaces.items()}
    usable = np.hstack(list(rows.values())).min(axis=1) >= 0
    members = table.groupby("class", sort=False).indices
    # Sorting makes the random draws ignore the order of the table.
    found = {
        (name, title): np.unique(rows[name][places[usable[places]]], axis=0)
        for name in spaces
        for title, places in members.items()
    }
    _report_small({title: min(len(found[name, title]) for name in spaces) for title in members})

    records = []
    with track("Testing offsets", len(found)) as advance:
        for (name, title), pair_rows in found.items():
            x, y = gather(spaces[name], pair_rows.T)
            missing = np.count_nonzero(~usable[members[title]])
            head = {"embedding": name, "class": title, "pairs": len(x), "missing": missing}
            records.append(head | _statistics(x, y, pairing, draws, seed))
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


def _load_classes(pairs: Any) -> pd.DataFrame:
    if isinstance(pairs, Mapping) and not {"x", "y"} <= set(pairs):
        pairs = [(title, *pair) for title, members in pairs.items() for pair in members]
    named: dict[str, type] = {"class": str, "x": str, "y": str}
    table = as_table(pairs, named, {"x": str, "y": str}, aliases=_ALIASES)
    table["class"] = one_spelling(table["class"]) if "class" in table else "all"
    return table.drop_duplicates(ignore_index=True)


def _pair_rows(name: str, vectors: Vectors, table: pd.DataFrame) -> np.ndarray:
    rows = {side: find_rows(vectors.index, table[side]) for side in "xy"}
    found = np.column_stack(list(rows.values()))
    if lost := np.count_nonzero((found < 0).any(axis=1)):
        log.info(
            f"Left out {lost:,} of {len(table):,} pairs, with no vector{name and f' in {name}'} "
            f"for {listing(missing_words(table, rows))}"
        )
    return found


def _report_small(sizes: dict[str, int]) -> None:
    small = [title for title, size in sizes.items() if size < FEWEST_PAIRS]
    message = f"fewer than {FEWEST_PAIRS} pairs have vectors in {listing(small)}"
    if len(small) == len(sizes):
        raise InputError(f"no class can be tested: {message}")
    if small:
        log.info(f"No statistics for {len(small):,} of {len(sizes):,} classes: {message}")


def _statistics(
    x: np.ndarray, y: np.ndarray, pairing: str, draws: int | None, seed: int
) -> dict[str, Any]:
    k, differences = len(x), x - y
    if k < FEWEST_PAIRS:
        return dict.fromkeys(_STATISTICS, np.nan) | {"verdict": "too few pairs", "offset": None}
    err, total = offset_error(differences), np.vdot(differences, differences)
    if draws is None:
        mean, sd = exact_moments(x, y, pairing)
    else:
        mean, sd = sampled_moments(x, y, pairing, draws, seed)
    signed_r = (mean - err) / sd if sd else np.nan
    explained = 1 - (k / (k - 1)) ** 2 * err / total if total else np.nan
    p = flip_p(differences, seed)
    verdict = "shared offset" if p <= LEVEL else "no evidence"
    values = err, mean, sd, abs(signed_r), signed_r, explained, p
    return dict(zip(_STATISTICS, values, strict=True)) | {
        "verdict": verdict if k >= FEWEST_FOR_A_VERDICT else "too few pairs",
        "offset": differences.mean(axis=0),
    }
