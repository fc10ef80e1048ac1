"""The back end for graphs: matrices that are sparse, or differ in size.

`planner` finds `steps` with no matrix product, and `program` turns their loops into instructions
for the compiled `kernels`. `batches` shares out an ensemble, and `runner` runs one batch.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphinv._support.progress import shown_by, track
from graphinv.contraction import cpu
from graphinv.contraction.backend import Values, overflow
from graphinv.contraction.planning.contraction import Contraction
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.sparse import is_sparse
from graphinv.ensemble.sparse_stacks import as_sparse_stacks
from graphinv.errors import InputError
from graphinv.graphs import SpacesLike
from graphinv.graphs.spaces import RECTANGLE


def accepts(matrices: Matrices, names: Sequence[str]) -> bool:
    return is_sparse(matrices)


def evaluate(
    contraction: Contraction, matrices: Matrices, workers: int | None, spaces: SpacesLike | None
) -> Values:
    """The values in float64."""
    observables, usage = contraction.observables, contraction.usage
    if isinstance(matrices, list | tuple) and _are_full(matrices):
        return _shape_by_shape(contraction, matrices, workers, spaces)
    graphs = as_sparse_stacks(matrices, usage, spaces)
    from graphinv.contraction.sparse import batches  # Bad input need not wait for Numba to load.

    values = batches.connected_values(observables, graphs, workers)
    columns = np.empty((len(observables), graphs.starts[-1] if usage.free else graphs.n))
    for column, observable in zip(columns, observables, strict=True):
        with np.errstate(all="ignore"):
            column[:] = batches.multiplied(observable, values, graphs)
        if not (finite := np.isfinite(column)).all():
            place = int(finite.argmin())
            index = graphs.starts.searchsorted(place, "right") - 1 if usage.free else place
            raise overflow(observable, graphs.describe(int(index)))
    return Values(batches.arranged(columns, graphs, usage), graphs.result_shape)


def _are_full(matrices: Sequence[object]) -> bool:
    """Whether these are NumPy matrices that would take longer to make sparse than to evaluate."""
    arrays = [m for m in matrices if type(m) is np.ndarray and m.size]
    is_plain = len(arrays) == len(matrices)
    return is_plain and 2 * sum(map(np.count_nonzero, arrays)) > sum(map(np.size, arrays))


def _shape_by_shape(
    contraction: Contraction,
    matrices: Sequence[np.ndarray],
    workers: int | None,
    spaces: SpacesLike | None,
) -> Values:
    """The dense back end's values, from one call for each shape."""
    groups, rows = defaultdict(list), [np.empty(0)] * len(matrices)
    for place, matrix in enumerate(matrices):
        groups[matrix.shape].append(place)
    with track("Evaluating", len(matrices)) as advance, shown_by(None):
        for places in groups.values():
            stack = np.stack([matrices[place] for place in places])
            try:
                alike = Ensemble(stack, spaces=RECTANGLE)
                stacks = as_stacks(alike, observables=contraction.usage, spaces=spaces)
            except InputError as error:
                raise InputError(f"matrix {places[0]}: {error}") from None
            stacks = replace(stacks, positions=np.array(places))
            values = cpu.evaluate(contraction, stacks, workers, None).array
            for place, row in zip(places, values, strict=True):
                rows[place] = row
            advance(len(places))
    return Values(np.stack(rows) if len(set(map(np.shape, rows))) == 1 else rows, (len(rows),))
