"""Simpler representations under the same tasks: section 5.4 of arXiv:2202.06829."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from graphinv import graphs, io
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import LimitError
from graphinv.geometry.metrics import Geometry
from graphinv.geometry.rounding import with_rounding
from graphinv.geometry.vectors import observable_vectors
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations.pairs import MatchedPairs
from graphinv.lexical.relations.report import RelationReport, report_on
from graphinv.lexical.words import VectorsLike, as_vectors, vectors_of

MOST_FLATTENED_ENTRIES = 250_000_000
_VECTOR = "v(coordinate)"
_TEXT_PRECISION = 1e-5  # of word vectors, which reach memory from text with five or six digits


def matrix_baselines(
    matrices: Matrices, pairs: TableLike, *, spaces: graphs.SpacesLike | None = None, seed: int = 0
) -> dict[str, RelationReport]:
    """The tasks on the entries of each matrix: as they are, and as scaled deviations."""
    stacks = as_stacks(matrices, spaces=spaces)
    matched = MatchedPairs(io.load_pairs(pairs), stacks.labels, seed=seed)
    if (entries := stacks.n * sum(map(prod, stacks.shapes))) > MOST_FLATTENED_ENTRIES:
        raise LimitError(
            f"the flattened matrices have {entries:,} entries, and the limit is "
            f"{MOST_FLATTENED_ENTRIES:,}; keep only the labels that the pairs use"
        )
    return _on_entries("matrices", stacks, matched)


def vector_baselines(
    vectors: VectorsLike, pairs: TableLike, *, words: Sequence[str] | None = None, seed: int = 0
) -> dict[str, RelationReport]:
    """The tasks on word vectors: plain, as scaled deviations, and through their invariants.

    `words` limits the population, as to the labels of an ensemble that is being compared.
    """
    vectors = as_vectors(vectors) if words is None else vectors_of(words, vectors)
    stacks = replace(as_stacks(vectors, spaces=_VECTOR), epsilon=_TEXT_PRECISION)
    matched = MatchedPairs(io.load_pairs(pairs), vectors.labels, seed=seed)
    reports = _on_entries("vectors", stacks, matched)
    invariants = observable_vectors(stacks, graphs.observables(max_degree=4, spaces=_VECTOR))
    for low, high in (1, 2), (3, 4), (1, 4):
        part = invariants.select([o for o in invariants.observables if low <= o.degree <= high])
        reports[f"vector invariants {low}-{high}"] = report_on(part, matched)
    return reports


def _on_entries(name: str, stacks: Stacks, pairs: MatchedPairs) -> dict[str, RelationReport]:
    entries, rounding = with_rounding(_flattened, stacks)
    plain, scaled = (
        Geometry(entries, metric, rounding=rounding) for metric in ("plain", "diagonal")
    )
    return {
        f"{name}, plain": RelationReport(entries, plain, pairs),
        f"{name}, deviations": RelationReport(entries, scaled, pairs),
    }


def _flattened(stacks: Stacks) -> np.ndarray:
    entries = np.empty((stacks.n, sum(map(prod, stacks.shapes))))
    for start, arrays in stacks.chunks(stacks.chunk_size):
        stacks.require_finite(start, arrays)
        entries[start : start + len(arrays[0])] = np.hstack([a.reshape(len(a), -1) for a in arrays])
    return entries
