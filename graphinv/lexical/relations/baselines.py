"""Simpler representations under the same tasks: section 5.4 of arXiv:2202.06829."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from graphinv._support.messages import listing
from graphinv.ensemble.stacks import as_stacks
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError, LimitError
from graphinv.geometry.metrics import Geometry
from graphinv.geometry.redundancy import jitter, probe_rows
from graphinv.lexical.relations.pairs import MatchedPairs
from graphinv.lexical.relations.report import RelationReport, score
from graphinv.lexical.words import as_vectors, find_rows, gather

MOST_FLATTENED_ENTRIES = 250_000_000
_INVARIANT_DEGREES = ((1, 2), (3, 4), (1, 4))
_TEXT_PRECISION = 1e-5  # of word vectors, which files print with five or six digits


def partitions(total: int, largest: int | None = None) -> Iterator[tuple[int, ...]]:
    """The ways to write `total` as a sum of positive integers, largest part first."""
    if total == 0:
        yield ()
    for first in range(min(total, largest or total), 0, -1):
        for rest in partitions(total - first, first):
            yield (first, *rest)


def vector_invariants(
    vectors: ArrayLike, degrees: Iterable[int] = (1, 2, 3, 4)
) -> tuple[np.ndarray, list[tuple[int, ...]]]:
    """(sum_i v_i^a) (sum_j v_j^b) ... for every partition (a, b, ...) of each degree.

    These p(n) products span the permutation invariant polynomials of degree n in one vector. The
    result is their values, (n, k) for (n, d) input, and the partition of each column.

    Examples:
        >>> vector_invariants([[1, 2]], degrees=[2])
        (array([[5., 9.]]), [(2,), (1, 1)])
    """
    vectors = np.asarray(vectors, float)
    shapes = [shape for degree in degrees if degree > 0 for shape in partitions(degree)]
    if not shapes:
        raise InputError("vector invariants need a degree of 1 or more")
    power, sums = np.ones_like(vectors), {}
    for exponent in range(1, max(shape[0] for shape in shapes) + 1):
        power *= vectors
        sums[exponent] = power.sum(axis=-1)
    columns = [np.prod([sums[part] for part in shape], axis=0) for shape in shapes]
    return np.stack(columns, axis=-1), shapes


def matrix_baselines(matrices: Any, pairs: Any, *, seed: int = 0) -> dict[str, RelationReport]:
    """The tasks on the D^2 entries of each matrix: as they are, and as scaled deviations."""
    stacks = as_stacks(matrices)
    matched = MatchedPairs(pairs, stacks.labels, seed=seed)
    shape = stacks.n, len(stacks.names), stacks.D, stacks.D
    if np.prod(shape) > MOST_FLATTENED_ENTRIES:
        raise LimitError(
            f"the flattened matrices have {np.prod(shape):,} entries, and the limit is "
            f"{MOST_FLATTENED_ENTRIES:,}; keep only the labels that the pairs use"
        )
    entries = np.empty(shape)
    for start, arrays in stacks.chunks():
        stacks.require_finite(start, arrays)
        for place, array in enumerate(arrays):
            entries[start : start + len(array), place] = array
    return _plain_and_deviations("matrices", entries.reshape(stacks.n, -1), matched, stacks.epsilon)


def vector_baselines(
    vectors: Any, pairs: Any, *, words: Sequence[str] | None = None, seed: int = 0
) -> dict[str, RelationReport]:
    """The tasks on word vectors: plain, as scaled deviations, and through their invariants.

    `words` limits the population, as to the labels of an ensemble that is being compared.
    """
    vectors = as_vectors(vectors) if words is None else vectors_of(words, vectors)
    matched = MatchedPairs(pairs, vectors.labels, seed=seed)
    array = np.asarray(vectors, float)
    reports = _plain_and_deviations("vectors", array, matched, _TEXT_PRECISION)
    rows, jittered = _probes(array, _TEXT_PRECISION)
    for low, high in _INVARIANT_DEGREES:
        values, moved = (vector_invariants(v, range(low, high + 1))[0] for v in (array, jittered))
        geometry = Geometry(values, rounding=moved - values[rows])
        reports[f"vector invariants {low}-{high}"] = score(values, geometry, matched)
    return reports


def vectors_of(words: Sequence[str], vectors: Any) -> Vectors:
    """The vectors of those `words` that have one, labelled as in `words`."""
    vectors = as_vectors(vectors)
    rows = find_rows(vectors.index, words)
    if rows.max() < 0:
        raise InputError(f"the word vectors have none of the words {listing(words)}")
    return Vectors(gather(vectors, rows[rows >= 0]), compress(words, rows >= 0))


def _probes(array: np.ndarray, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    rows = probe_rows(len(array))
    return rows, jitter(array[rows, None], epsilon)[:, 0]


def _plain_and_deviations(
    name: str, array: np.ndarray, pairs: MatchedPairs, epsilon: float
) -> dict[str, RelationReport]:
    rows, jittered = _probes(array, epsilon)
    rounding = jittered - array[rows]
    return {
        f"{name}, {kind}": replace(
            score(array, Geometry(array, metric, rounding=rounding), pairs), points=None
        )
        for kind, metric in (("plain", "plain"), ("deviations", "diagonal"))
    }
