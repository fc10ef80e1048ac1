"""The paper's tasks for one set of vectors in one geometry."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import stdtr

from graphinv import io
from graphinv.geometry.metrics import Geometry
from graphinv.geometry.search import pair_cosines, row_lengths
from graphinv.geometry.vectors import Center, ObservableVectors, Population, observable_vectors
from graphinv.graphs import ObservablesLike, SpacesLike, graphs_of
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations.divide import SPLITS, correct
from graphinv.lexical.relations.jackknife import WordJackknife
from graphinv.lexical.relations.pairs import ORDER, TASKS, MatchedPairs, centered_ranks
from graphinv.lexical.relations.report import RelationReport
from graphinv.lexical.words import VectorsLike, as_vectors


def relations(
    matrices: Population,
    pairs: TableLike,
    observables: ObservablesLike | None = None,
    *,
    spaces: SpacesLike | None = None,
    metric: str = "diagonal",
    center: Center | None = None,
    shrinkage: float | None = None,
    hypernyms: "TableLike | None" = None,
    counts: "TableLike | None" = None,
    seed: int = 0,
    workers: int | None = None,
) -> RelationReport:
    """Run the lexical tasks on the observable vectors of word matrices.

    Args:
        matrices: A labelled ensemble, a mapping of those, or their `observable_vectors`, which
            also describes `observables`, `spaces` and `workers`. All of them give the means and
            scales, whether they are in a pair or not.
        pairs: A file, a DataFrame, or rows of two words with a relation, a rating or both.
        metric: With `center` and `shrinkage`, as in `ObservableVectors.geometry`.
        hypernyms: A file, table or rows of ``hyponym`` and ``hypernym``.
        counts: Word frequencies, as the baseline for hypernyms: a mapping, a table of ``word``
            and ``count``, or the triples that the matrices were learnt from.
        seed: Of the random splits.
    """
    table = io.load_pairs(pairs)
    vectors = observable_vectors(matrices, observables, spaces=spaces, workers=workers)
    matched = MatchedPairs(table, vectors.labels, hypernyms, counts, seed)
    return score_observables(vectors, matched, metric, center, shrinkage)


def vector_relations(
    vectors: VectorsLike,
    pairs: TableLike,
    *,
    metric: str = "plain",
    hypernyms: "TableLike | None" = None,
    counts: "TableLike | None" = None,
    seed: int = 0,
) -> RelationReport:
    """Run the tasks of `relations` on word vectors."""
    checked = as_vectors(vectors)
    matched = MatchedPairs(io.load_pairs(pairs), checked.labels, hypernyms, counts, seed)
    return score(checked.array, Geometry(checked.array, metric), matched)


def score_observables(
    vectors: ObservableVectors,
    pairs: MatchedPairs,
    metric: str,
    center: Center | None,
    shrinkage: float | None,
) -> RelationReport:
    """The report for observable vectors, with lengths on their high- and low-node parts too."""
    center = vectors.predictions(center)
    geometry = vectors.geometry(metric, center=center, shrinkage=shrinkage)
    lengths = {}
    if pairs.directed is not None:
        graphs = (graphs_of([quantity]) for quantity in vectors.observables)
        is_high = np.array([any(o.vertex_count > o.degree for o in terms) for terms in graphs])
        for name, inside in ("high-node", is_high), ("low-node", ~is_high):
            if inside[geometry.columns].any():
                part = vectors.select([vectors.observables[c] for c in np.flatnonzero(inside)])
                fitted = part.geometry(metric, center=center, shrinkage=shrinkage)
                lengths[name] = fitted.length(part.values)
    return score(vectors.values, geometry, pairs, **lengths)


def score(
    values: np.ndarray, geometry: Geometry, pairs: MatchedPairs, **lengths: np.ndarray
) -> RelationReport:
    """The report for rows of `values`, with the hypernym test repeated on further `lengths`."""
    points = geometry.transform(values)
    cosines = pair_cosines(points, pairs.first, pairs.second)
    return RelationReport(
        _means(cosines, pairs),
        _ordered_p(cosines, pairs),
        *_spearman(cosines, pairs),
        _table({task: _task(task, cosines, pairs) for task in TASKS}, "task"),
        _hypernyms({"all": row_lengths(points), **lengths}, pairs),
        geometry,
        pairs,
        points,
    )


def _table(rows: dict[str, dict], index: str, columns: list[str] | None = None) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=index), columns)


def _means(cosines: np.ndarray, pairs: MatchedPairs) -> pd.DataFrame:
    rows = {}
    for name, members in pairs.members.items():
        own = cosines[members]
        mean, error, _ = pairs.jackknife.contrast([members], [own], [1])
        sem = own.std() / np.sqrt(len(own))
        rows[name] = {"mean": mean, "sem": sem, "pairs": len(own), "error": error}
    return _table(rows, "relation", ["mean", "sem", "pairs", "error"])


def _ordered_p(cosines: np.ndarray, pairs: MatchedPairs) -> float:
    """The larger one-sided p of the two steps, since the order needs both."""
    if not pairs.members.keys() >= set(ORDER):
        return np.nan
    steps = []
    for classes in pairwise(pairs.members[name] for name in ORDER):
        rise, error, freedom = pairs.jackknife.contrast(
            classes, [cosines[c] for c in classes], [-1, 1]
        )
        steps.append(stdtr(freedom, -rise / error) if error else np.nan)
    return float(np.max(steps))


def _spearman(cosines: np.ndarray, pairs: MatchedPairs) -> tuple[float, float]:
    positions, y = pairs.rated
    x = centered_ranks(cosines[positions])
    if not (x.any() and y.any()):
        return np.nan, np.nan
    x, y = x / x.std(), y / y.std()
    correlation = float(np.mean(x * y))
    influence = x * y - correlation * (x**2 + y**2) / 2
    return correlation, pairs.jackknife.contrast([positions], [influence], [1]).error


def _task(task: str, cosines: np.ndarray, pairs: MatchedPairs) -> dict[str, float | str]:
    row: dict[str, float | str] = {}
    training, test = (
        [np.hstack([cosines[pairs.splits[name][part]] for name in names]) for names in TASKS[task]]
        for part in (0, 1)
    )
    note = ""
    if empty := [" or ".join(names) for names in TASKS[task] if not pairs.members.keys() & names]:
        note = f"no pairs of {', '.join(empty)}"
    elif not all(part.size for part in test):
        note = "a class has too few pairs to split"
    classes = pairs.classes(task)
    whole = [cosines[positions[None]] for positions in classes]
    for prefix, learnt in ("", False), ("learnt_", True):
        full = error = mean = sem = np.nan
        if not empty:
            hits = [each[0] for each in correct(whole, whole, learnt)]
            full, error = pairs.jackknife.share(classes, hits)
        if not note:
            by_split = np.mean([each.mean(axis=1) for each in correct(training, test, learnt)], 0)
            mean, sem = by_split.mean(), by_split.std() / np.sqrt(SPLITS)
        figures = {"full": full, "split_mean": mean, "split_sem": sem, "error": error}
        row |= {prefix + name: value for name, value in figures.items()}
    return row | {"note": note}


def _hypernyms(lengths: dict[str, np.ndarray], pairs: MatchedPairs) -> pd.DataFrame | None:
    if pairs.directed is None:
        return None
    below, above = pairs.directed
    jackknife = WordJackknife(below, above)

    def row(hits: np.ndarray, *masks: np.ndarray) -> dict[str, float]:
        classes = [np.flatnonzero(mask) for mask in masks] or [np.arange(len(hits))]
        share, error = jackknife.share(classes, [hits[positions] for positions in classes])
        count = sum(map(len, classes))
        sem = np.sqrt(share * (1 - share) / max(count, 1))
        return {"longer": share, "sem": sem, "pairs": count, "error": error}

    longer = {name: length[above] > length[below] for name, length in lengths.items()}
    rows = {name: row(hits) for name, hits in longer.items()}
    if pairs.counts is not None:
        lead = np.sign(pairs.counts[above] - pairs.counts[below])
        rows["frequency"] = row((1 + lead) / 2, ~np.isnan(lead))
        rows["beyond frequency"] = row(longer["all"], lead > 0, lead < 0)
    return _table(rows, "observables")
