"""The tasks over several ensembles, sets of observables and metrics, beside their baselines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from graphinv import io
from graphinv._support.progress import log, track
from graphinv.defaults import default_observables
from graphinv.errors import InputError
from graphinv.geometry.metrics import check_metric
from graphinv.geometry.vectors import Center, ObservableVectors, Population, observable_vectors
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike, as_observables
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations import paper_tables
from graphinv.lexical.relations.baselines import matrix_baselines, vector_baselines
from graphinv.lexical.relations.document import Section, as_latex, as_text
from graphinv.lexical.relations.pairs import MatchedPairs
from graphinv.lexical.relations.report import Run
from graphinv.lexical.relations.scoring import score_observables
from graphinv.lexical.words import VectorsLike, as_vectors

PAPER_WEIGHTS = (1.0, 0.8, 0.5, 0.2, 0.0)
PAPER_SETS = ("pimo13", "pimo10", "pimo15", "pimo23", "pimo28")
PAPER_METRICS = ("diagonal", "mahalanobis", "value", "unscaled")

_GEOMETRY = ("metric", "center", "population", "shrinkage")

Title = TypeVar("Title")
Sets = Mapping[str, ObservablesLike] | Sequence[str]


@dataclass(repr=False)
class Sweep:
    """The results of `sweep`. ``print`` and `latex` lay them out.

    Attributes:
        single: Whether there is one run, to be laid out as its report and not in the paper's way.
        runs: A run for each ensemble, set and metric.
        baselines: Runs on simpler representations, each of which has its name as its set.
        learnt: By ensemble, the results of `cross_validate` and `learn_weights`.
    """

    single: bool
    runs: list[Run] = field(default_factory=list)
    baselines: list[Run] = field(default_factory=list)
    learnt: dict[str, tuple[pd.DataFrame, pd.Series]] = field(default_factory=dict)

    def table(self) -> pd.DataFrame:
        """Every figure, one to a row."""
        rows = [row for run in self.runs + self.baselines for row in _figures(run)]
        for ensemble, (scores, weights) in self.learnt.items():
            geometry = "learnt", "mean", None, None
            for (learner, kind), row in scores.iterrows():
                rows += [
                    (ensemble, kind, *geometry, learner, *cell) for cell in row.dropna().items()
                ]
            rows += [
                (ensemble, "observables", *geometry, o, "weight", w) for o, w in weights.items()
            ]
        columns = ["ensemble", "set", *_GEOMETRY, "subject", "quantity", "value"]
        return pd.DataFrame(rows, columns=columns).astype({"value": float})

    def to_dict(self) -> dict[str, Any]:
        """The data that ``--format json`` writes."""
        runs = [run.to_dict() for run in self.runs]
        results = runs[0] if self.single else {"runs": runs}
        if self.baselines:
            results["baselines"] = [run.to_dict() for run in self.baselines]
        if self.learnt:
            results["learnt"] = [
                {"ensemble": ensemble, "scores": scores, "weights": weights.to_dict()}
                for ensemble, (scores, weights) in self.learnt.items()
            ]
        return results

    def latex(self) -> str:
        """The tables as LaTeX that needs no package."""
        return as_latex(self._sections())

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _sections(self) -> Iterator[Section]:
        if self.single:
            yield from self.runs[0].report.sections(self.runs[0].ensemble)
        else:
            yield from paper_tables.sweep_sections(self.runs)
        yield from paper_tables.baseline_sections(self.baselines)
        for ensemble, learnt in self.learnt.items():
            yield from paper_tables.learner_sections(ensemble, *learnt)


def sweep(
    ensembles: Mapping[Title, Population],
    pairs: TableLike,
    sets: Sets | None = None,
    *,
    spaces: SpacesLike | None = None,
    metrics: Sequence[str] = ("diagonal",),
    random_subsets: int = 0,
    subset_size: int | None = None,
    centers: Mapping[Title, Center] | None = None,
    shrinkage: float | None = None,
    hypernyms: "TableLike | None" = None,
    counts: "TableLike | None" = None,
    baselines: bool | None = False,
    vectors: VectorsLike | None = None,
    learn: bool = False,
    tables: bool = True,
    seed: int = 0,
    workers: int | None = None,
) -> Sweep:
    """Run `relations`, whose arguments these share, for every ensemble, set and metric.

    Args:
        ensembles: By title, such as ``{a: objects.mix(subjects, a) for a in PAPER_WEIGHTS}``.
        sets: Names of sets, or observables by title. By default the paper's five, or for other
            data than square matrices its default observables.
        metrics: Names from ``graphinv.geometry.METRICS``.
        random_subsets: How many seeded subsets of all the sets' observables to add.
        subset_size: The size of each; by default, half of them.
        centers: A centre for each title in `ensembles`. The first metric is run with it too.
        baselines: Add the `matrix_baselines`; with None, only for the ensembles that have them.
        vectors: Word vectors, for the `vector_baselines` and as the learners' rival.
        learn: Add `cross_validate` and `learn_weights`, on all the sets' observables.
        tables: If False, one ensemble, set and metric give one report, about its centre if any.
    """
    metrics = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    if not (ensembles and metrics and (sets is None or len(sets))):
        raise InputError("a sweep needs at least one ensemble, one set and one metric")
    for metric in metrics:
        check_metric(metric, shrinkage=None if "mahalanobis" in metrics else shrinkage)
    if centers is not None and (absent := [title for title in ensembles if title not in centers]):
        raise InputError(f"there is no centre for the ensemble {absent[0]!r}")
    named = _named_sets(sets, next(iter(ensembles.values())), spaces)
    union = tuple(dict.fromkeys(o for chosen in named.values() for o in chosen))
    every_set = named | _random_subsets(union, random_subsets, subset_size, seed)
    table, vectors = io.load_pairs(pairs), None if vectors is None else as_vectors(vectors)

    result = Sweep(single=not tables and len(ensembles) * len(every_set) * len(metrics) == 1)
    matched = None
    with track("Running the tasks", len(ensembles) * len(every_set)) as advance:
        for title, matrices in ensembles.items():
            try:
                if baselines is not False:
                    flat = matrix_baselines(matrices, table, spaces=spaces, seed=seed)
                    result.baselines += [Run(str(title), name, (), flat[name]) for name in flat]
            except InputError as error:
                if baselines:
                    raise
                log.info(f"No matrix baselines for {title}: {error}")
            evaluated = observable_vectors(matrices, union, spaces=spaces, workers=workers)
            if matched is None or evaluated.labels != tuple(matched.labels):
                matched = MatchedPairs(table, evaluated.labels, hypernyms, counts, seed)
            center = None if centers is None else evaluated.predictions(centers[title])
            variants = [(metric, center if result.single else None) for metric in metrics]
            if center is not None and not result.single:
                variants.append((metrics[0], center))
            for name, chosen in every_set.items():
                part = evaluated.select(chosen)
                for metric, about in variants:
                    amount = shrinkage if metric == "mahalanobis" else None
                    report = score_observables(part, matched, metric, about, amount)
                    result.runs.append(Run(str(title), name, chosen, report, name not in named))
                advance(1)
            if learn:
                from graphinv.lexical.relations.validation import cross_validate, learn_weights

                scores = cross_validate(evaluated, table, vectors=vectors, seed=seed)
                result.learnt[str(title)] = scores, learn_weights(evaluated, table, seed=seed)
    if vectors is not None:
        words = result.runs[0].report.pairs.labels
        reports = vector_baselines(vectors, table, words=words, seed=seed)
        result.baselines += [Run("", name, (), report) for name, report in reports.items()]
    return result


def titled_set(observables: Sequence[Quantity]) -> dict[str, Sequence[Quantity]]:
    """Observables under the name of the paper's set that they are, or else under their number."""
    names = (name for name in PAPER_SETS if set(as_observables(name)[0]) == set(observables))
    return {next(names, f"all {len(observables)}"): observables}


