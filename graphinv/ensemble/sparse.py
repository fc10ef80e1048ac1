"""Graphs: matrices that are sparse or differ in size, held as the blocks of one sparse matrix."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from graphinv._support.messages import listing
from graphinv.ensemble.blocks import Names, block_diagonal, is_graph, is_list, is_mapping, shape_of
from graphinv.ensemble.devices import library_of
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.labels import Labelled, unique_labels
from graphinv.ensemble.nodes import as_nodes, common_order
from graphinv.ensemble.sources import LazyStack, Source
from graphinv.errors import InputError, LimitError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_DENSE_ENTRIES = 10**8


class SparseEnsemble(Labelled):
    """n real matrices of any sizes, such as the adjacency matrices of molecules.

    ``e[3]`` and ``e["benzene"]`` are one SciPy array. A list of labels, a list of positions, a
    mask or a slice gives a smaller ensemble. Duplicate entries add up.

    Args:
        matrices: A SciPy sparse array, a NetworkX graph, or a list of those or of dense matrices.
            With `sizes`, one matrix whose diagonal blocks are the graphs.
        labels: A name for each matrix.
        nodes: For each matrix, the names of its nodes, or None. NetworkX graphs bring their own.
        classes: A class or target value for each matrix.
        node_labels: The type of every node, graph after graph.
        vectors: For each name, a number at every node, graph after graph. Observables read these
            as vectors: ``charge_i M_ij charge_j``.
        sizes: The number of nodes in each block.
        rank: 1 for a list of vectors, each of which is held as a diagonal matrix.

    Examples:
        >>> graphs = SparseEnsemble([[[0, 1], [1, 0]], [[5]]], labels=["bond", "loop"])
        >>> graphs.shapes.tolist(), graphs["loop"].toarray().tolist()
        ([[2, 2], [1, 1]], [[5.0]])
    """

    blocks: csr_array
    """All the matrices down the diagonal of one, in float64, sorted and without stored zeros."""
    shapes: np.ndarray
    """(n, 2): the rows and columns of each matrix."""

    def __init__(
        self,
        matrices: Any,
        labels: Iterable[object] | None = None,
        *,
        nodes: Sequence[Names | None] | None = None,
        classes: ArrayLike | None = None,
        node_labels: ArrayLike | None = None,
        vectors: Mapping[str, ArrayLike] | None = None,
        sizes: ArrayLike | None = None,
        rank: int = 2,
    ) -> None:
        is_one = is_graph(matrices) or getattr(matrices, "ndim", 0) == rank
        several = sizes is None and not is_one and isinstance(matrices, Iterable)
        self.blocks, self.shapes, names = block_diagonal(matrices if several else [matrices], rank)
        if sizes is not None:
            self.shapes = _block_shapes(self.blocks, np.asarray(sizes, np.int64))
        self.starts, self.rank = _starts(self.shapes), rank
        labels = getattr(matrices, "labels", None) if labels is None and several else labels
        self.labels = None if labels is None else unique_labels(labels, len(self), "matrices")
        names = names if nodes is None else [None if own is None else list(own) for own in nodes]
        self.nodes = names if any(own is not None for own in names) else None
        pairs = zip(self.nodes or (), self.shapes[:, 0].tolist(), strict=False)
        if len(self.nodes or self) != len(self) or any(n and len(n) != rows for n, rows in pairs):
            raise InputError("nodes needs, for each matrix, None or a name for each of its rows")
        node_count = self.blocks.shape[0]
        self.classes = _along(classes, len(self), "classes", "matrices")
        self.node_labels = _along(node_labels, node_count, "node labels", "nodes")
        self.vectors = {
            name: _along(values, node_count, f"values of {name}", "nodes")
            for name, values in (vectors or {}).items()
        }

    @property
    def shape(self) -> tuple[int | None, ...]:
        """(n, rows, columns), with None for a length that varies."""
        return len(self), *(int(axis[0]) if np.ptp(axis) == 0 else None for axis in self.shapes.T)

    def __len__(self) -> int:
        return len(self.shapes)

    def __repr__(self) -> str:
        labels = f", labelled {listing(self.labels, 3)}" if self.labels else ""
        contents = f"{self.blocks.shape[0]:,} nodes and {self.blocks.nnz:,} entries in all"
        return f"<SparseEnsemble of {len(self):,} matrices, {contents}{labels}>"

    def _item(self, position: int) -> csr_array:
        rows, columns = map(slice, self.starts[position], self.starts[position + 1])
        return self.blocks[rows, columns]

    def take(self, indices: np.ndarray) -> Self:
        if np.array_equal(indices, np.arange(len(self))):
            return self
        rows = spans(self.starts[indices, 0], self.shapes[indices, 0])
        kept, shapes = self.blocks[rows], self.shapes[indices]
        # SciPy's own choice of columns would take time for every column that is left out.
        starts = _starts(shapes)
        shifts = (self.starts[indices, 1] - starts[:-1, 1]).astype(kept.indices.dtype)
        columns = kept.indices - shifts.repeat(np.diff(kept.indptr[starts[:, 0]]))
        blocks = type(kept)((kept.data, columns, kept.indptr), tuple(starts[-1]))
        taken = super().take(indices).holding(blocks, shapes)
        taken.nodes = self.nodes and [self.nodes[index] for index in indices.tolist()]
        taken.classes = None if self.classes is None else self.classes[indices]
        taken.node_labels = None if self.node_labels is None else self.node_labels[rows]
        taken.vectors = {name: values[rows] for name, values in self.vectors.items()}
        return taken

    def owner_of(self, row: int) -> int:
        """The matrix that has this row of `blocks`."""
        return int(self.starts[:, 0].searchsorted(row, "right")) - 1

    def holding(self, blocks: csr_array, shapes: np.ndarray | None = None) -> Self:
        """Other entries, in the form of `blocks`, under the same labels."""
        other = copy(self)
        other.blocks, other.shapes = blocks, self.shapes if shapes is None else shapes
        other.starts = _starts(other.shapes)
        return other

    def moved(self, places: Sequence[np.ndarray], shapes: np.ndarray) -> Self:
        """The ensemble with the rows and the columns of `blocks` sent to these places."""
        entries = self.blocks.tocoo()
        coordinates = places[0][entries.row], places[1][entries.col]
        blocks = type(self.blocks)((entries.data, coordinates), tuple(shapes.sum(axis=0)))
        return self.holding(blocks, shapes)

    def ordered(self, wanted: Sequence[Names | None] | None, sides: tuple[str, str]) -> Self:
        """The entries with each graph's named nodes in the wanted order."""
        if not wanted or not self.nodes or wanted == self.nodes:
            return self
        places = [np.arange(length) for length in self.blocks.shape]
        for graph, pair in enumerate(zip(wanted, self.nodes, strict=True)):
            _, orders = common_order(dict(zip(sides, as_nodes(pair), strict=True)))
            for order in orders.values():
                is_square = self.shapes[graph, 1] == len(order)
                for side in (0, 1) if is_square else (0,):
                    start = self.starts[graph, side]
                    places[side][start + order] = start + np.arange(len(order))
        moved = self.moved(places, self.shapes)
        moved.nodes = [new or old for new, old in zip(wanted, self.nodes, strict=True)]
        return moved

    def vector(self, name: str) -> Self:
        """One of `vectors`, as an ensemble of rank 1."""
        diagonal = SparseEnsemble(self.vectors[name], rank=1).blocks
        vector = self.holding(diagonal, self.shapes[:, [0, 0]])
        vector.rank, vector.vectors = 1, {}
        return vector

    def with_node_types(self, names: Mapping[Hashable, str] | None = None) -> Self:
        """These graphs with a vector for each node label, which is 1 at the nodes that have it.

        `names[label]` is the vector of a label. By default text names itself, and 3 is ``type3``.
        """
        if self.node_labels is None:
            raise InputError("these graphs have no node labels; give node_labels= or vectors=")
        present = np.unique(self.node_labels).tolist()
        if names is None:
            names = {k: k if isinstance(k, str) else f"type{k}".replace("-", "m") for k in present}
        if not isinstance(names, Mapping) or names.keys().isdisjoint(present):
            raise InputError(f"expected a mapping from the node labels {listing(present)} to names")
        typed = copy(self)
        typed.vectors = self.vectors | {n: self.node_labels == kind for kind, n in names.items()}
        return typed

    def dense_source(self) -> Source:
        """The arrays, which must have one shape, as a source that makes a few dense at a time."""
        if self.rank == 1:
            return self.blocks.diagonal().reshape(len(self), -1)
        return LazyStack(self._dense, (len(self), *self.shapes[0].tolist()))

    def _dense(self, start: int, stop: int) -> np.ndarray:
        rows, columns = self.shapes[0]
        entries = self.blocks[start * rows : stop * rows].tocoo()
        dense = np.zeros(((stop - start) * rows, columns))
        dense[entries.row, entries.col % columns] = entries.data
        return dense.reshape(-1, rows, columns)

    def densified(self) -> Ensemble:
        """The same matrices as an ensemble, which makes them dense a few at a time."""
        _, rows, columns = self.shape
        if rows is None or columns is None:
            sides = self.shapes.max(axis=1)
            raise InputError(
                f"got matrices of different sizes ({sides.min():,} to {sides.max():,} nodes), "
                "which have no one model and make no stack; choose those of one size, or use "
                "graphinv.evaluate, which takes them all"
            )
        if rows * columns > MAX_DENSE_ENTRIES:
            raise LimitError(
                f"this needs every entry of a {rows:,} x {columns:,} sparse matrix, zeros too, and "
                f"the limit is {MAX_DENSE_ENTRIES:,}; graphinv.evaluate keeps it sparse"
            )
        names = {None if n is None else frozenset(n) for n in self.nodes or [None]}
        if not self.nodes or None in names or len(names) > 1 or rows != columns:
            return Ensemble(self.dense_source(), self.labels)
        # Graphs on the same named nodes may list them in different orders.
        first = self.nodes[0]
        aligned = self.ordered([first] * len(self), ("the first graph's nodes", "another's"))
        return Ensemble(aligned.dense_source(), self.labels, nodes=(first, first))


