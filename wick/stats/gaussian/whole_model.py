"""One test of the whole model, from the whitened matrices and from their means and covariances.

The statistics of the whitened matrices are the probes and four sums that are large if indices are
not exchangeable. Their joint distribution depends only on n, the sizes and each block's range, so
one simulation serves every group of that kind.
"""

from __future__ import annotations

from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np

from wick.model.blocks import Blocks
from wick.model.families import GENERAL
from wick.model.irreducibles import Moments, draw, shifted, transform
from wick.model.layout import Layout
from wick.model.normal_ordering import normal_ordering
from wick.stats.gaussian.departures import expand
from wick.stats.gaussian.hypothesis import Hypothesis, squared
from wick.stats.gaussian.null import MAX_MATRICES, Quantiles, simulate
from wick.stats.gaussian.passes import Arrays, averages_of
from wick.stats.gaussian.probes import EXCHANGE_WEIGHTS, probes_of
from wick.stats.gaussian.whitening import Whitened, Whitener, fold_count, fold_sums, inverse_root

SIMULATIONS = 2000
_MAX_ENTRIES = 40 * 8**2
_SHIFT = 3.0
"""The departure, in standard errors, to which the combined statistic is most sensitive."""


class _Noise(NamedTuple):
    """White noise within the ranges that the general parameters `projectors` give."""

    layout: Layout
    projectors: tuple[float, ...]

    @property
    def model(self) -> Hypothesis:
        mean, ranges = Blocks.from_vector(np.array(self.projectors), self.layout.spaces)
        rounding = Blocks(mean, {block: 1e-6 * np.eye(len(p)) for block, p in ranges.items()})
        return Hypothesis(self.layout, GENERAL, np.array(self.projectors), rounding.vector())


