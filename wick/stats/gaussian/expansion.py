"""observed - predicted and its standard deviation, allowing for what was fitted.

Both come from the expansion about the model's mean. The fit matches some combinations of the linear
and quadratic graphs exactly, so those are dropped and never subtracted.
"""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import graphinv as gi
from wick.engine.deltas import Coupling, coupling_of, graph_of
from wick.model.blocks import Blocks
from wick.model.couplings import ExactCouplings, float_couplings, only
from wick.model.families import GENERAL, Family
from wick.model.layout import Layout
from wick.model.normal_ordering import NormalOrdering
from wick.model.parameters import evaluated, inner, squared_lengths
from wick.stats.gaussian.hypothesis import Hypothesis

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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

    def deviations(self, model: Hypothesis, n: float = 0) -> np.ndarray:
        """sqrt(n) times the standard error of observed - predicted, for n matrices."""
        if model.fitted:
            return self.after_fit
        of_fit = (self.spreads**2 - self.after_fit**2).clip(0)
        return np.sqrt(self.spreads**2 + of_fit * n / (model.earlier or np.inf))

    def shares(self, ordering: NormalOrdering, model: Hypothesis) -> csr_array:
        """W, where a matrix's share of observed - predicted is W (its graphs - `graph_means`)."""
        from scipy.sparse import csr_array

        low = self.ordered * (ordering.columns <= ordering.low)
        fitted = model.family if model.fitted else None
        left = csr_array(residual(fitted, model.layout).astype(float))
        left.resize((ordering.width - 1, ordering.width - 1))
        return ordering.matrix(self.shifts - low)[:, 1:] + ordering.matrix(low)[:, 1:] @ left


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
    return sharp, blurred.deviations(model)


def in_floats(ordering: NormalOrdering, model: Hypothesis, vectors: np.ndarray) -> Expansion:
    """For many models of the hypothesis's kind at once, given as rows of general parameters."""
    tensors, scales = evaluated(GENERAL, model.layout)
    left = residual(model.family, model.layout).astype(float)
    sums = _sums(ordering, float_couplings(vectors * scales, tensors), model.layout, left)
    with np.errstate(invalid="ignore"):
        return Expansion(*sums[:4], *np.sqrt(sums[4:]))


def with_errors(
    ordering: NormalOrdering, model: Hypothesis, vector: np.ndarray
) -> tuple[Expansion, Expansion]:
    """In floats for one model, and the errors: a nudge to the model changes little but rounding."""
    nudged = in_floats(ordering, model, np.outer([1, 1 + 1e-12, 1 - 1e-12], vector))
    errors = Expansion._make(np.ptp(part, axis=1) for part in nudged)
    return Expansion._make(part[:, 0] for part in nudged), errors


def _accurately(ordering: NormalOrdering, model: Hypothesis, vector: np.ndarray) -> Expansion:
    """In floats, or in exact arithmetic if their sums cancel."""
    if ordering.ordered:
        found, errors = with_errors(ordering, model, vector)
        if (np.hstack(errors) <= 1e-9 * abs(np.hstack(found))).all():
            return found
    tensors, scales = evaluated(GENERAL, model.layout)
    exact = ExactCouplings.of(vector * scales, tensors)
    sums = _sums(ordering, exact.values, model.layout, residual(model.family, model.layout))
    rows, entries = ordering.degrees, ordering.entry_degrees
    parts = map(exact.floats, sums, [rows, entries, ordering.graph_degrees[1:], entries])
    deviations = [exact.deviations(variances, rows) for variances in sums[4:]]
    return Expansion(*parts, *(deviations or np.full((2, len(rows)), np.nan)))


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


def _nearly_singular(model: Hypothesis) -> bool:
    """Whether some direction has a variance within a thousand times its rounding."""
    layout = model.layout
    margins = Blocks.from_vector(model.vector - 1000 * model.rounding, layout.spaces).covariances
    present = (block for block, size in layout.dimensions.items() if size)
    return any(np.linalg.eigvalsh(margins[block])[0] <= 0 for block in present)