def is_sparse(matrices: Any) -> bool:
    """Whether this is input for a `SparseEnsemble`, or a mapping that holds some."""
    is_plain = type(matrices) is np.ndarray and not matrices.dtype.hasobject
    if is_plain or isinstance(matrices, Ensemble):
        return False
    if isinstance(matrices, SparseEnsemble) or is_graph(matrices):
        return True
    if isinstance(matrices, Mapping):
        return any(map(is_sparse, matrices.values()))
    if not is_list(matrices):
        return False
    if any(is_graph(part) or is_mapping(part) for part in matrices):
        return True
    shapes = set(map(shape_of, matrices))
    ragged = len(shapes) > 1 and all(len(shape) == 2 for shape in shapes)
    return ragged and not any(map(library_of, matrices))  # Tensors would lose their gradients.


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges with these starts and lengths, one after another."""
    return np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)


def _starts(shapes: np.ndarray) -> np.ndarray:
    return np.concatenate([[[0, 0]], shapes.cumsum(axis=0)])


def _along(values: ArrayLike | None, count: int, what: str, things: str) -> Any:
    if values is None:
        return None
    if np.shape(values)[:1] != (count,):
        raise InputError(f"got {what} of shape {np.shape(values)} for {count:,} {things}")
    return np.asarray(values)


def _block_shapes(blocks: csr_array, sizes: np.ndarray) -> np.ndarray:
    if sizes.ndim != 1 or (sizes < 0).any() or blocks.shape != (sizes.sum(),) * 2:
        raise InputError(f"got sizes that add up to {sizes.sum():,} for the shape {blocks.shape}")
    owner = np.arange(len(sizes)).repeat(sizes)
    if (owner.repeat(np.diff(blocks.indptr)) != owner[blocks.indices]).any():
        raise InputError("an edge joins the nodes of two graphs; expected a block-diagonal matrix")
    return np.column_stack([sizes, sizes])
