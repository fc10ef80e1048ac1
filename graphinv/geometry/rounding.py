"""Matrices moved as far as rounding moves them.

Values alone cannot tell a small observable from one that is zero but for rounding, as the sum of
an antisymmetric matrix is. Their response to this jitter can.
"""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import TypeVar

import numpy as np

from graphinv.ensemble.sparse_stacks import AnyStacks, SparseStacks

_PROBES, _TEXT_PROBES, _PROBED_ENTRIES = 8, 64, 1 << 22
_FINEST_PRECISION = 1e-13  # of a long sum in float64

Kind = TypeVar("Kind", bound=AnyStacks)


def with_rounding(
    measure: Callable[[Kind], np.ndarray], stacks: Kind
) -> tuple[np.ndarray, np.ndarray]:
    """A row of values for each matrix, and how a few rows change under fresh rounding errors."""
    count = _PROBES
    if isinstance(stacks, SparseStacks):
        count = min(count, stacks.n)
    elif stacks.resolution:
        # These errors are not overstated, and their fourth powers have long tails.
        count = np.clip(_PROBED_ENTRIES // sum(map(prod, stacks.shapes)), count, _TEXT_PROBES)
    values, rows = np.atleast_2d(measure(stacks)), np.linspace(0, stacks.n - 1, count).astype(int)
    return values, measure(_jittered(stacks.take(rows))) - values[rows]


def _jittered(stacks: Kind) -> Kind:
    """A copy of a few matrices, with fresh errors of the size that their storage allows."""
    random = np.random.default_rng(0)
    if isinstance(stacks, SparseStacks):
        arrays = {name: graphs.holding(graphs.blocks.copy()) for name, graphs in stacks.items()}
        for weights in (graphs.blocks.data for graphs in arrays.values()):
            stored = np.float32 if (weights == weights.astype(np.float32)).all() else np.float64
            moved = _jitter(weights, float(np.finfo(stored).eps), 0, random)
            weights[:] = np.where(weights % 1, moved, weights)  # Whole numbers are exact.
        return replace(stacks, arrays=arrays)
    whole = map(np.concatenate, zip(*(arrays for _, arrays in stacks.chunks()), strict=True))
    pairs = zip(whole, stacks.resolutions, strict=True)
    return replace(stacks, sources=tuple(_jitter(a, stacks.epsilon, r, random) for a, r in pairs))


def _jitter(
    array: np.ndarray, epsilon: float, resolution: float, random: np.random.Generator
) -> np.ndarray:
    stored = max(epsilon, _FINEST_PRECISION)
    computed = min(stored, float(np.finfo(np.float32).eps))
    errors = random.normal(0, stored / 4, array.shape)
    # Normalising a row, a column or a whole matrix gives all its entries the same error.
    for axes in [*range(1, array.ndim), tuple(range(1, array.ndim))]:
        errors += random.normal(0, computed / 4, array.sum(axes, keepdims=True).shape)
    if resolution:  # Entries such as 0 and 0.1 vary by only their last digit, and that is real.
        resolution = min(resolution, np.sqrt(array.var(axis=0).mean()) / 3)
    last_digit = resolution * random.uniform(-0.5, 0.5, array.shape)
    return array * (1 + errors) + last_digit * (array != 0)
