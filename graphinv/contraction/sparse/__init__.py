"""The back end for graphs: matrices that are sparse, or differ in size.

`planner` finds `steps` with no matrix product, and `program` turns their loops into instructions
for the compiled `kernels`. `batches` shares out an ensemble, and `runner` runs one batch.
"""

from collections.abc import Sequence

import numpy as np

from graphinv.contraction.backend import Values
from graphinv.contraction.limits import overflow
from graphinv.contraction.planning.contraction import Contraction
from graphinv.ensemble.sparse import is_sparse
from graphinv.ensemble.sparse_stacks import as_sparse_stacks
from graphinv.ensemble.stacks import Matrices
from graphinv.graphs import Spaces, SpacesLike


def accepts(matrices: Matrices, names: Sequence[str]) -> bool:
    return is_sparse(matrices)


def evaluate(
    contraction: Contraction, matrices: Matrices, workers: int | None, spaces: SpacesLike | None
) -> Values:
    """The values in float64."""
    observables, usage = contraction.observables, contraction.usage
    if spaces is not None:
        Spaces(spaces).check(usage)
    graphs = as_sparse_stacks(matrices, usage)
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
    return Values(batches.arranged(columns, graphs, usage), () if graphs.single else (graphs.n,))
