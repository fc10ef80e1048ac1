"""The executor: array operations, each of which does a batch of a plan's steps.

A matrix is (..., D, D). A bundle of k vectors is (k, ..., D), and one of k numbers is (k, ...).
The dots are the stack axis and, in front of it, one axis for each loop that is open.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from graphinv.contraction.planning.steps import Step, operands_first

if TYPE_CHECKING:
    from graphinv.contraction.array_api.libraries import Library

Array = Any


@dataclass(slots=True)
class Frame:
    """What the operations of one run of a routine share."""

    library: Library
    xp: Any
    leading: tuple[int, ...]
    D: int
    index: Array = None
    """The values that the innermost loop's index takes in this run."""
    positions: Array = None


@dataclass(eq=False, slots=True)
class Operation(Step):
    """``function(frame, *details, *sources)``. One without a function is an argument."""

    function: Callable[..., Array] | None = None
    details: tuple[Any, ...] = ()
    sources: tuple[Operation, ...] = ()

    def operands(self) -> tuple[Step, ...]:
        return self.sources


class Routine:
    """The operations behind a bundle of numbers, in an order that frees arrays early."""

    def __init__(
        self, arguments: Sequence[Operation], result: Operation, positions: list[int], width: int
    ) -> None:
        self._arguments, self._result, self._width = arguments, result, width
        self._positions = np.array(positions, dtype=np.int32)
        ordered: list[Any] = list(operands_first([result]))
        last_reader = {source: reader for reader in ordered for source in reader.sources}
        self._code = [
            (operation, {s for s in operation.sources if last_reader[s] is operation})
            for operation in ordered
            if operation.function
        ]

    def entries(self, D: int) -> int:
        """The size of the largest array, for each matrix of the stack."""
        return D * max(D, self._width)

    def __call__(self, frame: Frame, *arguments: Array) -> Array:
        frame.positions = frame.xp.asarray(self._positions, device=frame.library.device)
        values = dict(zip(self._arguments, arguments, strict=True))
        for operation, finished in self._code:
            sources = [values[source] for source in operation.sources]
            values[operation] = operation.function(frame, *operation.details, *sources)
            for source in finished:
                del values[source]
        return values[self._result]


def join(frame: Frame, *bundles: Array) -> Array:
    return frame.xp.concat(bundles)


def pick(frame: Frame, start: int, stop: int, bundle: Array) -> Array:
    return frame.xp.take(bundle, frame.positions[start:stop], axis=0)


def spread(frame: Frame, vectors: Array) -> Array:
    """Vectors from outside a loop, repeated for each value of its index."""
    shape = (vectors.shape[0], *frame.leading, frame.D)
    return frame.xp.broadcast_to(vectors[:, None], shape)


def ones(frame: Frame) -> Array:
    shape = (1, *frame.leading, frame.D)
    return frame.xp.ones(shape, dtype=frame.library.dtype, device=frame.library.device)


def transpose(frame: Frame, matrix: Array) -> Array:
    return matrix.mT


def multiply(frame: Frame, left: Array, right: Array) -> Array:
    return left * right


def weigh_columns(frame: Frame, matrix: Array, vectors: Array) -> Array:
    return matrix * vectors[0, ..., None, :]


def matmul(frame: Frame, left: Array, right: Array) -> Array:
    return left @ right


def diagonal(frame: Frame, matrix: Array) -> Array:
    return frame.xp.linalg.diagonal(matrix)[None]


def sum_along(frame: Frame, axis: int, matrix: Array) -> Array:
    return frame.xp.sum(matrix, axis=axis)[None]


def vectors_times(frame: Frame, vectors: Array, matrix: Array) -> Array:
    return _moved(frame.xp, _moved(frame.xp, vectors, 0, -2) @ matrix, -2, 0)


def dot(frame: Frame, left: Array, right: Array) -> Array:
    return frame.xp.sum(left * right, axis=-1)


def rows(frame: Frame, matrix: Array) -> Array:
    xp, (count, *outer) = frame.xp, frame.leading
    chosen = xp.broadcast_to(xp.take(matrix, frame.index, axis=-2), (*outer, count, frame.D))
    return _moved(xp, chosen, -2, 0)[None]


def loop(frame: Frame, body: Routine, *arguments: Array) -> Array:
    """Run `body` on as many values of its index at a time as keep its arrays small."""
    library, xp, leading, D = frame.library, frame.xp, frame.leading, frame.D

    def block(index: Array, *arguments: Array) -> Array:
        inner = Frame(library, xp, (index.shape[0], *leading), D, index)
        return _moved(xp, body(inner, *arguments), 1, -1)

    size = library.block_size(math.prod(leading) * body.entries(D), D)
    return library.over_indices(block, D, size, arguments)


def _moved(xp: Any, array: Array, source: int, target: int) -> Array:
    """``moveaxis``, for which torch.vmap has no rule."""
    axes = list(range(array.ndim))
    axes.insert(target % array.ndim, axes.pop(source))
    return xp.permute_dims(array, tuple(axes))
