"""Simple graphs as patterns to look for, and the polynomials that count their copies."""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, permutations, product

from graphinv.errors import InputError, LimitError
from graphinv.graphs.canonical import FREE, LooseEdge, canonical_parts
from graphinv.graphs.distinct import mergers
from graphinv.graphs.notation import DEFAULT_NAME
from graphinv.graphs.observable import Observable, Polynomial
from graphinv.graphs.selection import degree_range
from graphinv.graphs.sets import ObservablesLike, as_observables

MAX_ABSENT_EDGES = 16
_MOST_VERTICES = {"connected": (8, 5), "trees": (14, 9), "cycles": (200, 200)}
"""For each kind, without directions and with them."""


def patterns(
    kind: str = "connected",
    vertices: int | None = None,
    *,
    max_vertices: int | None = None,
    directed: bool = False,
) -> list[Observable]:
    """Every simple graph of a kind, by number of vertices and then in the order of `sorted`.

    Args:
        kind: "connected", "trees" or "cycles".
        vertices: The number of vertices.
        max_vertices: Every number from 2 to this, in place of `vertices`.
        directed: Every direction of each edge, and in connected graphs both at once. A directed
            cycle runs one way round.

    Examples:
        >>> len(patterns("connected", 4)), len(patterns("trees", max_vertices=6))
        (6, 13)
    """
    if kind not in _MOST_VERTICES:
        raise InputError(f"there are no {kind!r} patterns; choose from {', '.join(_MOST_VERTICES)}")
    sizes = degree_range(vertices, max_vertices, "vertices")
    if sizes[-1] > (most := _MOST_VERTICES[kind][bool(directed)]):
        raise LimitError(f"{kind} patterns with directed={directed} have at most {most} vertices")
    return [graph for size in sizes for graph in _patterns(kind, size, bool(directed))]


@lru_cache(maxsize=64)
def _patterns(kind: str, size: int, directed: bool) -> list[Observable]:
    if kind == "cycles":
        ring = [(v, (v + 1) % size, DEFAULT_NAME) for v in range(size)]
        return [_simple(ring, directed)] if size >= (2 if directed else 3) else []
    if size < 2:
        return []
    # A connected graph has a vertex without which it stays connected.
    new = size - 1
    links = [(v, new, DEFAULT_NAME) for v in range(new)]
    if directed:
        links += [(new, v, DEFAULT_NAME) for v in range(new)]
    counts = range(1, 2 if kind == "trees" else len(links) + 1)
    choices = [some for count in counts for some in combinations(links, count)]
    parents = [graph.edges for graph in _patterns(kind, new, directed)] or [()]
    return sorted({_simple([*old, *added], directed) for old, added in product(parents, choices)})


def _simple(edges: Iterable[LooseEdge], directed: bool) -> Observable:
    """The graph with each edge once."""
    once = {(e if directed else (frozenset(e[:2]), e[2])): e for e in edges}
    return Observable.from_parts(canonical_parts(once.values(), symmetric=not directed))


def as_patterns(given: ObservablesLike) -> tuple[tuple[Observable, ...], bool]:
    """Read one simple graph or several, as observables, text or NetworkX graphs."""
    listed, single = as_observables(given)
    for pattern in listed:
        edges = [e for e in pattern.edges if e[2] != FREE] if type(pattern) is Observable else []
        if not edges or len({(i, j) for i, j, n in edges if i != j and n == "M"}) < len(edges):
            raise InputError(
                f"{pattern!s:.60} is not a simple graph; a pattern has no loop, repeated edge, "
                "coefficient or name, as in ij,jk,ki"
            )
    return tuple(pattern for pattern in listed if isinstance(pattern, Observable)), single


@lru_cache(maxsize=1 << 12)
def copies(pattern: Observable, induced: bool = False, directed: bool = False) -> Polynomial:
    """The number of copies of a pattern, in observables of a 0/1 matrix with no diagonal.

    It is the sum over distinct indices, divided by the pattern's automorphisms. An induced copy
    also has a factor 1 - M_ij for each absent edge. Without `directed`, M must be symmetric.

    Examples:
        >>> copies(Observable("ij,jk"))
        Polynomial('-1/2 ij + 1/2 ij,kj')
    """
    pattern = _simple(pattern.edges, directed)
    absent = len(_absent_edges(pattern, directed)) if induced else 0
    if absent > MAX_ABSENT_EDGES:
        raise LimitError(
            f"{pattern!s:.60} lacks {absent} edges, and induced copies are counted for "
            f"patterns that lack at most {MAX_ABSENT_EDGES}"
        )
    # The product of the 1 - M_ij, an edge at a time. A set of k edges is reached in k! orders.
    levels = [{pattern: Fraction(1, _automorphism_count(pattern, directed))}]
    for added in range(1, absent + 1):
        levels.append(defaultdict(Fraction))
        for graph, weight in levels[-2].items():
            for larger in _with_one_more_edge(graph, directed):
                levels[-1][larger] -= weight / added
    return Polynomial.from_terms(
        (term, weight * moebius)
        for level in levels
        for graph, weight in level.items()
        for term, moebius in _embeddings(graph, directed).items()
    )


def _absent_edges(graph: Observable, directed: bool) -> list[LooseEdge]:
    present = {(i, j) if directed or i < j else (j, i) for i, j, _ in graph.edges}
    pairs = (permutations if directed else combinations)(range(graph.vertex_count), 2)
    return [(i, j, DEFAULT_NAME) for i, j in pairs if (i, j) not in present]


@lru_cache(maxsize=1 << 14)
def _with_one_more_edge(graph: Observable, directed: bool) -> list[Observable]:
    return [_simple([*graph.edges, edge], directed) for edge in _absent_edges(graph, directed)]


@lru_cache(maxsize=1 << 14)
def _embeddings(graph: Observable, directed: bool) -> Polynomial:
    """The sum over distinct indices, where M_ii = 0 and M_ij^2 = M_ij."""
    return Polynomial.from_terms(
        (_simple(edges, directed), moebius)
        for edges, moebius in mergers(graph)
        if all(i != j or colour == FREE for i, j, colour in edges)
    )


def _automorphism_count(graph: Observable, directed: bool) -> int:
    """The product of the sizes of the orbits, as the vertices are pinned one after another."""
    edges, count = list(graph.edges), 1
    for vertex in range(graph.vertex_count):
        pins = [(other, other, f"pin {vertex}") for other in range(vertex, graph.vertex_count)]
        forms = [canonical_parts([*edges, pin], symmetric=not directed) for pin in pins]
        count *= forms.count(forms[0])
        edges.append(pins[0])
    return count
