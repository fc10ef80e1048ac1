"""Named arrays with their spaces and sizes, and the irreducible blocks that these give."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from numbers import Integral

import numpy as np

import graphinv as gi
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import Observable, Spaces, size_symbol
from graphinv.graphs.spaces import DEFAULT_SPACE
from wick.model.families import GENERAL, Block, Names, blocks_of

Sizes = int | Mapping[str, int]
"""The size of the one space, or of each by name."""


def sizes_of(spaces: Spaces, D: Sizes) -> dict[str, int]:
    """By space, from sizes as users give them."""
    given = D if isinstance(D, Mapping) else {spaces.spaces[0]: D}
    sizes = {DEFAULT_SPACE if space == "D" else space: size for space, size in given.items()}
    whole = all(isinstance(size, Integral) and size > 0 for size in sizes.values())
    if not whole or sizes.keys() != set(spaces.spaces):
        example = {space or "D": 10 for space in spaces.spaces} if spaces.spaces[1:] else 10
        raise InputError(f"got D={D!r}; give the size of each space, as in D={example}")
    return {space: int(sizes[space]) for space in spaces.spaces}


@dataclass(frozen=True)
class Layout:
    """What a model is a model of. Its blocks are those of the general family."""

    spaces: Spaces
    sizes: Mapping[str, int]

    def __post_init__(self) -> None:
        if max(self.sizes.values()) < 2:
            raise InputError("D must be at least 2, or there is no model; got 1")

    def __hash__(self) -> int:
        return hash((self.spaces, frozenset(self.sizes.items())))

    @classmethod
    def of(cls, stacks: Stacks) -> "Layout":
        spaces = stacks.spaces.only(stacks.names)
        return cls(spaces, sizes_of(spaces, stacks.sizes))

    def __str__(self) -> str:
        arrays = ", ".join(self.names) if self.spaces.is_default else self.spaces
        sizes = (f"{size_symbol(space)} = {size}" for space, size in self.sizes.items())
        return f"{arrays} at {', '.join(sizes)}"

    @cached_property
    def names(self) -> Names:
        return tuple(self.spaces)

    @cached_property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        return tuple(self.spaces.shapes(self.sizes).values())

    @property
    def entries(self) -> int:
        """Of all the arrays together."""
        return sum(map(prod, self.shapes))

    @property
    def low(self) -> list[Observable]:
        """The linear and quadratic observables."""
        return list(gi.observables(max_degree=2, spaces=self.spaces))

    @property
    def blocks(self) -> dict[str, Block]:
        return blocks_of(GENERAL, self.spaces)

    @cached_property
    def owners(self) -> dict[str, np.ndarray]:
        """For each row of each block, the place of its array among the names."""
        return {
            name: np.array([self.names.index(row.array) for row in block.rows])
            for name, block in self.blocks.items()
        }

    @cached_property
    def dimensions(self) -> dict[str, int]:
        """Of each block's representation, which is 0 in spaces too small to have it."""
        return {name: self._dimension(block) for name, block in self.blocks.items()}

    def by_array(self, rows: Mapping[str, np.ndarray]) -> np.ndarray:
        """Sum numbers (..., rows) of some blocks, times their dimensions, as (..., arrays)."""
        places = np.eye(len(self.names))
        return np.sum([rows[b] @ places[self.owners[b]] * self.dimensions[b] for b in rows], axis=0)

    def _dimension(self, block: Block) -> int:
        standard = [self.sizes[space] - 1 for space in block.spaces]
        if block.kind == "X2":
            return max((standard[0] + 1) * (standard[0] - 2) // 2, 0)
        if block.kind == "X3":
            return standard[0] * (standard[0] - 1) // 2
        return prod(standard)
