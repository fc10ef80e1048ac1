"""Where a stack of matrices lives: in memory, in a Dask graph, or behind a reader.

A source has ``shape == (n, D, D)`` and a ``dtype``, and gives matrices for ``source[start:stop]``.
"""

import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from graphinv.errors import InputError

Source = Any

EXPECTED = "expected a (D, D) matrix or an (n, D, D) stack of real numbers"
_KINDS = {"c": "complex numbers", "U": "text", "S": "text", "T": "text", "O": "Python objects"}


class LazyStack(ABC):
    """A picklable source that reads or computes matrices when they are asked for."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @abstractmethod
    def read(self, start: int, stop: int) -> np.ndarray:
        """The matrices from `start` up to `stop`, with ``0 <= start < stop <= n``."""

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.read(*rows.indices(self.shape[0])[:2])


class Subset(LazyStack):
    """Chosen matrices of another source, in a chosen order."""

    def __init__(self, source: Source, indices: np.ndarray) -> None:
        self.source, self.indices = source, indices
        self.shape, self.dtype = (len(indices), *source.shape[1:]), source.dtype

    def read(self, start: int, stop: int) -> np.ndarray:
        if isinstance(self.source, np.ndarray):
            return self.source[self.indices[start:stop]]
        wanted, places = np.unique(self.indices[start:stop], return_inverse=True)
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
        return np.concatenate([self.source[int(run[0]) : int(run[-1]) + 1] for run in runs])[places]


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
            mixed += second.swapaxes(1, 2) if self.transpose else second
        return mixed


def is_dask(source: object) -> bool:
    """Whether this is a Dask array, found out without importing Dask."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(source, module.Array)


def take(source: Source, indices: np.ndarray) -> Source:
    """The source of the matrices at `indices`. Nothing is read or copied."""
    if is_dask(source):
        return source[indices]
    if isinstance(source, Subset):
        source, indices = source.source, source.indices[indices]
    if isinstance(source, np.ndarray) and (np.diff(indices) == 1).all():
        return source[indices[0] : indices[-1] + 1]
    return Subset(source, indices)


def mix(first: Source, second: Source, weight: float, transpose: bool) -> Source:
    """The source of a `Mixture`, which stays in a Dask graph if either part is in one."""
    if not is_dask(first) and not is_dask(second):
        return Mixture(first, second, weight, transpose)
    from graphinv.ensemble.dask_stacks import as_dask_array

    first, second = (as_dask_array(source).astype(float) for source in (first, second))
    return weight * first + (1 - weight) * (second.swapaxes(1, 2) if transpose else second)


def precision(dtype: np.dtype) -> float:
    """The relative spacing of numbers stored in `dtype`, and at least that of float64."""
    if dtype.kind in "iub" or dtype.itemsize >= 8:
        return 2.0**-52
    if dtype.itemsize == 4:
        return 2.0**-23
    # Probing works for bfloat16 and the 8-bit floats, which np.finfo does not know.
    steps = 2.0 ** -np.arange(24)
    return float(steps[(1 + steps).astype(dtype).astype(np.float64) == 1 + steps].min())


def check_matrices(shape: tuple[int, ...], dtype: np.dtype, subject: str = "got") -> None:
    """Refuse all but real square matrices on the last two axes. `subject` opens the message."""
    if dtype.kind not in "fiub" and not np.can_cast(dtype, np.float64, "same_kind"):
        fault = f"an array of {_KINDS.get(dtype.kind, 'values')} (dtype {dtype})"
    elif 0 in shape:
        fault = f"an empty array of shape {shape}"
    elif len(shape) < 2:
        fault = f"an array of shape {shape}"
    elif shape[-1] != shape[-2]:
        fault = f"an array of shape {shape}, whose last two axes are not square"
        if len(shape) == 3 and shape[0] == shape[1]:
            fault += " (np.moveaxis(array, -1, 0) puts the stack axis first)"
    else:
        return
    raise InputError(f"{subject} {fault}; {EXPECTED}")


def as_source(matrices: Any) -> tuple[Source, tuple[int, ...]]:
    """The (n, D, D) source of checked `matrices`, and the shape of their leading axes."""
    if type(matrices) is not np.ndarray and not _stays_lazy(matrices):
        matrices = _as_array(matrices)
    shape = tuple(matrices.shape)
    check_matrices(shape, matrices.dtype)
    return (matrices if len(shape) == 3 else matrices.reshape(-1, *shape[-2:])), shape[:-2]


def _stays_lazy(matrices: Any) -> bool:
    if is_dask(matrices):
        if np.isnan(matrices.shape).any():
            raise InputError("got a Dask array of unknown shape; call its compute_chunk_sizes()")
        return True
    # HDF5 datasets and Zarr arrays have chunks.
    on_disk = hasattr(matrices, "chunks") and len(matrices.shape) == 3
    return on_disk or isinstance(matrices, LazyStack)


def _as_array(matrices: Any) -> np.ndarray:
    kind = type(matrices).__name__
    parts = matrices if isinstance(matrices, list | tuple) else [matrices]
    if any(isinstance(part, np.ma.MaskedArray) for part in parts):
        raise InputError(f"got a masked array; {EXPECTED}. Fill it first, with .filled(value)")
    if hasattr(matrices, "toarray"):
        raise InputError(f"got a sparse {kind}; {EXPECTED}. Convert it with .toarray()")
    try:
        array = np.asarray(matrices)
    except ValueError:
        raise InputError(f"got a ragged {kind}, whose parts differ in size; {EXPECTED}") from None
    if array.ndim == 0 and array.dtype.kind in "OU":
        hint = ". Read a file with graphinv.load" if "Path" in kind or kind == "str" else ""
        raise InputError(f"got a {kind}; {EXPECTED}{hint}")
    return array
