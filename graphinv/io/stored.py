"""Arrays that stay in their files, and the ensembles that hold them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphinv._support.progress import track
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import LazyStack, Source
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.graphs.spaces import RECTANGLE
from graphinv.io import files
from graphinv.io.files import Handle, PathLike, composed, reading

Loaded = Ensemble | SparseEnsemble

_BLOCK_BYTES = 128 << 20


class Request(NamedTuple):
    """What `load` was asked for. `paired` labels each array by what the wildcards matched."""

    select: Sequence[str] = ()
    layout: str | None = None
    diagonal: float | None = None
    workers: int | None = None
    paired: bool = False
    one_of_many: bool = False


@dataclass(frozen=True)
class Entry:
    """An array in a file, not yet read.

    `open` pickles, and gives an object that takes NumPy's basic indices, or a `sparse` matrix.
    `axes` lists its axes in our order, matrix axes last, where the file has another, and `shape`
    is in our order too. `step` is the number of matrices that the file stores together. `labels`
    are its own, and `stated` has what the file says of it, as keywords of `Ensemble`.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    open: Callable[[], Any]
    axes: tuple[int, ...] | None = None
    step: int = 1
    sparse: bool = False
    labels: "Entry | None" = None
    stated: Callable[[], dict[str, Any]] = dict

    @classmethod
    def of(cls, array: Any) -> "Entry":
        array = np.asarray(array)
        return cls(array.shape, array.dtype, array.view)

    @property
    def is_text(self) -> bool:
        return self.dtype.kind in "OSUT"

    @property
    def is_square(self) -> bool:
        return len(self.shape) >= 2 and self.shape[-1] == self.shape[-2] > 1 and not self.is_text

    def read(self, index: tuple[Any, ...] = ()) -> np.ndarray:
        """The block at `index`, whose items are slices of our first axes."""
        axes = self.axes or range(len(self.shape))
        stored = [slice(None)] * len(self.shape)
        for axis, part in zip(axes, index, strict=False):
            stored[axis] = part
        return np.asarray(self.open()[tuple(stored)]).transpose(axes)

    def texts(self) -> list[str]:
        items = self.read().ravel().tolist()
        if not self.is_text:
            items = [int(item) if float(item).is_integer() else item for item in items]
        return composed([item.decode() if isinstance(item, bytes) else str(item) for item in items])


class StoredStack(LazyStack):
    """The arrays of a given rank in one entry, with its leading axes flattened."""

    def __init__(self, path: PathLike, entry: Entry, rank: int) -> None:
        self.path, self.entry, self.dtype = path, entry, entry.dtype
        self.leading = entry.shape[:-rank]
        self.shape = (math.prod(self.leading), *entry.shape[-rank:])
        matrix_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        parts = math.ceil(entry.step * matrix_bytes / _BLOCK_BYTES)
        self.step = math.ceil(entry.step / parts)
        self._kept = Handle(dict)

    def read(self, start: int, stop: int) -> np.ndarray:
        if self.step == 1:
            return self._read(start, stop)
        # Keeping the last block saves unpacking it again for each chunk that it holds.
        parts = []
        while start < stop:
            if start % self.step == 0 and (whole := (stop - start) // self.step * self.step):
                parts.append(self._read(start, start + whole))
            else:
                first = start - start % self.step
                parts.append(self._block(first)[start - first : stop - first].copy())
            start += len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _block(self, first: int) -> np.ndarray:
        kept = self._kept.get()
        if first not in kept:
            kept.clear()
            kept[first] = self._read(first, min(first + self.step, self.shape[0]))
        return kept[first]

    def _read(self, start: int, stop: int) -> np.ndarray:
        leading, parts = self.leading, []
        with reading(self.path):
            while start < stop:
                place = [int(each) for each in np.unravel_index(start, leading)] if leading else []
                index = [slice(each, each + 1) for each in place]
                if index:
                    index[-1] = slice(place[-1], min(place[-1] + stop - start, leading[-1]))
                parts.append(self.entry.read(tuple(index)).reshape(-1, *self.shape[1:]))
                start += len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Pieces(LazyStack):
    """Matrices that are read one at a time, each by a picklable function, from a named place."""

    def __init__(
        self, readers: Mapping[str, Callable[[], np.ndarray]], shape: tuple[int, ...], dtype: Any
    ) -> None:
        self.readers = list(readers.items())
        self.shape, self.dtype = (len(readers), *shape), np.dtype(dtype)

    def read(self, start: int, stop: int) -> np.ndarray:
        stack = np.empty((stop - start, *self.shape[1:]), self.dtype)
        with track("Reading matrices", len(stack)) as advance:
            for index, (place, reader) in enumerate(self.readers[start:stop]):
                with reading(place):
                    stack[index] = reader()
                advance(1)
        return stack


def settled(source: Source) -> Source:
    """A small source as an array in memory, so that its faults show now and it is read once."""
    if math.prod(source.shape) * source.dtype.itemsize > files.IN_MEMORY_BYTES:
        return source
    array = source[:]
    return array if array.flags.writeable else array.copy()


def described(source: Source, labels: list[str] | None, stated: Mapping[str, Any]) -> Ensemble:
    """The ensemble of a stack of matrices or vectors, with what its file says of them."""
    keywords = {"spaces": RECTANGLE if len(set(source.shape[1:])) > 1 else None, **stated}
    keywords.pop("shape", None)
    return Ensemble(settled(source), labels, rank=len(source.shape) - 1, **keywords)


def description(ensemble: Ensemble) -> dict[str, Any]:
    """What an ensemble knows beside its numbers and labels, as `described` takes it."""
    shape = ensemble.shape[1:]
    stated = {
        "shape": shape != (shape[0],) * 2 and shape,
        "nodes": any(ensemble.nodes) and ensemble.nodes,
        "spaces": ensemble.spaces,
        "epsilon": ensemble.epsilon > 2.0**-52 and ensemble.epsilon,
        "resolution": ensemble.resolution,
    }
    return {name: value for name, value in stated.items() if value}


def size_text(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape)) or "one value"
