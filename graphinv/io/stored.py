"""Arrays that stay in their files, and the ensembles that hold them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import LazyStack, Source
from graphinv.graphs.spaces import RECTANGLE
from graphinv.io import files
from graphinv.io.files import Handle, PathLike, composed, reading

Shape = tuple[int, ...]
Index = tuple[slice, ...]

_BLOCK_BYTES = 128 << 20


@dataclass(frozen=True)
class Entry:
    """An array in a file, not yet read.

    `part` pickles, and takes a slice of each axis as the file has them. Where our order of axes
    is another, `axes` lists them and `shape` follows it. `step` matrices are stored together.
    `stated` is what the file says of the array, as keywords of `Ensemble`.
    """

    shape: Shape
    dtype: np.dtype
    part: Callable[[Index], Any]
    axes: Shape = ()
    step: int = 1
    sparse: bool = False
    labels: list[str] | None = None
    stated: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, values: ArrayLike) -> "Entry":
        array = np.asarray(values)
        return cls(array.shape, array.dtype, array.__getitem__)

    @property
    def is_text(self) -> bool:
        return self.dtype.kind in "OSUT"

    @property
    def is_square(self) -> bool:
        return len(self.shape) >= 2 and self.shape[-1] == self.shape[-2] > 1 and not self.is_text

    def read(self, *index: slice) -> np.ndarray:
        """The block that these slices pick from our first axes."""
        axes = self.axes or range(len(self.shape))
        picked = dict(zip(axes, index, strict=False))
        block = self.part(tuple(picked.get(axis, slice(None)) for axis in sorted(axes)))
        return block if self.sparse else np.asarray(block).transpose(axes)


def texts(values: ArrayLike) -> list[str]:
    """Stored labels as text, whether they are bytes, strings or numbers."""
    items = [
        int(x) if isinstance(x, float) and x % 1 == 0 else x for x in np.ravel(values).tolist()
    ]
    return composed([item.decode() if isinstance(item, bytes) else str(item) for item in items])


class Blocks(LazyStack):
    """A stack whose k-th block, ``reader(k)``, begins at ``starts[k]``. The last one is kept."""

    def __init__(
        self,
        reader: Callable[[int], np.ndarray],
        starts: Sequence[int],
        shape: Shape,
        dtype: DTypeLike = float,
    ) -> None:
        self.reader, self.starts = Handle(partial(_remembering, reader)), starts
        self.shape, self.dtype, self.step = shape, np.dtype(dtype), getattr(starts, "step", 1)

    def read(self, start: int, stop: int) -> np.ndarray:
        stack, filled = np.empty((stop - start, *self.shape[1:]), self.dtype), 0
        for k in range(bisect_right(self.starts, start) - 1, bisect_left(self.starts, stop)):
            part = self.reader.get()(k)[max(start - self.starts[k], 0) : stop - self.starts[k]]
            stack[filled : filled + len(part)] = part
            filled += len(part)
        return stack


def _remembering(reader: Callable[[int], np.ndarray]) -> Callable[[int], np.ndarray]:
    return lru_cache(1)(reader)


class StoredStack(LazyStack):
    """The arrays of a given rank in one entry, with its leading axes flattened."""

    def __init__(self, path: PathLike, entry: Entry, rank: int) -> None:
        self.path, self.entry, self.dtype = path, entry, entry.dtype
        self.leading = entry.shape[:-rank]
        self.shape = (math.prod(self.leading), *entry.shape[-rank:])

    def read(self, start: int, stop: int) -> np.ndarray:
        parts = []
        with reading(self.path):
            if stop - start == self.shape[0]:
                return self.entry.read().reshape(self.shape)
            while start < stop:
                *outer, first = map(int, np.unravel_index(start, self.leading))
                run = slice(first, min(first + stop - start, self.leading[-1]))
                part = self.entry.read(*(slice(each, each + 1) for each in outer), run)
                parts.append(part.reshape(-1, *self.shape[1:]))
                start += len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def in_blocks(self) -> LazyStack:
        """The same stack, read so that each of the file's chunks is unpacked about once."""
        if self.entry.step == 1 or not is_large(self):
            return self
        most = _BLOCK_BYTES // (math.prod(self.shape[1:]) * self.dtype.itemsize)
        starts = range(0, self.shape[0], min(self.entry.step, most or 1))
        return Blocks(partial(self._block, starts.step), starts, self.shape, self.dtype)

    def _block(self, step: int, k: int) -> np.ndarray:
        return self[k * step : (k + 1) * step]


def is_large(source: Source) -> bool:
    return math.prod(source.shape) * source.dtype.itemsize > files.IN_MEMORY_BYTES


def described(source: Source, labels: list[str] | None, stated: Mapping[str, Any]) -> Ensemble:
    """The ensemble of a source, with what its file says of it. A small one is read now."""
    keywords = {"spaces": RECTANGLE if len(set(source.shape[1:])) > 1 else None, **stated}
    keywords.pop("shape", None)
    source = source if is_large(source) else np.require(source[:], requirements="W")
    return Ensemble(source, labels, rank=len(source.shape) - 1, **keywords)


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
