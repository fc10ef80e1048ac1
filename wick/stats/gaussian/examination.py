"""The tests of one group, in order: dependence, the rows, the whole model, and why it fails."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log, sqrt
from typing import NamedTuple

import numpy as np

from graphinv.ensemble.stacks import Stacks
from graphinv.graphs import Quantity
from wick.model.blocks import Blocks
from wick.model.families import GENERAL, Family
from wick.model.gaussian import GaussianModel
from wick.model.layout import Layout
from wick.stats.fitting import Fit, fit_stacks
from wick.stats.gaussian import diagnosis
from wick.stats.gaussian.hypothesis import Hypothesis, restored
from wick.stats.gaussian.judgement import MIN_TO_RELABEL, Evidence, bonferroni
from wick.stats.gaussian.null import Bootstrap
from wick.stats.gaussian.passes import Centred
from wick.stats.gaussian.rows import measure, scatter
from wick.stats.gaussian.whitening import Whitened, Whitener, fold_count
from wick.stats.gaussian.whole_model import moments_p, whitened_p
from wick.stats.grouping import Group
from wick.stats.reading import Reader
from wick.stats.series import Series
from wick.stats.verdict import LEVEL

MIN_BLOCKS = 12


@dataclass(frozen=True)
class Settings:
    """`model` is the one to test against. Without it, `family` is fitted."""

    family: Family
    model: GaussianModel | None
    bootstrap: Bootstrap


class Estimate(NamedTuple):
    """A model, and the standard errors of its parameters."""

    model: GaussianModel
    errors: np.ndarray


def estimate(group: Group, family: Family, workers: int) -> Estimate:
    """The fitted model. Its errors allow for clusters, or for blocks if neighbours are alike."""
    fit = fit_stacks(group.stacks, family.name, workers)
    model, units = Hypothesis.of(fit, None, group.stacks)
    centred = Centred(Reader.of(group.stacks, family.name), units, model.blocks.mean)
    found = scatter(group, family, centred, workers)
    if length := _block_length(group, _parameter_correlation(found), model.layout):
        found = scatter(group.in_blocks(length), family, centred, workers)
    return Estimate(fit.model, restored(found.standard_errors(), units.of_parameters(family)))


def examine(
    group: Group, quantities: Sequence[Quantity], settings: Settings, whole: bool
) -> tuple[Estimate, Evidence]:
    """The group's model, and the evidence on the `whole` of it or else on the quantities."""
    family, seed, workers = settings.family, settings.bootstrap.seed, settings.bootstrap.workers
    fit, read = fit_stacks(group.stacks, family.name, workers), Reader.of(group.stacks, family.name)
    model, units = Hypothesis.of(fit, settings.model, group.stacks)
    centred, layout, length = Centred(read, units, model.blocks.mean), model.layout, None
    while True:  # Until neighbours are no longer alike, or no blocks can make them so.
        stacks = group.independent()
        own = fit if stacks.n == group.stacks.n else fit_stacks(stacks, family.name, workers)
        whitener = Whitener.of(own.moments, layout, stacks.n, read)
        whitened = Whitened.of(stacks, whitener, whole, workers)
        found = scatter(group, family, centred, workers)
        of_entries = _entry_correlation(whitened.entries, layout)
        correlation = max(_parameter_correlation(found, chosen=bool(length)), of_entries)
        if not (chosen := _block_length(group, correlation, layout)):
            break
        group, length = group.in_blocks(chosen), chosen

    errors = restored(found.standard_errors(), units.of_parameters(family))
    estimated = Estimate(settings.model or fit.model, errors if model.fitted else errors * np.nan)
    columns, shares = measure(group, quantities, model, centred, settings.bootstrap)
    clustered = group.clusters is not None
    evidence = Evidence(group.stacks, columns, stacks.n, clustered, length, bool(model.earlier))
    evidence.correlation = correlation or float(whitened.entries.pooled_correlation()[0])
    if correlation or _too_few_earlier(model):
        evidence.withheld = "serial" if correlation else "earlier"
        columns["z"] = columns["p"] = columns["departure"] = np.full(len(quantities), np.nan)
        return estimated, evidence

    evidence.p = bonferroni(columns["p"])
    if whole:
        # Without simulations the rows' p-values are too rough to count.
        of_rows = evidence.p if settings.bootstrap.count else np.nan
        parts = [(whitened_p(whitener, whitened, seed, workers), 0.9)]
        if not (model.fitted and family.saturated):
            evidence.moments_p = _moments_p(own, settings.model, stacks, seed)
            parts.append((evidence.moments_p, 0.7))
        # If the fit determines the matrices, the rows have nothing of their own to show.
        determined = all(np.isnan(p) for p, _ in parts)
        evidence.p = np.nan if determined else _combined([*parts, (of_rows, 0.1)])

    if evidence.p < LEVEL:
        # Blocks of a series touch, so only their first matrices are far enough apart.
        if group.clusters is not None and not group.block_length:
            numbers = np.unique(group.clusters[group.positions], return_inverse=True)[1]
            of_all = Whitener.of(fit.moments, layout, group.stacks.n, read)
            whitened = Whitened.of(group.stacks, of_all, False, workers, numbers)
        if stacks.n >= MIN_TO_RELABEL:
            evidence.exchangeable_p = diagnosis.exchangeable_p(whitened, layout, seed)
        if shares:
            rotated = diagnosis.any_gaussian(stacks, shares, whitener, seed, workers)
            evidence.any_gaussian_p, evidence.explained = rotated
    return estimated, evidence


