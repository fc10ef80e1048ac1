"""A step of the recursion on floats, for many models at once."""

import numpy as np

from graphinv._support.jit import kernel


@kernel("the Wick sums")
def add_step(
    values: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    kinds: np.ndarray,
    factors: np.ndarray,
) -> None:
    """Carry out a `Step` on `values` (nodes, models), whose coupling is `weights` (models,)."""
    total = np.empty_like(weights)
    for t in range(len(targets)):
        total.fill(0.0)
        for term in range(starts[t], starts[t + 1]):
            factor, source = factors[kinds[term]], values[sources[term]]
            for model in range(len(total)):
                total[model] += factor * source[model]
        target = values[targets[t]]
        for model in range(len(total)):
            target[model] += weights[model] * total[model]
