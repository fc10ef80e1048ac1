"""The rows of a Gaussianity table, for one group of matrices at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import stdtr

import graphinv as gi
from graphinv.ensemble.stacks import Stacks
from graphinv.graphs import Quantity, Spaces
from wick.model.blocks import ROUNDING
from wick.model.families import GENERAL
from wick.model.irreducibles import values_of
from wick.model.normal_ordering import NormalOrdering, normal_ordering
from wick.model.parameters import parameters
from wick.stats.gaussian.coordinates import Coordinates, on_grid, restored
from wick.stats.gaussian.expansion import expand
from wick.stats.gaussian.hypothesis import Hypothesis
from wick.stats.gaussian.null import Bootstrap
from wick.stats.grouping import Group
from wick.stats.series import Series, merge_each

COLUMNS = ("observed", "predicted", "std", "normalized_difference", "z", "p")
Columns = dict[str, np.ndarray]
"""Beside the table's own, `departure` is |observed - predicted| in standard deviations of the
model, and `carried` is the share of that which is due to the one matrix at `carried_by`."""

_MAX_WORK = 30_000
"""In units of one quartic observable of one matrix. It takes about a minute."""
_CHUNK_VALUES = 1 << 19


class Combinations(NamedTuple):
    """offsets + weights @ (the plan's graphs, on a matrix in these coordinates)."""

    coordinates: Coordinates
    plan: gi.Plan
    weights: csr_array | np.ndarray
    offsets: np.ndarray

    def over(self, group: Group, workers: int, entries: bool = False) -> list[Series]:
        """Their series, and with `entries` those of the independent matrices on the grid."""
        layout, clusters = self.coordinates.layout, group.clusters
        firsts = None if clusters is None else np.unique(clusters, return_index=True)[1]

        def measure(chunk: Stacks) -> list[Series]:
            arrays = self.coordinates(chunk)
            values = values_of(self.plan, layout, arrays, workers)
            numbers = None if clusters is None else clusters[chunk.positions]
            found = [Series.of(self.offsets[:, None] + self.weights @ values.T, numbers)]
            kept = np.full(chunk.n, True) if firsts is None else firsts[numbers] == chunk.positions
            if entries and kept.any():
                found += [Series.of(part[:, kept]) for part in on_grid(arrays)]
            return found

        size = max(_CHUNK_VALUES // sum(self.weights.shape), 64)
        stacks = replace(group.stacks, positions=None)
        return stacks.reduce(measure, merge_each, "Evaluating observables", size, on_device=True)


def measure(
    group: Group,
    quantities: Sequence[Quantity],
    model: Hypothesis,
    coordinates: Coordinates,
    bootstrap: Bootstrap,
) -> tuple[Columns, Combinations]:
    """The columns, and each matrix's part in the departures of the rows that have one."""
    converted, exponents = zip(*map(coordinates.convert, quantities), strict=True)
    within = affordable(quantities, model.layout.spaces)
    columns: Columns = {}
    for tested in (False, True):
        places = np.flatnonzero(within == tested)
        if chosen := tuple(converted[place] for place in places):
            ordering = normal_ordering(chosen, model.layout.spaces, tested)
            part, shares = _measure(group, ordering, model, coordinates, bootstrap)
            for name, column in part.items():
                columns.setdefault(name, np.empty(len(quantities)))[places] = column
    for name in ("observed", "predicted", "std"):
        columns[name] = restored(columns[name], np.array(exponents))
    return columns, shares


def affordable(quantities: Sequence[Quantity], spaces: Spaces) -> np.ndarray:
    """Which have variances within the limit on work, taking whole degrees from the lowest."""
    degrees = np.array([quantity.degree for quantity in quantities])
    cost = (len(parameters(GENERAL, spaces)) / 13) ** 1.2
    work = np.cumsum(np.bincount(degrees, cost * 16.0 ** (degrees.clip(max=20) - 4)))
    return work[degrees] <= _MAX_WORK


def _measure(
    group: Group,
    ordering: NormalOrdering,
    model: Hypothesis,
    coordinates: Coordinates,
    bootstrap: Bootstrap,
) -> tuple[Columns, Combinations]:
    """The result is in the units of the coordinates."""
    n, k = group.stacks.n, len(ordering.degrees)
    expected, noise = expand(ordering, model)
    values, shares = ordering.matrix(expected.shifts), expected.shares(ordering, model)
    # Each matrix gives its k values but for a constant, and then its k shares of the differences.
    weights, offsets = vstack([values[:, 1:], shares], "csr"), -(shares @ expected.graph_means)
    both = Combinations(coordinates, ordering.plan, weights, np.concatenate([np.zeros(k), offsets]))
    (series,) = both.over(group, bootstrap.workers)
    averages, differences = series.mean[:k], series.mean[k:]
    std = np.sqrt(series.squares[:k] / (n if n > 1 else np.nan))

    # The model allows some rows no departure. Only a given model can be wrong about that.
    deviations = expected.deviations(model)
    still = (deviations == 0) & (model.fitted | (abs(differences) <= 100 * noise))
    differences[still] = 0
    std[still & (expected.spreads == 0)] *= 0
    # A row can be constant in the data alone, as tr M M^T M M^T is for orthogonal matrices.
    typical = expected.spreads
    if not (model.fitted and ordering.ordered):  # There is no spread, or it need not be the data's.
        typical = np.fmin(typical, abs(averages))
    constant = std < _precision(group.stacks, coordinates) * typical
    std[constant] = 0

    inflation = _inflation(series, k, deviations != 0)
    errors = np.sqrt(deviations**2 * (inflation - 1) + expected.deviations(model, n) ** 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes, z = abs(differences) / std, differences * np.sqrt(n) / errors
        departures, carried = abs(differences) / deviations, series.peaks[k:] / (n * differences)
    if model.fitted:
        sizes[constant] = z[constant] = np.nan
    p = bootstrap.p_values(z, max(n / inflation.min(), min(n, 4)), ordering, model)
    if series.clusters:
        p = np.maximum(p, 2 * stdtr(len(series.clusters) - 1, -abs(z)))
    z[np.isnan(p)] = departures[np.isnan(p)] = np.nan
    columns = {
        "observed": values[:, [0]].toarray()[:, 0] + averages,
        "predicted": expected.predicted,
        "std": std,
        "normalized_difference": sizes,
        "z": z,
        "p": p,
        "departure": departures,
        "carried": carried,
        "carried_by": series.peaks_at[k:],
    }
    rows = np.flatnonzero(np.isfinite(departures))
    weights = shares[rows].multiply(1 / deviations[rows, None]).tocsr()
    return columns, both._replace(weights=weights, offsets=offsets[rows] / deviations[rows])


def _precision(stacks: Stacks, coordinates: Coordinates) -> float:
    """The relative spread that the rounding of the entries could give to a row."""
    unit = 2.0 ** min(coordinates.exponents.values())
    digits = stacks.resolution * np.sqrt(coordinates.layout.entries) / unit
    return min(max(32 * stacks.epsilon, 32 * digits, ROUNDING), 1e-5)


def _inflation(series: Series, start: int, tested: np.ndarray) -> np.ndarray:
    """The factor by which dependence within clusters raises the variance of each row's mean.

    One row's estimate is noisy, so none is allowed to be under the median of the rows.
    """
    if not series.clusters or not tested.any():
        return np.ones(len(tested))
    apart = series.standard_errors(clustered=False)[start:]
    ratios = (series.standard_errors()[start:] / np.where(apart > 0, apart, np.inf)) ** 2
    return np.maximum(ratios, max(np.median(ratios[tested]), 1))
