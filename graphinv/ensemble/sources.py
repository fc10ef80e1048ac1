"""Where a stack of matrices lives: in memory, in a Dask graph, or behind a reader.

A source has a ``dtype`` and the ``shape`` (n, rows, columns), or (n, length) for vectors. It gives
its matrices for ``source[start:stop]``.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from graphinv.errors import InputError

Array: TypeAlias = Any
"""An array of NumPy or of another library with the array API. They share no type."""


class Source(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, rows: Any, /) -> Array: ...


EXPECTED = "expected a matrix or an (n, rows, columns) stack of real numbers"
_KINDS = {"c": "complex numbers", "U": "text", "S": "text", "T": "text", "O": "Python objects"}
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class LazyStack(ABC):
    """A picklable source that reads or computes matrices when they are asked for."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @abstractmethod
    def read(self, start: int, stop: int) -> np.ndarray:
        """The matrices from `start` up to `stop`, with ``0 <= start < stop <= n``."""

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.read(*rows.indices(self.shape[0])[:2])

    def take(self, indices: np.ndarray) -> "LazyStack":
        return Subset(self, indices)


class Subset(LazyStack):
    """Chosen matrices of another source, in a chosen order."""

    def __init__(self, source: Source, indices: np.ndarray) -> None:
        self.source, self.indices = source, indices
        self.shape, self.dtype = (len(indices), *source.shape[1:]), source.dtype

    def take(self, indices: np.ndarray) -> "Subset":
        return Subset(self.source, self.indices[indices])

    def read(self, start: int, stop: int) -> np.ndarray:
        if isinstance(self.source, np.ndarray):
            return self.source[self.indices[start:stop]]
        wanted, places = np.unique(self.indices[start:stop], return_inverse=True)
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
        return np.concatenate([self.source[int(run[0]) : int(run[-1]) + 1] for run in runs])[places]


class Reordered(LazyStack):
    """Another source with its nodes in a new order, on each axis that has one."""

    def __init__(self, source: Source, orders: Sequence[np.ndarray | None]) -> None:
        self.source, self.orders = source, orders
        self.shape, self.dtype = source.shape, source.dtype

    def read(self, start: int, stop: int) -> np.ndarray:
        return _permuted(self.source[start:stop], self.orders)


def _permuted(array: Array, orders: Sequence[np.ndarray | None]) -> Array:
    for axis, order in enumerate(orders, 1):
        array = array if order is None else array[(slice(None),) * axis + (order,)]
    return array


class Mixture(LazyStack):
    """``weight * first + (1 - weight) * second``, in float64."""

    def __init__(self, first: Source, second: Source, weight: float, transpose: bool) -> None:
        self.first, self.second, self.weight, self.transpose = first, second, weight, transpose
        self.shape, self.dtype = first.shape, np.dtype(np.float64)

    def read(self, start: int, stop: int) -> np.ndarray:
        mixed = np.zeros((stop - start, *self.shape[1:]))
        if self.weight != 0:
            mixed += np.multiply(self.first[start:stop], self.weight, dtype=float)
        if self.weight != 1:
            second = np.multiply(self.second[start:stop], 1 - self.weight, dtype=float)
            mixed += second.swapaxes(1, -1) if self.transpose else second
        return mixed


