"""What `Plan` asks of a back end, and the checks that all of them share."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

import numpy as np

from graphinv._support.messages import size_text
from graphinv.contraction.planning.contraction import Contraction, DensePlan, Shapes
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.sources import Array
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError, LimitError
from graphinv.graphs import Quantity, SpacesLike
from graphinv.graphs.spaces import Shape

MAX_FLOPS = 10**15


class Values(NamedTuple):
    """The values of k graphs on n matrices, in the back end's own kind of array."""

    array: Array | list[Array]
    """(n, k), or with a free index (n, k, length), or n arrays (k, length) if lengths differ."""
    leading_shape: tuple[int, ...]
    """The caller's axes that n stands for: none for one matrix, and (n,) for an ensemble."""


class Backend(Protocol):
    """A module that gets the steps that suit its costs, and runs them."""

    def accepts(self, matrices: Matrices, names: Sequence[str]) -> bool:
        """Whether the arrays so named are of this back end's kind. Nothing is read or imported."""

    def evaluate(
        self,
        contraction: Contraction,
        matrices: Matrices,
        workers: int | None,
        spaces: SpacesLike | None,
    ) -> Values:
        """Check the matrices, and evaluate the graphs on them."""


def arrays_in(matrices: Matrices, names: Sequence[str]) -> list[Array]:
    """What the caller gave for the names that are used."""
    if type(matrices) is not np.ndarray and isinstance(matrices, Mapping):
        return [matrices[name] for name in names or matrices if name in matrices]
    return [matrices]


def enter(contraction: Contraction, matrices: Matrices, spaces: SpacesLike | None) -> Stacks:
    """The arrays that a contraction uses, checked against its graphs."""
    arrays = arrays_in(matrices, contraction.names)
    bare = [array for array in arrays if type(array) is np.ndarray]
    if not 0 < len(bare) == len(contraction.names) or not isinstance(spaces, str | None):
        return _checked(contraction, matrices, spaces)
    kinds = tuple([(array.shape, array.dtype) for array in bare])
    holding, shapes = _checked_once(contraction, kinds, matrices is not arrays[0], spaces)
    return holding(sources=tuple(map(np.ndarray.reshape, bare, shapes)))


def _checked(contraction: Contraction, matrices: Matrices, spaces: SpacesLike | None) -> Stacks:
    names = contraction.names or None
    return as_stacks(matrices, names, observables=contraction.usage, spaces=spaces)


@lru_cache(maxsize=32)
def _checked_once(
    contraction: Contraction,
    kinds: tuple[tuple[Shape, np.dtype], ...],
    is_named: bool,
    spaces: str | None,
) -> tuple[Callable[..., Stacks], list[Shape]]:
    """The entrance looks only at a bare array's shape and type, yet it outlasts a small call."""
    stand_ins = [np.broadcast_to(np.zeros((), dtype), shape) for shape, dtype in kinds]
    named = dict(zip(contraction.names, stand_ins, strict=True))
    stacks = _checked(contraction, named if is_named else stand_ins[0], spaces)
    return partial(Stacks, **vars(stacks)), [source.shape for source in stacks.sources]


def describe_shapes(shapes: Shapes) -> str:
    """How a message opens that depends on the size of the arrays."""
    return "at size " + " and ".join(map(size_text, dict.fromkeys(shapes)))


def require_affordable(plan: DensePlan) -> None:
    """Refuse a plan that takes too many operations for each matrix."""
    if plan.flops > MAX_FLOPS:
        raise LimitError(
            f"{describe_shapes(plan.shapes)} these observables take {plan.flops:.1e} operations a "
            f"matrix, and the limit is {MAX_FLOPS:.0e}; leave out the most densely connected graphs"
        )


def require_finite(
    contraction: Contraction,
    values: np.ndarray,
    stacks: Stacks,
    start: int,
    arrays: Sequence[Array],
) -> None:
    """Name the first entry or value that is not finite, in a chunk of `stacks` from `start` on."""
    stacks.require_finite(start, arrays)
    if not np.isfinite(values).all():
        row, column, *_ = np.argwhere(~np.isfinite(values))[0]
        raise overflow(contraction.observables[column], stacks.describe(start + row), values.dtype)


def overflow(observable: Quantity, matrix: str, dtype: object = "float64") -> InputError:
    """The error for a value too large for its type, on the matrix so described."""
    return InputError(f"{observable!s:.60} overflows {dtype} on {matrix}; scale the matrices down")
