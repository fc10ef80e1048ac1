"""Counting the copies of small patterns in graphs, exactly."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from math import lcm, prod
from operator import add
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from graphinv.contraction.sparse.batches import arranged, connected_values, multiplied
from graphinv.contraction.sparse.matrices import structure_of
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.ensemble.sparse_stacks import AnyStacks, SparseStacks, as_any_stacks, as_sparse_stacks
from graphinv.errors import InputError, LimitError
from graphinv.graphs import Observable, ObservablesLike, Polynomial, Usage, graphs_of
from graphinv.graphs.canonical import Part
from graphinv.graphs.patterns import as_patterns, copies


def subgraph_counts(
    patterns: ObservablesLike,
    graphs: Matrices,
    induced: bool = False,
    directed: bool = False,
    *,
    at_nodes: bool = False,
    workers: int | None = None,
) -> Any:
    """The number of copies of each pattern in each graph.

    Args:
        patterns: Simple graphs, as text, observables or NetworkX graphs. One with a free index,
            such as ``ij,jk->j``, counts at each node the copies in which it has that place.
        graphs: Whatever `evaluate` takes. An edge is an entry off the diagonal that is not zero.
        induced: Count only copies whose nodes have no further edge between them.
        directed: Edges must run the way that they do in the pattern.
        at_nodes: Count at each node the copies that touch it.
        workers: The number of threads. By default, every core.

    Returns:
        Exact integers with the axes of `evaluate`: int64, or Python's own past 2**63.

    Examples:
        >>> import networkx as nx
        >>> subgraph_counts(["ij,jk,ki", "ij,jk"], nx.complete_graph(4)).tolist()
        [4, 12]
    """
    listed, single = as_patterns(_with_directions(patterns, directed))
    if len({pattern.free for pattern in listed} | ({False} if at_nodes else set())) > 1:
        raise InputError("patterns with a free index mix neither with others nor with at_nodes")
    polynomials = []
    for pattern in listed:
        roles = set(pattern.rootings(not directed)) if at_nodes else {pattern}
        polynomials.append(sum((copies(role, induced, directed) for role in roles), Polynomial()))
    stacks = as_any_stacks(graphs, Usage.of([Observable("ij")]))
    adjacency, usage = _adjacency(stacks, directed), Usage.of(polynomials)
    values = _exact_values(graphs_of(polynomials), adjacency, workers)
    columns = np.array([_combined(polynomial, values, adjacency) for polynomial in polynomials])
    if columns.max(initial=0) < 2**63:
        columns = columns.astype(np.int64, copy=False)
    counts = arranged(columns if listed else columns.reshape(0, adjacency.n), adjacency, usage)
    if isinstance(counts, list):
        return [each[0] for each in counts] if single else counts
    return counts.reshape(stacks.result_shape + counts.shape[1 + single :])[()]


def _with_directions(patterns: Any, directed: bool) -> Any:
    """NetworkX's patterns say whether they have directions, and that must be honoured."""
    if not hasattr(patterns, "to_directed"):
        is_several = isinstance(patterns, Iterable) and not isinstance(patterns, str | Mapping)
        return [_with_directions(each, directed) for each in patterns] if is_several else patterns
    if patterns.is_directed() and not directed:
        raise InputError("got a pattern with directions; give directed=True, or to_undirected()")
    return patterns.to_directed() if directed else patterns


def _adjacency(graphs: AnyStacks, directed: bool) -> SparseStacks:
    """The 0/1 matrices with no diagonal."""
    if not isinstance(graphs, SparseStacks):
        listed = [coo_array(matrix) for _, (chunk,) in graphs.chunks() for matrix in chunk]
        graphs = as_sparse_stacks(SparseEnsemble(listed, graphs.labels))
    if (oblong := np.ptp(graphs["M"].shapes, axis=1) > 0).any():
        raise InputError(
            f"{graphs.describe(int(oblong.argmax()))} is not square; expected an adjacency matrix, "
            "such as [[0, B], [B.T, 0]] for a bipartite graph"
        )
    edges = graphs["M"].blocks.copy()
    rows = np.arange(edges.shape[0], dtype=edges.indices.dtype).repeat(np.diff(edges.indptr))
    edges.data[:] = rows != edges.indices
    edges.eliminate_zeros()
    if not directed and not structure_of(edges).symmetric:
        index = graphs["M"].owner_of((edges > edges.T).nonzero()[0][0])
        raise InputError(
            f"{graphs.describe(index)} has an edge that runs only one way; count with "
            "directed=True (--directed), or make the graph undirected, as A + A.T does"
        )
    return replace(graphs, arrays={"M": graphs["M"].holding(edges)})


def _exact_values(
    terms: Sequence[Observable], graphs: SparseStacks, workers: int | None
) -> dict[Part, np.ndarray]:
    """Homomorphism counts as integers.

    No term is negative, so floats are exact under 2**53. Past that, a second run modulo 2**64 gives
    the low bits, and the float, whose relative error is under nodes / 2**49, the high ones.
    """
    values = connected_values(terms, graphs, workers)
    large = [part for part in values if values[part].max() >= 2**53]
    for part in large:
        if values[part].max() * graphs.sizes.max() >= 2.0**111:
            raise LimitError(
                f"a sum behind these counts is {values[part].max():.1e}, too large to be exact; "
                "choose patterns with fewer vertices"
            )
    exact = {part: values[part].astype(np.int64) for part in values if part not in large}
    if large:
        again = [Observable.from_parts((part,)) for part in large]
        for part, low in connected_values(again, graphs, workers, np.uint64).items():
            high = np.rint((values[part] - low) / 2.0**64).astype(np.int64)
            exact[part] = high.astype(object) * 2**64 + low.astype(object)
    return exact


def _combined(
    polynomial: Polynomial, values: Mapping[Part, np.ndarray], graphs: SparseStacks
) -> np.ndarray:
    """A polynomial's value, in int64 where nothing on the way can pass it."""
    denominator = lcm(*(Fraction(c).denominator for c in polynomial.values()))
    whole = {term: int(c * denominator) for term, c in polynomial.items()}
    largest = {part: int(values[part].max()) + 1 for term in whole for part in term.parts}
    bound = sum(abs(c) * prod(largest[part] for part in term.parts) for term, c in whole.items())
    dtype = np.int64 if bound < 2**63 else object
    typed = {part: values[part].astype(dtype, copy=False) for part in largest}
    total = reduce(add, (c * multiplied(term, typed, graphs) for term, c in whole.items()))
    return total // denominator
