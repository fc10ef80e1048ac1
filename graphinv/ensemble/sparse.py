"""Graphs: matrices that are sparse or differ in size, held as the blocks of one sparse matrix."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from graphinv._support.messages import listing
from graphinv.ensemble.devices import is_device_array
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.labels import unique_labels
from graphinv.ensemble.nodes import common_order
from graphinv.ensemble.sources import LazyStack
from graphinv.errors import InputError, LimitError

if TYPE_CHECKING:
    import networkx as nx
    from scipy.sparse import csr_array

Names = Sequence[Hashable]
Entries = tuple[tuple[int, ...], np.ndarray, np.ndarray, np.ndarray]
"""A matrix's shape, and the row, column and value of each entry."""

MAX_DENSE_ENTRIES = 10**8
_EXPECTED = "expected a sparse matrix, a NetworkX graph, or a list of those or of real matrices"


class SparseEnsemble:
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

    Examples:
        >>> graphs = SparseEnsemble([[[0, 1], [1, 0]], [[5]]], labels=["bond", "loop"])
        >>> graphs.shapes.tolist(), graphs["loop"].toarray().tolist()
        ([[2, 2], [1, 1]], [[5.0]])
    """

    blocks: csr_array
    """All the matrices down the diagonal of one, in float64, sorted and without stored zeros."""
    nodes: list[Names | None] | None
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
    ) -> None:
        is_one = is_graph(matrices) or getattr(matrices, "ndim", 0) == 2
        is_list = sizes is None and not is_one and isinstance(matrices, Iterable)
        parts, own_nodes = _opened(list(matrices) if is_list else [matrices])
        self.blocks, self.shapes = _packed(parts)
        if sizes is not None:
            self.shapes = _block_shapes(self.blocks, np.asarray(sizes, np.int64))
        self.starts = _starts(self.shapes)
        labels = getattr(matrices, "labels", None) if labels is None and not is_one else labels
        self.labels = None if labels is None else unique_labels(labels, len(self), "matrices")
        if nodes is not None:
            own_nodes = [None if names is None else list(names) for names in nodes]
        self.nodes = own_nodes if any(names is not None for names in own_nodes) else None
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

    def __iter__(self) -> Iterator[csr_array]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, label: object) -> bool:
        return label in self._places

    def __repr__(self) -> str:
        labels = f", labelled {listing(self.labels, 3)}" if self.labels else ""
        contents = f"{self.blocks.shape[0]:,} nodes and {self.blocks.nnz:,} entries in all"
        return f"<SparseEnsemble of {len(self):,} matrices, {contents}{labels}>"

    @cached_property
    def _places(self) -> Ensemble:
        """Each matrix's place as a 1 x 1 matrix, so that keys pick as they do in any ensemble."""
        return Ensemble(np.arange(len(self)).reshape(-1, 1, 1), self.labels)

    def __getitem__(self, key: Any) -> Any:
        picked = np.asarray(self._places[key])
        if picked.ndim == 3:
            return self.take(picked.ravel())
        rows, columns = map(slice, self.starts[picked.item()], self.starts[picked.item() + 1])
        return self.blocks[rows, columns]

    def take(self, indices: np.ndarray) -> SparseEnsemble:
        """The matrices at these positions, with all that belongs to them."""
        if np.array_equal(indices, np.arange(len(self))):
            return self
        rows = spans(self.starts[indices, 0], self.shapes[indices, 0])
        kept, shapes = self.blocks[rows], self.shapes[indices]
        starts = _starts(shapes)
        shifts = (self.starts[indices, 1] - starts[:-1, 1]).astype(kept.indices.dtype)
        columns = kept.indices - shifts.repeat(np.diff(kept.indptr[starts[:, 0]]))
        blocks = type(kept)((kept.data, columns, kept.indptr), tuple(starts[-1]))
        taken = self.holding(blocks, shapes)
        vars(taken).pop("_places", None)
        taken.labels = self.labels and [self.labels[index] for index in indices.tolist()]
        taken.nodes = self.nodes and [self.nodes[index] for index in indices.tolist()]
        taken.classes = None if self.classes is None else self.classes[indices]
        taken.node_labels = None if self.node_labels is None else self.node_labels[rows]
        taken.vectors = {name: values[rows] for name, values in self.vectors.items()}
        return taken

    def owner_of(self, row: int) -> int:
        """The matrix that has this row of `blocks`."""
        return int(self.starts[:, 0].searchsorted(row, "right")) - 1

    def holding(self, blocks: csr_array, shapes: np.ndarray | None = None) -> SparseEnsemble:
        """Other entries, in the form of `blocks`, under the same labels."""
        other = copy(self)
        other.blocks, other.shapes = blocks, self.shapes if shapes is None else shapes
        other.starts = _starts(other.shapes)
        return other

    def moved(self, places: Sequence[np.ndarray], shapes: np.ndarray) -> SparseEnsemble:
        """The ensemble with the rows and the columns of `blocks` sent to these places."""
        entries = self.blocks.tocoo()
        coordinates = places[0][entries.row], places[1][entries.col]
        blocks = type(self.blocks)((entries.data, coordinates), tuple(shapes.sum(axis=0)))
        return self.holding(blocks, shapes)

    def ordered(self, wanted: Sequence[Names | None], sides: tuple[str, str]) -> SparseEnsemble:
        """The entries with each graph's named nodes in the wanted order."""
        if wanted == self.nodes:
            return self
        places = [np.arange(length) for length in self.blocks.shape]
        for graph, pair in enumerate(zip(wanted, self.nodes or (), strict=True)):
            texts = [None if names is None else list(map(str, names)) for names in pair]
            for found in common_order(dict(zip(sides, texts, strict=True)))[1].values():
                for side in range(1 + (self.shapes[graph, 1] == len(found))):
                    start = self.starts[graph, side]
                    places[side][start + found] = start + np.arange(len(found))
        moved = self.moved(places, self.shapes)
        moved.nodes = [new or old for new, old in zip(wanted, self.nodes or (), strict=True)]
        return moved

    def with_node_types(
        self, names: Sequence[str] | Mapping[Hashable, str] | None = None
    ) -> SparseEnsemble:
        """These graphs with a vector for each node label, which is 1 at the nodes that have it.

        `names[label]` is the vector of a label. By default text names itself, and 3 is ``type3``.
        """
        if self.node_labels is None:
            raise InputError("these graphs have no node labels; give node_labels= or vectors=")
        present = np.unique(self.node_labels).tolist()
        if names is None:
            names = {k: k if isinstance(k, str) else f"type{k}".replace("-", "m") for k in present}
        kinds = names if isinstance(names, Mapping) else dict(enumerate(names))
        usable = all(n != "M" and n[:1].isalpha() and n.isalnum() for n in kinds.values())
        if not usable or not kinds.keys() & present:
            raise InputError(
                f"the node labels {listing(present)} need names of letters and digits, other than "
                f"M; give them as in with_node_types({{{present[0]!r}: 'first'}})"
            )
        typed = copy(self)
        typed.vectors = self.vectors | {n: self.node_labels == kind for kind, n in kinds.items()}
        return typed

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
            return Ensemble(DenseBlocks(self), self.labels)
        # Graphs on the same named nodes may list them in different orders.
        first = self.nodes[0]
        aligned = self.ordered([first] * len(self), ("the first graph's nodes", "another's"))
        return Ensemble(DenseBlocks(aligned), self.labels, nodes=(first, first))