def _named_sets(
    sets: Sets | None, matrices: Population, spaces: SpacesLike | None
) -> dict[str, tuple[Quantity, ...]]:
    if sets is None:
        if isinstance(matrices, ObservableVectors):
            sets = titled_set(matrices.observables)
        else:
            sets = titled_set(default_observables(matrices, spaces))
        sets = PAPER_SETS if "pimo28" in sets else sets
    if not isinstance(sets, Mapping):
        sets = {name: name for name in ([sets] if isinstance(sets, str) else sets)}
    return {name: as_observables(chosen)[0] for name, chosen in sets.items()}


def _random_subsets(
    union: tuple[Quantity, ...], count: int, size: int | None, seed: int
) -> dict[str, tuple[Quantity, ...]]:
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


def _figures(run: Run) -> Iterator[tuple[object, ...]]:
    results = run.report.to_dict()
    place = run.ensemble, run.set, *map(results["geometry"].get, _GEOMETRY)
    subjects = results["means"] | results["tasks"]
    subjects |= {f"hypernyms, {name}": row for name, row in (results["hypernyms"] or {}).items()}
    subjects["all pairs"] = {
        **{key: results[key] for key in ("ordered", "ordered_p", "spearman", "spearman_error")},
        "pairs": results["pairs"]["used"],
        "missing": results["pairs"]["missing"],
    }
    for subject, figures in subjects.items():
        yield from ((*place, subject, *cell) for cell in figures.items() if cell[0] != "note")
