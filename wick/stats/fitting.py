"""The method of moments: project each array on the irreducible blocks, and average."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphinv._support.threads import blas_threads
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import SpacesLike
from wick.model.blocks import (
    ROUNDING,
    Blocks,
    family_values,
    floor_vector,
    rounding_floors,
    squared_norms,
    without_rounding,
)
from wick.model.families import GENERAL, family_named
from wick.model.gaussian import GaussianModel
from wick.model.irreducibles import Moments
from wick.model.layout import Layout
from wick.model.parameters import projection
from wick.stats.grouping import groups_of
from wick.stats.labelling import Labelling
from wick.stats.reading import LARGEST_SQUARE, Reader

_CHUNK_ENTRIES = 1 << 20
_MARGINS = 64  # Small matrices need as much room for their row and column sums as for themselves.
_LEAST_SQUARE = 1e-260  # Below it, the variance of rounding is too small for float64.


def fit(
    matrices: Matrices,
    *,
    family: str | None = "general",
    by: Labelling | None = None,
    spaces: SpacesLike | None = None,
    workers: int | None = None,
) -> Any:
    """The model whose linear and quadratic moments are those of the matrices.

    Args:
        matrices: (n, D, D), one matrix, an ensemble, or a mapping from names to those. They may
            be arrays of PyTorch, JAX or CuPy, which are read on their device.
        family: "general", "symmetric", "correlation", "five" or "iid".
        by: Leading axes or labels that split the matrices into groups; see `gaussianity`.
        spaces: Which axes are permuted together, as in ``"A(hidden,in) b(hidden)"``.
        workers: The number of threads, which does not change the result.

    Returns:
        A `GaussianModel`, or with `by` a dict of one for each group.

    Examples:
        >>> fit([[1, 2], [3, 6]], family="iid").parameters["mean"]
        3.0
    """
    groups = groups_of(matrices, by, spaces=spaces)
    models = {(*g.key.values(),): fit_stacks(g.stacks, family, workers).model for g in groups}
    if not groups[0].key:
        return models[()]
    return {key[0] if len(key) == 1 else key: model for key, model in models.items()}


class Fit(NamedTuple):
    """A model, what rounding could add to each general parameter, and the general fit."""

    model: GaussianModel
    rounding: np.ndarray
    moments: Blocks


def fit_stacks(stacks: Stacks, family: str | None, workers: int | None = None) -> Fit:
    kind, layout = family_named(family), Layout.of(stacks)
    size = None if stacks.accelerated else _CHUNK_ENTRIES // (layout.entries + _MARGINS) + 1
    read = Reader.of(stacks, kind.name)
    measure = partial(_measure, layout, read)
    with blas_threads(1):
        found = stacks.reduce(
            measure, Moments.merge, "Fitting", size, workers=workers, on_device=True
        )
    blocks = found.blocks()
    tiny = np.flatnonzero(squared_norms(blocks, layout) < _LEAST_SQUARE)
    if len(tiny) and stacks.reduce(lambda chunk: any(read(chunk)[x].any() for x in tiny), max):
        raise InputError("the squares of the entries underflow float64; rescale the matrices")
    floors = rounding_floors(blocks, layout, stacks.epsilon, stacks.resolutions)
    blocks = without_rounding(blocks, floors)
    values = family_values(blocks, kind, layout)
    # A family's variance is a sum of general ones, and is 0 if they cancel.
    variances = blocks._replace(mean=0 * blocks.mean).vector()
    values[abs(values) < ROUNDING * abs(projection(kind, GENERAL, layout)) @ abs(variances)] = 0
    model = GaussianModel.from_values(values, kind, layout, stacks.n)
    return Fit(model, floor_vector(floors), blocks)


def _measure(layout: Layout, read: Reader, chunk: Stacks) -> Moments:
    with np.errstate(over="ignore", invalid="ignore"):
        moments = Moments.of(layout, read.admitted(chunk))
        squares = sum(map(np.trace, moments.sums.values())) + moments.mean @ moments.mean
    if not squares < LARGEST_SQUARE:
        read(chunk)  # Only now is it worth a pass to find the matrix at fault.
    return moments