class DenseBlocks(LazyStack):
    """The matrices of an ensemble of one shape."""

    def __init__(self, graphs: SparseEnsemble) -> None:
        self.graphs = graphs
        self.shape, self.dtype = (len(graphs), *graphs.shapes[0].tolist()), graphs.blocks.dtype

    def read(self, start: int, stop: int) -> np.ndarray:
        _, rows, columns = self.shape
        entries = self.graphs.blocks[start * rows : stop * rows].tocoo()
        dense = np.zeros(((stop - start) * rows, columns))
        dense[entries.row, entries.col % columns] = entries.data
        return dense.reshape(-1, rows, columns)


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges with these starts and lengths, one after another."""
    return np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)


def _starts(shapes: np.ndarray) -> np.ndarray:
    return np.concatenate([[[0, 0]], shapes.cumsum(axis=0)])


def as_sparse(matrices: Any) -> SparseEnsemble:
    return matrices if isinstance(matrices, SparseEnsemble) else SparseEnsemble(matrices)


def _along(values: ArrayLike | None, count: int, what: str, things: str) -> Any:
    if values is None:
        return None
    if np.shape(values)[:1] != (count,):
        raise InputError(f"got {what} of shape {np.shape(values)} for {count:,} {things}")
    return np.asarray(values)


def _is_networkx(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("networkx"), "Graph", ()))


def is_graph(value: object) -> bool:
    """Whether this is one SciPy sparse matrix or NetworkX graph. It imports neither library."""
    sparse = sys.modules.get("scipy.sparse")
    return (sparse is not None and sparse.issparse(value)) or _is_networkx(value)


def is_sparse(matrices: Any) -> bool:
    """Whether this is input for a `SparseEnsemble`, or a mapping that holds some."""
    if type(matrices) is np.ndarray and not matrices.dtype.hasobject:
        return False
    if isinstance(matrices, SparseEnsemble) or is_graph(matrices):
        return True
    if isinstance(matrices, Mapping):
        return any(map(is_sparse, matrices.values()))
    # scikit-learn and pandas hold a list as an array of objects.
    boxed = getattr(getattr(matrices, "dtype", None), "kind", "") == "O" and matrices.ndim == 1
    if not (boxed or isinstance(matrices, list | tuple)):
        return False
    if any(is_graph(part) or isinstance(part, Mapping) for part in matrices):
        return True
    shapes = set(map(_shape, matrices))
    ragged = len(shapes) > 1 and all(len(shape) == 2 for shape in shapes)
    return ragged and not any(map(is_device_array, matrices))  # Tensors would lose their gradients.


def _shape(value: Any) -> tuple[int, ...]:
    """Nested lists are judged by their first items, which reads nothing."""
    nested = isinstance(value, list | tuple) and value
    return (len(value), *_shape(value[0])) if nested else tuple(getattr(value, "shape", ()))


def _opened(matrices: list[Any]) -> tuple[list[Any], list[Names | None]]:
    """The matrices with DataFrames as arrays, and the names of each one's nodes."""
    names: list[Names | None] = [list(m) if _is_networkx(m) else None for m in matrices]
    for place in [place for place, matrix in enumerate(matrices) if hasattr(matrix, "columns")]:
        table = Ensemble(matrices[place])
        matrices[place], (names[place], columns) = table[0], table.nodes
        if names[place] != columns and table.shape[1] == table.shape[2]:
            raise InputError(
                f"the rows and columns of matrix {place} have different names; "
                "to pair them by position, give its .to_numpy()"
            )
    return matrices, names


