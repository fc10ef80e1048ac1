"""The tests of one group, in order: dependence, the rows, the whole model, and why it fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log, sqrt
from typing import Literal

import numpy as np

from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import Quantity
from wick.model.blocks import rounding
from wick.model.families import Family
from wick.model.gaussian import GaussianModel
from wick.model.irreducibles import low_plan
from wick.model.layout import Layout
from wick.model.parametrisation import parametrisation
from wick.stats.fitting import Fit, fit_stacks
from wick.stats.gaussian import diagnosis
from wick.stats.gaussian.coordinates import Coordinates, restored
from wick.stats.gaussian.hypothesis import Hypothesis
from wick.stats.gaussian.null import Bootstrap
from wick.stats.gaussian.rows import Columns, Combinations, measure
from wick.stats.gaussian.whole_model import Whitener, fold_count, moments_p, whitened_p
from wick.stats.grouping import Group
from wick.stats.series import Series
from wick.stats.verdict import LEVEL

Estimate = tuple[GaussianModel, np.ndarray]
"""A model, and the standard errors of its parameters."""

_MIN_BLOCKS = 12


@dataclass
class Evidence:
    """What the tests found in one group, which has `units` independent matrices or clusters."""

    group: Group
    units: int
    estimate: Estimate
    columns: Columns
    correlation: float
    fitted_elsewhere: bool
    withheld: Literal["serial", "earlier"] | None = None
    p: float = np.nan
    moments_p: float | None = None
    exchangeable_p: float | None = None
    any_gaussian_p: float | None = None
    explained: float | None = None


def estimate(group: Group, family: Family, workers: int) -> Estimate:
    """The errors allow for clusters, or for blocks if neighbours are alike."""
    model = fit_stacks(group.stacks, family, workers).model
    coordinates = Coordinates.of(model.blocks, model.layout, family)
    _, errors, _ = _allow_for_order(group, family, coordinates, workers, entries=False)
    return model, errors


def examine(
    group: Group,
    rows: Sequence[Quantity],
    whole: bool,
    family: Family,
    given: GaussianModel | None,
    bootstrap: Bootstrap,
) -> Evidence:
    """The evidence on the `whole` of the given or fitted model, or else on just the rows."""
    seed, workers = bootstrap.seed, bootstrap.workers
    fit = fit_stacks(group.stacks, family, workers)
    model, coordinates = _hypothesis(fit, given, family, group.stacks)
    group, errors, correlation = _allow_for_order(group, family, coordinates, workers, entries=True)
    columns, shares = measure(group, rows, model, coordinates, bootstrap)
    stacks, layout = group.independent(), model.layout
    estimated = (given, errors * np.nan) if given else (fit.model, errors)
    found = Evidence(group, stacks.n, estimated, columns, correlation, bool(model.earlier))
    if correlation or _too_few_earlier(model):
        found.withheld = "serial" if correlation else "earlier"
        columns["z"] = columns["p"] = columns["departure"] = columns["p"] * np.nan
        return found

    known = columns["p"][~np.isnan(columns["p"])]
    if len(known):  # Bonferroni's rule.
        found.p = min(float(known.min()) * len(known), 1.0)
    if not (whole or found.p < LEVEL):
        return found
    own = fit if stacks.n == group.stacks.n else fit_stacks(stacks, family, workers)
    whitener = Whitener.of(own.moments, layout, stacks.n, family)
    averages, sums = whitener.summary(stacks, workers, probed=whole)
    if whole:
        parts = [(whitened_p(whitener, averages, sums, stacks.n, seed, workers), 0.9)]
        if given or not family.saturated:
            found.moments_p = moments_p(model, coordinates.moments(own.moments), stacks.n, seed)
            parts.append((found.moments_p, 0.7))
        # Without simulations the rows' p-values are too rough to count. If the fit determines the
        # matrices, they have nothing of their own to show.
        if bootstrap.count and not all(np.isnan(p) for p, _ in parts):
            parts.append((found.p, 0.1))
        found.p = _combined(parts)

    if found.p < LEVEL:
        # Blocks of a series touch, so only their first matrices are far enough apart.
        if group.clusters is not None and not group.block_length:
            of_all = Whitener.of(fit.moments, layout, group.stacks.n, family)
            _, sums = of_all.summary(group.stacks, workers, group.clusters, probed=False)
        if stacks.n >= diagnosis.MIN_TO_RELABEL:
            found.exchangeable_p = diagnosis.exchangeable_p(sums, layout, seed)
        if len(shares.offsets):
            rotated = diagnosis.any_gaussian(stacks, shares, whitener, seed, workers)
            found.any_gaussian_p, found.explained = rotated
    return found


def _hypothesis(
    fit: Fit, given: GaussianModel | None, family: Family, stacks: Stacks
) -> tuple[Hypothesis, Coordinates]:
    """The `given` model, or without one the fitted one."""
    model, layout = given or fit.model, fit.model.layout
    if model.layout != layout:
        raise InputError(f"the model is of {model.layout}, but the matrices are {layout}")
    coordinates = Coordinates.of(model.blocks, layout, family)
    floors = rounding(given.blocks if given else fit.moments, layout, stacks)
    blocks, floors = coordinates.moments(model.blocks), coordinates.moments(floors)
    earlier = given.n if given else None
    return Hypothesis(layout, family, blocks, floors, not given, earlier), coordinates


def _combined(parts: list[tuple[float, float]]) -> float:
    """The least of some p-values, each given its weight's share of the level, by Sidak's rule."""
    known = [(p, weight) for p, weight in parts if not np.isnan(p)]
    total = sum(weight for _, weight in known)
    with np.errstate(divide="ignore"):
        return float(min((-np.expm1(np.log1p(-p) * total / w) for p, w in known), default=np.nan))


def _too_few_earlier(model: Hypothesis) -> bool:
    """Whether a given model came from too few matrices to show how their means vary."""
    rank = np.linalg.matrix_rank(model.blocks.covariances["X0"], hermitian=True)
    return bool(model.earlier and model.family.saturated and model.earlier <= rank + 1)


def _allow_for_order(
    group: Group, family: Family, coordinates: Coordinates, workers: int, entries: bool
) -> tuple[Group, np.ndarray, float]:
    """The group, in blocks if neighbours are alike; its parameters' errors; any correlation left.

    Neighbours are alike if their own estimates of a parameter are, or with `entries` their entries.
    """
    layout = coordinates.layout
    weights = parametrisation(family, layout).estimators
    estimates = Combinations(coordinates, low_plan(layout.spaces), weights, np.zeros(len(weights)))
    # Blocks that were chosen to remove a correlation get less benefit of the doubt.
    for doubt in (3.7, 2.4):
        series, *of_entries = estimates.over(group, workers, entries)
        correlation = float(np.nanmax([0, *series.serial_correlations()]))
        if correlation <= max(0.25, doubt / sqrt(len(series.clusters) or series.n)):
            correlation = 0
        correlation = max([correlation, *(_entry_correlation(s, layout) for s in of_entries)])
        if not 0 < correlation < 1 or group.clusters is not None:
            break
        # This is the lag at which a correlation that falls geometrically is harmless.
        length = max(ceil(log(min(0.01, 0.1 / sqrt(layout.entries))) / log(correlation)), 2)
        if group.stacks.n < _MIN_BLOCKS * length:
            break
        group = group.in_blocks(length)
    return group, restored(series.standard_errors(), coordinates.of_parameters(family)), correlation


def _entry_correlation(entries: Series, layout: Layout) -> float:
    """That of an array's entries, if it is real and enough to disturb the sums over folds."""
    harmless = min(0.1, 0.3 * entries.n / fold_count(entries.n, layout) / sqrt(layout.entries))
    correlation, error = entries.pooled_correlation()
    return float(correlation) if correlation > max(3.5 * error, harmless) else 0
