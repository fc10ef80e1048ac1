"""An ensemble as observable vectors, evaluated once for any number of geometries."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphinv import io
from graphinv._support.messages import listing
from graphinv.contraction.plan import evaluate
from graphinv.defaults import default_observables
from graphinv.ensemble.devices import to_host
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sparse_stacks import AnyStacks, as_any_stacks
from graphinv.errors import InputError
from graphinv.geometry.metrics import Geometry
from graphinv.geometry.rounding import with_rounding
from graphinv.graphs import (
    ObservablesLike,
    Quantity,
    SpacesLike,
    Usage,
    as_observables,
    as_quantity,
)

Center: TypeAlias = ArrayLike | Mapping[str, float] | Mapping[Quantity, float] | pd.DataFrame


@dataclass(frozen=True, eq=False)
class ObservableVectors:
    """v_a(M) = O_a(M) for every matrix of an ensemble. Make one with `observable_vectors`.

    Attributes:
        observables: The k observables.
        values: Their values, (n, k).
        labels: The ensemble's labels, or None.
        rounding: How the values of a few matrices change when their entries are rounded afresh.
        stacks: The matrices.
    """

    observables: tuple[Quantity, ...]
    values: np.ndarray
    labels: tuple[str, ...] | None
    rounding: np.ndarray
    stacks: AnyStacks

    def select(self, observables: ObservablesLike) -> "ObservableVectors":
        """The same matrices on some of the observables, with nothing evaluated again."""
        chosen, _ = as_observables(observables)
        column_of = {observable: column for column, observable in enumerate(self.observables)}
        if absent := [observable for observable in chosen if observable not in column_of]:
            raise InputError(f"{absent[0]} is not among the observables that were evaluated")
        columns = [column_of[observable] for observable in chosen]
        values, rounding = self.values.take(columns, axis=1), self.rounding[:, columns]
        return replace(self, observables=chosen, values=values, rounding=rounding)

    def geometry(
        self,
        metric: str = "diagonal",
        *,
        center: Center | None = None,
        shrinkage: float | None = None,
    ) -> Geometry:
        """The `Geometry` with this ensemble as its population.

        `center` is k numbers, a mapping from observables to numbers, or the table that
        ``wick.gaussianity`` returns. Linear and quadratic observables that a mapping or table
        lacks get their means, which a Gaussian model fitted to this ensemble reproduces.
        """
        about = None
        if (predicted := self.predictions(center)) is not None:
            about = np.array([*map(predicted.get, self.observables, self.values.mean(axis=0))])
        return Geometry(
            self.values, metric, center=about, shrinkage=shrinkage, rounding=self.rounding
        )

    def predictions(self, center: Center | None) -> dict[Quantity, float] | None:
        """A centre in any form that `geometry` takes, as a checked mapping."""
        if center is None:
            return None
        items: Iterable
        if isinstance(center, pd.DataFrame):
            table = io.read_table(center.reset_index(), {"observable": str, "predicted": float})
            items = table.to_numpy().tolist()
        elif isinstance(center, Mapping | pd.Series):
            items = center.items()
        elif (shape := np.shape(center)) == (len(self.observables),):
            items = zip(self.observables, to_host(center), strict=True)
        else:
            raise InputError(f"got a centre of shape {shape}; expected one number an observable")
        predicted: dict[Quantity, float] = {}
        for text, given in items:
            try:
                value = float(np.asarray_chkfinite(given, float))
            except (TypeError, ValueError):
                raise InputError(f"the centre of {text} is {given!r}, not a finite value") from None
            if predicted.setdefault(as_quantity(text), value) != value:
                raise InputError(f"the centre has two values for {text}; keep one ensemble's")
        if absent := [str(o) for o in self.observables if o.degree > 2 and o not in predicted]:
            raise InputError(
                f"the centre has no value for {listing(absent)}; make it for the same observables"
            )
        return predicted


Population: TypeAlias = Matrices | ObservableVectors


def observable_vectors(
    matrices: Population,
    observables: ObservablesLike | None = None,
    *,
    spaces: SpacesLike | None = None,
    workers: int | None = None,
) -> ObservableVectors:
    """Evaluate `observables`, by default some that suit the matrices, for use in any geometry.

    The arguments are those of ``graphinv.evaluate``. `matrices` may be an earlier result too.
    """
    if isinstance(matrices, ObservableVectors):
        return matrices if observables is None else matrices.select(observables)
    if observables is None:
        observables = default_observables(matrices, spaces)
    chosen, _ = as_observables(observables)
    usage = Usage.of(chosen)
    if not usage.ranks or usage.free:
        raise InputError("a geometry needs at least one observable, and none with a free index")
    stacks = as_any_stacks(matrices, usage, spaces)
    values, rounding = with_rounding(lambda part: evaluate(chosen, part, workers), stacks)
    labels = None if stacks.labels is None else tuple(stacks.labels)
    return ObservableVectors(chosen, values, labels, rounding, stacks)
