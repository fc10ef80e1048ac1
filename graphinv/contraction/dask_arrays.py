"""The back end for Dask: a task for each block of matrices, which runs the compiled kernels."""

import sys
from collections.abc import Sequence
from functools import partial

import numpy as np

from graphinv._support.progress import track
from graphinv.contraction import cpu
from graphinv.contraction.backend import Values, arrays_in, enter
from graphinv.contraction.planning.contraction import Contraction, dense_plan
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sources import Array, is_dask
from graphinv.ensemble.stacks import Stacks
from graphinv.graphs import SpacesLike


def accepts(matrices: Matrices, names: Sequence[str]) -> bool:
    """Dask arrays, and ensembles whose matrices are in one."""
    return "dask.array" in sys.modules and any(map(_is_distributed, arrays_in(matrices, names)))


def _is_distributed(given: Matrices) -> bool:
    if isinstance(given, Stacks):
        return given.distributed
    return is_dask(given.source if isinstance(given, Ensemble) else given)


def evaluate(
    contraction: Contraction, matrices: Matrices, workers: int | None, spaces: SpacesLike | None
) -> Values:
    """A lazy array for Dask arrays, and NumPy's for an ensemble on Dask.

    Dask runs many tasks at once, so each has one thread unless `workers` gives it more.
    """
    from graphinv.ensemble.dask_stacks import block_tasks, joined_blocks

    stacks = enter(contraction, matrices, spaces)
    shape = dense_plan(contraction, stacks.shapes).result_shape
    job = partial(_evaluate_block, contraction, 1 if workers is None else workers)
    tasks, counts = block_tasks(stacks, job)
    values = joined_blocks(tasks, counts, shape, np.float64)
    if not any(map(is_dask, arrays_in(matrices, contraction.names))):
        with track("Evaluating on the workers"):
            values = values.compute()
    return Values(values, stacks.result_shape)


def _evaluate_block(contraction: Contraction, workers: int, block: Stacks) -> Array:
    return cpu.evaluate(contraction, block, workers, None).array
