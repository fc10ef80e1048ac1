"""Listing observables: the connected ones, then their products."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice

from graphinv.errors import LimitError
from graphinv.graphs.canonical import FREE, Part, canonical_parts, in_order, vertex_count
from graphinv.graphs.counting import count_kind
from graphinv.graphs.growth import connected_parts
from graphinv.graphs.observable import Observable
from graphinv.graphs.selection import GraphKind, degree_range, graph_kind
from graphinv.graphs.spaces import SpacesLike

MAX_OBSERVABLES = 50_000_000
_QUICKLY_COUNTED_DEGREES = (8, 20)
_WORTH_COMPILING = 150_000


def observables(
    degree: int | None = None,
    *,
    max_degree: int | None = None,
    connected: bool = False,
    max_vertices: int | None = None,
    names: str | Iterable[str] | None = None,
    spaces: SpacesLike | None = None,
    symmetric: bool = False,
    zero_diagonal: bool = False,
    free: int | str = 0,
) -> list[Observable]:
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
    kind = graph_kind(names, spaces, max_vertices, symmetric, zero_diagonal, free)
    return list(_stream(kind, degree_range(degree, max_degree), connected))


def iter_observables(
    degree: int | None = None,
    *,
    max_degree: int | None = None,
    connected: bool = False,
    max_vertices: int | None = None,
    names: str | Iterable[str] | None = None,
    spaces: SpacesLike | None = None,
    symmetric: bool = False,
    zero_diagonal: bool = False,
    free: int | str = 0,
) -> Iterator[Observable]:
    """`observables`, one at a time. Only the connected graphs are held in memory."""
    kind = graph_kind(names, spaces, max_vertices, symmetric, zero_diagonal, free)
    return _stream(kind, degree_range(degree, max_degree), connected)


def _stream(kind: GraphKind, degrees: range, connected: bool) -> Iterator[Observable]:
    compiled = _checked_total(kind, degrees, connected) >= _WORTH_COMPILING
    if kind.free:
        closed = replace(kind, free=())
        levels = (_rooted(kind, _stream(closed, range(k, k + 1), connected)) for k in degrees)
        return chain.from_iterable(levels)

    @cache
    def parts_within(degree: int, vertices: int) -> list[Part]:
        most = min(degree + 1, kind.vertex_limit(degree))
        if vertices == most:
            return connected_parts(kind, degree, compiled)
        if vertices > most:
            return parts_within(degree, most)
        return [part for part in parts_within(degree, most) if vertex_count(part) <= vertices]

    def products(
        chosen: tuple[Part, ...], factors: int, degree: int, vertices: int
    ) -> Iterator[tuple[Part, ...]]:
        """Extend `chosen` in order by so many factors, of this total degree and vertex limit."""
        last = chosen[-1] if chosen else ()
        sizes = range(max(len(last), 1), degree // factors + 1) if factors > 1 else [degree]
        for size in sizes:
            parts = parts_within(size, vertices - (factors - 1))
            for part in islice(parts, bisect_left(parts, last) if size == len(last) else 0, None):
                if factors == 1:
                    yield (*chosen, part)
                else:
                    rest = degree - size, vertices - vertex_count(part)
                    yield from products((*chosen, part), factors - 1, *rest)

    groups = (
        products((), factors, degree, kind.vertex_limit(degree))
        for degree in degrees
        for factors in range(1, 2 if connected else min(degree, kind.vertex_limit(degree)) + 1)
    )
    return map(Observable.from_parts, chain.from_iterable(groups))


def _rooted(kind: GraphKind, closed: Iterable[Observable]) -> list[Observable]:
    """Every way of leaving one index of these observables free."""

    @cache
    def rootings(part: Part) -> set[tuple[Part, ...]]:
        roots = [v for v, space in enumerate(kind.spaces.of_vertices(part)) if space in kind.free]
        return {canonical_parts([*part, (root, root, FREE)], kind.symmetric) for root in roots}

    found = {
        in_order(parts[:place] + rooted + parts[place + 1 :])
        for parts in (observable.parts for observable in closed)
        for place, part in enumerate(parts)
        for rooted in rootings(part)
    }
    return sorted(map(Observable.from_parts, found), key=Observable.sort_key)


def _checked_total(kind: GraphKind, degrees: range, connected: bool) -> int:
    # Counts only grow with the degree, so a low degree can refuse one that is slow to count.
    for low in _QUICKLY_COUNTED_DEGREES:
        if low + 2 < degrees[-1]:
            _within_limit(count_kind(kind, range(low, low + 1), connected), "more than ")
    return _within_limit(count_kind(kind, degrees, connected), "")


def _within_limit(total: int, qualifier: str) -> int:
    if total > MAX_OBSERVABLES:
        raise LimitError(
            f"that is {qualifier}{total:,} observables, and the limit is {MAX_OBSERVABLES:,}: "
            "lower the degree, add a filter, or count them instead"
        )
    return total
