"""Listing observables: the connected ones, then their products."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import Unpack

from graphinv.errors import LimitError
from graphinv.graphs.canonical import Part, vertex_count
from graphinv.graphs.counting import count_kind
from graphinv.graphs.growth import connected_parts
from graphinv.graphs.observable import Observable
from graphinv.graphs.selection import Filters, GraphKind, selected

MAX_OBSERVABLES = 50_000_000
_QUICKLY_COUNTED_DEGREES = (8, 20)
_WORTH_COMPILING = 150_000


def observables(degree: int | None = None, **filters: Unpack[Filters]) -> list[Observable]:
    """Every observable of a degree, or up to one, in the order that `sorted` gives.

    Args:
        degree: The number of edges.
        max_degree: Every degree from 1 to this, in place of `degree`.
        connected: Leave out products of smaller observables.
        max_vertices: At most this many indices. For D x D matrices, D gives a basis.
        names: The arrays that factors may stand for. By default, those of `spaces`, or M.
        spaces: The space of each axis, as in ``"A(hidden,in) b(hidden)"``. By default, one.
        symmetric: One from each class of observables that agree on symmetric matrices.
        zero_diagonal: Leave out those with a loop, which vanish when the diagonal does.
        free: 1 for those with a free index, or the name of the space that it runs over.

    Examples:
        >>> [str(o) for o in observables(degree=2, connected=True, zero_diagonal=True)]
        ['ij,ij', 'ij,ik', 'ij,ji', 'ij,jk', 'ij,kj']
    """
    return list(iter_observables(degree, **filters))


def iter_observables(degree: int | None = None, **filters: Unpack[Filters]) -> Iterator[Observable]:
    """`observables`, one at a time. Only the connected graphs are held in memory."""
    kind, degrees, connected = selected(degree, filters)
    # Counts only grow with the degree, so a low degree can refuse one that is slow to count.
    lower = [range(low, low + 1) for low in _QUICKLY_COUNTED_DEGREES if low + 2 < degrees[-1]]
    for counted in [*lower, degrees]:
        if (total := count_kind(kind, counted, connected)) > MAX_OBSERVABLES:
            raise LimitError(
                f"that is at least {total:,} observables, and the limit is {MAX_OBSERVABLES:,}: "
                "lower the degree, add a filter, or count them instead"
            )
    level = _rooted if kind.free else _closed
    return chain.from_iterable(
        level(kind, k, connected, total >= _WORTH_COMPILING) for k in degrees
    )


def _closed(kind: GraphKind, degree: int, connected: bool, compiled: bool) -> Iterator[Observable]:
    @cache
    def parts_within(degree: int, vertices: int) -> list[Part]:
        if vertices == degree + 1:
            return connected_parts(kind, degree, compiled)
        parts = parts_within(degree, degree + 1)
        return [part for part in parts if vertex_count(part) <= vertices]

    def products(
        chosen: tuple[Part, ...], factors: int, degree: int, vertices: int
    ) -> Iterator[tuple[Part, ...]]:
        """Extend `chosen` in order by so many factors, of this total degree and vertex limit."""
        last = chosen[-1] if chosen else ()
        sizes = range(max(len(last), 1), degree // factors + 1) if factors > 1 else [degree]
        for size in sizes:
            parts = parts_within(size, min(vertices - (factors - 1), size + 1))
            for part in islice(parts, bisect_left(parts, last) if size == len(last) else 0, None):
                if factors == 1:
                    yield (*chosen, part)
                else:
                    rest = degree - size, vertices - vertex_count(part)
                    yield from products((*chosen, part), factors - 1, *rest)

    limit = kind.vertex_limit(degree)
    for factors in range(1, 2 if connected else min(degree, limit) + 1):
        yield from map(Observable.from_parts, products((), factors, degree, limit))


def _rooted(kind: GraphKind, degree: int, connected: bool, compiled: bool) -> Iterator[Observable]:
    """Every way of leaving one index of a closed observable free."""
    found: set[Observable] = set()
    for graph in _closed(replace(kind, free=()), degree, connected, compiled):
        ways = zip(
            graph.rootings(kind.symmetric), kind.spaces.of_vertices(graph.edges), strict=True
        )
        found.update(rooted for rooted, space in ways if space in kind.free)
    return iter(sorted(found, key=Observable.sort_key))
