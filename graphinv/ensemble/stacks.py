"""The one entrance for matrices: checked, aligned by label, and handed out in chunks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from graphinv._support.messages import listing
from graphinv._support.progress import shown_by, track
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import EXPECTED, Source, as_source, is_dask, precision, take
from graphinv.errors import InputError

T = TypeVar("T")

CHUNK_BYTES = 16 << 20
CHUNK_MATRICES = 16384
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


@dataclass(slots=True)
class Stacks:
    """One (n, D, D) source for each matrix name, with rows that correspond.

    `single` says that one matrix came, with no stack axis. `epsilon` is the relative precision
    of the input. `leading_shape` is (n,), or the axes that an ensemble flattened. A part of
    larger stacks keeps in `positions` the places that its matrices have there.
    """

    sources: tuple[Source, ...]
    names: tuple[str, ...]
    n: int
    D: int
    labels: list[str] | None
    single: bool
    epsilon: float
    leading_shape: tuple[int, ...]
    positions: Any = None

    @property
    def distributed(self) -> bool:
        """Whether the matrices are in a Dask graph, so that work belongs on its workers."""
        return any(map(is_dask, self.sources))

    @property
    def chunk_size(self) -> int:
        """The number of matrices in a chunk of bounded memory."""
        row_bytes = 8 * self.D**2 * max(len(self.sources), 1)
        return min(max(CHUNK_BYTES // row_bytes, 1), CHUNK_MATRICES)

    def chunks(self, size: int | None = None) -> Iterator[tuple[int, tuple[np.ndarray, ...]]]:
        """Yield ``(start, arrays)``: a C-contiguous float32 or float64 (c, D, D) array per name.

        Arrays that have this form already come whole and uncopied, unless `size` bounds c.
        Do not write to them. They are not checked for NaN: see `require_finite`.
        """
        if size is None and all(map(_is_ready, self.sources)):
            yield 0, self.sources
            return
        step = min(size or self.n, self.chunk_size)
        for start in range(0, self.n, step):
            yield start, tuple(ready(source[start : start + step]) for source in self.sources)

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

    def _with(self, sources: tuple[Source, ...], labels: Any, positions: Any) -> "Stacks":
        n = len(positions)
        return Stacks(sources, self.names, n, self.D, labels, False, self.epsilon, (n,), positions)

    def reduce(
        self,
        function: Callable[["Stacks"], T],
        merge: Callable[[T, T], T],
        description: str = "Reading matrices",
        size: int | None = None,
    ) -> T:
        """Apply `function` to each chunk and merge the results, here or on Dask's workers.

        A chunk is itself a `Stacks`, of at most `size` matrices, whose `sources` are arrays as
        `chunks` gives them. `merge` must be associative; it gets neighbours in order. For Dask,
        both functions must pickle and leave their arguments unchanged.
        """
        if self.distributed:
            from graphinv.ensemble.dask_stacks import reduce_on_workers

            return reduce_on_workers(self, function, merge, description, size)

        def results(advance: Callable[[int], None]) -> Iterator[T]:
            step = min(size or self.n, self.chunk_size)
            for start, arrays in self.chunks(step):
                chunk = self.part(start, start + step, arrays)
                yield function(chunk)
                advance(chunk.n)

        with track(description, self.n) as advance, shown_by(None):
            return reduce(merge, results(advance))

    def describe(self, index: int) -> str:
        """How a message names the matrix in row `index`."""
        if self.labels is not None:
            return f"matrix {self.labels[index]!r}"
        if self.single:
            return "the matrix"
        return f"matrix {index if self.positions is None else self.positions[index]}"

    def require_finite(self, start: int, arrays: Sequence[np.ndarray]) -> None:
        """Raise the error that names the first matrix of a chunk with NaN or infinity."""
        for name, array in zip(self.names, arrays, strict=True):
            # NaN and infinity survive min and max, which need no array of flags.
            finite = np.isfinite(array.min(axis=(1, 2))) & np.isfinite(array.max(axis=(1, 2)))
            if finite.all():
                continue
            index = int(finite.argmin())
            row, column = np.argwhere(~np.isfinite(array[index]))[0]
            value = "NaN" if np.isnan(array[index, row, column]) else "infinity"
            owner = f" of {name}" if len(self.names) > 1 else ""
            raise InputError(
                f"{self.describe(start + index)}{owner} has {value} at [{row}, {column}]; "
                "expected finite numbers"
            )


def _is_ready(source: Source) -> bool:
    if type(source) is not np.ndarray:
        return False
    flags = source.flags
    return source.dtype in (_FLOAT64, _FLOAT32) and flags.c_contiguous and flags.aligned


def ready(block: Any) -> np.ndarray:
    """A block as a C-contiguous, native array: float32 if it was, and otherwise float64."""
    block = np.asarray(block)
    is_float32 = block.dtype.kind == "f" and block.dtype.itemsize == 4
    return np.require(block, _FLOAT32 if is_float32 else _FLOAT64, ["C", "A"])


def as_stacks(matrices: Any, names: Sequence[str] | None = None) -> Stacks:
    """Check matrices without reading them, and keep those called `names` (by default, all).

    `matrices` is (D, D), (n, D, D), an ensemble, or a mapping from names to those. Matrices that
    come without a name are M. Labelled ensembles in a mapping are put in the order of the first.
    """
    if type(matrices) is not np.ndarray and isinstance(matrices, Mapping):
        if not matrices:
            raise InputError(f"got an empty mapping; {EXPECTED} for each matrix name")
        _require_names(names or (), tuple(matrices))
        used = [name for name in matrices if not names or name in names]
        stacks = _joined({name: _named(matrices[name], name) for name in used})
    else:
        stacks = _unnamed(matrices)
    if names is None or tuple(names) == stacks.names:
        return stacks
    _require_names(names, stacks.names)
    sources = tuple(stacks.sources[stacks.names.index(name)] for name in names)
    return replace(stacks, sources=sources, names=tuple(names))


def _require_names(wanted: Sequence[str], present: tuple[str, ...]) -> None:
    if missing := [name for name in wanted if name not in present]:
        raise InputError(
            f"got matrices named {listing(present)}, but the observables also use "
            f"{listing(missing)}; name each stack, as in {{'M': a, 'N': b}} or M=a.npz N=b.npz"
        )


def _unnamed(matrices: Any) -> Stacks:
    if isinstance(matrices, Stacks):
        return matrices
    if isinstance(matrices, Ensemble):
        e = matrices
        return Stacks((e.source,), ("M",), len(e), e.D, e.labels, False, e.epsilon, e.leading_shape)
    source, leading_shape = as_source(matrices)
    n, D, _ = source.shape
    if len(leading_shape) > 1:
        raise InputError(
            f"got an array of shape {(*leading_shape, D, D)}; {EXPECTED}. "
            "graphinv.Ensemble(array) flattens the leading axes"
        )
    return Stacks((source,), ("M",), n, D, None, not leading_shape, precision(source.dtype), (n,))


def _named(matrices: Any, name: str) -> Stacks:
    try:
        return _unnamed(matrices)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _joined(parts: dict[str, Stacks]) -> Stacks:
    leader = next((name for name in parts if parts[name].labels), next(iter(parts)))
    first = parts[leader]
    sources = []
    for name, part in parts.items():
        source = part.sources[0]
        if first.labels and part.labels and part.labels != first.labels:
            source = Ensemble(source, part.labels).aligned(first.labels, (leader, name)).source
        if (part.n, part.D, part.single) != (first.n, first.D, first.single):
            shapes = [(each.n, each.D, each.D)[each.single :] for each in (first, part)]
            raise InputError(
                f"{leader} has shape {shapes[0]} and {name} has {shapes[1]}; expected one shape"
            )
        sources.append(source)
    epsilon = max(part.epsilon for part in parts.values())
    return replace(first, sources=tuple(sources), names=tuple(parts), epsilon=epsilon)
