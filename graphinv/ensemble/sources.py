"""Where a stack of matrices lives: in memory, in a Dask graph, or behind a reader.

A source has a ``dtype`` and the ``shape`` (n, rows, columns), or (n, length) for vectors. It gives
its matrices for ``source[start:stop]``.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from graphinv.errors import InputError

Array: TypeAlias = Any
"""An array of NumPy or of another library with the array API. They share no type."""

EXPECTED = "expected a matrix or an (n, rows, columns) stack of real numbers"
_KINDS = {"c": "complex numbers", "U": "text", "S": "text", "T": "text", "O": "Python objects"}


class Source(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, rows: Any, /) -> Array: ...


class LazyStack:
    """A source that calls ``read(start, stop)``, which must pickle, when matrices are asked for.

    `step` matrices are stored together, and are best read together.
    """

    def __init__(
        self,
        read: Callable[[int, int], Array],
        shape: Sequence[int],
        dtype: DTypeLike = float,
        step: int = 1,
    ) -> None:
        self.read, self.shape, self.dtype, self.step = read, tuple(shape), np.dtype(dtype), step

    def __getitem__(self, rows: slice) -> Array:
        return self.read(*rows.indices(self.shape[0])[:2])

    def take(self, indices: np.ndarray) -> Source:
        return Subset(self, indices, self.dtype)


class Subset(LazyStack):
    """Chosen matrices of another source, in a chosen order."""

    def __init__(self, source: Source, indices: np.ndarray, dtype: np.dtype) -> None:
        self.source, self.indices = source, np.array(indices)
        shape = (len(indices), *source.shape[1:])
        super().__init__(partial(_gather, source, self.indices), shape, dtype)

    def take(self, indices: np.ndarray) -> Source:
        return Subset(self.source, self.indices[indices], self.dtype)


def _gather(source: Source, indices: np.ndarray, start: int, stop: int) -> Array:
    if not _is_lazy(source):
        return source[indices[start:stop]]
    wanted, places = np.unique(indices[start:stop], return_inverse=True)
    runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
    return np.concatenate([source[int(run[0]) : int(run[-1]) + 1] for run in runs])[places]


def take(source: Source, indices: np.ndarray) -> Source:
    """The source of the matrices at `indices`. Nothing is read or copied."""
    if is_dask(source):
        return source[indices]
    if isinstance(source, LazyStack):
        return source.take(indices)
    if isinstance(source, np.ndarray) and (np.diff(indices) == 1).all():
        return source[indices[0] : indices[-1] + 1]
    return Subset(source, indices, source.dtype)


def mapped(
    function: Callable[[np.ndarray], np.ndarray],
    source: Source,
    shape: Sequence[int] | None = None,
    run: int = 1,
) -> LazyStack:
    """`function` on float64 blocks of a source, where each `run` rows give an array of `shape`."""
    shape = source.shape[1:] if shape is None else shape
    read = partial(_apply, function, source, shape, run)
    return LazyStack(read, (source.shape[0] // run, *shape))


def _apply(
    function: Callable, source: Source, shape: Sequence[int], run: int, start: int, stop: int
) -> np.ndarray:
    return function(np.asarray(source[start * run : stop * run], float)).reshape(-1, *shape)


def reordered(source: Source, orders: Sequence[np.ndarray | None]) -> Source:
    """The source with its nodes in these orders, on each axis that has one. Nothing is read."""
    for axis, order in enumerate(orders, 1):
        if order is not None:
            permute = partial(np.take, indices=order, axis=axis)
            source = permute(source) if is_dask(source) else mapped(permute, source)
    return source


def is_dask(source: object) -> bool:
    return is_instance(source, "dask.array", "Array")


def is_instance(value: object, module: str, kind: str) -> bool:
    """`isinstance` for the class of a library, which is not imported to find out."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind, ()))


def _is_lazy(source: object) -> bool:
    """Dask arrays, HDF5 datasets and Zarr arrays have chunks."""
    return isinstance(source, LazyStack) or hasattr(source, "chunks")


def is_ready(source: Source) -> bool:
    """Whether this is an array that `ready` would leave as it is."""
    if type(source) is not np.ndarray or source.dtype not in (np.float64, np.float32):
        return False
    return source.flags.c_contiguous and source.flags.aligned


def ready(block: Array) -> np.ndarray:
    """A block as a C-contiguous, native array: float32 if it was, and otherwise float64."""
    block = np.asarray(block)
    return np.require(block, np.float32 if block.dtype.char == "f" else np.float64, ["C", "A"])


@cache
def precision(dtype: np.dtype) -> float:
    """The relative spacing of numbers stored in `dtype`, and at least that of float64."""
    if dtype.kind in "iub" or dtype.itemsize >= 8:
        return 2.0**-52
    # Probing works for bfloat16 and the 8-bit floats, which np.finfo does not know.
    steps = 2.0 ** -np.arange(24)
    return float(steps[(1 + steps).astype(dtype).astype(np.float64) == 1 + steps].min())


def check_matrices(
    shape: tuple[int, ...], dtype: np.dtype, subject: str = "got", rank: int = 2
) -> None:
    """Refuse all but real numbers on at least `rank` axes. `subject` opens the message."""
    if dtype.kind not in "fiub" and not np.can_cast(dtype, np.float64, "same_kind"):
        kind = _KINDS.get(dtype.kind, "values")
        raise InputError(f"{subject} an array of {kind} (dtype {dtype}); {EXPECTED}")
    if 0 in shape:
        raise InputError(f"{subject} an empty array of shape {shape}; {EXPECTED}")
    if len(shape) < rank:
        raise InputError(
            f"{subject} an array of shape {shape}; {EXPECTED}. "
            "A vector is used as v_i, or declared with spaces="
        )


def as_array(matrices: Any, rank: int = 2) -> Array:
    """A NumPy array, unless this is a source that can be left where it is."""
    kind = type(matrices).__name__
    parts = matrices if isinstance(matrices, list | tuple) else [matrices]
    if any(isinstance(getattr(part, "_meta", part), np.ma.MaskedArray) for part in parts):
        raise InputError(f"got a masked array; {EXPECTED}. Fill it first, with ma.filled")
    if is_dask(matrices) and np.isnan(matrices.shape).any():
        raise InputError("got a Dask array of unknown shape; call its compute_chunk_sizes()")
    if is_dask(matrices) or (_is_lazy(matrices) and len(matrices.shape) == rank + 1):
        return matrices
    try:
        array = np.asarray(matrices)
    except ValueError:
        raise InputError(f"got a ragged {kind}, whose parts differ in size; {EXPECTED}") from None
    if array.ndim == 0 and array.dtype.kind in "OU":
        raise InputError(
            f"got a {kind}; {EXPECTED}. graphinv.load reads files, and graphinv.SparseEnsemble "
            "holds sparse matrices"
        )
    return array
