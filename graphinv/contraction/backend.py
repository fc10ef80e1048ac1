"""What `Plan` asks of a back end."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from graphinv.contraction.planning.contraction import Contraction
from graphinv.ensemble.sources import Array
from graphinv.ensemble.stacks import Matrices, Stacks, as_stacks
from graphinv.graphs import SpacesLike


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
    if not isinstance(matrices, Mapping):
        return [matrices]
    return [matrices[name] for name in names or matrices if name in matrices]


def enter(contraction: Contraction, matrices: Matrices, spaces: SpacesLike | None) -> Stacks:
    """The arrays that a contraction uses, checked against its graphs."""
    names = contraction.names or None
    return as_stacks(matrices, names, observables=contraction.usage, spaces=spaces)
