"""What the lexical tasks found, for one set of vectors in one geometry."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from graphinv.geometry.metrics import Geometry
from graphinv.geometry.search import pair_cosines, row_lengths
from graphinv.graphs import Quantity
from graphinv.io.results import plain_data
from graphinv.lexical.relations.divide import SPLITS
from graphinv.lexical.relations.document import Section, as_text, figure
from graphinv.lexical.relations.pairs import ORDER, MatchedPairs

LEVEL = 0.05
ERRORS = "Standard errors and p come from resampling words; one word in every pair allows none."
TASK_TITLES = {
    "syn_vs_ant": "synonym / antonym",
    "three_way": "synonym / none / antonym",
    "syn_vs_rest": "synonym / antonym or none",
    "hyper_vs_cohyponym": "hyper-hyponym / co-hyponym",
}
MEASURES = {
    "full set": ("full", "error"),
    f"{SPLITS} splits": ("split_mean", "error"),
    f"{SPLITS} splits, learnt order": ("learnt_split_mean", "learnt_error"),
}


@dataclass(frozen=True, repr=False, eq=False)
class RelationReport:
    """The results of the lexical tasks. ``print`` lays them out, and `to_dict` gives plain data.

    Each ``error`` is a standard error from resampling words. Each ``sem`` is the paper's, which
    takes pairs, or splits, to be independent and so is too small.

    Attributes:
        means: By relation: the ``mean`` cosine, ``sem``, ``pairs`` and ``error``.
        ordered_p: The p-value of ANTONYMS < NONE < SYNONYMS, or NaN.
        spearman, spearman_error: The rank correlation of cosines with ratings, or NaN.
        tasks: By task: balanced accuracy on the ``full`` set, ``split_mean`` and ``split_sem``
            over the 65/35 splits, and ``error``, by the paper's order of classes. The columns that
            begin with ``learnt_`` take the order from the training part. ``note`` says why a
            figure is absent.
        hypernyms: By set of observables: the share of pairs whose hypernym is ``longer``,
            ``sem``, ``pairs`` and ``error``. None without directions.
        geometry: The fitted geometry.
        pairs: The pairs that were used; ``pairs.coverage`` counts those that were not.
        points: The coordinates of the words, unless they were too large to keep.
    """

    means: pd.DataFrame
    ordered_p: float
    spearman: float
    spearman_error: float
    tasks: pd.DataFrame
    hypernyms: pd.DataFrame | None
    geometry: Geometry
    pairs: MatchedPairs
    points: np.ndarray | None

    @property
    def ordered(self) -> bool | None:
        """Whether ANTONYMS < NONE < SYNONYMS holds for the means; None if one has no pairs."""
        if not self.pairs.members.keys() >= set(ORDER):
            return None
        return all(low < high for low, high in pairwise(self.means.at[n, "mean"] for n in ORDER))

    @property
    def verdict(self) -> str:
        """Whether the order holds: ``unproven`` if it does for the means, but could by chance."""
        if not self.ordered:
            return "-" if self.ordered is None else "no"
        return "yes" if self.ordered_p <= LEVEL else "unproven"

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
                "ordered_p": self.ordered_p,
                "spearman": self.spearman,
                "spearman_error": self.spearman_error,
                "tasks": self.tasks.to_dict("index"),
                "hypernyms": hypernyms,
            }
        )

    def sections(self, source: str = "") -> Iterator[Section]:
        """The report's tables. `source` names the ensemble that was its population."""
        yield Section(f"{source}: {self.geometry}\n{self.pairs}\n{ERRORS}".removeprefix(": "))
        if len(self.means):
            yield Section("Mean cosine", _rows(self.means, "cosine"))
        p = "" if np.isnan(self.ordered_p) else f" (p = {self.ordered_p:.2g})"
        yield Section(
            f"{' < '.join(ORDER)}: {self.verdict}{p}\n"
            f"Spearman correlation with the ratings: {figure(self.spearman, self.spearman_error)}"
        )
        accuracies = [
            {"task": TASK_TITLES[task]}
            | {n: figure(row[v], row[e]) for n, (v, e) in MEASURES.items()}
            for task, row in self.tasks.to_dict("index").items()
            if not np.isnan(row["full"])
        ]
        if accuracies:
            yield Section("Balanced accuracy", accuracies)
        yield Section("\n".join(self.notes()))
        if self.hypernyms is not None:
            title = "Share of pairs in which the hypernym is the longer"
            yield Section(title, _rows(self.hypernyms, "share"))
            yield self.frequency_remark()

    def notes(self) -> list[str]:
        """Why tasks have no figures."""
        return [f"{TASK_TITLES[task]}: {note}" for task, note in self.tasks["note"].items() if note]

    def frequency_remark(self) -> Section:
        if self.pairs.counts is None:
            return Section("Length may only follow word frequency. Give word counts to find out.")
        return Section(
            "frequency: the share in which the hypernym is the commoner word.\n"
            "beyond frequency: commoner and rarer hypernyms weigh alike, so frequency scores 0.5."
        )

    def __repr__(self) -> str:
        return as_text(self.sections())


def _rows(table: pd.DataFrame, quantity: str) -> list[dict[str, str]]:
    return [
        {table.index.name: name, quantity: figure(value, error), "pairs": str(pairs)}
        for name, value, _, pairs, error in table.itertuples()
    ]


@dataclass(frozen=True)
class Run:
    """A report, and its place in a sweep. `random` says that its set is a random subset."""

    ensemble: str
    set: str
    observables: tuple[Quantity, ...]
    report: RelationReport
    random: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {
            "ensemble": self.ensemble,
            "set": self.set,
            "metric": self.report.geometry.metric,
            "observables": [str(observable) for observable in self.observables],
            **self.report.to_dict(),
        }