def _moments_p(fit: Fit, given: GaussianModel | None, stacks: Stacks, seed: int | None) -> float:
    model, units = Hypothesis.of(fit, given, stacks)
    vector = np.ldexp(fit.moments.vector(), -units.of_parameters(GENERAL))
    return moments_p(model, Blocks.from_vector(vector, model.layout.spaces), stacks.n, seed)


def _combined(parts: list[tuple[float, float]]) -> float:
    """The least of some p-values, each given its weight's share of the level, by Sidak's rule."""
    known = [(p, weight) for p, weight in parts if not np.isnan(p)]
    total = sum(weight for _, weight in known)
    with np.errstate(divide="ignore"):
        return float(min((-np.expm1(np.log1p(-p) * total / w) for p, w in known)))


def _too_few_earlier(model: Hypothesis) -> bool:
    """Whether a given model came from too few matrices to show how their means vary."""
    trivial = model.blocks.covariances["X0"]
    rank = np.linalg.matrix_rank(trivial, hermitian=True)
    return bool(model.earlier and model.family.saturated and model.earlier <= rank + 1)


def _parameter_correlation(found: Series, chosen: bool = False) -> float:
    """The largest serial correlation of the parameters' estimates if it is real, or else 0.

    Blocks that were `chosen` to remove a correlation get less benefit of the doubt.
    """
    largest, units = np.nanmax([0, *found.serial_correlations()]), len(found.clusters) or found.n
    return float(largest) * (largest > max(0.25, (2.4 if chosen else 3.7) / sqrt(units)))


def _entry_correlation(entries: Series, layout: Layout) -> float:
    """That of the entries, if it is real and enough to disturb the sums over folds."""
    correlation, error = entries.pooled_correlation()
    harmless = min(0.1, 0.3 * entries.n / fold_count(entries.n, layout) / sqrt(layout.entries))
    return float(correlation) * (correlation > max(3.5 * error, harmless))


def _block_length(group: Group, correlation: float, layout: Layout) -> int | None:
    """The lag at which a correlation that falls geometrically is harmless, if enough blocks fit."""
    if not 0 < correlation < 1 or group.clusters is not None:
        return None
    length = max(ceil(log(min(0.01, 0.1 / sqrt(layout.entries))) / log(correlation)), 2)
    return length if group.stacks.n >= MIN_BLOCKS * length else None
