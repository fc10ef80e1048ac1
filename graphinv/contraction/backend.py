"""What `Plan` asks of a back end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

import numpy as np

from graphinv.contraction.planning.contraction import Contraction
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.sources import Array
from graphinv.ensemble.stacks import Stacks
from graphinv.graphs import SpacesLike
from graphinv.graphs.spaces import Shape


class Values(NamedTuple):
    """The values of k graphs on n matrices, in the back end's own kind of array."""

    array: Array | list[Array]
    """(n, k), or with a free index (n, k, length), or n arrays (k, length) if lengths differ."""
    leading_shape: tuple[int, ...]
    """The caller's axes that n stands for: none for one matrix, and (n,) for an ensemble."""

    @classmethod
    def of(cls, array: Array, stacks: Stacks) -> "Values":
        return cls(array, stacks.result_shape)


class Backend(Protocol):
    """A module that runs steps. It gets them from the contraction, by stating their costs."""

    def accepts(self, matrices: Matrices, names: Sequence[str], /) -> bool:
        """Whether the arrays so named are of this back end's kind. Nothing is read or imported."""

    def evaluate(
        self,
        contraction: Contraction,
        matrices: Matrices,
        workers: int | None,
        spaces: SpacesLike | None,
        /,
    ) -> Values:
        """Check the matrices, and evaluate the graphs on them."""


def arrays_in(matrices: Matrices, names: Sequence[str]) -> list[Matrices]:
    """What the caller gave for the names that are used."""
    if type(matrices) is not np.ndarray and isinstance(matrices, Mapping):
        return [matrices[name] for name in names or matrices if name in matrices]
    return [matrices]


def enter(contraction: Contraction, matrices: Matrices, spaces: SpacesLike | None) -> Stacks:
    """The arrays that a contraction uses, checked against its graphs."""
    arrays = arrays_in(matrices, contraction.names)
    bare = [array for array in arrays if type(array) is np.ndarray]
    is_bare = 0 < len(bare) == len(contraction.names)
    if not is_bare or not (spaces is None or type(spaces) is str):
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
    known = {field.name: getattr(stacks, field.name) for field in fields(stacks)}
    return partial(Stacks, **known), [source.shape for source in stacks.sources]
