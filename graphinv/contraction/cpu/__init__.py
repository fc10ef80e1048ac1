"""The back end for NumPy's numbers: compiled kernels, on threads.

`schedule` orders steps into `instructions`, `tape` gives their values a place, and `runner` feeds
matrices to a `machine` for each thread, which calls the compiled `interpreter`.
"""

from collections.abc import Sequence

from graphinv.contraction.backend import Values, enter
from graphinv.contraction.planning.contraction import Contraction
from graphinv.ensemble.entrance import Matrices
from graphinv.graphs import SpacesLike


def accepts(matrices: Matrices, names: Sequence[str]) -> bool:
    """Anything: what cannot be read as numbers, the entrance explains."""
    return True


def evaluate(
    contraction: Contraction, matrices: Matrices, workers: int | None, spaces: SpacesLike | None
) -> Values:
    """The values in float64."""
    stacks = enter(contraction, matrices, spaces)
    from graphinv.contraction.cpu.runner import run  # Bad input need not wait for Numba to load.

    return Values(run(contraction, stacks, workers), stacks.result_shape)
