"""The paper's tasks for one set of vectors in one geometry."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from graphinv.geometry.metrics import Geometry
from graphinv.geometry.search import pair_cosines, row_lengths
from graphinv.geometry.vectors import ObservableVectors, observable_vectors
from graphinv.graphs import ObservablesLike
from graphinv.io.results import plain_data
from graphinv.lexical.relations.divide import SPLITS, balanced_accuracies
from graphinv.lexical.relations.pairs import (
    ANTONYMS,
    NONE,
    SYNONYMS,
    TASKS,
    MatchedPairs,
    centered_ranks,
)
from graphinv.lexical.words import as_vectors

_FIGURES = ("full", "split_mean", "split_sem")
_PREFIXES = ("", "learnt_")


@dataclass(frozen=True, repr=False, eq=False)
class RelationReport:
    """The results of the lexical tasks. ``print`` lays them out, and `to_dict` gives plain data.

    Attributes:
        means: By relation: the ``mean`` cosine, its standard error ``sem``, and ``pairs``.
        tasks: By task: balanced accuracy on the ``full`` set, and ``split_mean`` and ``split_sem``
            over the 65/35 splits, by the paper's order of classes. The columns that begin with
            ``learnt_`` take the order from the training part. ``note`` says why a figure is absent.
        spearman: The rank correlation of cosines with ratings, or NaN.
        hypernyms: By set of observables: the share of pairs whose hypernym is ``longer``, its
            binomial ``sem``, and ``pairs``. None without directions.
        geometry: The fitted geometry.
        pairs: The pairs that were used; ``pairs.coverage`` counts those that were not.
        points: The coordinates of the words, unless they were too large to keep.
    """

    means: pd.DataFrame
    tasks: pd.DataFrame
    spearman: float
    hypernyms: pd.DataFrame | None
    geometry: Geometry
    pairs: MatchedPairs
    points: np.ndarray | None

    @property
    def ordered(self) -> bool | None:
        """Whether ANTONYMS < NONE < SYNONYMS holds for the means; None if one has no pairs."""
        means = self.means["mean"].reindex([ANTONYMS, NONE, SYNONYMS])
        return None if means.isna().any() else all(low < high for low, high in pairwise(means))

    def by_pair(self) -> pd.DataFrame:
        """A row for each pair: words, relation, rating, cosine, and longer over shorter length."""
        if self.points is None:
            raise ValueError("this report did not keep its vectors")
        first, second = self.pairs.first, self.pairs.second
        codes = np.full(len(first), -1)
        for code, members in enumerate(self.pairs.members.values()):
            codes[members] = code
        lengths = row_lengths(self.points)[[first, second]]
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = lengths.max(axis=0) / lengths.min(axis=0)
        return pd.DataFrame(
            {
                "first": pd.Categorical.from_codes(first, self.pairs.labels),
                "second": pd.Categorical.from_codes(second, self.pairs.labels),
                "relation": pd.Categorical.from_codes(codes, list(self.pairs.members)),
                "rating": self.pairs.ratings,
                "cosine": pair_cosines(self.points, first, second),
                "length_ratio": ratios,
            }
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything but the single pairs, in the types of JSON."""
        hypernyms = None if self.hypernyms is None else self.hypernyms.to_dict("index")
        return plain_data(
            {
                "geometry": self.geometry.summary(),
                "pairs": self.pairs.coverage,
                "means": self.means.to_dict("index"),
                "ordered": self.ordered,
                "spearman": self.spearman,
                "tasks": self.tasks.to_dict("index"),
                "hypernyms": hypernyms,
            }
        )

    def __repr__(self) -> str:
        from graphinv.lexical.relations.layout import as_text, report_sections

        return as_text(report_sections(self))


def relations(
    matrices: Any,
    pairs: Any,
    observables: ObservablesLike | None = None,
    *,
    metric: str = "diagonal",
    center: Any = None,
    shrinkage: float | None = None,
    hypernyms: Any = None,
    seed: int = 0,
    workers: int | None = None,
) -> RelationReport:
    """Run the lexical tasks on the observable vectors of word matrices.

    Args:
        matrices: A labelled ensemble, a mapping of those, or their `observable_vectors`. All of
            them give the means and scales, whether they are in a pair or not.
        pairs: A file, a DataFrame, or rows of two words with a relation, a rating or both.
        observables: By default, ``pimo28``.
        metric: One of ``graphinv.geometry.METRICS``.
        center: Predictions to take deviations from; see `ObservableVectors.geometry`.
        shrinkage: See `Geometry`.
        hypernyms: A file, table or rows of ``hyponym`` and ``hypernym``.
        seed: Of the random splits.
        workers: Threads that evaluate the observables.
    """
    vectors = observable_vectors(matrices, observables, workers=workers)
    matched = MatchedPairs(pairs, vectors.labels, hypernyms, seed)
    return score_observables(vectors, matched, metric, center, shrinkage)


