"""Which matrices of an ensemble are alike, and which are unusual."""

from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from math import ceil

import numpy as np
import pandas as pd

from graphinv._support.attrs import shared
from graphinv._support.messages import listing
from graphinv._support.progress import track
from graphinv.contraction.plan import evaluate
from graphinv.ensemble.labels import find_labels
from graphinv.ensemble.sparse_stacks import AnyStacks
from graphinv.errors import InputError
from graphinv.geometry.metrics import Geometry, check_metric
from graphinv.geometry.search import nearest, require_positive, row_lengths
from graphinv.geometry.vectors import Center, ObservableVectors, Population, observable_vectors
from graphinv.graphs import ObservablesLike, Polynomial, Quantity, SpacesLike, Usage

_FEWEST_CONTROLS = 3
_MOST_CONTROLS = 1000  # enough for a mean
_FEWEST_FOLDS = 10
_REFITTED_VALUES = 10_000_000  # over all folds; past this, each fold leaves out several controls


def neighbors(
    matrices: Population,
    label: str | int,
    observables: ObservablesLike | None = None,
    *,
    spaces: SpacesLike | None = None,
    top: int = 10,
    metric: str = "diagonal",
    center: Center | None = None,
    shrinkage: float | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """The `top` matrices whose observable vectors make the smallest angle with that of `label`.

    The table is indexed by label, nearest first, with the columns ``cosine``, ``distance`` and
    ``length``. ``attrs["geometry"]`` describes the metric and its population.
    """
    check_metric(metric, center, shrinkage)
    vectors = observable_vectors(matrices, observables, spaces=spaces, workers=workers)
    labels = vectors.labels or list(map(str, range(len(vectors.values))))
    (own,) = find_labels({name: row for row, name in enumerate(labels)}, [str(label)])
    if own < 0:
        similar = get_close_matches(str(label), labels) or labels
        raise InputError(f"no matrix is labelled {label!r}; the labels include {listing(similar)}")
    geometry = vectors.geometry(metric, center=center, shrinkage=shrinkage)
    points = geometry.transform(vectors.values)
    rows, cosines = nearest(points[own], points, top, exclude=[[own]])
    table = _table(vectors, rows, geometry)
    table["cosine"] = cosines
    table["distance"] = row_lengths(points[rows] - points[own])
    table["length"] = row_lengths(points[rows])
    return table


def unusual(
    matrices: Population,
    observables: ObservablesLike | None = None,
    *,
    spaces: SpacesLike | None = None,
    top: int | None = 10,
    metric: str = "diagonal",
    center: Center | None = None,
    shrinkage: float | None = None,
    population: Population | None = None,
    nodes: int = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """The `top` matrices with the longest observable vectors, or all of them for None.

    The table is indexed by label, longest first. ``relative`` is the length over the median
    length in the population. ``observable`` is the one that lies farthest from its centre, and
    ``deviation`` is that distance, signed, in the observable's own scale. A number in `nodes`
    adds a column that names so many nodes, those that contribute most to the deviation.

    Means and scales come from `matrices`, or from the n controls in `population`. Each control is
    then measured without itself, and ``p`` is (1 + the controls that are as long) / (1 + n).
    """
    check_metric(metric, center, shrinkage)
    if top is not None:
        require_positive(top)
    vectors = controls = observable_vectors(matrices, observables, spaces=spaces, workers=workers)
    if population is not None:
        chosen = vectors.observables
        controls = observable_vectors(population, chosen, spaces=spaces, workers=workers)
    aligned = controls.stacks.aligned_with(vectors.stacks, ("the population", "the data"))
    center = controls.predictions(center)
    geometry = controls.geometry(metric, center=center, shrinkage=shrinkage)
    lengths = typical = geometry.length(vectors.values)
    if population is not None:
        typical = np.sort(_left_out_lengths(controls, metric, center, shrinkage))

    rows = np.argsort(-lengths, kind="stable")[:top]
    deviations = geometry.deviations(vectors.values[rows])
    farthest = np.abs(deviations).argmax(axis=1)
    columns, deviations = geometry.columns[farthest], deviations[range(len(rows)), farthest]
    table = _table(vectors, rows, geometry)
    table["length"] = lengths[rows]
    table["relative"] = lengths[rows] / (np.median(typical) or np.nan)
    table["observable"] = [str(vectors.observables[column]) for column in columns]
    table["deviation"] = deviations
    if population is not None:
        n = len(typical)
        as_long = n - np.searchsorted(typical, lengths * (1 - 1e-9))
        table["p"] = (1 + as_long[rows]) / (1 + n)
        table.attrs["description"] += (
            f"\n{np.sum(as_long == 0):,} of {len(lengths):,} lie beyond every control, and chance "
            f"gives {len(lengths) / (1 + n):.1f}; no p can be under {1 / (1 + n):.2g}"
        )
    if nodes > 0:
        named = [""] * len(rows)
        for column in set(columns):
            places, quantity = np.flatnonzero(columns == column), vectors.observables[column]
            found = node_departures(quantity, vectors.stacks.take(rows[places]), aligned, workers)
            for place, shares in zip(places, found, strict=True):
                named[place] = ", ".join((shares * deviations[place]).nlargest(nodes).index)
        table["nodes"] = named
    return table


def _left_out_lengths(
    controls: ObservableVectors, metric: str, center: Center | None, shrinkage: float | None
) -> np.ndarray:
    """Each control's length in the geometry of the others. In its own, it would be too short."""
    n = len(controls.values)
    if n < _FEWEST_CONTROLS:
        raise InputError(f"a population of {n} is too small; expected {_FEWEST_CONTROLS} or more")
    folds = min(n, max(_FEWEST_FOLDS, _REFITTED_VALUES // controls.values.size))
    lengths = np.full(n, np.inf)
    with track("Leaving out each control", folds) as advance:
        for fold in range(folds):
            left_out = slice(fold, n, folds)
            others = replace(controls, values=np.delete(controls.values, left_out, axis=0))
            with suppress(InputError):  # The others are all alike, so this one is infinitely far.
                geometry = others.geometry(metric, center=center, shrinkage=shrinkage)
                lengths[left_out] = geometry.length(controls.values[left_out])
            advance(1)
    return lengths


def _table(vectors: ObservableVectors, rows: np.ndarray, geometry: Geometry) -> pd.DataFrame:
    labels = rows if vectors.labels is None else [vectors.labels[row] for row in rows]
    table = pd.DataFrame(index=pd.Index(labels, name="label"))
    table.attrs = shared({"geometry": geometry.summary(), "description": str(geometry)})
    return table


def node_departures(
    quantity: Quantity, stacks: AnyStacks, controls: AnyStacks, workers: int | None
) -> list[pd.Series]:
    """For each matrix, the share of `quantity` at each node, less the controls' mean share.

    Each term of the sum is shared equally by its indices. The mean is the node's own where all
    matrices have the same nodes, and else that of any node of its space.
    """
    spaces = stacks.spaces
    shares: dict[str, Polynomial] = {}
    for term, coefficient in quantity.terms.items():
        for freed, space in zip(term.rootings(), spaces.of_vertices(term.edges), strict=True):
            shares[space] = freed * coefficient / term.vertex_count + shares.get(space, 0)
    sample = controls.take(range(0, controls.n, ceil(controls.n / _MOST_CONTROLS)))
    parts = []
    for space, share in shares.items():
        prefix = f"{space} " if len(spaces.spaces) > 1 else ""
        names, values = _at_nodes(share, sample, prefix, workers)
        pooled, kinds = pd.Series(np.concatenate(values), chain(*names)), set(map(frozenset, names))
        at_each, at_any = pooled.groupby(level=0).mean(), pooled.mean()
        part = []
        for nodes, own in zip(*_at_nodes(share, stacks, prefix, workers), strict=True):
            mean = at_each if kinds == {frozenset(nodes)} else at_any
            part.append(pd.Series(own, nodes) - mean)
        parts.append(part)
    return list(map(pd.concat, zip(*parts, strict=True)))


def _at_nodes(
    share: Polynomial, stacks: AnyStacks, prefix: str, workers: int | None
) -> tuple[list[list[str]], list[np.ndarray]]:
    """The names of each matrix's nodes, or else their numbers, and the values there."""
    values = list(evaluate(share, stacks, workers))
    given = zip(stacks.node_names(Usage.of([share]).free[0]), values, strict=True)
    return [[f"{prefix}{n}" for n in nodes or range(len(own))] for nodes, own in given], values
