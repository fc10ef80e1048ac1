"""Null distributions, from ensembles that are drawn from the model.

For few matrices z is far from normal, above all for observables that depend on a few numbers in
each matrix. The cost is bounded by drawing at most `MAX_MATRICES` at a time, since the departure
from normality falls as 1/sqrt(n), and in smaller spaces.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import sqrt
from numbers import Integral

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from graphinv._support.progress import shown_by, track
from graphinv._support.threads import blas_threads, ordered_map
from graphinv.errors import InputError
from wick.model.blocks import Blocks, squared_norms
from wick.model.irreducibles import values_of
from wick.model.normal_ordering import NormalOrdering
from wick.stats.gaussian.coordinates import Arrays
from wick.stats.gaussian.expansion import in_floats, with_errors
from wick.stats.gaussian.hypothesis import Hypothesis

MAX_MATRICES = 40
_MAX_ENTRIES = 40 * 32**2
_MAX_VALUES = _MAX_ENTRIES * 400
_ALIKE, _WIDENING = 0.7, 3.0
"""Models this close share a simulation. Each new one widens that, so that they stay few."""
_TAIL = 0.05
_LEAST_TAIL = 0.2
"""With one or two matrices z can have a sharp edge, which moves a little with the sizes."""
_CHUNK_ENTRIES = 1 << 17
_CHUNK_MODELS = 24


class Quantiles:
    """Of each row of simulated statistics, against the normal scores.

    Beyond the outer 5% they are those of an exponential tail, widened for the error in its fitted
    length, so that a p-value may be far smaller than 1 / count.
    """

    def __init__(self, replicates: np.ndarray) -> None:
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
    statistics: Callable[[Arrays], np.ndarray],
    model: Hypothesis,
    n: int,
    count: int,
    seed: int | None,
    workers: int,
) -> np.ndarray:
    """The k statistics of `count` ensembles of n, as (k, count), the same for any `workers`."""
    step = min(max(_CHUNK_ENTRIES // (n * max(model.layout.entries, 64)), 1), 64)
    sizes = np.diff([*range(0, count, step), count])
    jobs = zip(sizes, np.random.default_rng(seed).spawn(len(sizes)), strict=True)

    def run(job: tuple[int, np.random.Generator]) -> np.ndarray:
        size, generator = job
        return statistics(model.draw(size, n, generator))

    parts = []
    with track("Simulating the model", count) as advance, shown_by(None), blas_threads(1):
        for part in ordered_map(run, jobs, workers):
            parts.append(part)
            advance(len(part))
    return np.concatenate(parts).T


@dataclass
class Bootstrap:
    """Gives rows their p-values. Groups whose models are alike share a simulation."""

    count: int
    seed: int | None
    workers: int
    _known: dict[object, list[tuple[Blocks, Quantiles]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.count, Integral) or not (self.count == 0 or self.count >= 100):
            raise InputError(f"expected 0 simulations or at least 100, not {self.count}")

    def p_values(
        self, z: np.ndarray, n: float, ordering: NormalOrdering, model: Hypothesis
    ) -> np.ndarray:
        """Twice the smaller tail at z, for n independent matrices. NaN where z cannot vary."""
        if self.count and np.isfinite(z).any():
            share = min(MAX_MATRICES / min(n, model.earlier or n), 1)
            fewer = replace(model, earlier=model.earlier and round(model.earlier * share))
            scores = self._quantiles(ordering, fewer, round(n * share)).scores(z, sqrt(share))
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
        known.append((shape, Quantiles(self._replicates(ordering, model.smaller(entries), n))))
        return known[-1][1]

    def _replicates(self, ordering: NormalOrdering, model: Hypothesis, n: int) -> np.ndarray:
        """z for ensembles of n matrices, as (observables, count)."""
        true, errors = with_errors(ordering, model, model.blocks.vector())
        plan, size = ordering.plan, min(n, MAX_MATRICES)

        def excess(arrays: Arrays) -> np.ndarray:
            return values_of(plan, model.layout, arrays, 1).mean(axis=1) - true.graph_means

        found = simulate(excess, model, size, self.count, self.seed, self.workers)
        differences = true.shares(ordering, model) @ found * sqrt(size / n)
        deviations = true.deviations(model)[:, None]
        if model.earlier:  # Each ensemble meets another fit to so many other matrices.
            generator = np.random.default_rng(self.seed)
            vectors = model.refit(model.draw_moments(self.count, model.earlier, generator)).vector()
            parts = np.array_split(vectors, self.count // _CHUNK_MODELS)
            fits = ordered_map(partial(in_floats, ordering, model), parts, self.workers)
            predicted, deviations = np.dstack([[f.predicted, f.deviations(model, n)] for f in fits])
            differences += true.predicted[:, None] - predicted
        reliable = (errors.deviations(model) < 1e-3 * true.deviations(model))[:, None]
        return differences * sqrt(n) / np.where(reliable & (deviations > 0), deviations, np.nan)


def _shape(model: Hypothesis) -> Blocks:
    """The model with each array at a norm of 1. A large mean need only be known roughly."""
    (mean, covariances), owners = model.blocks, model.layout.owners
    norms = np.sqrt(squared_norms(model.blocks, model.layout)) + 1e-30
    scaled = {b: c / np.outer(*[norms[owners[b]]] * 2) for b, c in covariances.items()}
    mean = mean / norms[owners["X0"]]
    return Blocks(mean, scaled | {"X0": scaled["X0"] + np.outer(mean, mean) / 100})
