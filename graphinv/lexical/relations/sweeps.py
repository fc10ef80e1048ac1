"""The tasks over several ensembles, sets and metrics, beside the baselines of section 5.4."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from math import prod
from typing import TypeVar

import numpy as np

from graphinv import graphs, io
from graphinv._support.progress import log, track
from graphinv.defaults import default_observables
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError, LimitError
from graphinv.geometry.metrics import Geometry, check_metric
from graphinv.geometry.rounding import with_rounding
from graphinv.geometry.vectors import Center, ObservableVectors, Population, observable_vectors
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike, as_observables, observable_set
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations.pairs import MatchedPairs
from graphinv.lexical.relations.report import RelationReport, report_on
from graphinv.lexical.relations.tables import Run, Sweep
from graphinv.lexical.words import VectorsLike, as_vectors, vectors_of

PAPER_WEIGHTS = (1.0, 0.8, 0.5, 0.2, 0.0)
PAPER_SETS = ("pimo13", "pimo10", "pimo15", "pimo23", "pimo28")
PAPER_METRICS = ("diagonal", "mahalanobis", "value", "unscaled")
MOST_FLATTENED_ENTRIES = 250_000_000
_VECTOR = "v(coordinate)"
_TEXT_PRECISION = 1e-5  # of word vectors, which reach memory from text with five or six digits

Title = TypeVar("Title")
Sets = Mapping[str, ObservablesLike] | Sequence[str]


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
    union = tuple(dict.fromkeys(chain(*named.values())))
    every_set = named | _random_subsets(union, random_subsets, subset_size, seed)
    table, vectors = io.load_pairs(pairs), None if vectors is None else as_vectors(vectors)
    result = Sweep(single=not tables and len(ensembles) * len(every_set) * len(metrics) == 1)

    evaluated, matched = {}, {}
    for title, matrices in ensembles.items():
        try:
            if baselines is not False:
                reports = matrix_baselines(matrices, table, spaces=spaces, seed=seed)
                result.baselines += [Run(str(title), *each) for each in reports.items()]
        except InputError as error:
            if baselines:
                raise
            log.info(f"No matrix baselines for {title}: {error}")
        evaluated[title] = observable_vectors(matrices, union, spaces=spaces, workers=workers)
        if (labels := evaluated[title].labels) not in matched:
            matched[labels] = MatchedPairs(table, labels, hypernyms, counts, seed)

    geometries: list[tuple[str, dict]] = [(metric, {}) for metric in metrics]
    if centers is not None:
        given = {title: evaluated[title].predictions(centers[title]) for title in ensembles}
        geometries = [(metrics[0], given)] if result.single else [*geometries, (metrics[0], given)]
    with track("Running the tasks", len(geometries) * len(every_set) * len(ensembles)) as advance:
        for (metric, about), name, title in product(geometries, every_set, ensembles):
            part = evaluated[title].select(every_set[name])
            amount = shrinkage if metric == "mahalanobis" else None
            report = report_on(part, matched[part.labels], metric, about.get(title), amount)
            result.runs.append(Run(str(title), name, report, part.observables, name not in named))
            advance(1)

    if vectors is not None:
        reports = vector_baselines(vectors, table, words=next(iter(matched)), seed=seed)
        result.baselines += [Run("", *each) for each in reports.items()]
    if learn:
        from graphinv.lexical.relations.validation import cross_validate, learn_weights

        for title, each in evaluated.items():
            scores = cross_validate(each, table, vectors=vectors, seed=seed)
            result.learnt[str(title)] = scores, learn_weights(each, table, seed=seed)
    return result


def set_title(observables: Sequence[Quantity]) -> str:
    """The name of the paper's set that these observables are, or else their number."""
    names = (name for name in PAPER_SETS if set(observable_set(name)) == set(observables))
    return next(names, f"all {len(observables)}")


def _named_sets(
    sets: Sets | None, matrices: Population, spaces: SpacesLike | None
) -> dict[str, tuple[Quantity, ...]]:
    if sets is None:
        if isinstance(matrices, ObservableVectors):
            default = matrices.observables
        else:
            default = tuple(default_observables(matrices, spaces))
        sets = PAPER_SETS if set_title(default) == "pimo28" else {set_title(default): default}
    if not isinstance(sets, Mapping):
        sets = {name: name for name in ([sets] if isinstance(sets, str) else sets)}
    return {name: as_observables(chosen)[0] for name, chosen in sets.items()}


def _random_subsets(
    union: tuple[Quantity, ...], count: int, size: int | None, seed: int
) -> dict[str, tuple[Quantity, ...]]:
    size = (len(union) + 1) // 2 if size is None else size
    if not 1 <= size <= len(union):
        raise InputError(f"a subset of {len(union)} observables cannot have {size} of them")
    random, subsets = np.random.default_rng(seed), {}
    for number in range(1, count + 1):
        columns = sorted(random.choice(len(union), size, replace=False))
        subsets[f"random subset {number}"] = tuple(union[column] for column in columns)
    return subsets


def matrix_baselines(
    matrices: Matrices, pairs: TableLike, *, spaces: SpacesLike | None = None, seed: int = 0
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
    reports = {}
    for kind, metric in ("plain", "plain"), ("deviations", "diagonal"):
        geometry = Geometry(entries, metric, rounding=rounding)
        reports[f"{name}, {kind}"] = RelationReport(entries, geometry, pairs)
    return reports


def _flattened(stacks: Stacks) -> np.ndarray:
    entries = np.empty((stacks.n, sum(map(prod, stacks.shapes))))
    for start, arrays in stacks.chunks(stacks.chunk_size):
        stacks.require_finite(start, arrays)
        entries[start : start + len(arrays[0])] = np.hstack([a.reshape(len(a), -1) for a in arrays])
    return entries