def vector_relations(
    vectors: Any, pairs: Any, *, metric: str = "plain", hypernyms: Any = None, seed: int = 0
) -> RelationReport:
    """Run the tasks of `relations` on word vectors."""
    checked = as_vectors(vectors)
    matched = MatchedPairs(pairs, checked.labels, hypernyms, seed)
    return score(checked.array, Geometry(checked.array, metric), matched)


def score_observables(
    vectors: ObservableVectors,
    pairs: MatchedPairs,
    metric: str,
    center: Any = None,
    shrinkage: float | None = None,
) -> RelationReport:
    """The report for observable vectors, with lengths on their high- and low-node parts too."""
    center = None if center is None else vectors.centers(center)
    geometry = vectors.geometry(metric, center=center, shrinkage=shrinkage)
    lengths = {}
    if pairs.directed is not None:
        is_high = np.array([o.vertex_count > o.degree for o in vectors.observables])
        for name, inside in ("high-node", is_high), ("low-node", ~is_high):
            if inside[geometry.columns].any():
                part = vectors.select([vectors.observables[c] for c in np.flatnonzero(inside)])
                fitted = part.geometry(metric, center=center, shrinkage=shrinkage)
                lengths[name] = fitted.length(part.values)
    return score(vectors.values, geometry, pairs, lengths)


def score(
    values: np.ndarray,
    geometry: Geometry,
    pairs: MatchedPairs,
    other_lengths: dict[str, np.ndarray] | None = None,
) -> RelationReport:
    """The report for rows of `values`, with the hypernym test repeated on `other_lengths`."""
    points = geometry.transform(values)
    cosines = pair_cosines(points, pairs.first, pairs.second)
    hypernyms = None
    if pairs.directed is not None:
        lengths = {"all": row_lengths(points), **(other_lengths or {})}
        hypernyms = _hypernym_lengths(lengths, *pairs.directed)
    means, tasks = _means(cosines, pairs), _tasks(cosines, pairs)
    spearman = _spearman(cosines, pairs)
    return RelationReport(means, tasks, spearman, hypernyms, geometry, pairs, points)


def _table(rows: dict[str, Any], index: str, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=index), columns)


def _means(cosines: np.ndarray, pairs: MatchedPairs) -> pd.DataFrame:
    groups = {name: cosines[members] for name, members in pairs.members.items()}
    rows = {name: (c.mean(), c.std() / np.sqrt(len(c)), len(c)) for name, c in groups.items()}
    return _table(rows, "relation", ["mean", "sem", "pairs"])


def _spearman(cosines: np.ndarray, pairs: MatchedPairs) -> float:
    positions, rating_ranks = pairs.rated
    ranks = centered_ranks(cosines[positions])
    scale = row_lengths(ranks) * row_lengths(rating_ranks)
    return float(np.einsum("i,i", ranks, rating_ranks) / scale) if scale else np.nan


def _tasks(cosines: np.ndarray, pairs: MatchedPairs) -> pd.DataFrame:
    # For each relation: the full set as a single split, then the training and the test parts.
    parts = {
        name: [cosines[positions] for positions in (pairs.members[name][None], *split)]
        for name, split in pairs.splits.items()
    }

    def gathered(names: tuple[str, ...], part: int) -> np.ndarray:
        present = [parts[name][part] for name in names if name in parts]
        return present[0] if len(present) == 1 else np.hstack(present)

    rows = {}
    for task, classes in TASKS.items():
        figures, note = np.full((len(_PREFIXES), len(_FIGURES)), np.nan), ""
        if empty := pairs.empty_classes(task):
            note = f"no pairs of {', '.join(empty)}"
        else:
            full, training, test = ([gathered(c, part) for c in classes] for part in range(3))
            figures[:, 0] = np.ravel(balanced_accuracies(full, full))
            if all(part.size for part in test):
                by_split = balanced_accuracies(training, test)
                figures[:, 1] = np.mean(by_split, axis=1)
                figures[:, 2] = np.std(by_split, axis=1) / np.sqrt(SPLITS)
            else:
                note = "a class has too few pairs to split"
        rows[task] = (*figures.ravel(), note)
    columns = [prefix + figure for prefix in _PREFIXES for figure in _FIGURES]
    return _table(rows, "task", [*columns, "note"])


def _hypernym_lengths(
    lengths: dict[str, np.ndarray], hyponyms: np.ndarray, hypernyms: np.ndarray
) -> pd.DataFrame:
    rows, count = {}, len(hyponyms)
    for name, length in lengths.items():
        share = np.mean(length[hypernyms] > length[hyponyms]) if count else np.nan
        rows[name] = (share, np.sqrt(share * (1 - share) / max(count, 1)), count)
    return _table(rows, "observables", ["longer", "sem", "pairs"])
