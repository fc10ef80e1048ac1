"""The distribution of z on ensembles that are drawn from the model: a parametric bootstrap.

For few matrices z is far from normal, above all for observables that depend on a few numbers in
each matrix. Ensembles of the data's size are drawn, refitted and tested. The cost is bounded by
drawing at most `MAX_MATRICES` at a time, since the departure from normality falls as 1/sqrt(n),
and in smaller spaces.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from math import sqrt

import numpy as np

from graphinv._support.progress import shown_by, track
from graphinv._support.threads import blas_threads, ordered_map
from wick.model.blocks import Blocks, squared_norms
from wick.model.irreducibles import Moments, shifted, transform
from wick.model.layout import Layout
from wick.model.normal_ordering import NormalOrdering
from wick.stats.gaussian.departures import Expansion, in_floats, in_floats_checked
from wick.stats.gaussian.hypothesis import Hypothesis, freedom, squared
from wick.stats.gaussian.passes import Arrays, averages_of

SIMULATIONS = 400
MAX_MATRICES = 40
_MAX_ENTRIES = 40 * 32**2
_MAX_VALUES = _MAX_ENTRIES * 400
_SHARED_FIT = 8
_ALIKE, _WIDENING = 0.7, 3.0
"""Models this close share a simulation. Each new one widens that, so that they stay few."""
_TAIL = 0.05
_LEAST_TAIL = 0.2
"""With one or two matrices z can have a sharp edge, which moves a little with the sizes."""
_CHUNK_ENTRIES = 1 << 17
_CHUNK_ENSEMBLES = 64
_CHUNK_MODELS = 24


class Quantiles:
    """Of each row of simulated statistics, against the normal scores.

    Beyond the outer 5% they are those of an exponential tail, widened for the error in its fitted
    length, so that a p-value may be far smaller than 1 / count.
    """

    def __init__(self, replicates: np.ndarray) -> None:
        from scipy.special import log_ndtr, ndtri

        known = np.isfinite(replicates).all(axis=1)
        replicates, count = np.sort(np.where(known[:, None], replicates, 0)), replicates.shape[1]
        outer = max(round(_TAIL * count), 2)
        self.ranks = ndtri(np.arange(1, count + 1) / (count + 1))
        inner = self.ranks[outer:-outer]
        beyond = np.geomspace(inner[-1], 37.5, 100)[1:]
        growth = outer * np.expm1((log_ndtr(inner[0]) - log_ndtr(-beyond)) / outer)
        low, high = replicates[:, [outer]], replicates[:, [-outer - 1]]
        lengths = low - replicates[:, :outer], replicates[:, -outer:] - high
        left, right = (each.mean(axis=1, keepdims=True).clip(_LEAST_TAIL) for each in lengths)
        below, above = low - left * growth[::-1], high + right * growth
        self._scores = np.concatenate([-beyond[::-1], inner, beyond])
        self._values = np.hstack([below, replicates[:, outer:-outer], above])
        # A row that floats cannot simulate keeps the normal distribution.
        self._values[~known] = self._scores
        self._constant = known & (replicates[:, -1] - replicates[:, 0] < 1e-6)

    def scores(self, z: np.ndarray, weight: float = 1.0) -> np.ndarray:
        """The u at which weight * quantile(u) + (1 - weight) * u is z. NaN for constant rows."""
        rows = zip(z, weight * self._values + (1 - weight) * self._scores, strict=True)
        scores = np.array([np.interp(value, quantiles, self._scores) for value, quantiles in rows])
        scores[self._constant] = np.nan
        return scores


def simulate(
    statistics: Callable[[np.ndarray, np.random.Generator], np.ndarray],
    count: int,
    entries: int,
    seed: int | None,
    workers: int,
) -> np.ndarray:
    """(count, ...) from ``statistics(numbers, generator)``, the same for any `workers`."""
    step = min(max(_CHUNK_ENTRIES // entries, 1), _CHUNK_ENSEMBLES)
    numbers = np.split(np.arange(count), range(step, count, step))
    jobs = zip(numbers, np.random.default_rng(seed).spawn(len(numbers)), strict=True)
    parts = []
    with track("Simulating the model", count) as advance, shown_by(None), blas_threads(1):
        for part in ordered_map(lambda job: statistics(*job), jobs, workers):
            parts.append(part)
            advance(len(part))
    return np.concatenate(parts)


@dataclass
class Bootstrap:
    """Gives rows their p-values. Groups whose models are alike share a simulation."""

    count: int
    seed: int | None
    workers: int
    _known: dict[object, list[tuple[Blocks, Quantiles]]] = field(default_factory=dict)

    def p_values(
        self, z: np.ndarray, n: float, ordering: NormalOrdering, model: Hypothesis
    ) -> np.ndarray:
        """Twice the smaller tail at z, for n independent matrices. NaN where z cannot vary."""
        from scipy.special import ndtr

        if self.count and np.isfinite(z).any():
            share = min(MAX_MATRICES / min(n, model.earlier or n), 1)
            fewer = model._replace(earlier=model.earlier and round(model.earlier * share))
            size = round(n * share)
            scores = self._quantiles(ordering, fewer, size).scores(z, sqrt(share))
            z = np.where(np.isfinite(z), scores, z)
        return 2 * ndtr(-abs(z))

    def _quantiles(self, ordering: NormalOrdering, model: Hypothesis, n: int) -> Quantiles:
        known = self._known.setdefault((ordering, model.layout, n, model.earlier), [])
        shape = _shape(model)
        gaps = [
            max(model.distance(shape, b, False), model.distance(b, shape, False)) for b, _ in known
        ]
        if known and min(gaps) < _ALIKE * _WIDENING ** (len(known) - 1):
            return known[np.argmin(gaps)][1]
        entries = min(_MAX_ENTRIES, _MAX_VALUES // len(ordering.graphs)) // min(n, MAX_MATRICES)
        small = model._replace(layout=model.smaller(entries))
        known.append((shape, Quantiles(self._replicates(ordering, small, n))))
        return known[-1][1]

    def _replicates(self, ordering: NormalOrdering, model: Hypothesis, n: int) -> np.ndarray:
        """z for ensembles of n matrices, as (observables, count)."""
        layout, size = model.layout, min(n, MAX_MATRICES)
        generator = np.random.default_rng(self.seed)
        # Working out a fitted model is the costly part. Where the fit matches all the moments, z
        # depends little on them, and so several ensembles are drawn with the same.
        count = self.count // (_SHARED_FIT if model.fitted and model.family.saturated else 1)
        factors, vectors = model.draw_factors(size, count, generator), model.vector[None]
        if model.fitted:
            vectors = model.refit(squared(factors))
        offsets = factors.mean - vectors[:, : factors.mean.shape[1]]
        if model.earlier:
            vectors = model.refit(squared(model.draw_factors(model.earlier, count, generator)))

        def averages(numbers: np.ndarray, generator: np.random.Generator) -> np.ndarray:
            own = {block: F[numbers % count] for block, F in factors.covariances.items()}
            arrays = _draw_with(Blocks(offsets[numbers % count], own), layout, size, generator)
            return averages_of(ordering.plan, layout, arrays, 1)

        entries = size * max(layout.entries, 64)
        measured = simulate(averages, self.count, entries, self.seed, self.workers).T
        true, errors = in_floats_checked(ordering, model, model.vector)
        true = Expansion._make(part[:, None] for part in true)

        def z_of(numbers: np.ndarray) -> np.ndarray:
            found = in_floats(ordering, model, vectors[numbers]) if len(vectors) > 1 else true
            rounds = [
                measured[:, numbers + start] for start in range(0, self.count - count + 1, count)
            ]
            if model.fitted:
                differences = [found.differences(ordering, model, part) for part in rounds]
            else:
                noise = true.differences(ordering, model, rounds[0]) * sqrt(size / n)
                differences = [noise + (true.predicted - found.predicted)]
            with np.errstate(invalid="ignore", divide="ignore"):
                return np.hstack(np.array(differences) * sqrt(n) / found.deviations(model, n))

        parts = np.array_split(np.arange(count), max(count // _CHUNK_MODELS, 1))
        z = np.hstack(list(ordered_map(z_of, parts, self.workers)))
        z[~((errors.after_fit if model.fitted else errors.spreads) < 1e-3)] = np.nan
        return z


def _draw_with(factors: Blocks, layout: Layout, n: int, generator: np.random.Generator) -> Arrays:
    """Gaussian ensembles of n matrices, given that their moments are those of the `factors`."""
    noise = [generator.standard_normal((len(factors.mean), n, *shape)) for shape in layout.shapes]
    (mean, covariances), maps = Moments.of(layout, noise).blocks(), {}
    for block, covariance in covariances.items():
        free = freedom(layout, block, n) > 0
        lower = np.linalg.cholesky(np.where(free & free[:, None], covariance, np.eye(len(free))))
        maps[block] = factors.covariances[block] @ np.linalg.inv(lower)
    return transform(layout, shifted(layout, noise, -mean), maps, factors.mean)


def _shape(model: Hypothesis) -> Blocks:
    """The model with each array at a norm of 1. A large mean need only be known roughly."""
    (mean, covariances), owners = model.blocks, model.layout.owners
    norms = np.sqrt(squared_norms(model.blocks, model.layout)) + 1e-30
    scaled = {b: c / np.outer(*[norms[owners[b]]] * 2) for b, c in covariances.items()}
    mean = mean / norms[owners["X0"]]
    return Blocks(mean, scaled | {"X0": scaled["X0"] + np.outer(mean, mean) / 100})
