"""Sums over distinct indices, which Moebius inversion relates to the unrestricted ones.

An unrestricted sum is the sum, over every way of making indices equal, of a sum over distinct ones.
Only indices of one space can be equal.
"""

from collections.abc import Iterator
from functools import lru_cache

from graphinv.errors import LimitError
from graphinv.graphs.canonical import LooseEdge, canonical_parts
from graphinv.graphs.observable import Observable, Polynomial, PolynomialLike
from graphinv.graphs.spaces import Spaces, SpacesLike, as_spaces

MAX_VERTICES = 10


def in_distinct_sums(observable: PolynomialLike, *, spaces: SpacesLike | None = None) -> Polynomial:
    """An unrestricted sum as a polynomial in sums over distinct indices.

    Examples:
        >>> in_distinct_sums("ij")
        Polynomial('ii + ij')
    """
    return _converted(observable, spaces, inverse=False)


def in_unrestricted_sums(
    observable: PolynomialLike, *, spaces: SpacesLike | None = None
) -> Polynomial:
    """A sum over distinct indices as a polynomial in unrestricted sums.

    Examples:
        >>> in_unrestricted_sums("ij")
        Polynomial('-ii + ij')
    """
    return _converted(observable, spaces, inverse=True)


def mergers(
    observable: Observable, spaces: Spaces | None = None
) -> Iterator[tuple[list[LooseEdge], int]]:
    """The edges after each way of making indices equal, with the Moebius function of that way."""
    edges, size = observable.edges, observable.vertex_count
    if size > MAX_VERTICES:
        raise LimitError(
            f"{observable!s:.60} has {size} indices, and sums over distinct indices "
            f"are converted for at most {MAX_VERTICES}"
        )
    space_of = [""] * size if spaces is None else spaces.of_vertices(edges)
    # Each vertex stays apart, or joins the n that have merged with an earlier one for a factor -n.
    ways: list[tuple[tuple[int, ...], int]] = [((), 1)]
    for vertex in range(size):
        ways = [
            ((*image, first), moebius if first == vertex else -image.count(first) * moebius)
            for image, moebius in ways
            for first in {*image, vertex}
            if space_of[first] == space_of[vertex]
        ]
    for image, moebius in ways:
        yield [(image[row], image[column], colour) for row, column, colour in edges], moebius


def _converted(given: PolynomialLike, spaces: SpacesLike | None, inverse: bool) -> Polynomial:
    declared = None if spaces is None else as_spaces(spaces)
    return Polynomial.from_terms(
        (graph, coefficient * weight)
        for term, coefficient in Polynomial(given).items()
        for graph, weight in _merged(term, declared, inverse).items()
    )


@lru_cache(maxsize=1 << 12)
def _merged(observable: Observable, spaces: Spaces | None, inverse: bool) -> Polynomial:
    return Polynomial.from_terms(
        (Observable.from_parts(canonical_parts(edges)), moebius if inverse else 1)
        for edges, moebius in mergers(observable, spaces)
    )
