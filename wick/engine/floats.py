"""The engine's sums on floats, for many models at once. Models are on the last axis."""

import numpy as np

from graphinv._support.jit import kernel


@kernel("the Wick sums")
def add_step(
    values: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Carry out a `Step` on `values`, whose coupling times its sizes is `weights`."""
    total = np.empty_like(weights)
    for t in range(len(targets)):
        total.fill(0.0)
        for term in range(starts[t], starts[t + 1]):
            count, source = counts[term], values[sources[term]]
            for model in range(len(total)):
                total[model] += count * source[model]
        target = values[targets[t]]
        for model in range(len(total)):
            target[model] += weights[model] * total[model]


@kernel("the Wick variances")
def add_products(out: np.ndarray, v: np.ndarray, overlaps: np.ndarray, terms: np.ndarray) -> None:
    """``out[row] += count * v[first] * v[second] * overlaps[pair]`` for each row of `terms`."""
    for row, count, first, second, pair in terms:
        total, a, b, overlap = out[row], v[first], v[second], overlaps[pair]
        for model in range(len(total)):
            total[model] += count * a[model] * b[model] * overlap[model]
