"""observed - predicted and its standard deviation, allowing for what was fitted.

Both come from the expansion about the model's mean. The fit matches some combinations of the linear
and quadratic graphs exactly, so those are dropped and never subtracted.
"""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import graphinv as gi
from wick.engine.deltas import Coupling, coupling_of, graph_of
from wick.model.blocks import Blocks
from wick.model.couplings import UNIT, ExactCouplings, float_couplings, only
from wick.model.families import GENERAL, Family
from wick.model.layout import Layout
from wick.model.normal_ordering import NormalOrdering
from wick.model.parameters import evaluated, inner, parameters, squared_lengths
from wick.stats.gaussian.hypothesis import Hypothesis


@lru_cache(maxsize=16)
def estimators(family: Family, layout: Layout) -> np.ndarray:
    """Each parameter's estimate times its scale, as a row of fractions over the low graphs."""
    low = gi.observables(max_degree=2, spaces=layout.spaces)
    places = {graph: place for place, graph in enumerate(low)}
    tensors, scales = evaluated(family, layout)
    rows, norms = np.zeros((len(tensors), len(low)), object), squared_lengths(family, layout)
    for row in np.flatnonzero(scales):
        for key, coefficient in tensors[row].items():
            rows[row, places[graph_of(key)]] += Fraction(coefficient, norms[row])
    return rows


@lru_cache(maxsize=16)
def residual(fitted: Family | None, layout: Layout) -> np.ndarray:
    """What the fit leaves of each linear and quadratic graph: itself less its fitted mean."""
    graphs = gi.observables(max_degree=2, spaces=layout.spaces)
    identity = np.eye(len(graphs), dtype=int).astype(object)
    if fitted is None:
        return identity
    if fitted.saturated:
        return 0 * identity
    keys = map(coupling_of, graphs)
    tensors = evaluated(fitted, layout)[0]
    means = [[inner({key: 1}, t, layout.spaces, layout.sizes) for t in tensors] for key in keys]
    return identity - np.array(means, object) @ estimators(fitted, layout)


class Expansion(NamedTuple):
    """What a model says of some observables. For several models, the last axis is theirs.

    Attributes:
        predicted: <O>.
        shifts: The entries of the expansion of O in graphs of the centred matrices.
        graph_means: The expectations of those graphs.
        ordered: The entries of the expansion in Wick-ordered graphs.
        after_fit, spreads: The standard deviation of O less its regression on the moments that the
            family fits, and of O itself. They are NaN if the expansion is not Wick-ordered.
    """

    predicted: np.ndarray
    shifts: np.ndarray
    graph_means: np.ndarray
    ordered: np.ndarray
    after_fit: np.ndarray
    spreads: np.ndarray

    def deviations(self, model: Hypothesis, n: float) -> np.ndarray:
        """sqrt(n) times the standard error of observed - predicted, for n matrices."""
        if model.fitted:
            return self.after_fit
        of_fit = (self.spreads**2 - self.after_fit**2).clip(0)
        return np.sqrt(self.spreads**2 + model.borrowed(n) * of_fit)

    def differences(
        self, ordering: NormalOrdering, model: Hypothesis, averages: np.ndarray
    ) -> np.ndarray:
        """observed - predicted, from the averages of the centred graphs."""
        excess = averages - self.graph_means
        low = left_by(model) @ excess[: ordering.low]
        by_graph = np.concatenate([0 * excess[:1], low, excess[ordering.low :]])
        return ordering.by_row(self.shifts * by_graph[ordering.columns])


def left_by(model: Hypothesis) -> np.ndarray:
    return residual(model.family if model.fitted else None, model.layout).astype(float)


def expand(ordering: NormalOrdering, model: Hypothesis) -> tuple[Expansion, np.ndarray]:
    """The expansion, and the standard deviation that rounding could give to each row.

    Where that is all a row has, its own standard deviations are 0.
    """
    sharp = blurred = _accurately(ordering, model, model.vector)
    if ordering.ordered and _nearly_singular(model):
        # A variance that changes much when rounding is added to the model is rounding itself.
        blurred = _accurately(ordering, model, model.vector + model.rounding)
        sharp.after_fit[blurred.after_fit > 1.5 * sharp.after_fit] = 0
        sharp.spreads[blurred.spreads > 1.5 * sharp.spreads] = 0
    return sharp, blurred.deviations(model, 0)


