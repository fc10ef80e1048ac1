"""The rows of a Gaussianity table for one group of matrices, and its parameters' errors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import graphinv as gi
from graphinv.ensemble.stacks import Stacks
from graphinv.graphs import Quantity, Spaces
from wick.model.blocks import ROUNDING
from wick.model.families import GENERAL, Family
from wick.model.layout import Layout
from wick.model.normal_ordering import NormalOrdering, normal_ordering
from wick.model.parameters import evaluated, parameters
from wick.stats.gaussian.departures import Expansion, estimators, expand, left_by
from wick.stats.gaussian.hypothesis import Hypothesis, restored
from wick.stats.gaussian.null import Bootstrap
from wick.stats.gaussian.passes import Centred, values_of
from wick.stats.grouping import Group
from wick.stats.series import Series

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_WORK = 30_000
"""In units of one quartic observable of one matrix."""
_CHUNK_VALUES = 1 << 19


class Combinations(NamedTuple):
    """offsets + weights @ (the plan's graphs on a centred matrix)."""

    centred: Centred
    plan: gi.Plan
    weights: csr_array
    offsets: np.ndarray

    def over(self, group: Group, workers: int) -> tuple[Series, np.ndarray]:
        """Their series over the group's matrices, and the average of each graph."""
        layout, clusters = self.centred.units.layout, group.clusters

        def measure(chunk: Stacks) -> tuple[Series, np.ndarray]:
            values = values_of(self.plan, layout, self.centred(chunk), workers)
            series = self.offsets[:, None] + self.weights @ values.T
            numbers = None if clusters is None else clusters[chunk.positions]
            return Series.of(series, numbers), values.sum(axis=0)

        size = max(_CHUNK_VALUES // sum(self.weights.shape), 64)
        series, totals = group.stacks.reduce(
            measure,
            lambda left, right: (left[0].merge(right[0]), left[1] + right[1]),
            "Evaluating observables",
            size,
            on_device=True,
        )
        return series, totals / series.n


class Rows(NamedTuple):
    """The table's columns, and what the verdict needs beside them.

    Beside the table's own, `departure` is |observed - predicted| in standard deviations of the
    model, and `carried` is the share of that which is due to the one matrix at `carried_by`.
    `shares` gives each matrix's part in the departures of the tested rows.
    """

    columns: dict[str, np.ndarray]
    shares: Combinations | None


def measure(
    group: Group,
    quantities: Sequence[Quantity],
    model: Hypothesis,
    centred: Centred,
    bootstrap: Bootstrap,
) -> Rows:
    """Test the quantities as far as `tested_degree`, and describe those beyond."""
    quantities, exponents = centred.units.convert(quantities)
    degrees = np.array([quantity.degree for quantity in quantities])
    within = degrees <= tested_degree(degrees.tolist(), model.layout.spaces)
    parts = []
    for tested in (True, False):
        if chosen := tuple(quantities[row] for row in np.flatnonzero(within == tested)):
            ordering = normal_ordering(chosen, model.layout.spaces, tested)
            parts.append(_measure(group, ordering, model, centred, bootstrap))
    order = np.argsort(np.argsort(~within, kind="stable"))
    columns = {c: np.hstack([part.columns[c] for part in parts])[order] for c in parts[0].columns}
    columns |= {c: restored(columns[c], exponents) for c in ("observed", "predicted", "std")}
    return parts[0]._replace(columns=columns)


def tested_degree(degrees: Sequence[int], spaces: Spaces) -> int:
    """The highest degree whose variances, with those below, take under about a minute."""
    work, top, cost = 0.0, 0, (len(parameters(GENERAL, spaces)) / 13) ** 1.2
    for degree, count in sorted(Counter(degrees).items()):
        work += count * cost * 16.0 ** (min(degree, 20) - 4)
        if work <= MAX_WORK:
            top = degree
    return top


def scatter(group: Group, family: Family, centred: Centred, workers: int) -> Series:
    """Each matrix's own estimate of each parameter, but for a constant."""
    plan, weights = _estimators(family, centred.units.layout)
    return Combinations(centred, plan, weights, np.zeros(weights.shape[0])).over(group, workers)[0]


@lru_cache(maxsize=16)
def _estimators(family: Family, layout: Layout) -> tuple[gi.Plan, csr_array]:
    from scipy.sparse import csr_array

    scales = evaluated(family, layout)[1]
    weights = estimators(family, layout).astype(float) / np.where(scales, scales, 1)[:, None]
    low = gi.observables(max_degree=2, spaces=layout.spaces)
    return gi.Plan(low), csr_array(weights)


def _measure(
    group: Group,
    ordering: NormalOrdering,
    model: Hypothesis,
    centred: Centred,
    bootstrap: Bootstrap,
) -> Rows:
    """The result is in the model's units."""
    from scipy.sparse import vstack
    from scipy.special import stdtr

    stacks, k, fitted = group.stacks, len(ordering.degrees), model.fitted
    expected, noise = expand(ordering, model)
    values, influences = ordering.matrix(expected.shifts), _influences(ordering, expected, model)
    # Each matrix gives its k values, and then its k shares of the differences.
    weights, shared = vstack([values[:, 1:], influences], format="csr"), slice(k, None)
    offsets = np.concatenate([np.zeros(k), -(influences @ expected.graph_means)])
    both = Combinations(centred, ordering.plan, weights, offsets)
    series, averages = both.over(group, bootstrap.workers)

    difference = expected.differences(ordering, model, averages)
    std = np.sqrt(series.squares[:k] / (stacks.n if stacks.n > 1 else np.nan))
    deviations = expected.deviations(model, 0)
    # The model allows these rows no departure. Only a given model can be wrong about that.
    still = deviations == 0
    impossible = still & (abs(difference) > 100 * noise) & (not fitted)
    difference[still & ~impossible] = 0
    std[(expected.spreads == 0) & still & ~impossible] *= 0
    # A row can be constant in the data alone, as tr M M^T M M^T is for orthogonal matrices.
    typical = expected.spreads
    if not (fitted and ordering.ordered):  # There is no spread, or it need not be the data's.
        typical = np.fmin(typical, abs(series.mean[:k]))
    digits = (
        stacks.resolution * np.sqrt(model.layout.entries) * 0.5 ** centred.units.exponents.min()
    )
    constant = std < min(max(32 * stacks.epsilon, 32 * digits, ROUNDING), 1e-5) * typical
    std[constant] = 0

    inflation = _inflation(series, shared, ~still)
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = abs(difference) / std
        errors = np.sqrt(
            deviations**2 * (inflation - 1) + expected.deviations(model, stacks.n) ** 2
        )
        z = difference * np.sqrt(stacks.n) / errors
        departures = abs(difference) / deviations
        carried = series.peaks[shared] / (stacks.n * series.mean[shared])
    if fitted:
        sizes[constant] = z[constant] = np.nan
    independent = max(stacks.n / inflation.min(), min(stacks.n, 4))
    p = bootstrap.p_values(z, independent, ordering, model)
    if series.clusters:
        p = np.maximum(p, 2 * stdtr(len(series.clusters) - 1, -abs(z)))
    columns = {
        "observed": values @ np.concatenate([[1], averages]),
        "predicted": expected.predicted,
        "std": std,
        "normalized_difference": sizes,
        "z": np.where(np.isnan(p), np.nan, z),
        "p": p,
        "departure": np.where(np.isnan(p), np.nan, departures),
        "carried": carried,
        "carried_by": series.peaks_at[shared],
    }
    rows = np.flatnonzero(np.isfinite(columns["departure"]))
    scales = 1 / deviations[rows]
    weights = influences[rows].multiply(scales[:, None]).tocsr()
    shares = both._replace(weights=weights, offsets=offsets[k + rows] * scales)
    return Rows(columns, shares if len(rows) else None)


def _influences(ordering: NormalOrdering, expected: Expansion, model: Hypothesis) -> csr_array:
    """The weights of the centred graphs in one matrix's share of observed - predicted."""
    from scipy.sparse import csr_array

    low = expected.ordered * (ordering.columns <= ordering.low)
    kept = csr_array(left_by(model))
    kept.resize((ordering.width - 1, ordering.width - 1))
    return ordering.matrix(expected.shifts - low)[:, 1:] + ordering.matrix(low)[:, 1:] @ kept


def _inflation(series: Series, shares: slice, tested: np.ndarray) -> np.ndarray:
    """The factor by which dependence within clusters raises the variance of each row's mean.

    One row's estimate is noisy, so none is allowed to be under the median of the rows.
    """
    if not series.clusters or not tested.any():
        return np.ones(len(tested))
    apart = series.standard_errors(clustered=False)[shares]
    ratios = (series.standard_errors()[shares] / np.where(apart > 0, apart, np.inf)) ** 2
    return np.maximum(ratios, max(np.median(ratios[tested]), 1))
