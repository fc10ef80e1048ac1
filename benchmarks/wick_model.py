"""Fitting, sampling and densities, each against the least that it has to do."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import multivariate_normal

import graphinv as gi
import wick
from benchmarks.harness import Row, best_time, duration, speed_up

ENTRIES = 16_000_000
SHAPES = [(8, 8), (30, 30), (100, 100), (512, 512), (384, 1536)]


def multiple(work: str, ours: float, floor: float, at_most: float | None = None) -> Row:
    return Row(
        work, ours / floor, "x", None, at_most, f"{duration(ours)} against {duration(floor)}"
    )


def for_shape(shape: tuple[int, int]) -> Iterator[Row]:
    n, generator = ENTRIES // (shape[0] * shape[1]), np.random.default_rng(0)
    matrices, size = generator.exponential(size=(n, *shape)), f"{n:,} x {shape[0]} x {shape[1]}"
    model = wick.fit(matrices)
    plan = gi.Plan(gi.observables(max_degree=2, spaces=model.spaces))
    evaluation = best_time(lambda: plan(matrices), 0.3)
    noise = best_time(lambda: generator.standard_normal(matrices.shape), 0.3)
    work = f"`fit` over evaluating its {len(model.parameters)} observables, {size}"
    yield multiple(work, best_time(lambda: wick.fit(matrices), 0.3), evaluation, 1.75)
    work = f"`sample` over drawing as many normals on one thread, {size}"
    yield multiple(work, best_time(lambda: model.sample(n), 0.3), noise, 0.8)
    work = f"`logpdf` over evaluating the same observables, {size}"
    yield multiple(work, best_time(lambda: model.logpdf(matrices), 0.3), evaluation)


def against_scipy() -> Row:
    """SciPy gets its covariance factored beforehand."""
    matrices = np.asarray(wick.demo_ensemble(), float)
    model = wick.fit(matrices)
    drawn = model.sample(5000)
    entries = drawn.reshape(len(drawn), -1)
    dense = multivariate_normal(entries.mean(axis=0), np.cov(entries.T))
    ours, theirs = best_time(lambda: model.logpdf(drawn)), best_time(lambda: dense.logpdf(entries))
    return speed_up("`logpdf` against SciPy's dense normal, 5,000 x 30 x 30", ours, theirs)


def run() -> Iterator[Row]:
    for shape in SHAPES:
        yield from for_shape(shape)
    yield against_scipy()
