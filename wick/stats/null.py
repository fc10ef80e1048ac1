"""The distribution of z on ensembles that are drawn from the model: a parametric bootstrap.

For few matrices z is far from normal, above all for observables that depend on a few numbers in
each matrix. Ensembles of the data's size are drawn, refitted and tested. The cost is bounded by
drawing at most `MAX_MATRICES` at a time, since the departure from normality falls as 1/sqrt(n),
and in a dimension that keeps an ensemble to `MAX_ENTRIES` entries.
"""

from math import isqrt, sqrt

import numpy as np

from graphinv._support.progress import shown_by, track
from wick.model.blocks import V0_coordinates, add_V0
from wick.model.couplings import float_couplings, only
from wick.model.families import GENERAL, Family, parameters, projection
from wick.model.gaussian import GaussianModel
from wick.model.normal_ordering import Chaos
from wick.model.sampling import Sampler
from wick.stats.departures import differences, residual
from wick.stats.fitting import Moments, family_values

SIMULATIONS = 400
MAX_MATRICES = 40
MAX_ENTRIES = 40 * 32**2
_TAIL = 0.05
_CHUNK_ENTRIES = 1 << 17
_CHUNK_MODELS = 64


def p_values(
    z: np.ndarray,
    n: float,
    chaos: Chaos,
    model: GaussianModel,
    fitted: Family | None,
    simulations: int,
    seed: int | None,
    workers: int | None,
) -> np.ndarray:
    """Twice the smaller tail at z, for n independent matrices. NaN where z cannot vary.

    The model must be in its own `Units`, since the simulation is in floats.
    """
    from scipy.special import ndtr

    scores = z.copy()
    if simulations and np.isfinite(z).any():
        size = min(round(n), MAX_MATRICES)
        D = min(model.D, isqrt(MAX_ENTRIES // size))
        small = GaussianModel(D, model.parameters, model.family)
        replicates = _simulate(chaos, small, fitted, size, simulations, seed, workers)
        # A row that floats cannot simulate keeps the normal approximation.
        for row in np.flatnonzero(np.isfinite(z) & np.isfinite(replicates).all(axis=1)):
            scores[row] = _normal_score(z[row], np.sort(replicates[row]), min(sqrt(size / n), 1))
    return 2 * ndtr(-abs(scores))


def _simulate(
    chaos: Chaos,
    model: GaussianModel,
    fitted: Family | None,
    n: int,
    count: int,
    seed: int | None,
    workers: int | None,
) -> np.ndarray:
    """z for `count` ensembles of n matrices, as (observables, count)."""
    names, D, m = model.names, model.D, len(model.names)
    sampler, generator = Sampler(model.blocks, D), np.random.default_rng(seed)
    vectors, averages = np.tile(model.vector, (count, 1)), np.empty((count, len(chaos.graphs)))
    step = max(_CHUNK_ENTRIES // (n * m * max(D, 8) ** 2), 1)
    with track("Simulating the model", count) as advance, shown_by(None):
        for start in range(0, count, step):
            part, size = slice(start, start + step), min(step, count - start)
            matrices = sampler.draw(size * n, generator, centred=True).reshape(size, n, m, D, D)
            if fitted is not None:
                scalars = V0_coordinates(matrices)
                values = family_values(Moments.of(matrices).blocks(), fitted, names, D)
                vectors[part] = values @ projection(GENERAL, fitted, names, D).T
                add_V0(matrices, scalars - vectors[part, : 2 * m].reshape(size, 1, m, 2))
                vectors[part, : 2 * m] += model.blocks.mean
            stacks = dict(zip(names, matrices.reshape(-1, m, D, D).swapaxes(0, 1), strict=True))
            values = chaos.plan(stacks, workers)
            averages[part] = values.reshape(size, n, -1).mean(axis=1)
            advance(size)

    left = residual(fitted, names, D).astype(float)
    z = np.empty((len(chaos.degrees), count))
    with np.errstate(invalid="ignore", divide="ignore"):
        for start in range(0, count, _CHUNK_MODELS):
            part = slice(start, start + _CHUNK_MODELS)
            couplings = float_couplings(vectors[part], names, D)
            excess = averages[part].T - chaos.graph_means(only(couplings, 2), D)
            found = differences(chaos, chaos.coefficients(only(couplings, 1), D), excess, left)
            z[:, part] = found * np.sqrt(n / _variances(chaos, vectors[part], left, D))
        # The same model in two units differs only by rounding, which shows where that prevails.
        degrees = np.array([parameter.degree for parameter in parameters(GENERAL, names)])
        once, again = _variances(chaos, model.vector * [[1], [3]] ** degrees, left, D).T
        z[~(abs(again / once / 9.0**chaos.degrees - 1) < 1e-3)] = np.nan
    return z


def _variances(chaos: Chaos, vectors: np.ndarray, left: np.ndarray, D: int) -> np.ndarray:
    couplings = float_couplings(vectors, chaos.names, D)
    return chaos.variances(chaos.coefficients(couplings, D), chaos.overlaps(couplings, D), left)


def _normal_score(z: float, replicates: np.ndarray, weight: float) -> float:
    """The u at which weight * quantile(u) + (1 - weight) * u is z, for sorted replicates.

    Beyond the outer 5% the quantiles are those of an exponential tail, widened for the error in
    its fitted length, so that a p-value may be far smaller than 1 / count.
    """
    from scipy.special import log_ndtr, ndtri

    count = len(replicates)
    if replicates[-1] - replicates[0] < 1e-6:
        return np.nan
    outer = max(round(_TAIL * count), 2)
    inner = ndtri(np.arange(outer + 1, count - outer + 1) / (count + 1))
    beyond = np.linspace(inner[-1], 37.5, 400)[1:]
    growth = outer * np.expm1((log_ndtr(inner[0]) - log_ndtr(-beyond)) / outer)
    low, high = replicates[outer], replicates[-outer - 1]
    below = low - (low - replicates[:outer].mean()) * growth[::-1]
    above = high + (replicates[-outer:].mean() - high) * growth
    scores = np.concatenate([-beyond[::-1], inner, beyond])
    quantiles = np.concatenate([below, replicates[outer:-outer], above])
    return float(np.interp(z, weight * quantiles + (1 - weight) * scores, scores))
