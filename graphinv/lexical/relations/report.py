"""The lexical tasks for one set of vectors in one geometry."""

from typing import Any

import numpy as np

from graphinv import io
from graphinv.geometry.metrics import Geometry
from graphinv.geometry.search import pair_cosines, row_lengths
from graphinv.geometry.vectors import Center, ObservableVectors, Population, observable_vectors
from graphinv.graphs import ObservablesLike, SpacesLike, graphs_of
from graphinv.io.results import plain_data
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations import tasks
from graphinv.lexical.relations.document import Document, figure
from graphinv.lexical.relations.pairs import ORDER, SPLITS, MatchedPairs
from graphinv.lexical.words import VectorsLike, as_vectors

LEVEL = 0.05
ERRORS = "Standard errors and p come from resampling words; one word in every pair allows none."
TASK_TITLES = {
    "syn_vs_ant": "synonym / antonym",
    "three_way": "synonym / none / antonym",
    "syn_vs_rest": "synonym / antonym or none",
    "hyper_vs_cohyponym": "hyper-hyponym / co-hyponym",
}


class RelationReport:
    """The results of the lexical tasks. ``print`` lays them out, and `to_dict` gives plain data.

    Each ``error`` is a standard error from resampling words. Each ``sem`` is the paper's, which
    takes pairs, or splits, to be independent and so is too small.

    Attributes:
        means: By relation: the ``mean`` cosine, ``sem``, ``pairs`` and ``error``.
        ordered, ordered_p: Whether the means rise as ANTONYMS < NONE < SYNONYMS, and the p-value.
            They are None and NaN if one of the three has no pairs.
        spearman, spearman_error: The rank correlation of cosines with ratings, or NaN.
        tasks: By task: balanced accuracy on the ``full`` set, ``split_mean`` and ``split_sem``
            over the 65/35 splits, and ``error``, by the paper's order of classes. The columns that
            begin with ``learnt_`` take the order from the training part. ``note`` says why a
            figure is absent.
        hypernyms: By set of observables: the share of pairs whose hypernym is ``longer``,
            ``sem``, ``pairs`` and ``error``. None without directions.
        geometry: The fitted geometry.
        pairs: The pairs that were used; ``pairs.coverage`` counts those that were not.
        cosines, lengths: Of each of those pairs, and of each word.
    """

    def __init__(
        self, values: np.ndarray, geometry: Geometry, pairs: MatchedPairs, **lengths: np.ndarray
    ) -> None:
        """Run the tasks on rows of `values`, and the hypernym test on further `lengths` too."""
        self.geometry, self.pairs = geometry, pairs
        points = geometry.transform(values)
        self.cosines, self.lengths = pair_cosines(points, *pairs.words), row_lengths(points)
        self.means = tasks.mean_cosines(self.cosines, pairs)
        self.ordered, self.ordered_p = tasks.ordering(self.cosines, pairs)
        self.spearman, self.spearman_error = tasks.spearman(self.cosines, pairs)
        self.tasks = tasks.accuracies(self.cosines, pairs)
        self.hypernyms = None
        if pairs.directed is not None:
            lengths = {"all": self.lengths, **lengths}
            self.hypernyms = tasks.hypernym_shares(lengths, pairs.directed, pairs.counts)

    @property
    def verdict(self) -> str:
        """Whether the order holds: ``unproven`` if it does for the means, but could by chance."""
        if not self.ordered:
            return "" if self.ordered is None else "no"
        return "yes" if self.ordered_p <= LEVEL else "unproven"

    def to_dict(self) -> dict[str, Any]:
        """Everything but the single pairs and words, in the types of JSON."""
        results: dict = {"geometry": self.geometry.summary(), "pairs": self.pairs.coverage}
        for name in "ordered", "ordered_p", "spearman", "spearman_error":
            results[name] = getattr(self, name)
        for name in "means", "tasks", "hypernyms":
            table = getattr(self, name)
            results[name] = None if table is None else table.to_dict("index")
        return plain_data(results)

    def document(self, source: str = "") -> Document:
        """The report's tables. `source` names the ensemble that was its population."""
        page = Document()
        page.remark(f"{source}: {self.geometry}\n{self.pairs}\n{ERRORS}".removeprefix(": "))
        for name, mean, _, count, error in self.means.itertuples():
            cells = {"cosine": figure(mean, error), "pairs": str(count)}
            page.add("Mean cosine", {"relation": name}, cells)
        if self.verdict:
            p = "" if np.isnan(self.ordered_p) else f" (p = {self.ordered_p:.2g})"
            page.remark(f"{' < '.join(ORDER)}: {self.verdict}{p}")
        if correlation := figure(self.spearman, self.spearman_error):
            page.remark(f"Spearman correlation with the ratings: {correlation}")
        for row in self.tasks.itertuples():
            cells = {
                "full set": figure(row.full, row.error),
                f"{SPLITS} splits": figure(row.split_mean, row.error),
                f"{SPLITS} splits, learnt order": figure(row.learnt_split_mean, row.learnt_error),
            }
            page.add("Balanced accuracy", {"task": TASK_TITLES[row.Index]}, cells)
        if self.hypernyms is not None:
            for name, share, _, count, error in self.hypernyms.itertuples():
                cells = {"share": figure(share, error), "pairs": str(count)}
                page.add("Share of pairs with the hypernym longer", {"observables": name}, cells)
        self.add_notes(page)
        return page

    def add_notes(self, page: Document) -> None:
        """Say how to read the shares of hypernyms, and why tasks have no figures."""
        if self.pairs.counts is not None:
            page.remark(
                "frequency: the share in which the hypernym is the commoner word.\nbeyond "
                "frequency: commoner and rarer hypernyms weigh alike, so frequency scores 0.5."
            )
        elif self.hypernyms is not None:
            page.remark("Length may only follow word frequency. Give word counts to find out.")
        for task, note in self.tasks["note"].items():
            if note:
                page.remark(f"{TASK_TITLES[task]}: {note}")

    def __repr__(self) -> str:
        return str(self.document())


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
    return report_on(vectors, matched, metric, vectors.predictions(center), shrinkage)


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
    return RelationReport(checked.array, Geometry(checked.array, metric), matched)


def report_on(
    vectors: ObservableVectors,
    pairs: MatchedPairs,
    metric: str = "diagonal",
    center: Center | None = None,
    shrinkage: float | None = None,
) -> RelationReport:
    """The report for observable vectors, with lengths on their high- and low-node parts too."""
    geometry, lengths = vectors.geometry(metric, center=center, shrinkage=shrinkage), {}
    if pairs.directed is not None:
        graphs = (graphs_of([quantity]) for quantity in vectors.observables)
        is_high = np.array([any(o.vertex_count > o.degree for o in terms) for terms in graphs])
        for name, inside in ("high-node", is_high), ("low-node", ~is_high):
            if inside[geometry.columns].any():
                part = vectors.select([vectors.observables[c] for c in np.flatnonzero(inside)])
                fitted = part.geometry(metric, center=center, shrinkage=shrinkage)
                lengths[name] = fitted.length(part.values)
    return RelationReport(vectors.values, geometry, pairs, **lengths)