def _networkx_entries(graph: nx.Graph) -> Entries:
    place = {node: index for index, node in enumerate(graph)}
    arcs = [(place[u], place[v], w) for u, v, w in graph.edges(data="weight", default=1)]
    if not graph.is_directed():
        arcs += [(v, u, w) for u, v, w in arcs if u != v]
    rows, columns, weights = zip(*arcs, strict=True) if arcs else [()] * 3
    try:
        values = np.array(array("d", weights))  # NumPy alone would read text, and None as NaN.
    except (TypeError, OverflowError) as error:
        raise InputError(f"the weights of edges must be real numbers: {error}") from None
    return (len(place),) * 2, np.array(rows, int), np.array(columns, int), values


def _entries(matrix: Any) -> Entries:
    """SciPy's own conversions are slow for small matrices."""
    if _is_networkx(matrix):
        return _networkx_entries(matrix)
    if isinstance(matrix, Mapping) and not is_graph(matrix):
        raise InputError("got a list of mappings; give one, as in {'M': graphs, 'v': vectors}")
    if np.ma.isMaskedArray(matrix):
        raise InputError(f"got a masked array; {_EXPECTED}. Fill it first, with .filled(value)")
    try:
        matrix = matrix if is_graph(matrix) else np.asarray(matrix)
    except ValueError:
        raise InputError(f"got a matrix whose rows differ in length; {_EXPECTED}") from None
    if len(shape := matrix.shape) != 2:
        raise InputError(f"got an array of shape {shape} among the matrices; {_EXPECTED}")
    if isinstance(matrix, np.ndarray):
        rows, columns = matrix.nonzero()
        return shape, rows, columns, matrix[rows, columns]
    if matrix.dtype == bool and not getattr(matrix, "has_canonical_format", True):
        matrix = matrix.copy()
        matrix.sum_duplicates()  # True and True is True. Other types are widened before they add.
    if matrix.format in ("csr", "csc"):
        lengths = matrix.indptr[1:] - matrix.indptr[:-1]
        axes = np.arange(len(lengths), dtype=lengths.dtype).repeat(lengths), matrix.indices
        rows, columns = axes if matrix.format == "csr" else axes[::-1]
        return shape, rows, columns, matrix.data
    matrix = matrix.tocoo()
    return shape, matrix.row, matrix.col, matrix.data


