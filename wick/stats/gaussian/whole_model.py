"""One test of the whole model, from the whitened matrices and from their means and covariances.

Whiten each irreducible block by its fitted covariance. If the matrices are Gaussian, what is left
is white noise within each block's range. Its statistics are the probes, and four sums that are
large if indices are not exchangeable. Their joint distribution depends only on n, the sizes and the
ranges, so one simulation serves every group of that kind.
"""

from dataclasses import replace
from functools import lru_cache
from math import sqrt
from operator import add
from typing import NamedTuple, Self

import numpy as np
from array_api_compat import array_namespace
from scipy.special import ndtr

from graphinv.ensemble.devices import DeviceArray
from graphinv.ensemble.stacks import Stacks
from wick.model.blocks import Blocks
from wick.model.families import GENERAL, Family
from wick.model.irreducibles import transform, values_of
from wick.model.layout import Layout
from wick.model.moments import moments
from wick.model.normal_ordering import normal_ordering
from wick.stats.gaussian.coordinates import Arrays, Coordinates, mixed
from wick.stats.gaussian.expansion import expand
from wick.stats.gaussian.hypothesis import Hypothesis, freedom, power
from wick.stats.gaussian.null import MAX_MATRICES, Quantiles, simulate
from wick.stats.gaussian.probes import EXCHANGE_WEIGHTS, probes_of

Ranges = tuple[float, ...]
"""The projector on each block's range, as general parameters."""
_Sums = tuple[np.ndarray, dict[int, list[DeviceArray]]]

_SIMULATIONS = 2000
_MAX_ENTRIES = 40 * 8**2
_MOST_FOLDS = 10
_FOLD_ENTRIES = 1 << 24
_SHIFT = 3.0
"""The departure, in standard errors, to which the combined statistic is most sensitive."""


class Whitener(NamedTuple):
    """Reads a chunk as white noise."""

    coordinates: Coordinates
    maps: dict[str, np.ndarray]
    ranges: Ranges

    @classmethod
    def of(cls, moments: Blocks, layout: Layout, n: int, family: Family) -> Self:
        """For the n matrices that have these moments."""
        coordinates, maps, ranges = Coordinates.of(moments, layout, family), {}, {}
        for block, covariance in coordinates.moments(moments).covariances.items():
            projector = power(covariance, 0)
            # With no more numbers than its rank, a whitened block is the same for any data.
            varies = freedom(layout, block, n) > round(projector.trace())
            maps[block], ranges[block] = varies * power(covariance, -0.5), varies * projector
        return cls(coordinates, maps, tuple(Blocks(0 * moments.mean, ranges).vector().round(14)))

    def __call__(self, chunk: Stacks) -> Arrays:
        return transform(self.coordinates.layout, self.coordinates(chunk), self.maps)

    def summary(
        self, stacks: Stacks, workers: int, clusters: np.ndarray | None = None, *, probed: bool
    ) -> tuple[np.ndarray, Arrays]:
        """The average of each probe if `probed`, and the `_fold_sums`, which divide no cluster."""
        layout, plan = self.coordinates.layout, probes_of(self.coordinates.layout.spaces).plan
        units = stacks.n if clusters is None else clusters.max() + 1
        count = fold_count(units, layout)

        def measure(chunk: Stacks) -> _Sums:
            places, arrays = np.asarray(chunk.positions), self(chunk)
            folds = (places if clusters is None else clusters[places]) * count // units
            sums = _fold_sums(folds, layout, arrays)
            by_fold = {f: [s[:, k] for s in sums] for k, f in enumerate(np.unique(folds))}
            values = values_of(plan, layout, arrays, workers) if probed else np.zeros((1, 0))
            return values.sum(axis=0), by_fold

        def merge(left: _Sums, right: _Sums) -> _Sums:
            common = left[1].keys() & right[1].keys()
            added = {f: list(map(add, left[1][f], right[1][f])) for f in common}
            return left[0] + right[0], left[1] | right[1] | added

        stacks = replace(stacks, positions=None)
        totals, folds = stacks.reduce(measure, merge, "Testing the whole model", on_device=True)
        xp, in_order = array_namespace(*folds[0]), (folds[fold] for fold in range(count))
        return totals / stacks.n, [xp.stack(parts, axis=1) for parts in zip(*in_order, strict=True)]


