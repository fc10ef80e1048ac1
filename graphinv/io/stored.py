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
from graphinv.io.files import Handle, composed, reading

Shape = tuple[int, ...]
Index = tuple[slice, ...]
Reader = Callable[[int], np.ndarray]

_BLOCK_BYTES = 128 << 20


@dataclass(frozen=True)
class Entry:
    """An array in a file, not yet read.

    `read` pickles, and takes slices of the first axes, or () for everything. `step` matrices are
    stored together. `stated` is what the file says of the array, as keywords of `Ensemble`.
    """

    shape: Shape
    dtype: np.dtype
    read: Callable[[Index], Any]
    step: int = 1
    sparse: bool = False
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

    def texts(self) -> list[str]:
        """The array as labels, whether it holds bytes, strings or numbers."""
        items = np.ravel(self.read(())).tolist()
        items = [int(item) if isinstance(item, float) and item % 1 == 0 else item for item in items]
        return composed([item.decode() if isinstance(item, bytes) else str(item) for item in items])


def joined(members: np.ndarray) -> Entry:
    """An array of entries of one shape as one entry, with its axes before theirs."""
    first, dtypes = members.flat[0], {member.dtype for member in members.flat}
    dtype = first.dtype if len(dtypes) == 1 else np.dtype(float)
    read = partial(_read_each, members, dtype)
    return Entry((*members.shape, *first.shape), dtype, read, stated=first.stated)


def _read_each(members: np.ndarray, dtype: np.dtype, index: Index) -> np.ndarray:
    chosen = members[index]
    stack = np.array([member.read(()) for member in chosen.flat], dtype)
    return stack.reshape(*chosen.shape, *stack.shape[1:])


def stack_of(path: str, entry: Entry, rank: int) -> Source:
    """The arrays of a given rank in an entry, with its leading axes flattened."""
    leading, inner = entry.shape[:-rank], entry.shape[-rank:]
    shape = math.prod(leading), *inner
    if not (leading and _is_large(entry)):
        return np.reshape(entry.read(()), shape)
    stack = LazyStack(partial(_read_run, path, entry, leading), shape, entry.dtype)
    if entry.step > 1:  # so that each of the file's chunks is unpacked about once
        step = min(entry.step, _BLOCK_BYTES // (math.prod(inner) * entry.dtype.itemsize) or 1)
        stack = Blocks(partial(_block, stack, step), range(0, shape[0], step), shape, entry.dtype)
    stack[:1]  # A fault should show now, as it does in a small array.
    return stack


def _read_run(path: str, entry: Entry, leading: Shape, start: int, stop: int) -> np.ndarray:
    parts = []
    with reading(path):
        while start < stop:
            *outer, first = map(int, np.unravel_index(start, leading))
            run = slice(first, min(first + stop - start, leading[-1]))
            part = entry.read((*(slice(each, each + 1) for each in outer), run))
            parts.append(np.reshape(part, (-1, *entry.shape[len(leading) :])))
            start += len(parts[-1])
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _block(stack: LazyStack, step: int, k: int) -> np.ndarray:
    return stack[k * step : (k + 1) * step]


class Blocks(LazyStack):
    """A stack whose k-th block, ``reader(k)``, begins at ``starts[k]``. The last one is kept."""

    def __init__(
        self, reader: Reader, starts: Sequence[int], shape: Shape, dtype: DTypeLike = float
    ) -> None:
        super().__init__(self._joined, shape, dtype, step=getattr(starts, "step", 1))
        self.reader, self.starts = Handle(_remembering, reader), starts

    def _joined(self, start: int, stop: int) -> np.ndarray:
        stack, filled = np.empty((stop - start, *self.shape[1:]), self.dtype), 0
        for k in range(bisect_right(self.starts, start) - 1, bisect_left(self.starts, stop)):
            part = self.reader.get()(k)[max(start - self.starts[k], 0) : stop - self.starts[k]]
            stack[filled : filled + len(part)] = part
            filled += len(part)
        return stack


def _remembering(reader: Reader) -> Reader:
    return lru_cache(1)(reader)


def _is_large(array: Source | Entry) -> bool:
    return math.prod(array.shape) * array.dtype.itemsize > files.IN_MEMORY_BYTES


def described(source: Source, labels: list[str] | None, stated: Mapping[str, Any]) -> Ensemble:
    """The ensemble of a source, with what its file says of it. A small one is read now."""
    keywords = {"spaces": RECTANGLE if len(set(source.shape[1:])) > 1 else None, **stated}
    keywords.pop("shape", None)
    source = source if _is_large(source) else np.require(source[:], requirements="W")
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
