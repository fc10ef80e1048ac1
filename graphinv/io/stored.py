"""Arrays that stay in their files, and the choice among the arrays of an archive."""

import math
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from graphinv._support.progress import log, track
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import LazyStack, check_matrices, precision
from graphinv.errors import InputError
from graphinv.io import files
from graphinv.io.files import Handle, PathLike, composed, natural_order, reading

_LABEL_ARRAYS = ("labels", "words", "names")
_BLOCK_BYTES = 128 << 20


@dataclass(frozen=True)
class Entry:
    """An array in a file, not yet read.

    `open` pickles, and gives an object that takes NumPy's basic indices. `axes` lists its axes in
    our order, matrix axes last, where the file has another, and `shape` is in our order too.
    `step` is the number of matrices that the file stores together.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    open: Callable[[], Any]
    axes: tuple[int, ...] | None = None
    step: int = 1

    @property
    def is_matrices(self) -> bool:
        square = len(self.shape) >= 2 and self.shape[-1] == self.shape[-2] > 1
        return square and self.dtype.kind not in "OSUT"

    def read(self, index: tuple[Any, ...] = ()) -> np.ndarray:
        """The block at `index`, whose items are slices of our first axes."""
        axes = self.axes or range(len(self.shape))
        stored = [slice(None)] * len(self.shape)
        for axis, part in zip(axes, index, strict=False):
            stored[axis] = part
        return np.asarray(self.open()[tuple(stored)]).transpose(axes)


class StoredStack(LazyStack):
    """The matrices of one array, with its leading axes flattened."""

    def __init__(self, path: PathLike, entry: Entry) -> None:
        self.path, self.entry, self.dtype = path, entry, entry.dtype
        self.shape = (math.prod(entry.shape[:-2]), *entry.shape[-2:])
        matrix_bytes = self.shape[1] ** 2 * self.dtype.itemsize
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
        leading, parts = self.entry.shape[:-2], []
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

    def __init__(self, readers: Mapping[str, Callable[[], np.ndarray]], D: int, dtype: Any) -> None:
        self.readers = list(readers.items())
        self.shape, self.dtype = (len(readers), D, D), np.dtype(dtype)

    def read(self, start: int, stop: int) -> np.ndarray:
        stack = np.empty((stop - start, *self.shape[1:]), self.dtype)
        with track("Reading matrices", len(stack)) as advance:
            for index, (place, reader) in enumerate(self.readers[start:stop]):
                with reading(place):
                    matrix = reader()
                    if matrix.shape != self.shape[1:]:
                        raise InputError(
                            f"the matrices have mixed sizes: this one is {_size(matrix.shape)}, "
                            f"and {self.readers[0][0]} is {_size(self.shape[1:])}"
                        )
                stack[index] = matrix
                advance(1)
        return stack


def settled(source: LazyStack) -> Any:
    """A small source as an array in memory, so that its faults show now and it is read once."""
    if math.prod(source.shape) * source.dtype.itemsize > files.IN_MEMORY_BYTES:
        return source
    array = source[:]
    return array if array.flags.writeable else array.copy()


def _size(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape)) or "one value"


def _inventory(entries: Mapping[str, Entry], names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(f"{name!r} ({_size(entries[name].shape)})" for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _selected(entries: Mapping[str, Entry], names: list[str], select: Sequence[str]) -> list[str]:
    chosen: list[str] = []
    for pattern in select:
        pattern = pattern if pattern in entries else pattern.lstrip("/")
        matches = [pattern] if pattern in entries else [n for n in names if fnmatchcase(n, pattern)]
        if not matches:
            square = [name for name in names if entries[name].is_matrices]
            raise InputError(
                f"no array matches {pattern!r}; there are {_inventory(entries, square or names)}"
            )
        chosen += matches
    return list(dict.fromkeys(chosen))


def _is_labels(name: str, entry: Entry) -> bool:
    return posixpath.basename(name).lower() in _LABEL_ARRAYS and not entry.is_matrices


def choose(entries: Mapping[str, Entry], select: Sequence[str] | None) -> list[str]:
    """The name of the one stack to read, or the names of single matrices."""
    names = [name for name, entry in entries.items() if not _is_labels(name, entry)]
    if not names:
        raise InputError("the file holds no array of matrices")
    shapes = [entries[name].shape for name in names]
    if select:
        chosen = _selected(entries, names, select)
    elif len(names) == 1 or all(len(shape) == 2 and 1 not in shape for shape in shapes):
        chosen = names
    elif "matrices" in entries and len(entries["matrices"].shape) != 2:
        chosen = ["matrices"]
    else:
        chosen = [name for name in names if entries[name].is_matrices]
        if not chosen:
            raise InputError(f"no array holds square matrices: {_inventory(entries, names)}")
        if len(chosen) > 1:
            raise _ambiguous(entries, chosen)
    if len(chosen) > 1 and any(len(entries[name].shape) > 2 for name in chosen):
        raise _ambiguous(entries, chosen)
    return chosen


def _ambiguous(entries: Mapping[str, Entry], names: list[str]) -> InputError:
    return InputError(
        f"several arrays could be meant: {_inventory(entries, names)}. Choose with --select "
        "(select= in Python): one stack, or single matrices by a pattern"
    )


def from_entries(
    path: PathLike, entries: Mapping[str, Entry], select: Sequence[str] | None, sort: bool = True
) -> Ensemble:
    """The ensemble in an archive: one stack with its labels, or one matrix for each name."""
    if sort:
        entries = {name: entries[name] for name in sorted(entries, key=natural_order)}
    chosen = choose(entries, select)
    for name in chosen:
        entry = entries[name]
        check_matrices(entry.shape, entry.dtype, f"{name!r} is" if name else "got")
    first = entries[chosen[0]]
    if len(first.shape) > 2 or chosen in ([""], ["matrices"]):
        first.open()  # A fault in a large array should show now too.
        ensemble = Ensemble(settled(StoredStack(path, first)), _labels(entries, chosen[0]))
        ensemble.leading_shape = first.shape[:-2] or (1,)
        return ensemble
    if other := next((name for name in chosen if entries[name].shape != first.shape), None):
        raise InputError(
            f"the matrices have mixed sizes: {_inventory(entries, [chosen[0], other])}. "
            "Choose those of one size with --select (select= in Python)"
        )
    dtypes = {entries[name].dtype for name in chosen}
    readers = {f"{path}, array {name!r}": entries[name].read for name in chosen}
    pieces = Pieces(readers, first.shape[0], first.dtype if len(dtypes) == 1 else np.float64)
    return Ensemble(settled(pieces), composed(chosen), epsilon=max(map(precision, dtypes)))


def _labels(entries: Mapping[str, Entry], stack: str) -> list[str] | None:
    """The labels that stand in the same group as a stack, or else at the top."""
    found = [name for name, entry in entries.items() if _is_labels(name, entry)]
    for group in (posixpath.dirname(stack), ""):
        for title in _LABEL_ARRAYS:
            for name in found:
                if name.lower() == posixpath.join(group.lower(), title):
                    return _read_labels(name, entries[name], math.prod(entries[stack].shape[:-2]))
    return None


def _read_labels(name: str, entry: Entry, n: int) -> list[str] | None:
    if math.prod(entry.shape) != n:
        if posixpath.basename(name).lower() != "labels":
            return None
        raise InputError(f"{name!r} has {math.prod(entry.shape):,} labels for {n:,} matrices")
    items = entry.read().ravel().tolist()
    if entry.dtype.kind in "fiub":
        if len(set(items)) < n:
            log.warning(f"{name!r} holds numbers that repeat, so the matrices get no labels")
            return None
        items = [int(item) if float(item).is_integer() else item for item in items]
    return composed([item.decode() if isinstance(item, bytes) else str(item) for item in items])
