"""Cosines and nearest rows under the ordinary dot product."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from graphinv.ensemble.devices import to_host
from graphinv.errors import InputError

_BLOCK = 1 << 23  # numbers in a temporary array
_GATHER_BLOCK = 1 << 16  # gathered rows are read once, so they should stay in cache
_GROUP = 32
_GRAM_ADVANTAGE = 16  # dot products that BLAS does in the time it takes to gather one pair


def row_lengths(rows: np.ndarray) -> np.ndarray:
    """|x| along the last axis."""
    return np.sqrt(np.einsum("...i,...i->...", rows, rows))


def unit_rows(rows: ArrayLike) -> np.ndarray:
    """x / |x| along the last axis. A zero vector stays zero, so its cosines are 0."""
    rows = to_host(rows)
    return rows / _nonzero(row_lengths(rows))[..., None]


def pair_cosines(rows: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine of ``rows[first[p]]`` and ``rows[second[p]]`` for every p."""
    rows, first, second = map(to_host, (rows, first, second))
    if len(rows) ** 2 <= _GRAM_ADVANTAGE * len(first):
        products = (rows @ rows.T)[first, second]
    else:
        products = np.empty(len(first))
        step = max(1, _GATHER_BLOCK // max(1, rows.shape[1]))
        for start in range(0, len(first), step):
            block = slice(start, start + step)
            products[block] = np.einsum("pi,pi->p", rows[first[block]], rows[second[block]])
    lengths = _nonzero(row_lengths(rows))
    return np.clip(products / (lengths[first] * lengths[second]), -1, 1)


def nearest(
    queries: ArrayLike,
    candidates: ArrayLike,
    top: int = 10,
    exclude: Sequence[Sequence[int]] | np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates at the smallest angle to each query: their row numbers and cosines.

    `queries` is (q, d) or (d,), `candidates` is (n, d), and both results are (q, top) or (top,),
    best first. `exclude` has, for each query, the same number of rows to pass over. Fewer than
    `top` come back where there are not enough candidates.

    Examples:
        >>> nearest([1.0, 0.1], [[0, 1], [1, 0], [1, 1]], top=2)[0]
        array([1, 2])
    """
    require_positive(top)
    units, candidates = np.atleast_2d(unit_rows(queries)), to_host(candidates)
    if candidates.ndim != 2 or units.shape[1:] != candidates.shape[1:]:
        raise InputError(
            f"queries of shape {np.shape(queries)} do not fit candidates of shape "
            f"{candidates.shape}"
        )
    if candidates.dtype == np.float32:
        units = units.astype(np.float32)  # or every product would copy the candidates
    barred = np.empty((len(units), 0), int) if exclude is None else np.atleast_2d(exclude)
    most_barred = max((len(set(row)) for row in barred.tolist()), default=0)
    top = min(top, len(candidates) - most_barred)
    lengths: np.ndarray | None = _nonzero(row_lengths(candidates))
    if len(units) > candidates.shape[1]:  # then the scores outnumber the candidates' entries
        candidates, lengths = unit_rows(candidates), None

    rows, cosines = np.empty((len(units), top), np.intp), np.empty((len(units), top))
    step = max(32, _BLOCK // max(1, len(candidates)))
    for start in range(0, len(units) if top else 0, step):
        block = slice(start, start + step)
        scores = units[block] @ candidates.T
        if lengths is not None:
            scores /= lengths
        np.put_along_axis(scores, barred[block].astype(np.intp), -np.inf, axis=1)
        rows[block] = _largest(scores, top)
        cosines[block] = np.clip(np.take_along_axis(scores, rows[block], axis=1), -1, 1)
    return (rows[0], cosines[0]) if np.ndim(queries) == 1 else (rows, cosines)


def _largest(scores: np.ndarray, top: int) -> np.ndarray:
    """The columns of each row's `top` scores, largest first."""
    count, n = scores.shape
    groups = n // _GROUP
    pool = np.broadcast_to(np.arange(n), scores.shape)
    if groups > 2 * top:
        # The best scores lie in the groups with the best maxima, and maxima are cheap.
        maxima = scores[:, : groups * _GROUP].reshape(count, _GROUP, groups).max(axis=1)
        members = _largest(maxima, top)[:, :, None] + groups * np.arange(_GROUP)
        pool = np.hstack([members.reshape(count, -1), pool[:, groups * _GROUP :]])
        scores = np.take_along_axis(scores, pool, axis=1)
    best = np.argpartition(scores, -top, axis=1)[:, -top:]
    columns, values = (np.take_along_axis(each, best, axis=1) for each in (pool, scores))
    return np.take_along_axis(columns, np.lexsort((columns, -values)), axis=1)


def require_positive(top: int) -> None:
    if top < 1:
        raise InputError(f"top must be 1 or more, not {top}")


def _nonzero(lengths: np.ndarray) -> np.ndarray:
    return np.where(lengths > 0, lengths, 1)