def fold_count(n: int, layout: Layout) -> int:
    """Sums over a few runs of matrices show what they have in common, in bounded memory."""
    return min(n, _MOST_FOLDS, max(_FOLD_ENTRIES // layout.entries, 4))


def whitened_p(
    whitener: Whitener, averages: np.ndarray, sums: Arrays, n: int, seed: int | None, workers: int
) -> float:
    """The chance of statistics so far out, if the model holds. NaN if none of them can vary."""
    layout, size = whitener.coordinates.layout, min(n, MAX_MATRICES)
    folds, weight = fold_count(n, layout), sqrt(size / n)
    z = _statistics(layout, whitener.ranges, n, folds, averages, sums)
    if not np.isfinite(z).any():
        return np.nan
    small = _white(layout, whitener.ranges).smaller(_MAX_ENTRIES // size).layout
    rough = tuple(np.round(whitener.ranges, 2))
    quantiles, in_order, places = _simulated(small, rough, size, folds, seed, workers)
    observed = quantiles.scores(z, weight)
    if small != layout:
        # In the larger spaces a tail lies between the simulated and the normal one, on either side.
        observed = observed.clip(np.minimum(z, 0), np.maximum(z, 0))
    simulated = quantiles.scores(weight * in_order + (1 - weight) * quantiles.ranks, weight)
    scores = np.column_stack([observed, np.take_along_axis(simulated, places, axis=1)])
    if not (usable := np.isfinite(scores).all(axis=1)).any():
        return np.nan
    weights = np.vstack([probes_of(layout.spaces).weights, EXCHANGE_WEIGHTS])[usable]
    # The likelihood ratio, averaged over the statistics and the directions in which they may move.
    ratios = np.exp(_SHIFT * scores[usable])
    evidence = weights[:, 0] @ ratios + weights[:, 1] @ (1 / ratios)
    if (p := np.mean(evidence >= evidence[0])) > 1 / len(evidence):
        return float(p)
    # Beyond every simulation, Bonferroni's bound on the extrapolated tails takes over.
    tails = ndtr(scores[usable, :1] * [-1, 1])
    return float(min(p, np.min(tails[weights > 0] / weights[weights > 0]) * weights.sum()))


def moments_p(model: Hypothesis, moments: Blocks, n: int, seed: int | None) -> float:
    """The chance of means and covariances so far from the model's, for n matrices."""
    generator = np.random.default_rng(seed)
    drawn = model.draw_moments(_SIMULATIONS, n, generator)
    ours, theirs = model.blocks, model.blocks
    if model.earlier:
        theirs = model.refit(model.draw_moments(_SIMULATIONS, model.earlier, generator))
    elif model.fitted:
        ours, theirs = model.refit(moments), model.refit(drawn)
    # The square of the logarithm has a tail that is near the exponential one of `Quantiles`.
    observed = np.log1p(n * model.distance(moments, ours)) ** 2
    simulated = np.log1p(n * model.distance(drawn, theirs)) ** 2
    (score,) = Quantiles(simulated[None]).scores(observed[None])
    # A model with no variance gives one distance, and any larger one is impossible.
    return 0.0 if np.isnan(score) and observed > 1 else float(ndtr(-score))


def _fold_sums(folds: np.ndarray, layout: Layout, arrays: Arrays) -> Arrays:
    """The sums over each fold of W (..., n, *shape) and of W^2, as (2, ..., folds, *shape)."""
    members = (np.unique(folds)[:, None] == folds).astype(float)
    sums, squares = mixed(members, layout, arrays), mixed(members, layout, [a * a for a in arrays])
    return [array_namespace(*sums).stack(pair) for pair in zip(sums, squares, strict=True)]


def _white(layout: Layout, ranges: Ranges) -> Hypothesis:
    """White noise within the ranges. If they were rounded, within the nearest true ones."""
    (mean, rough), projectors = Blocks.from_vector(np.array(ranges), layout.spaces), {}
    for block, projector in rough.items():
        values, vectors = np.linalg.eigh(projector)
        projectors[block] = (vectors * (values > 0.5) @ vectors.T).round(14)
    rounding = Blocks(mean, {block: 1e-6 * np.eye(len(p)) for block, p in rough.items()})
    return Hypothesis(layout, GENERAL, Blocks(mean, projectors), rounding)


@lru_cache(maxsize=16)
def _expected(layout: Layout, ranges: Ranges) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each probe."""
    ordering = normal_ordering(probes_of(layout.spaces).quantities, layout.spaces)
    expansion, _ = expand(ordering, _white(layout, ranges))
    return expansion.predicted, np.where(expansion.after_fit > 0, expansion.after_fit, np.nan)


def _statistics(
    layout: Layout, ranges: Ranges, n: int, folds: int, averages: np.ndarray, sums: Arrays
) -> np.ndarray:
    """z for the probes and for exchangeability, on the last axis. NaN where it cannot vary.

    The latter is of |sum_a f_a|^2 over the folds f, in the blocks of the nodes and in all but the
    trivial. If each fold is relabelled, its mean is sum_a |f_a|^2. By Schur's orthogonality its
    variance is 2 sum_(a != b) tr(G_a G_b) / dimension over the blocks, with G_a the Gram matrix of
    f_a there.
    """
    predicted, deviations = _expected(layout, ranges)
    statistics = [(averages - predicted) * sqrt(n) / deviations]
    pairs = zip(sums, layout.shapes, strict=True)
    totals = [array.sum(axis=-len(shape) - 1, keepdims=True) for array, shape in pairs]
    each, together = (
        {b: count * layout.dimensions[b] * c for b, c in moments(layout, part).covariances.items()}
        for count, part in [(folds, sums), (1, totals)]
    )
    apart = 1 - np.sum((np.bincount(np.arange(n) * folds // n) / n) ** 2) or np.nan
    present = [block for block, size in layout.dimensions.items() if size and block != "X0"]
    for blocks in ([block for block in present if layout.blocks[block].kind == "XH"], present):
        mean = sum(np.linalg.trace(each[b]) for b in blocks)
        total = sum(np.linalg.trace(together[b]) for b in blocks)
        variance = sum((each[b] ** 2).sum(axis=(-2, -1)) / layout.dimensions[b] for b in blocks)
        mean = np.where(mean > 1e-9 * n, mean, np.nan)
        # Wilson and Hilferty's cube root makes a sum of squares nearly normal.
        spread = 2 * apart * variance / mean**2 / 9
        statistics.append(((np.cbrt(total / mean) - 1 + spread) / np.sqrt(spread)).T)
    return np.concatenate(statistics, axis=-1)


@lru_cache(maxsize=64)
def _simulated(
    layout: Layout, ranges: Ranges, n: int, folds: int, seed: int | None, workers: int
) -> tuple[Quantiles, np.ndarray, np.ndarray]:
    """The quantiles of the statistics, their sorted values, and each simulation's places there."""
    plan, _ = probes_of(layout.spaces).plan, _expected(layout, ranges)  # Once, before the threads.

    def statistics(arrays: Arrays) -> np.ndarray:
        averages = values_of(plan, layout, arrays, 1).mean(axis=1)
        sums = _fold_sums(np.arange(n) * folds // n, layout, arrays)
        return _statistics(layout, ranges, n, folds, averages, sums)

    replicates = simulate(statistics, _white(layout, ranges), n, _SIMULATIONS, seed, workers)
    return Quantiles(replicates), np.sort(replicates), replicates.argsort().argsort()
