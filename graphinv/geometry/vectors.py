"""An ensemble as observable vectors: its geometry, neighbours and outliers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np

from graphinv.contraction.plan import Plan
from graphinv.errors import InputError
from graphinv.geometry.metrics import Geometry
from graphinv.geometry.search import nearest, require_positive, row_lengths
from graphinv.graphs import Observable, as_observables, observable_set
from graphinv.stacks import Stacks, as_stacks

if TYPE_CHECKING:
    import pandas as pd

Observables = str | Observable | Iterable[str | Observable]

DEFAULT_SET = "pimo28"
_PROBES = 8
_FINEST_PRECISION = 1e-13  # of a long sum in float64


@dataclass(frozen=True, eq=False)
class ObservableVectors:
    """v_a(M) = O_a(M) for every matrix of an ensemble. Make one with `observable_vectors`.

    Attributes:
        observables: The k observables.
        values: Their values, (n, k).
        labels: The ensemble's labels, or None.
        rounding: How the values of a few matrices change when their entries are rounded afresh.
    """

    observables: tuple[Observable, ...]
    values: np.ndarray
    labels: tuple[str, ...] | None
    rounding: np.ndarray

    def select(self, observables: Observables) -> "ObservableVectors":
        """The same matrices on some of the observables, with nothing evaluated again."""
        chosen, _ = as_observables(observables)
        column_of = {observable: column for column, observable in enumerate(self.observables)}
        for observable in chosen:
            if observable not in column_of:
                raise InputError(f"{observable} is not among the observables that were evaluated")
        columns = [column_of[observable] for observable in chosen]
        values, rounding = self.values[:, columns], self.rounding[:, columns]
        return replace(self, observables=chosen, values=values, rounding=rounding)

    def geometry(
        self, metric: str = "diagonal", *, center: Any = None, shrinkage: float | None = None
    ) -> Geometry:
        """The `Geometry` with this ensemble as its population.

        `center` is k numbers, a mapping from observables to numbers, or the table that
        ``wick.gaussianity`` returns. Linear and quadratic observables that a mapping or table
        lacks get their means, which a Gaussian model fitted to this ensemble reproduces.
        """
        if hasattr(center, "items"):
            center = self._aligned(_predictions(center))
        return Geometry(
            self.values, metric, center=center, shrinkage=shrinkage, rounding=self.rounding
        )

    def _aligned(self, predicted: Mapping[Observable, float]) -> list[float]:
        absent = [o for o in self.observables if o.degree > 2 and o not in predicted]
        if absent:
            raise InputError(
                f"the centre has no value for {len(absent)} of the observables, such as "
                f"{absent[0]}; make it for the same set"
            )
        means = self.values.mean(axis=0)
        return [predicted.get(o, mean) for o, mean in zip(self.observables, means, strict=True)]

    def row(self, label: str | int) -> int:
        """The position of the matrix with this label. Unlabelled matrices go by number from 0."""
        if self.labels is None:
            if not (str(label).isdecimal() and int(label) < len(self.values)):
                raise InputError(
                    f"the matrices have no labels, so give a number from 0 to "
                    f"{len(self.values) - 1}, not {label!r}"
                )
            return int(label)
        if str(label) not in self.labels:
            similar = get_close_matches(str(label), self.labels)
            hint = f"; similar labels: {', '.join(map(repr, similar))}" if similar else ""
            raise InputError(f"no matrix is labelled {label!r}{hint}")
        return self.labels.index(str(label))

    def table(self, rows: np.ndarray, geometry: Geometry, **columns: Any) -> "pd.DataFrame":
        """A result table for some of the matrices, which records the geometry behind it."""
        import pandas as pd

        labels = rows if self.labels is None else [self.labels[row] for row in rows]
        table = pd.DataFrame(columns, index=pd.Index(labels, name="label"))
        table.attrs["geometry"] = geometry.summary()
        return table


def observable_vectors(
    matrices: Any, observables: Observables | None = None, *, workers: int | None = None
) -> ObservableVectors:
    """Evaluate `observables` (by default ``pimo28``) once, for use in any number of geometries.

    `matrices` is anything that ``graphinv.evaluate`` takes, or an earlier result of this call.
    """
    if isinstance(matrices, ObservableVectors):
        return matrices if observables is None else matrices.select(observables)
    chosen, _ = as_observables(observable_set(DEFAULT_SET) if observables is None else observables)
    if not chosen:
        raise InputError("a geometry needs at least one observable")
    stacks = as_stacks(matrices, sorted({name for o in chosen for name in o.names}))
    if not stacks.n:
        raise InputError("the ensemble has no matrices")
    plan = Plan(chosen)
    values = np.atleast_2d(plan(stacks, workers=workers))
    rows, jittered = _jittered_sample(stacks)
    labels = None if stacks.labels is None else tuple(stacks.labels)
    return ObservableVectors(chosen, values, labels, plan(jittered, workers=workers) - values[rows])


def neighbors(
    matrices: Any,
    label: str | int,
    observables: Observables | None = None,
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
    observables: Observables | None = None,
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


def _predictions(center: Any) -> dict[Observable, float]:
    if hasattr(center, "columns"):
        if "predicted" not in center.columns:
            raise InputError("a table of centres needs a column named 'predicted'")
        indexed = center.set_index("observable") if "observable" in center.columns else center
        center = indexed["predicted"]
    predicted: dict[Observable, float] = {}
    for text, value in center.items():
        (observable,), _ = as_observables([text])
        if not np.isfinite(value):
            raise InputError(f"the centre of {observable} is {value}, not a finite number")
        if predicted.setdefault(observable, value) != value:
            raise InputError(f"the centre has two values for {observable}; keep one ensemble's")
    return predicted


def _jittered_sample(stacks: Stacks) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A few matrices, moved as far as rounding at the input's precision moves them.

    Values alone cannot tell a small observable from one that is zero but for rounding, as the sum
    of an antisymmetric matrix is. The response to this jitter can.
    """
    _, arrays = next(iter(stacks.chunks()))
    rows = np.linspace(0, len(arrays[0]) - 1, _PROBES).astype(int)
    stored = max(stacks.epsilon, _FINEST_PRECISION)
    computed = min(stored, float(np.finfo(np.float32).eps))
    random, D = np.random.default_rng(0), stacks.D
    jittered = {}
    for name, array in zip(stacks.names, arrays, strict=True):
        errors = random.normal(0, stored / 4, (_PROBES, D, D))
        # Normalising a row, a column or a whole matrix gives all its entries the same error.
        for shape in (D, 1), (1, D), (1, 1):
            errors += random.normal(0, computed / 4, (_PROBES, *shape))
        jittered[name] = array[rows] * (1 + errors)
    return rows, jittered
