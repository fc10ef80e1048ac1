"""The executor: array operations, each of which does a batch of a plan's steps.

A matrix is (..., rows, columns). A bundle of k vectors is (..., k, length), and numbers are vectors
of length 1. The dots are the stack axis and, in front of it, one axis for each loop that is open.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from graphinv.contraction.planning.steps import Sizes, Step, operands_first
from graphinv.ensemble.devices import DeviceArray as Array

CACHED_ENTRIES = 1 << 19
ACCELERATOR_ENTRIES = 1 << 25

Index = slice | Array
Block = Callable[..., Array]
"""``block(index, count, *arguments)``: the turns of a loop for `count` values of its index."""


@dataclass(frozen=True)
class Library:
    """What the array API leaves open: gathers, loops and compilation. The base runs eagerly."""

    xp: ModuleType
    dtype: Any
    device: Any = None
    accelerated: bool = False
    stepwise: bool = False
    """Whether calls cost nothing beside arithmetic, as for a compiler or for exact entries."""

    def convert(self, stack: Array) -> Array:
        """An array of this library or of NumPy, in the type and on the device of the run."""
        return self.xp.asarray(stack, dtype=self.dtype)

    def readable(self, array: Array) -> bool:
        """Whether looking at the numbers stalls no device and disturbs no transformation."""
        return not self.accelerated

    def block_size(self, entries: int, count: int) -> int:
        """How many of `count` items to take at a time, to hide a call and waste no memory."""
        most = ACCELERATOR_ENTRIES if self.accelerated else CACHED_ENTRIES
        blocks = -(-count // max(most // entries, 1))
        return -(-count // blocks)

    def run(self, routine: Routine, sizes: Sizes, *stacks: Array) -> Array:
        """The (n, k, length) bundle of results, from one stack for each name."""
        size = self.block_size(routine.entries(sizes), stacks[0].shape[0])
        chunks = zip(*[self.split(stack, size) for stack in stacks], strict=True)
        parts = [self.run_whole(routine, sizes, *chunk) for chunk in chunks]
        return self.xp.concat(parts) if len(parts) > 1 else parts[0]

    def run_whole(self, routine: Routine, sizes: Sizes, *stacks: Array) -> Array:
        """Like `run`, in one piece."""
        arguments = [stack[:, None] if stack.ndim == 2 else stack for stack in stacks]
        return routine(Frame(self, sizes, (stacks[0].shape[0],)), *arguments)

    def split(self, stack: Array, size: int) -> Sequence[Array]:
        """The chunks of a stack."""
        return [stack[start : start + size] for start in range(0, stack.shape[0], size)]

    def pick(self, bundle: Array, places: bytes) -> Array:
        """The vectors at `places`, which are int32. Bytes make a cheap key for a device's copy."""
        return bundle[..., np.frombuffer(places, np.int32), :]

    def over_indices(self, block: Block, length: int, size: int, *arguments: Array) -> Array:
        """`block` for `size` indices at a time, joined on the last axis."""
        spans = [(start, min(start + size, length)) for start in range(0, length, size)]
        parts = [block(slice(start, stop), stop - start, *arguments) for start, stop in spans]
        return self.xp.concat(parts, axis=-1)


@dataclass(slots=True)
class Frame:
    """What the operations of one run of a routine share."""

    library: Library
    sizes: Sizes
    leading: tuple[int, ...]
    index: Index = None
    """The values that the innermost loop's index takes in this run."""


@dataclass(eq=False)
class Operation(Step):
    """``function(frame, *details, *operands)``. One without a function is an argument."""

    function: Callable[..., Array] | None = None
    details: tuple[object, ...] = ()


class Routine:
    """The operations behind a bundle, in an order that frees arrays early.

    `arrays` has the width and the axes of each array that it makes.
    """

    def __init__(
        self,
        arguments: Sequence[Operation],
        result: Operation,
        arrays: Collection[tuple[int, tuple[int, ...]]],
    ) -> None:
        self._arguments, self._result, self._arrays = arguments, result, arrays
        ordered = [step for step in operands_first([result]) if isinstance(step, Operation)]
        last_reader = {source: reader for reader in ordered for source in reader.operands}
        self.code = [
            (each, each.function, {s for s in each.operands if last_reader[s] is each})
            for each in ordered
            if each.function
        ]

    def entries(self, sizes: Sizes) -> int:
        """The size of the largest array, for each matrix of the stack."""
        return max(math.prod([sizes[a] for a in axes], start=k) for k, axes in self._arrays)

    def __call__(self, frame: Frame, *arguments: Array) -> Array:
        values: dict[Step, Array] = dict(zip(self._arguments, arguments, strict=True))
        for operation, function, finished in self.code:
            sources = [values[source] for source in operation.operands]
            values[operation] = function(frame, *operation.details, *sources)
            for source in finished:
                del values[source]
        return values[self._result]


def join(frame: Frame, *bundles: Array) -> Array:
    return frame.library.xp.concat(bundles, axis=-2)


def pick(frame: Frame, places: bytes, bundle: Array) -> Array:
    return frame.library.pick(bundle, places)


def cut(frame: Frame, start: int, stop: int, bundle: Array) -> Array:
    return bundle[..., start:stop, :]


def spread(frame: Frame, bundle: Array) -> Array:
    """A bundle from outside a loop, repeated for each value of its index."""
    return frame.library.xp.broadcast_to(bundle, (*frame.leading, *bundle.shape[-2:]))


def ones(frame: Frame, axis: int) -> Array:
    library, shape = frame.library, (*frame.leading, 1, frame.sizes[axis])
    return library.xp.ones(shape, dtype=library.dtype, device=library.device)


def transpose(frame: Frame, matrix: Array) -> Array:
    return matrix.mT


def multiply(frame: Frame, left: Array, right: Array) -> Array:
    return left * right


def matmul(frame: Frame, left: Array, right: Array) -> Array:
    if left.ndim > right.ndim and left.shape[-2] < left.shape[0]:
        # The loop's index becomes the row, so that a matrix from outside is not copied each turn.
        return (left.swapaxes(0, -2) @ right).swapaxes(0, -2)
    return left @ right


def diagonal(frame: Frame, matrix: Array) -> Array:
    return matrix.diagonal(0, -2, -1)[..., None, :]


def sum_along(frame: Frame, axes: int | tuple[int, int], array: Array) -> Array:
    return array.sum(axes, keepdims=True)


def flatten(frame: Frame, matrix: Array) -> Array:
    """The entries of a matrix, as a bundle of numbers."""
    return matrix.reshape(*matrix.shape[:-2], -1, 1)


def rows(frame: Frame, matrix: Array) -> Array:
    count, *outer = frame.leading
    shape = (1, *outer, count, matrix.shape[-1])
    return frame.library.xp.broadcast_to(matrix[..., frame.index, :], shape).swapaxes(0, -2)


def loop(frame: Frame, body: Routine, axis: int, *arguments: Array) -> Array:
    """Run `body` on as many values of its index at a time as keep its arrays small."""

    def block(index: Index, count: int, *arguments: Array) -> Array:
        inner = replace(frame, leading=(count, *frame.leading), index=index)
        return body(inner, *arguments).swapaxes(0, -1)[0]

    library, length = frame.library, frame.sizes[axis]
    size = library.block_size(math.prod(frame.leading) * body.entries(frame.sizes), length)
    return library.over_indices(block, length, size, *arguments)
