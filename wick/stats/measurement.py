"""The numbers of a Gaussianity test on one group of matrices."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import graphinv as gi
from graphinv.errors import InputError
from graphinv.graphs import Observable
from wick.model.blocks import ROUNDING
from wick.model.families import GENERAL, evaluated, family_named
from wick.model.gaussian import GaussianModel
from wick.model.normal_ordering import Chaos, chaos_of
from wick.stats import null
from wick.stats.departures import differences, estimators, residual, theory
from wick.stats.fitting import Fit, fit_stacks, floor_vector, rounding_floors
from wick.stats.grouping import Group
from wick.stats.reading import Reader
from wick.stats.summary import Findings, Summary, Survey
from wick.stats.units import Units, restored
from wick.stats.verdict import MAX_NEIGHBOUR_CORRELATION, correlated_rows

MAX_WORK = 30_000
"""In units of one quartic observable of one matrix."""


@dataclass(frozen=True)
class Settings:
    """`model` is the one to test against. Without it, `family` is fitted."""

    family: str
    model: GaussianModel | None = None
    simulations: int = null.SIMULATIONS
    seed: int | None = 0
    workers: int | None = None


class Measurement(NamedTuple):
    """The table's columns, with `correlation` and `correlated` too, and the parameters' errors."""

    model: GaussianModel
    columns: dict[str, np.ndarray]
    standard_errors: np.ndarray


def measure(group: Group, observables: tuple[Observable, ...], settings: Settings) -> Measurement:
    """Test the observables as far as `tested_degree`, and describe those beyond."""
    model, rounding = _model(group, settings)
    units, top = Units.of(model), tested_degree(observables, len(model.names))
    fit = Fit(units.convert(model), np.ldexp(rounding, -units.of_parameters(GENERAL)))
    parts, rows = [], []
    for tested in (True, False):
        chosen = [row for row, o in enumerate(observables) if (o.degree <= top) == tested]
        if chosen:
            chaos = chaos_of(tuple(observables[row] for row in chosen), model.names, tested)
            parts.append(_measure(group, chaos, fit, units, settings))
            rows += chosen
    order = np.argsort(rows)
    columns = {
        name: np.hstack([p.columns[name] for p in parts])[order] for name in parts[0].columns
    }
    exponents = units.of_products([edge[2] for edge in o.edges] for o in observables)
    columns |= {
        name: restored(columns[name], exponents) for name in ("observed", "predicted", "std")
    }
    errors = restored(parts[0].standard_errors, units.of_parameters(family_named(model.family)))
    return Measurement(model, columns, errors)


def tested_degree(observables: tuple[Observable, ...], matrices: int) -> int:
    """The highest degree whose variances, with those below, take under about a minute."""
    work, top = 0.0, 0
    for degree, count in sorted(Counter(o.degree for o in observables).items()):
        work += count * matrices**2 * 16.0 ** (min(degree, 20) - 4)
        if work <= MAX_WORK:
            top = degree
    return top


def _measure(group: Group, chaos: Chaos, fit: Fit, units: Units, settings: Settings) -> Measurement:
    """The fit and the result are in `units`."""
    from scipy.sparse import vstack

    (model, rounding), stacks, k = fit, group.stacks, len(chaos.degrees)
    fitted = None if settings.model else family_named(model.family)
    left = residual(fitted, model.names, model.D)
    expected = theory(chaos, model.vector, rounding, left, model.D)

    values = chaos.matrix(expected.shifts)
    weights = vstack([values[:, 1:], expected.influences, _estimators(model, len(chaos.graphs))])
    found = _survey(group, model, units, chaos.plan, weights, settings.workers)
    summary, averages = found.series, found.averages
    shares, parameters = slice(k, 2 * k), slice(2 * k, None)

    difference = differences(chaos, expected.shifts, averages - expected.graph_means, left)
    std = np.sqrt(summary.squares[:k] / (stacks.n if stacks.n > 1 else np.nan))
    # The model allows these rows no departure. Only a given model can be wrong about that.
    still = expected.deviations == 0
    impossible = still & (abs(difference) > 100 * expected.noise) & (fitted is None)
    difference[still & ~impossible] = 0
    std[(expected.spreads == 0) & still & ~impossible] *= 0
    # A row can be constant in the data alone, as tr M M^T M M^T is for orthogonal matrices.
    typical = expected.spreads
    if not (fitted and chaos.ordered):  # There is no spread, or it need not be the data's.
        typical = np.fmin(typical, abs(summary.mean[:k]))
    constant = std < min(max(32 * stacks.epsilon, ROUNDING), 1e-5) * typical
    std[constant] = 0

    inflation = _inflation(summary, shares, ~still)
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = abs(difference) / std
        z = difference * np.sqrt(stacks.n / inflation) / expected.deviations
    if fitted:
        sizes[constant] = z[constant] = np.nan
    independent = max(stacks.n / inflation.min(), min(stacks.n, 4))
    p = null.p_values(
        z, independent, chaos, model, fitted, settings.simulations, settings.seed, settings.workers
    )
    if summary.clusters:
        from scipy.special import stdtr

        p = np.maximum(p, 2 * stdtr(len(summary.clusters) - 1, -abs(z)))
    correlations = np.where(still | constant, np.nan, summary.serial_correlations()[shares])
    if summary.clusters:
        correlated = correlated_rows(correlations, len(summary.clusters), clustered=True)
    else:
        correlated = correlated_rows(correlations, stacks.n, clustered=False)
        # A few checkpoints are too short a series for any one row, but they have many entries.
        correlated |= found.neighbour_correlation() > MAX_NEIGHBOUR_CORRELATION
    columns = {
        "observed": values @ np.concatenate([[1], averages]),
        "predicted": expected.predicted,
        "std": std,
        "normalized_difference": sizes,
        "z": np.where(np.isnan(p), np.nan, z),
        "p": p,
        "correlation": correlations,
        "correlated": correlated & ~impossible,
    }
    errors = summary.standard_errors()[parameters] * (1 if fitted else np.nan)
    return Measurement(model, columns, errors)


def estimate(
    group: Group, family: str | None, workers: int | None
) -> tuple[GaussianModel, np.ndarray]:
    """The fitted model and the standard errors of its parameters."""
    model = fit_stacks(group.stacks, family).model
    units, graphs = Units.of(model), gi.observables(max_degree=2, names=model.names)
    weights = _estimators(model, len(graphs))
    summary = _survey(group, units.convert(model), units, gi.Plan(graphs), weights, workers).series
    return model, restored(summary.standard_errors(), units.of_parameters(family_named(family)))


def _model(group: Group, settings: Settings) -> Fit:
    stacks, model = group.stacks, settings.model
    if model is None:
        return fit_stacks(stacks, settings.family)
    if model.D != stacks.D:
        raise InputError(f"the model has D = {model.D}, but the matrices have D = {stacks.D}")
    floors = rounding_floors(model.blocks, model.D, stacks.epsilon)
    return Fit(model, floor_vector(floors))


def _survey(
    group: Group,
    model: GaussianModel,
    units: Units,
    plan: gi.Plan,
    weights: Any,
    workers: int | None,
) -> Findings:
    read, exponents = Reader.of(group.stacks, model.family), np.array([*units.exponents.values()])
    survey = Survey(
        plan, weights.tocsr(), exponents, model.blocks.mean, read, group.clusters, workers
    )
    return survey.over(group.stacks)


def _estimators(model: GaussianModel, width: int) -> Any:
    """The sparse weights of the graphs in one matrix's estimate of each parameter."""
    from scipy.sparse import csr_array

    family = family_named(model.family)
    scales = evaluated(family, model.names, model.D)[1]
    rows = estimators(family, model.names, model.D).astype(float)
    weights = csr_array(rows / np.where(scales, scales, 1)[:, None])
    weights.resize((len(scales), width))
    return weights


def _inflation(summary: Summary, shares: slice, tested: np.ndarray) -> np.ndarray:
    """The factor by which dependence within clusters raises the variance of each row's mean.

    One row's estimate is noisy, so none is allowed to be under the median of the rows.
    """
    if not summary.clusters or not tested.any():
        return np.ones(len(tested))
    apart = summary.standard_errors(clustered=False)[shares]
    ratios = (summary.standard_errors()[shares] / np.where(apart > 0, apart, np.inf)) ** 2
    return np.maximum(ratios, max(np.median(ratios[tested]), 1))