def is_dask(source: object) -> bool:
    """Whether this is a Dask array, found out without importing Dask."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(source, module.Array)


def take(source: Source, indices: np.ndarray) -> Source:
    """The source of the matrices at `indices`. Nothing is read or copied."""
    if is_dask(source):
        return source[indices]
    if isinstance(source, LazyStack):
        return source.take(indices)
    if isinstance(source, np.ndarray) and (np.diff(indices) == 1).all():
        return source[indices[0] : indices[-1] + 1]
    return Subset(source, indices)


def reordered(source: Source, orders: Sequence[np.ndarray | None]) -> Source:
    """The source with its nodes in these orders. Nothing is read or copied."""
    if all(order is None for order in orders):
        return source
    return _permuted(source, orders) if is_dask(source) else Reordered(source, orders)


def is_ready(source: Source) -> bool:
    """Whether this is an array that `ready` would leave as it is."""
    if type(source) is not np.ndarray:
        return False
    flags = source.flags
    return source.dtype in (_FLOAT64, _FLOAT32) and flags.c_contiguous and flags.aligned


def ready(block: Array) -> np.ndarray:
    """A block as a C-contiguous, native array: float32 if it was, and otherwise float64."""
    block = np.asarray(block)
    is_float32 = block.dtype.kind == "f" and block.dtype.itemsize == 4
    return np.require(block, _FLOAT32 if is_float32 else _FLOAT64, ["C", "A"])


def precision(dtype: np.dtype) -> float:
    """The relative spacing of numbers stored in `dtype`, and at least that of float64."""
    if dtype.kind in "iub" or dtype.itemsize >= 8:
        return 2.0**-52
    if dtype.itemsize == 4:
        return 2.0**-23
    # Probing works for bfloat16 and the 8-bit floats, which np.finfo does not know.
    steps = 2.0 ** -np.arange(24)
    return float(steps[(1 + steps).astype(dtype).astype(np.float64) == 1 + steps].min())


def check_matrices(
    shape: tuple[int, ...], dtype: np.dtype, subject: str = "got", rank: int = 2
) -> None:
    """Refuse all but real numbers on at least `rank` axes. `subject` opens the message."""
    if dtype.kind not in "fiub" and not np.can_cast(dtype, np.float64, "same_kind"):
        fault = f"an array of {_KINDS.get(dtype.kind, 'values')} (dtype {dtype})"
    elif 0 in shape:
        fault = f"an empty array of shape {shape}"
    elif len(shape) < rank:
        fault = f"an array of shape {shape}"
    else:
        return
    hint = ". A vector is used as v_i, or declared with spaces=" if len(shape) == 1 < rank else ""
    raise InputError(f"{subject} {fault}; {EXPECTED}{hint}")


def as_source(matrices: Any, rank: int = 2) -> tuple[Source, tuple[int, ...]]:
    """The source of checked matrices or vectors, and the shape of their leading axes."""
    if type(matrices) is not np.ndarray and not _stays_lazy(matrices, rank):
        matrices = _as_array(matrices)
    shape = tuple(matrices.shape)
    check_matrices(shape, matrices.dtype, rank=rank)
    source = matrices if len(shape) == rank + 1 else matrices.reshape(-1, *shape[-rank:])
    return source, shape[:-rank]


def _stays_lazy(matrices: Any, rank: int) -> bool:
    parts = matrices if isinstance(matrices, list | tuple) else [matrices]
    if any(isinstance(getattr(part, "_meta", part), np.ma.MaskedArray) for part in parts):
        raise InputError(f"got a masked array; {EXPECTED}. Fill it first, with ma.filled")
    if is_dask(matrices):
        if np.isnan(matrices.shape).any():
            raise InputError("got a Dask array of unknown shape; call its compute_chunk_sizes()")
        return True
    # HDF5 datasets and Zarr arrays have chunks.
    on_disk = hasattr(matrices, "chunks") and len(matrices.shape) == rank + 1
    return on_disk or isinstance(matrices, LazyStack)


def _as_array(matrices: Any) -> np.ndarray:
    kind = type(matrices).__name__
    if hasattr(matrices, "toarray"):
        raise InputError(f"got a sparse {kind}; {EXPECTED}. graphinv.SparseEnsemble holds those")
    try:
        array = np.asarray(matrices)
    except ValueError:
        raise InputError(f"got a ragged {kind}, whose parts differ in size; {EXPECTED}") from None
    if array.ndim == 0 and array.dtype.kind in "OU":
        hint = ". Read a file with graphinv.load" if "Path" in kind or kind == "str" else ""
        raise InputError(f"got a {kind}; {EXPECTED}{hint}")
    return array
