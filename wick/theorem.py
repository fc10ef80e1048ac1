"""Wick's theorem on graphs, whose edges are the factors of an observable.

For a Gaussian entry x and any product F of entries,

    <x F> = <x> <F> + sum over the factors y of F of <x y>_c <F without y>.

So an edge is a mean, or it pairs with each other edge. Invariance makes <x> and <x y>_c sums of
products of Kronecker deltas, each with its coupling. The deltas merge the vertices at the ends of
the edges that go, and a vertex that is left with no edge sums to the size of its space.

Each rule below takes the edges (x, *F) and those of a normal-ordered product :G: beside them,
and lists the terms of its right-hand side.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

Edges = tuple[int, ...]


class Move(NamedTuple):
    """The term <contracted>_c <rest :ordered:>."""

    contracted: Edges
    rest: Edges
    ordered: Edges


Rule = Callable[[Edges, Edges], Iterator[Move]]


def expectation(edges: Edges, G: Edges = ()) -> Iterator[Move]:
    """<x F> = <x> <F> + sum_y <x y>_c <F without y>."""
    x, F = edges[0], edges[1:]
    yield Move((x,), F, G)
    for y in F:
        yield Move((x, y), _without(y, F), G)


def overlap(edges: Edges, G: Edges) -> Iterator[Move]:
    """<:x F: :G:> = sum_y <x y>_c <:F: :G without y:>: nothing pairs within its own colons."""
    x, F = edges[0], edges[1:]
    for y in G:
        yield Move((x, y), F, _without(y, G))


def normal_ordering(edges: Edges, G: Edges) -> Iterator[Move]:
    """The theorem without its brackets: an edge may also stay, inside the colons."""
    yield from expectation(edges, G)
    yield Move((), edges[1:], (*G, edges[0]))


def integration_by_parts(edges: Edges, G: Edges) -> Iterator[Move]:
    """One step of `expectation` for the first edge, after which the others stay as they are."""
    for move in expectation(edges + G):
        yield Move(move.contracted, (), move.rest)


def pairings(edges: Edges) -> Iterator[tuple[Edges, ...]]:
    """`expectation` carried to the end: every way to group the edges into means and pairs."""
    if not edges:
        yield ()
        return
    for move in expectation(edges):
        for groups in pairings(move.rest):
            yield (move.contracted, *groups)


def _without(edge: int, edges: Edges) -> Edges:
    return tuple(other for other in edges if other != edge)
