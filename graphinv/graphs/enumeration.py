"""Listing observables: the connected ones, then their products."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice

from graphinv.errors import LimitError
from graphinv.graphs.canonical import Part, vertex_count
from graphinv.graphs.counting import count_kind
from graphinv.graphs.growth import connected_parts
from graphinv.graphs.notation import DEFAULT_NAME
from graphinv.graphs.observable import Observable
from graphinv.graphs.selection import GraphKind, degree_range, graph_kind

MAX_OBSERVABLES = 50_000_000
_QUICKLY_COUNTED_DEGREE = 20
_WORTH_COMPILING = 150_000


def observables(
    degree: int | None = None,
    *,
    max_degree: int | None = None,
    connected: bool = False,
    max_vertices: int | None = None,
    names: str | Iterable[str] = (DEFAULT_NAME,),
    symmetric: bool = False,
    zero_diagonal: bool = False,
) -> list[Observable]:
    """Every observable of a degree, or up to one, in the order that `sorted` gives.

    Args:
        degree: The number of edges.
        max_degree: Every degree from 1 to this, in place of `degree`.
        connected: Leave out products of smaller observables.
        max_vertices: At most this many indices. For D x D matrices, D gives a basis.
        names: The matrices that edges may stand for.
        symmetric: One from each class of observables that agree on symmetric matrices.
        zero_diagonal: Leave out those with a loop, which vanish when the diagonal does.

    Examples:
        >>> [str(o) for o in observables(degree=2, connected=True, zero_diagonal=True)]
        ['ij,ij', 'ij,ik', 'ij,ji', 'ij,jk', 'ij,kj']
    """
    kind = graph_kind(names, max_vertices, symmetric, zero_diagonal)
    return list(_stream(kind, degree_range(degree, max_degree), connected))


def iter_observables(
    degree: int | None = None,
    *,
    max_degree: int | None = None,
    connected: bool = False,
    max_vertices: int | None = None,
    names: str | Iterable[str] = (DEFAULT_NAME,),
    symmetric: bool = False,
    zero_diagonal: bool = False,
) -> Iterator[Observable]:
    """`observables`, one at a time. Only the connected graphs are held in memory."""
    kind = graph_kind(names, max_vertices, symmetric, zero_diagonal)
    return _stream(kind, degree_range(degree, max_degree), connected)


def _stream(kind: GraphKind, degrees: range, connected: bool) -> Iterator[Observable]:
    compiled = _checked_total(kind, degrees, connected) >= _WORTH_COMPILING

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


def _checked_total(kind: GraphKind, degrees: range, connected: bool) -> int:
    # Counts only grow with the degree, so a low degree can refuse one that is slow to count.
    if degrees[-1] > _QUICKLY_COUNTED_DEGREE:
        sample = range(_QUICKLY_COUNTED_DEGREE, _QUICKLY_COUNTED_DEGREE + 1)
        _within_limit(count_kind(kind, sample, connected), "more than ")
    return _within_limit(count_kind(kind, degrees, connected), "")


def _within_limit(total: int, qualifier: str) -> int:
    if total > MAX_OBSERVABLES:
        raise LimitError(
            f"that is {qualifier}{total:,} observables, and the limit is {MAX_OBSERVABLES:,}: "
            "lower the degree, add a filter, or count them instead"
        )
    return total
