"""An ensemble as observable vectors: its geometry, neighbours and outliers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np

from graphinv import graphs
from graphinv._support.messages import listing
from graphinv.contraction.plan import Plan
from graphinv.ensemble.labels import find_labels
from graphinv.ensemble.stacks import as_stacks
from graphinv.errors import InputError
from graphinv.geometry.metrics import Geometry
from graphinv.geometry.redundancy import jitter, probe_rows
from graphinv.geometry.search import nearest, require_positive, row_lengths
from graphinv.graphs import Observable, ObservablesLike, as_observables

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class ObservableVectors:
    """v_a(M) = O_a(M) for every matrix of an ensemble. Make one with `observable_vectors`.

    Attributes:
        observables: The k observables.
        values: Their values, (n, k).
        labels: The ensemble's labels, or None.
        D: The size of the matrices.
        rounding: How the values of a few matrices change when their entries are rounded afresh.
    """

    observables: tuple[Observable, ...]
    values: np.ndarray
    labels: tuple[str, ...] | None
    D: int
    rounding: np.ndarray

    def select(self, observables: ObservablesLike) -> "ObservableVectors":
        """The same matrices on some of the observables, with nothing evaluated again."""
        chosen, _ = as_observables(observables)
        column_of = {observable: column for column, observable in enumerate(self.observables)}
        for observable in chosen:
            if observable not in column_of:
                raise InputError(f"{observable} is not among the observables that were evaluated")
        columns = [column_of[observable] for observable in chosen]
        values, rounding = self.values.take(columns, axis=1), self.rounding[:, columns]
        return replace(self, observables=chosen, values=values, rounding=rounding)

    def geometry(
        self, metric: str = "diagonal", *, center: Any = None, shrinkage: float | None = None
    ) -> Geometry:
        """The `Geometry` with this ensemble as its population.

        `center` is k numbers, a mapping from observables to numbers, or the table that
        ``wick.gaussianity`` returns. Linear and quadratic observables that a mapping or table
        lacks get their means, which a Gaussian model fitted to this ensemble reproduces.
        """
        if center is not None:
            center = list(map(self.centers(center).get, self.observables))
        return Geometry(
            self.values, metric, center=center, shrinkage=shrinkage, rounding=self.rounding
        )

    def centers(self, center: Any) -> dict[Observable, float]:
        """A centre in any form that `geometry` takes, as a number for each observable."""
        if not hasattr(center, "items"):
            if np.shape(center) != (len(self.observables),):
                raise InputError(
                    f"the centre has shape {np.shape(center)}, "
                    f"for {len(self.observables)} observables"
                )
            return dict(zip(self.observables, center, strict=True))
        predicted = predictions(center)
        if absent := [o for o in self.observables if o.degree > 2 and o not in predicted]:
            raise InputError(
                f"the centre has no value for {listing(map(str, absent))}; "
                "make it for the same observables"
            )
        means = zip(self.observables, self.values.mean(axis=0), strict=True)
        return {observable: predicted.get(observable, mean) for observable, mean in means}

    def row(self, label: str | int) -> int:
        """The position of the matrix with this label. Unlabelled matrices go by number from 0."""
        if self.labels is None:
            if not (str(label).isdecimal() and int(label) < len(self.values)):
                raise InputError(
                    f"the matrices have no labels, so give a number from 0 to "
                    f"{len(self.values) - 1}, not {label!r}"
                )
            return int(label)
        (row,) = find_labels({name: row for row, name in enumerate(self.labels)}, [str(label)])
        if row < 0:
            similar = get_close_matches(str(label), self.labels)
            hint = f"; similar labels: {listing(similar)}" if similar else ""
            raise InputError(f"no matrix is labelled {label!r}{hint}")
        return row

    def table(self, rows: np.ndarray, geometry: Geometry, **columns: Any) -> "pd.DataFrame":
        """A result table for some of the matrices, which records the geometry behind it."""
        import pandas as pd

        labels = rows if self.labels is None else [self.labels[row] for row in rows]
        table = pd.DataFrame(columns, index=pd.Index(labels, name="label"))
        table.attrs.update(geometry=geometry.summary(), description=str(geometry))
        return table


def default_observables(names: Sequence[str]) -> list[Observable]:
    """``pimo28`` for the one matrix M, and for other names every observable of degree 1 and 2."""
    if tuple(names) == ("M",):
        return graphs.observable_set("pimo28")
    return graphs.observables(max_degree=2, names=names)


def observable_vectors(
    matrices: Any, observables: ObservablesLike | None = None, *, workers: int | None = None
) -> ObservableVectors:
    """Evaluate `observables` (or `default_observables`) once, for use in any number of geometries.

    `matrices` is anything that ``graphinv.evaluate`` takes, or an earlier result of this call.
    """
    if isinstance(matrices, ObservableVectors):
        return matrices if observables is None else matrices.select(observables)
    if observables is None:
        observables = default_observables(as_stacks(matrices).names)
    chosen, _ = as_observables(observables)
    if not chosen:
        raise InputError("a geometry needs at least one observable")
    stacks = as_stacks(matrices, sorted({name for o in chosen for name in o.names}))
    plan = Plan(chosen)
    values = np.atleast_2d(np.asarray(plan(stacks, workers=workers)))
    rows = probe_rows(stacks.n)
    chunks = [arrays for _, arrays in stacks.take(rows).chunks()]
    jittered = {
        name: jitter(np.concatenate([arrays[i] for arrays in chunks]), stacks.epsilon, seed=i)
        for i, name in enumerate(stacks.names)
    }
    labels = None if stacks.labels is None else tuple(stacks.labels)
    rounding = plan(jittered, workers=workers) - values[rows]
    return ObservableVectors(chosen, values, labels, stacks.D, rounding)


def neighbors(
    matrices: Any,
    label: str | int,
    observables: ObservablesLike | None = None,
    *,
    top: int = 10,
    metric: str = "diagonal",
    center: Any = None,
    shrinkage: float | None = None,
    workers: int | None = None,
) -> "pd.DataFrame":
    """The `top` matrices whose observable vectors make the smallest angle with that of `label`.

    The table is indexed by label, nearest first, with the columns ``cosine``, ``distance`` and
    ``length``. ``attrs["geometry"]`` describes the metric and its population.
    """
    vectors = observable_vectors(matrices, observables, workers=workers)
    own = vectors.row(label)
    geometry = vectors.geometry(metric, center=center, shrinkage=shrinkage)
    points = geometry.transform(vectors.values)
    rows, cosines = nearest(points[own], points, top, exclude=[[own]])
    distances, lengths = row_lengths(points[rows] - points[own]), row_lengths(points[rows])
    return vectors.table(rows, geometry, cosine=cosines, distance=distances, length=lengths)


def unusual(
    matrices: Any,
    observables: ObservablesLike | None = None,
    *,
    top: int | None = 10,
    metric: str = "diagonal",
    center: Any = None,
    shrinkage: float | None = None,
    population: Any = None,
    workers: int | None = None,
) -> "pd.DataFrame":
    """The `top` matrices with the longest observable vectors, or all of them for None.

    The table is indexed by label, longest first. ``relative`` is the length over the median
    length in the population. ``observable`` is the one that lies farthest from its centre, and
    ``deviation`` is that distance, signed, in the observable's own scale. Means and scales come
    from the ensemble `population` if there is one, and otherwise from `matrices`.
    """
    if top is not None:
        require_positive(top)
    vectors = reference = observable_vectors(matrices, observables, workers=workers)
    if population is not None:
        reference = observable_vectors(population, vectors.observables, workers=workers)
        if reference.D != vectors.D:
            raise InputError(
                f"the matrices have D = {vectors.D} and the population has D = {reference.D}; "
                "observables grow with D, so the two cannot be compared"
            )
    geometry = reference.geometry(metric, center=center, shrinkage=shrinkage)
    lengths = geometry.length(vectors.values)
    typical = np.median(lengths if population is None else geometry.length(reference.values))
    rows = np.argsort(-lengths, kind="stable")[:top]

    deviations = (vectors.values[rows] - geometry.center)[:, geometry.columns] / geometry.scale
    farthest = np.abs(deviations).argmax(axis=1)
    names = np.array([str(vectors.observables[column]) for column in geometry.columns])
    return vectors.table(
        rows,
        geometry,
        length=lengths[rows],
        relative=lengths[rows] / typical if typical else np.nan,
        observable=names[farthest],
        deviation=deviations[np.arange(len(rows)), farthest],
    )


def predictions(center: Any) -> dict[Observable, float]:
    """A mapping, or a table with the column ``predicted``, as finite numbers by observable."""
    if hasattr(center, "columns"):
        if "predicted" not in center.columns:
            raise InputError("a table of centres needs a column named 'predicted'")
        indexed = center.set_index("observable") if "observable" in center.columns else center
        center = indexed["predicted"]
    predicted: dict[Observable, float] = {}
    for text, given in center.items():
        if not isinstance(text, str | Observable):
            raise InputError(f"the centre {given!r} has no observable beside it")
        observable = Observable(text)
        try:
            value = float(given)
        except (TypeError, ValueError):
            value = np.nan
        if not np.isfinite(value):
            raise InputError(f"the centre of {observable} is {given!r}, not a finite number")
        if predicted.setdefault(observable, value) != value:
            raise InputError(f"the centre has two values for {observable}; keep one ensemble's")
    return predicted
