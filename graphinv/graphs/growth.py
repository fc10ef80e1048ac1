"""The connected graphs of each degree, grown from those with one edge fewer.

A connected graph stays connected without a loop; if it has none, without a leaf; and if it has
neither, without some edge of a cycle. So a loop is added to any graph, a leaf only to a graph
without loops, and another edge only where the result has no loop and no leaf. A vector counts as
a loop, and an edge is added only where its ends have the right spaces.
"""

import inspect
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphinv._support.progress import track
from graphinv.graphs import labelling
from graphinv.graphs.canonical import Part
from graphinv.graphs.labelling import Arc, canonical_arcs
from graphinv.graphs.selection import GraphKind

Codes = NDArray[np.int64]
"""Graphs as rows of edge codes, (source * VERTEX_BASE + target) * colours + colour."""

VERTEX_BASE = 64
_PARENTS_PER_BATCH = 4096
_LONE_VERTEX = np.empty((1, 0), np.int64)


def connected_parts(kind: GraphKind, degree: int, compiled: bool) -> list[Part]:
    """Every connected graph of a kind and degree, sorted."""
    codes = _connected_codes(kind, degree, compiled)
    used = np.flatnonzero(np.bincount(codes.ravel(), minlength=1))
    edges = np.empty(codes.max(initial=0) + 1, dtype=object)
    for code in used.tolist():
        source, target, colour = _decode(code, len(kind.colours))
        edges[code] = (source, target, list(kind.colours)[colour])
    return list(zip(*edges[codes.T].tolist(), strict=True))


@lru_cache(maxsize=16)
def _connected_codes(kind: GraphKind, degree: int, compiled: bool) -> Codes:
    parents = _connected_codes(kind, degree - 1, compiled) if degree > 1 else _LONE_VERTEX
    grow = _compiled_growth() if compiled else grow_graphs
    number = kind.spaces.spaces.index
    sides = np.array([(number(s[0]), number(s[-1]), len(s)) for s in kind.colours.values()])
    filters = sides, kind.vertex_limit(degree), kind.symmetric, not kind.zero_diagonal
    # Big-endian rows compare as bytes in the order that they have as numbers.
    batches = [np.empty(0, ">u4")]
    with track(f"Growing graphs of degree {degree}", len(parents)) as advance:
        for start in range(0, len(parents), _PARENTS_PER_BATCH):
            batch = parents[start : start + _PARENTS_PER_BATCH]
            batches.append(grow(batch, *filters).astype(">u4"))
            advance(len(batch))
    distinct = np.unique(np.concatenate(batches, dtype=">u4").view(f"V{4 * degree}"))
    return distinct.view(">u4").reshape(-1, degree).astype(np.int64)


@cache
def _compiled_growth() -> Callable[..., Codes]:
    from numba.extending import register_jitable

    from graphinv._support.jit import kernel

    helpers: list[Any] = [_decode, _new_ends, _fits, *vars(labelling).values()]
    for function in filter(inspect.isfunction, helpers):
        register_jitable(function)
    return kernel("the enumeration of graphs")(grow_graphs)


def _decode(code: int, colours: int) -> Arc:
    ends, colour = divmod(int(code), colours)
    return ends // VERTEX_BASE, ends % VERTEX_BASE, colour


def _new_ends(arcs: list[Arc], size: int, room: bool) -> list[tuple[int, int]]:
    """The places where a graph may gain an edge."""
    ends = [(vertex, vertex) for vertex in range(size)]
    valence = [0] * size
    for source, target, _ in arcs:
        if source == target:
            return ends
        valence[source] += 1
        valence[target] += 1
    leaves = valence.count(1)
    for source in range(size):
        if room:
            ends.append((source, size))
            ends.append((size, source))
        for target in range(size):
            if source != target and int(valence[source] == 1) + int(valence[target] == 1) == leaves:
                ends.append((source, target))
    return ends


def _fits(sides: Codes, spaces: list[int], source: int, target: int, loops: bool) -> bool:
    """Whether a factor with these sides may join two vertices. A new vertex has the space -1."""
    row, column, rank = sides[0], sides[1], sides[2]
    if spaces[source] not in (row, -1) or spaces[target] not in (column, -1):
        return False
    return rank == 2 if source != target else rank == 1 or (loops and row == column)


def grow_graphs(
    parents: Codes, sides: Codes, max_vertices: int, symmetric: bool, loops: bool
) -> Codes:
    """The edge codes of the parents' children, one graph after another, with repeats.

    `sides` has for each colour the space of its rows, that of its columns, and its rank.
    """
    codes, colours = [], len(sides)
    for parent in parents:
        arcs = [_decode(code, colours) for code in parent]
        size, present, spaces = 1, [False] * colours, [-1] * (len(arcs) + 2)
        for source, target, colour in arcs:
            size, present[colour] = max(size, source + 1, target + 1), True
            spaces[source], spaces[target] = sides[colour, 0], sides[colour, 1]
        for source, target in _new_ends(arcs, size, size < max_vertices):
            if symmetric and source > target:
                continue
            for colour in range(colours):
                if not _fits(sides[colour], spaces, source, target, loops):
                    continue
                # The canonical form numbers only the colours that occur.
                used = [c for c in range(colours) if c == colour or present[c]]
                child = [(s, t, used.index(c)) for s, t, c in arcs]
                child.append((source, target, used.index(colour)))
                for s, t, c in canonical_arcs(child, max(size, source + 1, target + 1), symmetric):
                    codes.append((s * VERTEX_BASE + t) * colours + used[c])
    return np.array(codes, dtype=np.int64)
