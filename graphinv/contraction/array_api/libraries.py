"""What the array API leaves open: types, loops and compilation. The base runs eagerly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from graphinv.contraction.array_api.operations import Array, Frame, Routine

CACHED_ENTRIES = 1 << 19
ACCELERATOR_ENTRIES = 1 << 25


@dataclass(frozen=True)
class Library:
    """An array library, with the type that it computes in and the device that it stays on."""

    dtype: Any
    device: Any = None

    @property
    def block_entries(self) -> int:
        """The size of array that hides the cost of a call and still wastes no memory."""
        return CACHED_ENTRIES

    def block_size(self, entries: int, count: int) -> int:
        """How many of `count` items, with so many entries each, to take at a time."""
        blocks = -(-count // max(self.block_entries // entries, 1))
        return -(-count // blocks)

    def run(self, routine: Routine, stacks: Sequence[Array]) -> Array:
        """The (n, k) values on one (n, D, D) stack for each matrix name."""
        n, D, _ = stacks[0].shape
        size = self.block_size(routine.entries(D), n)
        chunks = zip(*[self.split(stack, size) for stack in stacks], strict=True)
        return array_namespace(*stacks).concat([self.run_whole(routine, *c) for c in chunks])

    def run_whole(self, routine: Routine, *stacks: Array) -> Array:
        """Like `run`, in one piece."""
        n, D, _ = stacks[0].shape
        return routine(Frame(self, array_namespace(*stacks), (n,), D), *stacks).mT

    def split(self, stack: Array, size: int) -> Sequence[Array]:
        """The chunks of a stack."""
        return [stack[start : start + size] for start in range(0, stack.shape[0], size)]

    def over_indices(
        self, block: Callable[..., Array], D: int, size: int, arguments: Sequence[Array]
    ) -> Array:
        """``block(index, *arguments)`` for `size` indices at a time, joined on the last axis."""
        indices = self.split(np.arange(D), size)
        return np.concat([block(index, *arguments) for index in indices], axis=-1)
