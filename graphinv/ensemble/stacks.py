"""Checked stacks of matrices whose rows correspond, handed out in chunks."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np
from array_api_compat import array_namespace, device

from graphinv._support.progress import shown_by, track
from graphinv._support.threads import ordered_map, resolve_workers
from graphinv.ensemble.devices import (
    ACCELERATOR_CHUNK_BYTES,
    DeviceStack,
    double_precision,
    to_host,
)
from graphinv.ensemble.nodes import Nodes, with_nodes
from graphinv.ensemble.sources import Array, Source, is_dask, is_ready, ready, take
from graphinv.errors import InputError
from graphinv.graphs.spaces import RECTANGLE, Axis, Shape, Spaces, how_to_declare

T = TypeVar("T")

CHUNK_BYTES = 16 << 20
CHUNK_MATRICES = 16384


@dataclass(slots=True)
class Stacks:
    """One (n, *shape) source for each name. `as_stacks` makes them.

    `leading_shape` is (n,), or the axes that were flattened to it, and `result_shape` the leading
    axes of a result: none for one matrix. `epsilon` is the relative precision of the input, and
    `resolutions` the absolute one of each source. A part of larger stacks keeps in `positions`
    the places that its matrices have there.
    """

    sources: tuple[Source, ...]
    names: tuple[str, ...]
    n: int
    shapes: tuple[Shape, ...]
    labels: list[str] | None
    leading_shape: Shape
    result_shape: Shape
    epsilon: float
    resolutions: tuple[float, ...]
    nodes: tuple[Nodes, ...]
    hints: tuple[tuple[str, ...] | None, ...]
    declared: Spaces | None = None
    positions: range | np.ndarray | None = None

    @property
    def single(self) -> bool:
        """Whether one matrix came, with no stack axis."""
        return not self.result_shape

    @property
    def resolution(self) -> float:
        return max(self.resolutions, default=0.0)

    @property
    def named_shapes(self) -> dict[str, Shape]:
        return dict(zip(self.names, self.shapes, strict=True))

    @property
    def known_spaces(self) -> Spaces | None:
        """The declared spaces, or else those that need no declaration."""
        if self.declared is not None:
            return self.declared
        if not any(self.hints) and set(self.shapes) == {self.shapes[0][:1] * 2}:
            return Spaces.square(self.names)
        if all(self.hints) and (len(self.names) == 1 or RECTANGLE not in self.hints):
            return Spaces({name: h or () for name, h in zip(self.names, self.hints, strict=True)})
        return Spaces({self.names[0]: "D"}) if list(map(len, self.shapes)) == [1] else None

    @property
    def spaces(self) -> Spaces:
        """`known_spaces`, or the error that shows what to declare."""
        if (spaces := self.known_spaces) is None:
            got = " and ".join(f"{name} of shape {s}" for name, s in self.named_shapes.items())
            two_sided = [n for n, h in zip(self.names, self.hints, strict=True) if h == RECTANGLE]
            raise InputError(
                f"got {got}, and equal lengths do not show that axes are one space; "
                f"{how_to_declare(self.named_shapes, two_sided)}"
            )
        return spaces

    @property
    def sizes(self) -> dict[str, int]:
        """The size of each space."""
        return self.spaces.sizes(self.named_shapes)

    def nodes_on(self, axis: Axis) -> list[str] | None:
        """The names along an axis, such as ("M", 0) for the rows of M."""
        return self.nodes[self.names.index(axis[0])][axis[1]]

    def aligned_with(self, other: "Stacks", sides: tuple[str, str]) -> "Stacks":
        """These stacks with their named nodes in the order of `other`'s. `sides` names the two."""
        if self.named_shapes != other.named_shapes:
            ours, theirs = (
                s.shapes[0] if len(s.names) == 1 else s.named_shapes for s in (self, other)
            )
            raise InputError(
                f"{sides[0]} has shape {ours} and {sides[1]} has {theirs}; expected one"
            )
        both = f"the nodes of {sides[0]}", f"the nodes of {sides[1]}"
        wanted = dict(zip(other.names, other.nodes, strict=True))
        arrays = zip(self.sources, self.nodes, self.names, strict=True)
        matched = [with_nodes(source, nodes, wanted[name], both) for source, nodes, name in arrays]
        sources, nodes = zip(*matched, strict=True)
        return replace(self, sources=sources, nodes=nodes)

    @property
    def distributed(self) -> bool:
        """Whether the matrices are in a Dask graph, so that work belongs on its workers."""
        return any(map(is_dask, self.sources))

    @property
    def accelerated(self) -> bool:
        """Whether the matrices are on a GPU, or are streamed to one."""
        return any(isinstance(s, DeviceStack) and s.accelerated for s in self.sources)

    @property
    def chunk_size(self) -> int:
        """The number of matrices in a chunk of bounded memory."""
        row_bytes = 8 * max(sum(map(math.prod, self.shapes)), 1)
        if self.accelerated:
            return max(ACCELERATOR_CHUNK_BYTES // row_bytes, 1)
        return min(max(CHUNK_BYTES // row_bytes, 1), CHUNK_MATRICES)

    def chunks(
        self, size: int | None = None, *, on_device: bool = False
    ) -> Iterator[tuple[int, tuple[Array, ...]]]:
        """Yield ``(start, arrays)``: a C-contiguous float32 or float64 array for each name.

        Arrays that have this form already come whole and uncopied, unless `size` bounds them.
        With `on_device`, those of PyTorch, JAX and CuPy stay where they are, in float64. Do not
        write to any. They are not checked for NaN: see `require_finite`.
        """
        if size is None and all(map(is_ready, self.sources)):
            yield 0, self.sources
            return
        step = min(size or self.n, self.chunk_size)
        for start in range(0, self.n, step):
            yield start, self._read(start, min(start + step, self.n), on_device)

    def _read(self, start: int, stop: int, on_device: bool) -> tuple[Array, ...]:
        placed = [s for s in self.sources if on_device and isinstance(s, DeviceStack)]
        if not placed:
            return tuple(ready(source[start:stop]) for source in self.sources)
        first = placed[0].on_device(start, stop)
        xp = array_namespace(first)

        def beside_first(source: Source) -> Array:
            if source is placed[0]:
                return first
            if isinstance(source, DeviceStack):
                return source.on_device(start, stop)
            return xp.asarray(np.array(source[start:stop], float), device=device(first))

        with double_precision():
            return tuple(map(beside_first, self.sources))

    def part(self, start: int, stop: int, sources: tuple[Source, ...]) -> "Stacks":
        """The stacks of rows `start` to `stop`, whose matrices are `sources`."""
        positions = (range(self.n) if self.positions is None else self.positions)[start:stop]
        return self._with(sources, self.labels and self.labels[start:stop], positions)

    def take(self, indices: Sequence[int] | np.ndarray) -> "Stacks":
        """The stacks of the rows at `indices`. Nothing is read or copied."""
        rows = np.asarray(indices)
        return self._with(
            tuple(take(source, rows) for source in self.sources),
            self.labels and [self.labels[row] for row in rows.tolist()],
            rows if self.positions is None else np.asarray(self.positions)[rows],
        )

    def _with(
        self, sources: tuple[Source, ...], labels: list[str] | None, positions: range | np.ndarray
    ) -> "Stacks":
        n = len(positions)
        rows = replace(self, sources=sources, labels=labels, positions=positions, n=n)
        rows.leading_shape = rows.result_shape = (n,)
        return rows

    def reduce(
        self,
        function: Callable[["Stacks"], T],
        merge: Callable[[T, T], T],
        description: str = "Reading matrices",
        size: int | None = None,
        *,
        lengths: Sequence[int] | None = None,
        on_device: bool = False,
        workers: int | None = 1,
    ) -> T:
        """Apply `function` to each chunk and merge the results, here or on Dask's workers.

        A chunk is itself a `Stacks`, whose `sources` are arrays as `chunks` gives them. It has at
        most `size` matrices, or exactly each of `lengths` in turn. `merge` must be associative; it
        gets neighbours in order. For Dask, both functions must pickle and leave their arguments
        unchanged.
        """
        if self.distributed:
            from graphinv.ensemble.dask_stacks import reduce_on_workers

            job = partial(_reduce_block, function, merge, size, lengths is not None)
            return reduce_on_workers(self, job, merge, description, lengths)
        step = min(size or self.n, self.chunk_size)
        bounds = [*range(0, self.n, step), self.n] if lengths is None else [0, *accumulate(lengths)]
        threads = 1 if self.accelerated or len(bounds) < 3 else resolve_workers(workers)
        chunks = (self.part(a, b, self._read(a, b, on_device)) for a, b in pairwise(bounds))

        def work(chunk: Stacks) -> tuple[T, int]:
            with double_precision() if on_device else nullcontext():
                return function(chunk), chunk.n

        def results(advance: Callable[[int], None]) -> Iterator[T]:
            for result, count in ordered_map(work, chunks, threads):
                yield result
                advance(count)

        with track(description, self.n) as advance, shown_by(None):
            return reduce(merge, results(advance))

    def describe(self, index: int, kind: str = "matrix") -> str:
        """How a message names the matrix in row `index`."""
        if self.labels is not None:
            return f"{kind} {self.labels[index]!r}"
        if self.single:
            return f"the {kind}"
        return f"{kind} {index if self.positions is None else self.positions[index]}"

    def require_finite(self, start: int, arrays: Sequence[Array]) -> None:
        """Raise the error that names the first matrix of a chunk with NaN or infinity."""
        for name, array in zip(self.names, arrays, strict=True):
            if not isinstance(array, np.ndarray):
                if (array - array == 0).all():
                    continue
                array = to_host(array)
            # NaN and infinity survive min and max, which need no array of flags.
            axes = tuple(range(1, array.ndim))
            finite = np.isfinite(array.min(axis=axes)) & np.isfinite(array.max(axis=axes))
            if finite.all():
                continue
            index = int(finite.argmin())
            place = np.argwhere(~np.isfinite(array[index]))[0].tolist()
            value = "NaN" if np.isnan(array[index, *place]) else "infinity"
            owner = f" of {name}" if len(self.names) > 1 else ""
            kind = "vector" if len(place) == 1 else "matrix"
            hint = ". --diagonal (diagonal= in graphinv.load) replaces the diagonal"
            raise InputError(
                f"{self.describe(start + index, kind)}{owner} has {value} at {place}; "
                f"expected finite numbers{hint * (place == place[:1] * 2)}"
            )


def _reduce_block(
    function: Callable[[Stacks], T],
    merge: Callable[[T, T], T],
    size: int | None,
    whole: bool,
    block: Stacks,
) -> T:
    return block.reduce(function, merge, size=size, lengths=[block.n] if whole else None)
