"""Checked stacks of matrices whose rows correspond, handed out in chunks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any, Self, TypeVar

import numpy as np

from graphinv._support.progress import shown_by, track
from graphinv._support.threads import ordered_map, resolve_workers
from graphinv.ensemble import devices
from graphinv.ensemble.devices import DeviceStack
from graphinv.ensemble.nodes import Nodes, with_nodes
from graphinv.ensemble.sources import Array, Source, is_dask, is_ready, ready, take
from graphinv.errors import InputError
from graphinv.graphs.spaces import RECTANGLE, Axis, Shape, Spaces, how_to_declare

T = TypeVar("T")

CHUNK_BYTES = 16 << 20
CHUNK_MATRICES = 16384


@dataclass(kw_only=True, eq=False)
class Rows:
    """What dense and sparse stacks share: n rows, each with one array for every name.

    `leading_shape` is (n,), or the axes that were flattened to it, and `result_shape` the leading
    axes of a result: none for one matrix. A part of larger stacks keeps in `positions` the places
    that its rows have there. `epsilon` is the relative precision of the input.
    """

    names: tuple[str, ...]
    n: int
    labels: list[str] | None
    leading_shape: Shape
    result_shape: Shape
    epsilon: float = 2.0**-52
    declared: Spaces | None = None
    positions: np.ndarray | None = None

    def describe(self, index: int, kind: str = "matrix") -> str:
        """How a message names the matrix in row `index`."""
        if self.labels is not None:
            return f"{kind} {self.labels[index]!r}"
        if not self.result_shape:
            return f"the {kind}"
        return f"{kind} {index if self.positions is None else self.positions[index]}"

    def part(self, rows: np.ndarray, **arrays: Any) -> Self:
        """The stacks of some rows, given the field that holds their arrays."""
        return replace(
            self,
            n=len(rows),
            labels=self.labels and [self.labels[row] for row in rows.tolist()],
            leading_shape=rows.shape,
            result_shape=rows.shape,
            positions=rows if self.positions is None else self.positions[rows],
            **arrays,
        )


@dataclass(kw_only=True, eq=False)
class Stacks(Rows):
    """One (n, *shape) source for each name. `as_stacks` makes them.

    The other tuples hold the `resolution`, `nodes` and `spaces` of each one's ensemble.
    """

    sources: tuple[Source, ...]
    shapes: tuple[Shape, ...]
    resolutions: tuple[float, ...]
    nodes: tuple[Nodes, ...]
    hints: tuple[tuple[str, ...] | None, ...]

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

    def node_names(self, axis: Axis) -> list[list[str] | None]:
        """For each row, the names along an axis, such as ("M", 0) for the rows of M."""
        return [self.nodes[self.names.index(axis[0])][axis[1]]] * self.n

    def only(self, names: Sequence[str]) -> Self:
        """The stacks with these names, in this order."""
        if tuple(names) == self.names:
            return self
        places = [self.names.index(name) for name in names]
        fields = ("sources", "names", "shapes", "resolutions", "nodes", "hints")
        kept: dict[str, Any] = {f: tuple(getattr(self, f)[p] for p in places) for f in fields}
        return replace(self, **kept, declared=self.declared and self.declared.only(names))

    def in_order(self, wanted: Sequence[Nodes], sides: tuple[str, str]) -> Self:
        """These stacks with each one's named nodes in the wanted order."""
        arrays = zip(self.sources, self.nodes, wanted, strict=True)
        sources, nodes = zip(*(with_nodes(*array, sides) for array in arrays), strict=True)
        return replace(self, sources=sources, nodes=nodes)

    def aligned_with(self, other: Rows, sides: tuple[str, str]) -> Self:
        """These stacks with names and nodes in the order of `other`'s. `sides` names the two."""
        if not isinstance(other, Stacks):
            return self
        if self.named_shapes != other.named_shapes:
            is_one = len({*self.names, *other.names}) == 1
            a, b = (s.shapes[0] if is_one else s.named_shapes for s in (self, other))
            raise InputError(f"{sides[0]} has shape {a} and {sides[1]} has {b}; expected one")
        both = f"the nodes of {sides[0]}", f"the nodes of {sides[1]}"
        return self.only(other.names).in_order(other.nodes, both)

    def take(self, indices: Sequence[int] | np.ndarray) -> Self:
        """The stacks of the rows at `indices`. Nothing is read or copied."""
        rows = np.asarray(indices)
        return self.part(rows, sources=tuple(take(source, rows) for source in self.sources))

    @property
    def distributed(self) -> bool:
        """Whether the matrices are in a Dask graph, so that work belongs on its workers."""
        return any(map(is_dask, self.sources))

    @property
    def placed(self) -> bool:
        """Whether passes over the matrices run in PyTorch, JAX or CuPy."""
        return any(isinstance(s, DeviceStack) or devices.library_of(s) for s in self.sources)

    @property
    def accelerated(self) -> bool:
        """Whether the matrices are on a GPU, or are streamed to one."""
        return any(isinstance(s, DeviceStack) and devices.is_on_gpu(s.like) for s in self.sources)

    @property
    def chunk_size(self) -> int:
        """The number of matrices in a chunk of bounded memory."""
        row_bytes = 8 * max(sum(map(math.prod, self.shapes)), 1)
        if self.accelerated:
            return max(devices.ACCELERATOR_CHUNK_BYTES // row_bytes, 1)
        return min(max(CHUNK_BYTES // row_bytes, 1), CHUNK_MATRICES)

    def chunks(self, size: int | None = None) -> Iterator[tuple[int, tuple[Array, ...]]]:
        """Yield ``(start, arrays)``: a C-contiguous float32 or float64 array for each name.

        Arrays that have this form already come whole, unless `size` bounds them, which keeps a
        small call quick. Do not write to any. They are not checked for NaN: see `require_finite`.
        """
        if size is None and all(map(is_ready, self.sources)):
            return iter([(0, self.sources)])
        return ((start, self._read(start, stop)) for start, stop in self._spans(size))

    def _spans(self, size: int | None) -> list[tuple[int, int]]:
        return list(pairwise([*range(0, self.n, min(size or self.n, self.chunk_size)), self.n]))

    def _read(self, start: int, stop: int, on_device: bool = False) -> tuple[Array, ...]:
        for placed in self.sources:
            if on_device and isinstance(placed, DeviceStack):
                return tuple(devices.read_beside(placed.like, s, start, stop) for s in self.sources)
        return tuple([ready(source[start:stop]) for source in self.sources])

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

        A chunk is itself a `Stacks`, whose `sources` are arrays as `chunks` gives them, or with
        `on_device` float64 arrays where the matrices are placed. It has at most `size` matrices,
        or exactly each of `lengths` in turn. `merge` must be associative; it gets neighbours in
        order. For Dask, both functions must pickle and leave their arguments unchanged.
        """
        if self.distributed:
            from graphinv.ensemble.dask_stacks import block_tasks, merged

            in_chunks = partial(Stacks.reduce, function=function, merge=merge, size=size)
            job = in_chunks if lengths is None else partial(_whole, function, merge)
            with track(description):
                return merged(block_tasks(self, job, lengths)[0], merge)
        spans = self._spans(size) if lengths is None else [*pairwise([0, *accumulate(lengths)])]
        threads = 1 if self.accelerated or len(spans) == 1 else resolve_workers(workers)
        chunks = (self.part(np.arange(*s), sources=self._read(*s, on_device)) for s in spans)

        def counted(results: Iterator[T]) -> Iterator[T]:
            for (start, stop), result in zip(spans, results, strict=True):
                advance(stop - start)
                yield result

        with track(description, self.n) as advance, shown_by(None), devices.double_precision():
            return reduce(merge, counted(ordered_map(function, chunks, threads)))

    def require_finite(self, start: int, arrays: Sequence[Array]) -> None:
        """Raise the error that names the first matrix of a chunk with NaN or infinity."""
        for name, array in zip(self.names, arrays, strict=True):
            # NaN and infinity survive min and max, which need no array of flags.
            if math.isfinite(array.min()) and math.isfinite(array.max()):
                continue
            array = devices.to_host(array)
            index, *place = map(int, np.unravel_index(np.isfinite(array).argmin(), array.shape))
            culprit = self.describe(start + index, "vector" if len(place) == 1 else "matrix")
            owner = f" of {name}" if len(self.names) > 1 else ""
            value = "NaN" if np.isnan(array[index, *place]) else "infinity"
            message = f"{culprit}{owner} has {value} at {place}; expected finite numbers"
            if len(place) == 2 and place[0] == place[1]:
                message += ". --diagonal (diagonal= in graphinv.load) replaces the diagonal"
            raise InputError(message)


def _whole(function: Callable[[Stacks], T], merge: Callable[[T, T], T], block: Stacks) -> T:
    return block.reduce(function, merge, lengths=[block.n])
