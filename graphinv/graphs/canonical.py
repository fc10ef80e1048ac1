"""The canonical form of any graph: its connected components, each renumbered, in a fixed order."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any

from graphinv.graphs.labelling import canonical_arcs

Edge = tuple[int, int, str]
"""Row vertex, column vertex and matrix name: (0, 1, "M") is the factor M_ij."""

Part = tuple[Edge, ...]
"""A connected graph in canonical form."""


def canonical_parts(
    edges: Iterable[tuple[Hashable, Hashable, Any]], symmetric: bool = False
) -> tuple[Part, ...]:
    """The components of a graph, equal for two graphs exactly when these are isomorphic.

    With `symmetric` the directions of edges are ignored.
    """
    return in_order(_canonical_part(part, symmetric) for part in split_components(edges))


def in_order(parts: Iterable[Part]) -> tuple[Part, ...]:
    """Sort components by degree, then by their edges."""
    return tuple(sorted(parts, key=lambda part: (len(part), part)))


def vertex_count(edges: Iterable[Edge]) -> int:
    """The number of vertices of a graph in which they are numbered from 0 without gaps."""
    return 1 + max([source if source > target else target for source, target, _ in edges])


def split_components(edges: Iterable[tuple[Hashable, Hashable, Any]]) -> list[Part]:
    """Group edges by component, with the vertices of each numbered as they appear."""
    edges = list(edges)
    groups: dict[Hashable, list[Hashable]] = {}
    for source, target, _ in edges:
        large, small = groups.setdefault(source, [source]), groups.setdefault(target, [target])
        if large is not small:
            if len(large) < len(small):
                large, small = small, large
            large += small
            groups.update(dict.fromkeys(small, large))
    components: dict[Hashable, tuple[dict[Hashable, int], list[Edge]]] = {}
    for source, target, name in edges:
        number, part = components.setdefault(groups[source][0], ({}, []))
        row = number.setdefault(source, len(number))
        part.append((row, number.setdefault(target, len(number)), name))
    return [tuple(part) for _, part in components.values()]


@lru_cache(maxsize=1 << 17)
def _canonical_part(edges: Part, symmetric: bool) -> Part:
    names = sorted({name for _, _, name in edges})
    arcs = [(source, target, names.index(name)) for source, target, name in edges]
    canonical = canonical_arcs(arcs, vertex_count(edges), symmetric)
    return tuple([(source, target, names[colour]) for source, target, colour in canonical])
