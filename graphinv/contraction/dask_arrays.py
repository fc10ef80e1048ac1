"""Evaluation as a Dask graph."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from graphinv._support.progress import track
from graphinv.ensemble.dask_stacks import block_tasks, joined_blocks
from graphinv.ensemble.sources import is_dask
from graphinv.ensemble.stacks import Stacks, as_stacks


def _evaluate(plan: Any, workers: int | None, stacks: Stacks) -> np.ndarray:
    return plan(stacks, workers).reshape(stacks.n, len(plan.observables))


def evaluate_lazily(plan: Any, matrices: Any, workers: int | None) -> Any:
    """The (n, k) values: a lazy array for Dask arrays, and NumPy's for an ensemble on Dask.

    Dask runs many tasks at once, so each has one thread unless `workers` gives it more.
    """
    stacks = as_stacks(matrices, plan.names or None)
    tasks, sizes = block_tasks(stacks, partial(_evaluate, plan, workers or 1))
    values = joined_blocks(tasks, sizes, (len(plan.observables),), np.float64)
    given = matrices.values() if isinstance(matrices, Mapping) else [matrices]
    if not any(map(is_dask, given)):
        with track("Evaluating on the workers"):
            values = values.compute()
    return values[0] if stacks.single else values
