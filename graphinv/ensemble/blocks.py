"""Recognising graphs of any kind, and packing them down the diagonal of one sparse matrix."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphinv.ensemble.devices import library_of
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.nodes import has_names
from graphinv.ensemble.sources import as_array, is_instance
from graphinv.errors import InputError

if TYPE_CHECKING:
    import networkx as nx
    from scipy.sparse import csr_array

Names = Sequence[Hashable]
Entries = tuple[Names | None, tuple[int, ...], np.ndarray, np.ndarray, np.ndarray]
"""The names of an array's nodes, its shape, and the row, column and value of each entry."""

_EXPECTED = "expected a sparse matrix, a NetworkX graph, or a list of those or of real matrices"


def is_graph(value: object) -> bool:
    """Whether this is one SciPy sparse matrix or NetworkX graph. It imports neither library."""
    is_scipy = "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)
    return is_scipy or is_instance(value, "networkx", "Graph")


def is_mapping(value: object) -> bool:
    """SciPy's DOK format is a dict too."""
    return isinstance(value, Mapping) and not is_graph(value)


def is_list(value: Any) -> bool:
    """scikit-learn and pandas hold a list as an array of objects."""
    is_boxed = getattr(getattr(value, "dtype", None), "kind", "") == "O" and value.ndim == 1
    return is_boxed or isinstance(value, list | tuple)


def shape_of(value: Any) -> tuple[int, ...]:
    """Lists are judged by their first items, which reads nothing. A mapping is a vector."""
    if is_list(value):
        return len(value), *shape_of(next(iter(value), None))
    if is_instance(value, "networkx", "Graph"):
        return len(value), len(value)
    return (len(value),) if is_mapping(value) else tuple(getattr(value, "shape", ()))


def block_diagonal(
    arrays: Iterable[Any], rank: int
) -> tuple[csr_array, np.ndarray, list[Names | None]]:
    """One matrix, and the shape and nodes of each block. One in that form already is not copied."""
    from scipy.sparse import csr_array

    if not (arrays := list(arrays)):
        raise InputError(f"got no matrices; {_EXPECTED}")
    first = arrays[0]
    if len(arrays) == 1 and getattr(first, "format", "") == "csr" and first.ndim == rank == 2:
        whole = csr_array(first)
        if whole.dtype.kind in "fiub" and whole.has_canonical_format and whole.data.all():
            return whole.astype(float, copy=False), np.array([whole.shape]), [None]
    names, sides, *parts = zip(*(_entries(each, rank) for each in arrays), strict=True)
    shapes = np.array(sides, np.int64)[:, [0, -1]]
    counts = [len(values) for values in parts[-1]]
    index_type = "int32" if shapes.sum() + sum(counts) < 2**31 else "int64"
    rows, columns = (np.concatenate(axis, dtype=index_type) for axis in parts[:2])
    values = np.concatenate(parts[-1])
    del parts
    if values.dtype.kind not in "fiub":
        raise InputError(f"got entries of dtype {values.dtype}; expected real numbers")
    starts = (shapes.cumsum(axis=0) - shapes).astype(index_type)
    rows += starts[:, 0].repeat(counts)
    columns += starts[:, 1].repeat(counts)
    blocks = csr_array((values.astype(float, copy=False), (rows, columns)), tuple(shapes.sum(0)))
    blocks.eliminate_zeros()
    return blocks, shapes, list(names)


def _entries(given: Any, rank: int) -> Entries:
    """SciPy's own conversions are slow for small matrices. A vector's entries are a diagonal."""
    if is_instance(given, "networkx", "Graph"):
        return _networkx_entries(given)
    names, given = (None, given) if type(given) is np.ndarray or is_graph(given) else _opened(given)
    if len(shape := given.shape) != rank:
        expected = _EXPECTED if rank == 2 else "expected a vector for each graph"
        raise InputError(f"got an array of shape {shape}; {expected}")
    if isinstance(given, np.ndarray):
        places = given.nonzero()
        return names, shape, places[0], places[-1], given[places]
    if given.dtype == bool and not getattr(given, "has_canonical_format", True):
        given = given.copy()
        given.sum_duplicates()  # True and True is True. Other types are widened before they add.
    if given.format in ("csr", "csc") and rank == 2:
        lengths = given.indptr[1:] - given.indptr[:-1]
        axes = np.arange(len(lengths), dtype=lengths.dtype).repeat(lengths), given.indices
        rows, columns = axes if given.format == "csr" else axes[::-1]
        return names, shape, rows, columns, given.data
    given = given.tocoo()
    return names, shape, given.coords[0], given.coords[-1], given.data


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
    return list(place), (len(place),) * 2, np.array(rows, int), np.array(columns, int), values


def _opened(given: Any) -> tuple[Names | None, np.ndarray]:
    """The names of the nodes, if they came, and the numbers."""
    if isinstance(given, Mapping):
        # Keys from 0 up are also the rows of a matrix that has no names.
        names = list(range(len(given)) if given.keys() == set(range(len(given))) else given)
        return names, as_array([given[name] for name in names])
    if not (has_names(given) or library_of(given)):
        return None, np.asarray(as_array(given))
    table = Ensemble(given, rank=given.ndim)
    if table.nodes[0] != table.nodes[-1] and table.shape[1] == table.shape[-1]:
        raise InputError(
            "the rows and columns of a matrix have different names; "
            "to pair them by position, give its .to_numpy()"
        )
    return table.nodes[0], table[0]
