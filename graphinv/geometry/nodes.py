"""The nodes at which an observable departs from what is typical there."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphinv.contraction.plan import evaluate
from graphinv.defaults import spaces_of
from graphinv.ensemble.sparse_stacks import AnyStacks
from graphinv.ensemble.stacks import Stacks
from graphinv.geometry.vectors import ObservableVectors
from graphinv.graphs import FREE, Observable, Polynomial, Quantity, Spaces
from graphinv.graphs.spaces import Axis

_MOST_CONTROLS = 1000  # enough for a mean


def node_shares(quantity: Quantity, spaces: Spaces) -> dict[str, Polynomial]:
    """For each space, values at its nodes: each term of the sum, shared equally by its indices."""
    shares: dict[str, Polynomial] = {}
    for term, coefficient in quantity.terms.items():
        for vertex, space in enumerate(spaces.of_vertices(term.edges)):
            freed = Observable.from_edges([*term.edges, (vertex, vertex, FREE)])
            shares[space] = freed * coefficient / term.vertex_count + shares.get(space, 0)
    return shares


def node_departures(
    quantity: Quantity,
    vectors: ObservableVectors,
    rows: np.ndarray,
    controls: ObservableVectors,
    workers: int | None,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each of `rows`: its nodes, and their shares of `quantity` less the controls' mean share.

    That mean is the node's own where all matrices have the same nodes, and else that of any node.
    """
    spaces, n = spaces_of(vectors.stacks, vectors.spaces), controls.stacks.n
    sample = controls.stacks.take(np.arange(0, n, -(-n // _MOST_CONTROLS)))
    parts: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in rows]
    for space, share in node_shares(quantity, spaces).items():
        axis = next(
            (name, spaces[name].index(space)) for name in share.names if space in spaces[name]
        )
        nodes, values = zip(*_by_name(share, sample, axis, workers), strict=True)
        alike = all(np.array_equal(each, nodes[0]) for each in nodes)
        at_each, at_any = np.mean(values, axis=0) if alike else None, np.concatenate(values).mean()
        prefix = f"{space} " if len(spaces.spaces) > 1 else ""
        found = _by_name(share, vectors.stacks.take(rows), axis, workers)
        for part, (names, own) in zip(parts, found, strict=True):
            mean = at_each if alike and np.array_equal(names, nodes[0]) else at_any
            part.append((np.char.add(prefix, names), own - mean))
    return [(np.hstack([n for n, _ in part]), np.hstack([d for _, d in part])) for part in parts]


def _by_name(
    share: Polynomial, stacks: AnyStacks, axis: Axis, workers: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each matrix's nodes in the order of their names, which may be numbers, and their values."""
    for row, values in enumerate(evaluate(share, stacks, workers)):
        given: Sequence[object] | None
        if isinstance(stacks, Stacks):
            given = stacks.nodes_on(axis)
        else:
            given = stacks.nodes[row] if stacks.nodes and axis[1] == 0 else None
        names = np.array(list(map(str, given or range(len(values)))), str)
        order = np.argsort(names, kind="stable")
        yield names[order], values[order]
