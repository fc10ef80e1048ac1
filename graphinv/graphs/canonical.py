"""The canonical form of any graph: its connected components, each renumbered, in a fixed order."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any

from graphinv.graphs.labelling import canonical_arcs, read_from

Edge = tuple[int, int, str]
"""Row vertex, column vertex and colour: (0, 1, "M") is the factor M_ij.

A vector and a free index are loops of their own colours: (0, 0, "v[]") is the factor v_i, and
(0, 0, FREE) leaves i unsummed.
"""

Part = tuple[Edge, ...]
"""A connected graph in canonical form."""

LooseEdge = tuple[Hashable, Hashable, Any]
"""An edge between vertices of any kind."""

FREE = "->"
_VECTOR = "[]"


def vector_colour(name: str) -> str:
    return name + _VECTOR


def is_vector(colour: str) -> bool:
    return colour.endswith(_VECTOR)


def array_name(colour: str) -> str:
    return colour.removesuffix(_VECTOR)


def free_vertex(edges: Iterable[Edge]) -> int | None:
    """The vertex that is not summed over, if there is one."""
    return next((vertex for vertex, _, colour in edges if colour == FREE), None)


def canonical_parts(edges: Iterable[LooseEdge], symmetric: bool = False) -> tuple[Part, ...]:
    """The components of a graph, equal for two graphs exactly when these are isomorphic.

    With `symmetric` the directions of edges are ignored.
    """
    return in_order(_canonical_part(part, symmetric) for part in split_components(edges))


def in_order(parts: Iterable[Part]) -> tuple[Part, ...]:
    """Sort components by degree, then by their edges."""
    return tuple(sorted(parts, key=lambda part: (len(part), part)))


def vertex_count(edges: Iterable[Edge]) -> int:
    """The number of vertices of a graph in which they are numbered from 0 without gaps."""
    return 1 + max([source if source > target else target for source, target, _ in edges] or [-1])


def split_components(edges: Iterable[LooseEdge]) -> list[Part]:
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
    if FREE in names:
        root = next(source for source, _, colour in canonical if names[colour] == FREE)
        canonical = read_from(root, canonical, vertex_count(edges))
    return tuple([(source, target, names[colour]) for source, target, colour in canonical])
