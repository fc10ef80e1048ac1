"""Matrices moved as far as rounding moves them.

Values alone cannot tell a small observable from one that is zero but for rounding, as the sum of
an antisymmetric matrix is. Their response to this jitter can.
"""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from graphinv.ensemble.sparse_stacks import AnyStacks, SparseStacks

_PROBES = 8
_TEXT_PROBES = 64  # The errors of text are not overstated, and their fourth powers have long tails.
_FINEST_PRECISION = 1e-13  # of a long sum in float64
_SINGLE = float(np.finfo(np.float32).eps)


def with_rounding(
    measure: Callable[..., np.ndarray], stacks: AnyStacks
) -> tuple[np.ndarray, np.ndarray]:
    """A row of values for each matrix, and how a few rows change under fresh rounding errors."""
    values, random = np.atleast_2d(measure(stacks)), np.random.default_rng(0)
    if isinstance(stacks, SparseStacks):
        rows = np.linspace(0, stacks.n - 1, min(_PROBES, stacks.n), dtype=int)
        graphs = deepcopy(stacks.take(rows))
        for weights in (array.blocks.data for array in graphs.values()):
            epsilon = _SINGLE if (weights == weights.astype(np.float32)).all() else 0
            # Whole numbers are exact.
            np.copyto(weights, _jitter(weights, epsilon, 0, random), where=weights % 1 != 0)
        return values, measure(graphs) - values[rows]
    count = np.clip(stacks.chunk_size, _PROBES, _TEXT_PROBES) if stacks.resolution else _PROBES
    rows = np.linspace(0, stacks.n - 1, count, dtype=int)
    sample = stacks.take(rows)
    sample.sources = tuple(
        _jitter(np.asarray(source[:], float), stacks.epsilon, resolution, random)
        for source, resolution in zip(sample.sources, sample.resolutions, strict=True)
    )
    return values, measure(sample) - values[rows]


def _jitter(
    array: np.ndarray, epsilon: float, resolution: float, random: np.random.Generator
) -> np.ndarray:
    stored = max(epsilon, _FINEST_PRECISION)
    errors = random.normal(0, stored / 4, array.shape)
    # Normalising a row, a column or a whole matrix gives all its entries the same error.
    for axes in [*range(1, array.ndim), tuple(range(1, array.ndim))]:
        errors += random.normal(0, min(stored, _SINGLE) / 4, errors.sum(axes, keepdims=True).shape)
    if resolution:  # Entries such as 0 and 0.1 vary by only their last digit, and that is real.
        resolution = min(resolution, np.sqrt(array.var(axis=0).mean()) / 3)
    last_digit = resolution * random.uniform(-0.5, 0.5, array.shape)
    return array * (1 + errors) + last_digit * (array != 0)
