"""A stack of matrices or vectors with optional labels and node names, in memory or in a file."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graphinv._support.messages import listing
from graphinv.ensemble.devices import DeviceStack, is_device_array, numpy_dtype, stacked
from graphinv.ensemble.labels import unique_labels
from graphinv.ensemble.nodes import (
    Nodes,
    checked_nodes,
    common_order,
    is_numbering,
    unwrapped,
    with_nodes,
)
from graphinv.ensemble.sources import (
    Mixture,
    Source,
    as_source,
    check_matrices,
    is_dask,
    precision,
    reordered,
    take,
)
from graphinv.errors import InputError
from graphinv.graphs.spaces import RECTANGLE


class Ensemble:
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

    source: Source
    labels: list[str] | None = None
    nodes: Nodes = (None, None)
    _leading_names: Nodes = ()
    spaces: tuple[str, ...] | None = None
    epsilon: float = 0.0
    resolution: float = 0.0
    came_alone = False
    """Whether this was given as one matrix, with no stack axis."""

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
            vars(self).update(vars(matrices._holding(matrices.source, matrices.labels)))
        else:
            self._open(matrices, rank or len(spaces or RECTANGLE))
        if labels is not None:
            self.labels = unique_labels(labels, len(self), "matrices")
            self._leading_names = ()
        if spaces is not None:
            self.spaces = tuple(spaces)
        if nodes is not None:
            self.nodes = checked_nodes(nodes, self.shape[1:])
        self.epsilon, self.resolution = max(self.epsilon, epsilon), max(self.resolution, resolution)
        if any(self.nodes) and self.spaces is None and self.shape[1:] == (self.shape[1],) * 2:
            self._match_rows_and_columns()

    def _open(self, matrices: Any, rank: int) -> None:
        named = None
        if type(matrices) is not np.ndarray:
            named = unwrapped(matrices)
            matrices = stacked(matrices) if named is None else named.array
        if type(matrices) is not np.ndarray and is_device_array(matrices):
            check_matrices(tuple(matrices.shape), numpy_dtype(matrices), rank=rank)
            leading = tuple(matrices.shape[:-rank])
            self.source = DeviceStack(matrices.reshape(-1, *matrices.shape[-rank:]))
        else:
            self.source, leading = as_source(matrices, rank)
        self.shape: tuple[int, ...] = tuple(self.source.shape)
        self.leading_shape: tuple[int, ...] = leading or (1,)
        self.came_alone = not leading
        self.epsilon = max(getattr(self.source, "epsilon", 0.0), precision(self.source.dtype))
        self.nodes = (None,) * rank if named is None else named.names[-rank:]
        self._leading_names = named.names[:-rank] if named else ()
        if named and len(leading) == 1 and (first := named.names[0]) and not is_numbering(first):
            self.labels = first if len(set(first)) == len(first) else None
        # A shape (D, D, n) is usually a stack with its axis last, so its spaces must be declared.
        if rank == 2 and self.shape[1] != self.shape[2] and leading != self.shape[1:2]:
            self.spaces = RECTANGLE

    def _match_rows_and_columns(self) -> None:
        rows, columns = self.nodes
        both_named = rows and columns and not is_numbering(rows) and not is_numbering(columns)
        if both_named and set(rows or ()).isdisjoint(columns or ()):
            self.spaces = RECTANGLE
        elif not both_named or set(rows or ()) == set(columns or ()):
            names, orders = common_order({"the rows": rows, "the columns": columns})
            self.source = reordered(self.source, [None, orders.get("the columns")])
            self.nodes = (names, names)

    @property
    def D(self) -> int:
        """The number of columns, which for square matrices is their size."""
        return self.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, label: object) -> bool:
        return label in self._positions

    def __repr__(self) -> str:
        labels = f", labelled {listing(self.labels, 3)}" if self.labels else ""
        kind = "matrices" if len(self.shape) == 3 else "vectors"
        size = " x ".join(map(str, self.shape[1:]))
        return f"<Ensemble of {len(self):,} {kind}, {size}, {self.dtype}{labels}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.source[:], dtype=dtype, copy=copy)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]  # scikit-learn's spelling
        if isinstance(key, tuple) and not all(isinstance(part, str) for part in key):
            raise InputError("an ensemble has one axis; use e[k][i, j], or a list of positions")
        if isinstance(key, str | int | np.integer):
            index = int(self.positions([key])[0])
            return np.asarray(self.source[index : index + 1])[0]
        indices = np.arange(len(self))[key] if isinstance(key, slice) else self.positions(key)
        if not len(indices):
            raise InputError("the selection is empty; expected at least one matrix")
        labels = self.labels and [self.labels[index] for index in indices.tolist()]
        labels = labels and unique_labels(labels, len(indices), "matrices")
        chosen = self._holding(take(self.source, indices), labels)
        chosen.leading_shape, chosen._leading_names = (len(indices),), ()
        return chosen

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels or ())}

    def positions(self, keys: Iterable[Any]) -> np.ndarray:
        """The places in the stack that labels, positions or a boolean mask pick."""
        keys = list(keys)
        if not any(isinstance(key, str) for key in keys):
            return np.arange(len(self))[keys]
        if self.labels is None:
            raise InputError(f"these matrices have no labels, so {keys[0]!r} picks none")
        if missing := [str(key) for key in keys if key not in self._positions]:
            raise InputError(
                f"no matrix is labelled {listing(missing)}; the labels are {listing(self.labels)}"
            )
        return np.array([self._positions[key] for key in keys])

    def aligned(self, labels: Sequence[str], sides: tuple[str, str]) -> "Ensemble":
        """These matrices in the order of `labels`. An error names their owner, then this one."""
        if self.labels == labels:
            return self
        theirs = set(labels)
        extras = (
            [label for label in labels if label not in self._positions],
            [label for label in self._positions if label not in theirs],
        )
        if any(extras):
            pairs = zip(sides, extras, strict=True)
            faults = [f"only {side} has {listing(extra)}" for side, extra in pairs if extra]
            raise InputError(f"the labels differ: {'; '.join(faults)}")
        return self[labels]

    def stacked_like(self, other: "Ensemble", sides: tuple[str, str]) -> "Ensemble":
        """These matrices in `other`'s order, where pandas or xarray named both's leading axes."""
        both_named = self._leading_names and other._leading_names
        if not both_named or self.leading_shape != other.leading_shape:
            return self
        places = np.arange(len(self)).reshape(1, *self.leading_shape)
        moved, names = with_nodes(places, self._leading_names, other._leading_names, sides)
        if moved is places:
            return self
        ensemble = self[moved[:].ravel()]
        ensemble.leading_shape, ensemble._leading_names = self.leading_shape, names
        return ensemble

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
        other = other.aligned(self.labels, ("the first ensemble", "the second"))
        sides = "those of the second", "the nodes of the first ensemble"
        second, nodes = with_nodes(other.source, other.nodes, self.nodes[turn], sides)
        mixture = Mixture(self.source, second, weight, transpose)
        if is_dask(self.source) or is_dask(second):
            from graphinv.ensemble.dask_stacks import mix_lazily

            mixed = self._holding(mix_lazily(mixture), self.labels)
        else:
            mixed = self._holding(mixture, self.labels)
        return Ensemble(
            mixed, nodes=nodes[turn], epsilon=other.epsilon, resolution=other.resolution
        )

    def to_dask(self) -> "Ensemble":
        """The same ensemble as a Dask graph, so that workers read and process the matrices."""
        if is_dask(self.source):
            return self
        from graphinv.ensemble.dask_stacks import as_dask_array

        return self._holding(as_dask_array(self.source), self.labels)

    def to_device(self, device: str) -> "Ensemble":
        """The same ensemble, streamed in chunks to a device of PyTorch's such as "cuda"."""
        return self._holding(DeviceStack(self.source, device), self.labels)

    def _holding(self, source: Source, labels: list[str] | None) -> "Ensemble":
        """Other matrices on the same nodes."""
        ensemble = copy(self)
        vars(ensemble).pop("_positions", None)
        ensemble.source, ensemble.labels, ensemble.shape = source, labels, tuple(source.shape)
        return ensemble