def _packed(matrices: Sequence[Any]) -> tuple[csr_array, np.ndarray]:
    """One block-diagonal matrix and its blocks' shapes. One that is in that form is not copied."""
    from scipy.sparse import csr_array

    if not matrices:
        raise InputError(f"got no matrices; {_EXPECTED}")
    first = matrices[0]
    if len(matrices) == 1 and getattr(first, "format", "") == "csr" and first.ndim == 2:
        whole = csr_array(first)
        if whole.dtype.kind in "fiub" and whole.has_canonical_format and whole.data.all():
            return whole.astype(float, copy=False), np.array([whole.shape])
    listed_shapes, *parts = zip(*map(_entries, matrices), strict=True)
    shapes = np.array(listed_shapes, np.int64)
    counts = [len(values) for values in parts[-1]]
    index_type = "int32" if shapes.sum() + sum(counts) < 2**31 else "int64"
    rows, columns = (np.concatenate(axis, dtype=index_type) for axis in parts[:2])
    values = np.concatenate(parts[-1])
    del parts
    if values.dtype.kind not in "fiub":
        raise InputError(f"got entries of dtype {values.dtype}; expected real numbers")
    starts = _starts(shapes)[:-1].astype(index_type)
    rows += starts[:, 0].repeat(counts)
    columns += starts[:, 1].repeat(counts)
    blocks = csr_array((values.astype(float, copy=False), (rows, columns)), tuple(shapes.sum(0)))
    blocks.eliminate_zeros()
    return blocks, shapes


def _block_shapes(blocks: csr_array, sizes: np.ndarray) -> np.ndarray:
    if sizes.ndim != 1 or (sizes < 0).any() or blocks.shape != (sizes.sum(),) * 2:
        raise InputError(f"got sizes that add up to {sizes.sum():,} for the shape {blocks.shape}")
    owner = np.arange(len(sizes)).repeat(sizes)
    if (owner.repeat(np.diff(blocks.indptr)) != owner[blocks.indices]).any():
        raise InputError("an edge joins the nodes of two graphs; expected a block-diagonal matrix")
    return np.column_stack([sizes, sizes])