def whitened_p(whitener: Whitener, found: Whitened, seed: int | None, workers: int) -> float:
    """The chance of statistics so far out, if the model holds. NaN if none of them can vary."""
    from scipy.special import ndtr

    layout, n = whitener.layout, found.entries.n
    vector = Blocks(0 * whitener.centred.mean, whitener.ranges).vector()
    folds = fold_count(n, layout)
    noise = _Noise(layout, tuple(vector.round(14)))
    z = _statistics(noise, n, found.totals / n, found.stacked(), folds)
    if not np.isfinite(z).any():
        return np.nan
    size = min(n, MAX_MATRICES)
    kind = _Noise(noise.model.smaller(_MAX_ENTRIES // size), tuple(vector.round(2) + 0.0))
    quantiles, simulated = _null(kind, n, folds, seed, workers)
    scores = quantiles.scores(z, sqrt(size / n))
    if kind.layout != layout:
        # In the larger spaces a tail lies between the simulated and the normal one, on either side.
        scores = scores.clip(np.minimum(z, 0), np.maximum(z, 0))
    if not (usable := np.isfinite(scores) & np.isfinite(simulated).all(axis=1)).any():
        return np.nan
    weights = np.vstack([probes_of(layout.spaces).weights, EXCHANGE_WEIGHTS])[usable]
    scores = np.column_stack([scores, simulated])[usable]
    # The likelihood ratio, averaged over the statistics and the directions in which they may move.
    ratios = np.exp(_SHIFT * scores)
    evidence = weights[:, 0] @ ratios + weights[:, 1] @ (1 / ratios)
    if (p := np.mean(evidence >= evidence[0])) > 1 / len(evidence):
        return float(p)
    # Beyond every simulation, Bonferroni's bound on the extrapolated tails takes over.
    tails = ndtr(scores[:, :1] * [-1, 1])
    return float(min(p, np.min(tails[weights > 0] / weights[weights > 0]) * weights.sum()))


def moments_p(model: Hypothesis, moments: Blocks, n: int, seed: int | None) -> float:
    """The chance of means and covariances so far from the model's, for n matrices."""
    from scipy.special import ndtr

    generator, spaces = np.random.default_rng(seed), model.layout.spaces
    drawn, against = squared(model.draw_factors(n, SIMULATIONS, generator)), model.blocks
    if model.earlier:
        earlier = squared(model.draw_factors(model.earlier, SIMULATIONS, generator))
        against = Blocks.from_vector(model.refit(earlier), spaces)
    elif model.fitted:
        against = Blocks.from_vector(model.refit(drawn), spaces)
    # The square of the logarithm has a tail that is near the exponential one of `Quantiles`.
    observed, simulated = (
        np.log1p(n * model.distance(*pair))[None] ** 2
        for pair in [(moments, model.blocks), (drawn, against)]
    )
    (score,) = Quantiles(simulated).scores(observed)
    # A model with no variance gives one distance, and any larger one is impossible.
    return 0.0 if np.isnan(score) and observed[0] > 1 else float(ndtr(-score))


def _statistics(
    noise: _Noise, n: int, averages: np.ndarray, sums: list[Arrays], folds: int
) -> np.ndarray:
    """z for the probes and for exchangeability, on the last axis. NaN where it cannot vary."""
    predicted, deviations = _expected(noise)
    probes = (averages - predicted) * sqrt(n) / deviations
    apart = 1 - np.sum((np.bincount(np.arange(n) * folds // n) / n) ** 2)
    common = [z for arrays in sums for z in _in_common(noise.layout, arrays, apart, n)]
    return np.concatenate([probes, np.stack(common, axis=-1)], axis=-1)


@lru_cache(maxsize=16)
def _expected(noise: _Noise) -> tuple[np.ndarray, np.ndarray]:
    spaces = noise.layout.spaces
    expansion, _ = expand(normal_ordering(probes_of(spaces).quantities, spaces), noise.model)
    return expansion.predicted, np.where(expansion.after_fit > 0, expansion.after_fit, np.nan)


def _in_common(layout: Layout, arrays: Arrays, apart: float, n: int) -> list[np.ndarray]:
    """z for |sum_a f_a|^2 over the folds f, in the blocks of the nodes and in all but the trivial.

    If each fold is relabelled, the mean is sum_a |f_a|^2. By Schur's orthogonality the variance is
    2 sum_(a != b) tr(G_a G_b) / dimension over the blocks, with G_a the Gram matrix of f_a there.
    """
    pairs = zip(arrays, layout.shapes, strict=True)
    totals = [array.sum(axis=-len(shape) - 1, keepdims=True) for array, shape in pairs]
    each, together = Moments.of(layout, arrays).sums, Moments.of(layout, totals).sums
    present = [block for block, size in layout.dimensions.items() if size and block != "X0"]
    scores = []
    for blocks in ([block for block in present if layout.blocks[block].kind == "XH"], present):
        zero = 0 * each["X0"][..., 0, 0]
        mean, total = (sum((s[b].trace(0, -2, -1) for b in blocks), zero) for s in (each, together))
        variance = sum(((each[b] ** 2).sum((-2, -1)) / layout.dimensions[b] for b in blocks), zero)
        mean = np.where(mean > 1e-9 * n, mean, np.nan)
        # Wilson and Hilferty's cube root makes a sum of squares nearly normal.
        spread = 2 * (apart or np.nan) * variance / mean**2 / 9
        scores.append((np.cbrt(total / mean) - 1 + spread) / np.sqrt(spread))
    return scores


@lru_cache(maxsize=64)
def _null(
    noise: _Noise, n: int, folds: int, seed: int | None, workers: int
) -> tuple[Quantiles, np.ndarray]:
    """The simulated quantiles, and the scores of the simulations as if they had n matrices."""
    size = min(n, MAX_MATRICES)
    quantiles, replicates = _simulated(noise, size, folds, seed, workers)
    weight, ranks = sqrt(size / n), quantiles.ranks[replicates.argsort().argsort()]
    return quantiles, quantiles.scores(weight * replicates + (1 - weight) * ranks, weight)


@lru_cache(maxsize=64)
def _simulated(
    noise: _Noise, n: int, folds: int, seed: int | None, workers: int
) -> tuple[Quantiles, np.ndarray]:
    layout, (mean, rough) = noise.layout, noise.model.blocks
    ranges = {}
    for block, projector in rough.items():
        values, vectors = np.linalg.eigh(projector)
        ranges[block] = (vectors * (values > 0.5)) @ vectors.T
    noise = _Noise(layout, tuple(Blocks(mean, ranges).vector().round(14)))
    plan, _ = probes_of(layout.spaces).plan, _expected(noise)

    def statistics(numbers: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        count = len(numbers)
        drawn = draw(layout, ranges, count * n, generator)
        arrays: Arrays = [array.reshape(count, n, *array.shape[1:]) for array in drawn]
        mean, covariances = Moments.of(layout, arrays).blocks()
        maps = {b: inverse_root(c, round(ranges[b].trace()))[0] for b, c in covariances.items()}
        arrays = transform(layout, shifted(layout, arrays, -mean), maps)
        sums = fold_sums(np.arange(n) * folds // n, layout, arrays)
        return _statistics(noise, n, averages_of(plan, layout, arrays, 1), sums, folds)

    replicates = simulate(statistics, SIMULATIONS, n * layout.entries, seed, workers).T
    return Quantiles(replicates), replicates
