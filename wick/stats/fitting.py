"""The method of moments: project each array on the irreducible blocks, and average."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphinv._support.threads import blas_threads
from graphinv.ensemble.devices import DeviceArray as Array
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import SpacesLike
from wick.model.admission import LARGEST_SQUARE, require_moderate, symmetrised, without_diagonals
from wick.model.blocks import ROUNDING, Blocks, rounding, squared_norms, without_rounding
from wick.model.families import Family, family_named
from wick.model.gaussian import GaussianModel
from wick.model.layout import Layout
from wick.model.moments import moments
from wick.model.parametrisation import parametrisation
from wick.stats.grouping import groups_of
from wick.stats.labelling import Labelling

_CHUNK_ENTRIES = 1 << 21
_MARGINS = 192  # Small matrices need more room for their row and column sums than for themselves.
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
    kind, groups = family_named(family), groups_of(matrices, by, spaces=spaces)
    models = {tuple(g.key.values()): fit_stacks(g.stacks, kind, workers).model for g in groups}
    if not groups[0].key:
        return models[()]
    return {key[0] if len(key) == 1 else key: model for key, model in models.items()}


class Fit(NamedTuple):
    """A family's model, and the general one."""

    model: GaussianModel
    moments: Blocks


def fit_stacks(stacks: Stacks, family: Family, workers: int | None = None) -> Fit:
    """Later passes over these stacks may rely on this one to have checked their entries."""
    layout = Layout.of(stacks)
    own = parametrisation(family, layout)
    corners = [first.flat[0] for first in next(stacks.chunks(1))[1]] if family.symmetric else []

    def read(chunk: Stacks) -> Sequence[Array]:
        return symmetrised(chunk, family, corners) if family.symmetric else chunk.sources

    def measure(chunk: Stacks) -> tuple[int, Blocks]:
        with np.errstate(over="ignore", invalid="ignore"):
            found = moments(layout, read(chunk))
            squares = sum(map(np.trace, found.covariances.values())) + found.mean @ found.mean
        if not squares < LARGEST_SQUARE:  # Only now is it worth a pass to name a matrix.
            require_moderate(chunk, without_diagonals(family, chunk.sources))
        return chunk.n, found

    copies = 3 if family.symmetric else 1  # Of a chunk, which should stay in the cache.
    room = copies * layout.entries + _MARGINS
    size = None if stacks.accelerated else _CHUNK_ENTRIES // room + 1
    with blas_threads(1), np.errstate(over="ignore", invalid="ignore"):
        _, found = stacks.reduce(measure, _merged, "Fitting", size, workers=workers, on_device=True)
        norms = squared_norms(found, layout)
    if not norms.sum() < LARGEST_SQUARE:
        raise InputError("the squares of the entries overflow float64; rescale the matrices")
    tiny = np.flatnonzero(norms < _LEAST_SQUARE).tolist()
    if len(tiny) > 0 and stacks.reduce(lambda chunk: any(read(chunk)[x].any() for x in tiny), max):
        raise InputError("the squares of the entries underflow float64; rescale the matrices")
    found = without_rounding(found, rounding(found, layout, stacks))
    values = own.fitted(found)
    # A family's variance is a sum of general ones, and is 0 if they cancel.
    variances = found._replace(mean=0 * found.mean).vector()
    values[abs(values) < ROUNDING * abs(own.from_general) @ abs(variances)] = 0
    return Fit(GaussianModel.from_values(values, own, stacks.n), found)


def _merged(first: tuple[int, Blocks], second: tuple[int, Blocks]) -> tuple[int, Blocks]:
    """The number of matrices and their moments, from those of two parts."""
    (m, (mean, ours)), (n, (other, theirs)) = first, second
    share, step = n / (m + n), other - mean
    blocks = {name: (1 - share) * ours[name] + share * theirs[name] for name in ours}
    blocks["X0"] += share * (1 - share) * np.outer(step, step)
    return m + n, Blocks(mean + share * step, blocks)
