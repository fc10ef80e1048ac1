"""The engine's sums on floats, which have models or primes on their last axis.

`moduli` is None for models. For residues it has the primes and their inverses, as two rows.
"""

import numba
import numpy as np

from graphinv._support.jit import kernel

_PURPOSE = "the Wick sums"


@numba.njit(forceinline=True)
def _reduced(value: float, moduli: np.ndarray | None, k: int) -> float:
    if moduli is None:
        return value
    return value - moduli[0, k] * np.rint(value * moduli[1, k])


@kernel(_PURPOSE)
def add_step(
    values: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    counts: np.ndarray,
    moduli: np.ndarray | None,
) -> None:
    """Carry out a `Step` on `values`, whose coupling times its sizes is `weights`."""
    total = np.zeros_like(weights)
    for t in range(len(targets)):
        for term in range(starts[t], starts[t + 1]):
            count, source = counts[term], sources[term]
            for k in range(len(total)):
                total[k] += count * values[source, k]
        target = targets[t]
        for k in range(len(total)):
            added = weights[k] * _reduced(total[k], moduli, k)
            values[target, k] = _reduced(values[target, k] + added, moduli, k)
            total[k] = 0


@kernel(_PURPOSE)
def add_products(
    out: np.ndarray,
    v: np.ndarray,
    overlaps: np.ndarray,
    terms: np.ndarray,
    moduli: np.ndarray | None,
) -> None:
    """``out[row] += count * v[first] * v[second] * overlaps[pair]`` for each row of `terms`."""
    for row, count, first, second, pair in terms:
        for k in range(v.shape[1]):
            both = _reduced(v[first, k] * v[second, k], moduli, k)
            out[row, k] = _reduced(out[row, k] + count * both * overlaps[pair, k], moduli, k)
