"""Cosines and nearest rows under the ordinary dot product."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from graphinv.ensemble.devices import to_host
from graphinv.errors import InputError

_SCORES = 1 << 23  # that are held at once
_GATHERED = 1 << 16  # numbers that are gathered at once, and so stay in cache


def row_lengths(rows: np.ndarray) -> np.ndarray:
    """|x| along the last axis."""
    return np.sqrt(np.einsum("...i,...i->...", rows, rows))


def unit_rows(rows: ArrayLike) -> np.ndarray:
    """x / |x| along the last axis. A zero vector stays zero, so its cosines are 0."""
    rows = to_host(rows)
    return rows / _divisors(rows)[..., None]


def pair_cosines(rows: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine of ``rows[first[p]]`` and ``rows[second[p]]`` for every p."""
    products, lengths = np.empty(len(first)), _divisors(rows)
    step = _GATHERED // rows.shape[1] + 1
    for start in range(0, len(first), step):
        block = slice(start, start + step)
        products[block] = np.vecdot(rows[first[block]], rows[second[block]])
    return np.clip(products / (lengths[first] * lengths[second]), -1, 1)


def nearest(
    queries: ArrayLike,
    candidates: np.ndarray,
    top: int = 10,
    exclude: Sequence[Sequence[int]] | np.ndarray = ((),),
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates at the smallest angle to each query: their row numbers and cosines.

    `queries` is (q, d) or (d,), `candidates` is (n, d), and both results are (q, top) or (top,),
    best first. `exclude` has, for each query, the same number of rows to pass over. Fewer than
    `top` come back where there are not enough candidates.

    Examples:
        >>> nearest([1.0, 0.1], np.array([[0, 1], [1, 0], [1, 1]]), top=2)[0]
        array([1, 2])
    """
    require_positive(top)
    inverses = 1 / _divisors(candidates)
    # In another precision, every product would copy the candidates.
    units = np.atleast_2d(unit_rows(queries)).astype(inverses.dtype)
    barred = np.broadcast_to(exclude, (len(units), np.shape(exclude)[1])).astype(int)
    top = min(top, len(candidates) - max(len(set(row)) for row in barred))
    rows, cosines = np.empty((len(units), top), int), np.empty((len(units), top))
    step = max(32, _SCORES // len(candidates))
    for start in range(0, len(units), step):
        for query, scores in enumerate(units[start : start + step] @ candidates.T, start):
            scores *= inverses
            scores[barred[query]] = -np.inf
            rows[query] = _largest(scores, top)
            cosines[query] = scores[rows[query]].clip(-1, 1)
    return (rows[0], cosines[0]) if np.ndim(queries) == 1 else (rows, cosines)


def require_positive(top: int) -> None:
    if top < 1:
        raise InputError(f"top must be 1 or more, not {top}")


def _largest(scores: np.ndarray, top: int) -> np.ndarray:
    """The places of the `top` scores, largest first. The best of a sample rule out most others."""
    sample = scores[:: len(scores) // (300 * top + 1) + 1]
    pool = np.flatnonzero(~(scores < np.partition(sample, -top)[-top]))  # NaN stays, and is first
    return pool[np.lexsort((-pool, scores[pool]))[::-1][:top]]


def _divisors(rows: np.ndarray) -> np.ndarray:
    lengths = row_lengths(rows)
    return np.where(lengths > 0, lengths, 1)
