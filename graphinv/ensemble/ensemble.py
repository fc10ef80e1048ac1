"""A stack of matrices or vectors with optional labels and node names, in memory or in a file."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from graphinv._support.messages import listing, size_text
from graphinv.ensemble import devices, sources
from graphinv.ensemble.labels import Labelled, unique_labels
from graphinv.ensemble.nodes import (
    Nodes,
    as_nodes,
    common_order,
    is_numbering,
    unwrapped,
    with_nodes,
)
from graphinv.ensemble.sources import Array, LazyStack, Source, is_dask
from graphinv.errors import InputError
from graphinv.graphs.spaces import RECTANGLE


class Ensemble(Labelled):
    """n real matrices of one shape, each with a label if `labels` are given.

    ``np.asarray(e)`` is (n, rows, columns). ``e["eat"]`` and ``e[3]`` are one matrix. A list of
    labels, a list of positions, a mask or a slice gives a smaller ensemble and reads nothing.
    Axes before a matrix's own, such as runs x epochs, are flattened in row order and remembered
    in `leading_shape`.

    Args:
        matrices: Arrays of NumPy, Dask, PyTorch, JAX or CuPy, DataFrames or xarray's arrays.
        labels: A name for each matrix.
        nodes: For each axis, its names or None. DataFrames and xarray bring their own. Columns
            that have the rows' names in another order are put in the rows' order.
        spaces: The space of each axis where no call declares them, such as ("row", "column") for
            a square matrix whose rows are not the same things as its columns.
        rank: 1 for a stack of vectors.
        epsilon: The relative precision at which the entries were stored.
        resolution: The absolute one, such as 1e-6 for text with six decimals.

    Examples:
        >>> verbs = Ensemble([[[1, 2], [3, 4]], [[0, 1], [1, 0]]], labels=["eat", "swap"])
        >>> verbs[["swap"]].shape
        (1, 2, 2)
    """

    spaces: tuple[str, ...] | None = None
    resolution: float = 0.0
    places: list[str] | None = None
    """What pandas or xarray call each matrix, which may be no more than its number."""

    def __init__(
        self,
        matrices: Any,
        labels: Iterable[object] | None = None,
        *,
        nodes: Iterable[Iterable[object] | None] | None = None,
        spaces: Sequence[str] | None = None,
        rank: int | None = None,
        epsilon: float = 0.0,
        resolution: float = 0.0,
    ) -> None:
        if isinstance(matrices, Ensemble):
            vars(self).update(vars(matrices))
            vars(self).pop("index", None)
        else:
            self._open(matrices, rank or len(spaces or RECTANGLE))
        if labels is not None:
            self.labels, self.places = unique_labels(labels, len(self), "matrices"), None
        if spaces is not None:
            self.spaces = tuple(spaces)
        if nodes is not None:
            self.nodes: Nodes = _checked_nodes(as_nodes(nodes), self.shape[1:])
        self.epsilon: float = max(self.epsilon, epsilon)
        self.resolution = max(self.resolution, resolution)
        if any(self.nodes) and self.spaces is None and self.shape[1:] == (self.D, self.D):
            self._match_rows_and_columns()

    def _open(self, array: Any, rank: int) -> None:
        names: Nodes = ()
        if type(array) is not np.ndarray:
            array, names = unwrapped(devices.stacked(array))
            array = array if devices.library_of(array) else sources.as_array(array, rank)
        shape = tuple(array.shape)
        sources.check_matrices(shape, devices.numpy_dtype(array), rank=rank)
        leading = shape[:-rank]
        stack = array if len(leading) == 1 else array.reshape(-1, *shape[-rank:])
        self.source: Source = devices.device_source(stack) if devices.library_of(stack) else stack
        self.leading_shape, self.result_shape = leading or (1,), leading
        self.nodes, self.epsilon = names[-rank:] or (None,) * rank, devices.epsilon_of(array)
        if any(names[:-rank]):
            axes = [own or map(str, range(n)) for own, n in zip(names, leading, strict=False)]
            self.places = [", ".join(place) for place in product(*axes)]
            are_labels = len(leading) == 1 and len(set(self.places)) == len(self.places)
            self.labels = self.places if are_labels and not is_numbering(self.places) else None
        # A shape (D, D, n) is usually a stack with its axis last, so its spaces must be declared.
        if rank == 2 and shape[-2] != shape[-1] and leading != shape[-2:-1]:
            self.spaces = RECTANGLE

    def _match_rows_and_columns(self) -> None:
        """Unrelated names are two spaces. Names that only overlap are left for a call to judge."""
        real = [set(names) for names in self.nodes if names and not is_numbering(names)]
        if len(real) < 2 or real[0] == real[1]:
            names, orders = common_order({"the rows": self.nodes[0], "the columns": self.nodes[1]})
            self.source = sources.reordered(self.source, [None, orders.get("the columns")])
            self.nodes = (names, names)
        elif real[0].isdisjoint(real[1]):
            self.spaces = RECTANGLE

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape)

    @property
    def D(self) -> int:
        """The number of columns, which for square matrices is their size."""
        return self.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def __len__(self) -> int:
        return self.source.shape[0]

    def __repr__(self) -> str:
        labels = f", labelled {listing(self.labels, 3)}" if self.labels else ""
        kind = "matrices" if len(self.shape) == 3 else "vectors"
        size = size_text(self.shape[1:])
        return f"<Ensemble of {len(self):,} {kind}, {size}, {self.dtype}{labels}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.source[:], dtype=dtype, copy=copy)

    def _item(self, position: int) -> np.ndarray:
        return np.asarray(self.source[position : position + 1])[0]

    def take(self, indices: np.ndarray) -> Self:
        chosen = super().take(indices)
        chosen.source = sources.take(self.source, indices)
        chosen.leading_shape = chosen.result_shape = (len(indices),)
        chosen.places = None
        return chosen

    def holding(self, source: Source) -> Self:
        """Other numbers, with the same labels and nodes."""
        other = copy(self)
        other.source = source
        return other

    def mix(self, other: "Ensemble", weight: float, *, transpose: bool = False) -> "Ensemble":
        """``weight * M + (1 - weight) * N`` for each label, with N from `other`.

        `transpose` uses the transpose of N. Matrices are matched by label, and named nodes by
        name, never by position.
        """
        other = Ensemble(other)
        if self.labels is None or other.labels is None:
            side = "first" if self.labels is None else "second"
            raise InputError(f"mixing matches matrices by label, and the {side} ensemble has none")
        turn = slice(None, None, -1 if transpose else 1)
        if self.shape[1:] != (shape := other.shape[1:][turn]):
            raise InputError(f"cannot mix matrices of shape {self.shape[1:]} with ones of {shape}")
        if not np.isfinite(weight):
            raise InputError(f"got the weight {weight}; expected a finite number")
        other = other.aligned(self.labels, ("the second ensemble's labels", "those of the first"))
        sides = "the second ensemble's nodes", "those of the first"
        second, nodes = with_nodes(other.source, other.nodes, self.nodes[turn], sides)
        if is_dask(self.source) or is_dask(second):
            lazy = self.to_dask().source, other.holding(second).to_dask().source
            mixed = _mixed(*lazy, weight, transpose, 0, len(self))
        else:
            mixed = LazyStack(partial(_mixed, self.source, second, weight, transpose), self.shape)
        both = self.holding(mixed)
        return Ensemble(both, nodes=nodes[turn], epsilon=other.epsilon, resolution=other.resolution)

    def to_dask(self) -> Self:
        """The same ensemble as a Dask graph, so that workers read and process the matrices."""
        from graphinv.ensemble.dask_stacks import as_dask_array

        return self if is_dask(self.source) else self.holding(as_dask_array(self.source))

    def to_device(self, device: str) -> Self:
        """The same ensemble, streamed in chunks to a device of PyTorch's such as "cuda"."""
        return self.holding(devices.streamed(self.source, device))


def _checked_nodes(nodes: Nodes, shape: tuple[int, ...]) -> Nodes:
    pairs = zip(nodes, shape, strict=False)
    if len(nodes) != len(shape) or any(own is not None and len(own) != n for own, n in pairs):
        raise InputError(
            f"nodes needs a list of names or None for each axis of the shape {shape}, "
            "as in nodes=(row_names, column_names)"
        )
    return nodes


def _mixed(
    first: Source, second: Source, weight: float, transpose: bool, start: int, stop: int
) -> Array:
    ours, theirs = first[start:stop].astype(float), second[start:stop].astype(float)
    return weight * ours + (1 - weight) * (theirs.swapaxes(1, -1) if transpose else theirs)