def in_floats(
    ordering: NormalOrdering,
    model: Hypothesis,
    vectors: np.ndarray,
    units: np.ndarray | None = None,
) -> Expansion:
    """For many models of the hypothesis's kind at once, given as rows of general parameters."""
    tensors, scales = evaluated(GENERAL, model.layout)
    couplings = float_couplings(vectors * scales, tensors) | (
        {} if units is None else {UNIT: units}
    )
    left = residual(model.family, model.layout).astype(float)
    *parts, after_fit, spreads = _sums(ordering, couplings, model.layout, left)
    with np.errstate(invalid="ignore"):
        return Expansion._make([*parts, np.sqrt(after_fit), np.sqrt(spreads)])


def in_floats_checked(
    ordering: NormalOrdering, model: Hypothesis, vector: np.ndarray
) -> tuple[Expansion, Expansion]:
    """For one model, with the relative errors: a second unit changes only the rounding."""
    layout, units = model.layout, np.array([1.0, 3.0])
    degrees = [parameter.degree for parameter in parameters(GENERAL, layout.spaces)]
    both = in_floats(ordering, model, vector * units[:, None] ** degrees, units)
    with np.errstate(invalid="ignore", divide="ignore"):
        errors = [
            np.where(part.any(axis=1), abs(part[:, 1] / part[:, 0] / 3.0**degree - 1), 0)
            for part, degree in zip(both, _degrees(ordering), strict=True)
        ]
    return Expansion._make(part[:, 0] for part in both), Expansion._make(errors)


def _accurately(ordering: NormalOrdering, model: Hypothesis, vector: np.ndarray) -> Expansion:
    """In floats, or in exact arithmetic if their sums cancel."""
    if ordering.ordered:
        expansion, errors = in_floats_checked(ordering, model, vector)
        if all((error < 1e-10).all() for error in errors):
            return expansion
    tensors, scales = evaluated(GENERAL, model.layout)
    exact = ExactCouplings.of(vector * scales, tensors)
    sums = _sums(ordering, exact.values, model.layout, residual(model.family, model.layout))
    parts = [exact.floats(*pair) for pair in zip(sums[:4], _degrees(ordering), strict=False)]
    unknown = [np.full(len(ordering.degrees), np.nan)] * 2
    deviations = [exact.deviations(variances, ordering.degrees) for variances in sums[4:]]
    return Expansion._make(parts + (deviations or unknown))


def _sums(
    ordering: NormalOrdering, couplings: Mapping[Coupling, Any], layout: Layout, left: np.ndarray
) -> list[np.ndarray]:
    """The fields of an `Expansion` in the couplings' own arithmetic, with variances last."""
    shifts = ordering.coefficients(only(couplings, 1), layout.sizes)
    means = ordering.graph_means(only(couplings, 2), layout.sizes)
    predicted = ordering.by_row(shifts * np.insert(means, 0, 1, axis=0)[ordering.columns])
    if not ordering.ordered:
        return [predicted, shifts, means, shifts]
    ordered = ordering.coefficients(couplings, layout.sizes)
    overlaps = ordering.overlaps(couplings, layout.sizes)
    variances = (ordering.variances(ordered, overlaps, part) for part in (left, None))
    return [predicted, shifts, means, ordered, *variances]


def _degrees(ordering: NormalOrdering) -> list[np.ndarray]:
    """The degree in the matrix entries of each number in an `Expansion`."""
    rows, entries = ordering.degrees, ordering.entry_degrees
    return [rows, entries, ordering.graph_degrees[1:], entries, rows, rows]


def _nearly_singular(model: Hypothesis) -> bool:
    """Whether some direction has a variance within a thousand times its rounding."""
    layout = model.layout
    margins = Blocks.from_vector(model.vector - 1000 * model.rounding, layout.spaces).covariances
    present = (block for block, size in layout.dimensions.items() if size)
    return any(np.linalg.eigvalsh(margins[block])[0] <= 0 for block in present)
