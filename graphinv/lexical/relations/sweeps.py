"""The tasks over several ensembles, sets of observables and metrics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from graphinv._support.progress import track
from graphinv.errors import InputError
from graphinv.geometry.vectors import observable_vectors
from graphinv.graphs import Observable, ObservablesLike, as_observables, observable_set
from graphinv.lexical.relations.pairs import MatchedPairs
from graphinv.lexical.relations.report import RelationReport, score_observables

PAPER_WEIGHTS = (1.0, 0.8, 0.5, 0.2, 0.0)
PAPER_SETS = ("pimo13", "pimo10", "pimo15", "pimo23", "pimo28")
PAPER_METRICS = ("diagonal", "mahalanobis", "value", "unscaled")


@dataclass(frozen=True)
class Run:
    """One cell of a sweep. `random` says that its set is a random subset."""

    ensemble: str
    set: str
    observables: tuple[Observable, ...]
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


@dataclass(frozen=True, repr=False)
class Sweep:
    """The runs of a sweep. ``print`` and `latex` lay them out as the paper's tables."""

    runs: list[Run]

    def table(self) -> pd.DataFrame:
        """Every figure of every run, one to a row."""
        columns = ["ensemble", "set", "metric", "center", "population", "shrinkage"]
        rows = [
            (run.ensemble, run.set, *map(run.report.geometry.summary().get, columns[2:]), *figure)
            for run in self.runs
            for figure in _figures(run.report)
        ]
        return pd.DataFrame(rows, columns=[*columns, "subject", "quantity", "value"])

    def latex(self) -> str:
        """The tables as LaTeX that needs no package."""
        from graphinv.lexical.relations.layout import as_latex, sweep_sections

        return as_latex(sweep_sections(self.runs))

    def __repr__(self) -> str:
        from graphinv.lexical.relations.layout import as_text, sweep_sections

        return as_text(sweep_sections(self.runs))


def sweep(
    ensembles: Mapping[Any, Any],
    pairs: Any,
    sets: Mapping[str, ObservablesLike] | Sequence[str] = PAPER_SETS,
    *,
    metrics: Sequence[str] = ("diagonal",),
    random_subsets: int = 0,
    subset_size: int | None = None,
    centers: Mapping[Any, Any] | None = None,
    shrinkage: float | None = None,
    hypernyms: Any = None,
    seed: int = 0,
    workers: int | None = None,
) -> Sweep:
    """Run `relations` for every ensemble, set and metric, evaluating each ensemble once.

    Args:
        ensembles: By title, such as ``{a: objects.mix(subjects, a) for a in PAPER_WEIGHTS}``.
        pairs: As for `relations`, like `shrinkage`, `hypernyms`, `seed` and `workers`.
        sets: Names of sets, or observables by title.
        metrics: Names from ``graphinv.geometry.METRICS``.
        random_subsets: How many seeded subsets of all the sets' observables to add.
        subset_size: The size of each; by default, half of them.
        centers: A centre for each title in `ensembles`. The first metric is run with it too.
    """
    named = _named_sets(sets)
    metrics = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    if not (ensembles and named and metrics):
        raise InputError("a sweep needs at least one ensemble, one set and one metric")
    if shrinkage is not None and "mahalanobis" not in metrics:
        raise InputError("shrinkage belongs to the mahalanobis metric, which is not in the sweep")
    if centers is not None and (absent := [title for title in ensembles if title not in centers]):
        raise InputError(f"there is no centre for the ensemble {absent[0]!r}")
    union = tuple(dict.fromkeys(o for chosen in named.values() for o in chosen))
    every_set = _random_subsets(union, random_subsets, subset_size, seed)
    every_set = named | every_set

    runs, matched = [], None
    with track("Running the tasks", len(ensembles) * len(every_set)) as advance:
        for title, matrices in ensembles.items():
            vectors = observable_vectors(matrices, union, workers=workers)
            if matched is None or vectors.labels != tuple(matched.labels):
                matched = MatchedPairs(pairs, vectors.labels, hypernyms, seed)
            variants: list[tuple[str, Any]] = [(metric, None) for metric in metrics]
            if centers is not None:
                variants.append((metrics[0], vectors.centers(centers[title])))
            for name, chosen in every_set.items():
                part = vectors.select(chosen)
                for metric, center in variants:
                    amount = shrinkage if metric == "mahalanobis" else None
                    report = score_observables(part, matched, metric, center, amount)
                    runs.append(Run(str(title), name, chosen, report, name not in named))
                advance(1)
    return Sweep(runs)


def _named_sets(
    sets: Mapping[str, ObservablesLike] | Sequence[str],
) -> dict[str, tuple[Observable, ...]]:
    if not isinstance(sets, Mapping):
        sets = {name: observable_set(name) for name in ([sets] if isinstance(sets, str) else sets)}
    return {name: as_observables(chosen)[0] for name, chosen in sets.items()}


def _random_subsets(
    union: tuple[Observable, ...], count: int, size: int | None, seed: int
) -> dict[str, tuple[Observable, ...]]:
    size = (len(union) + 1) // 2 if size is None else size
    if not 1 <= size <= len(union):
        raise InputError(f"a subset of {len(union)} observables cannot have {size} of them")
    random = np.random.default_rng(seed)
    return {
        f"random subset {number + 1}": tuple(
            union[i] for i in sorted(random.choice(len(union), size, replace=False))
        )
        for number in range(count)
    }


def _figures(report: RelationReport) -> Iterator[tuple[str, str, float]]:
    results = report.to_dict()
    subjects = results["means"] | results["tasks"]
    subjects |= {f"hypernyms, {name}": row for name, row in (results["hypernyms"] or {}).items()}
    subjects["all pairs"] = {
        "ordered": results["ordered"],
        "spearman": results["spearman"],
        "pairs": results["pairs"]["used"],
        "missing": results["pairs"]["missing"],
    }
    for subject, figures in subjects.items():
        for quantity, value in figures.items():
            if quantity != "note":
                yield subject, quantity, np.nan if value is None else float(value)
