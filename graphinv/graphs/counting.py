"""Counting observables by Burnside's lemma, without listing them.

A graph of degree k on at most n vertices is a multiset of k ordered pairs, up to permutations of
the n vertices. Their number is the average, over those permutations, of the multisets left fixed.
That is a polynomial in c_d, the numbers of cycles of each length d, and its average follows from
E[prod_d c_d (c_d - 1) ... (c_d - j_d + 1)] = prod_d d^-j_d, when sum_d d j_d <= n, and 0 otherwise.
Each space has its own permutation, and so its own c_d.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from graphinv._support.progress import track
from graphinv.errors import LimitError
from graphinv.graphs.selection import GraphKind, degree_range, graph_kind
from graphinv.graphs.spaces import SpacesLike

if TYPE_CHECKING:
    from flint import fmpq_mpoly, fmpq_poly

MAX_TERMS = 600_000
MAX_DEGREE = 200


def count(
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
) -> int:
    """The number of observables that `observables` gives for the same arguments.

    Examples:
        >>> count(degree=4), count(max_degree=4), count(degree=12)
        (296, 361, 2188063401)
    """
    kind = graph_kind(names, spaces, max_vertices, symmetric, zero_diagonal, free)
    return count_kind(kind, degree_range(degree, max_degree), connected)


def count_kind(kind: GraphKind, degrees: range, connected: bool) -> int:
    """`count`, for filters that are already checked."""
    top = degrees[-1]
    limit = kind.vertex_limit(top)
    spaces = len(kind.spaces.spaces)
    if top > MAX_DEGREE or _terms(top, limit, spaces) > MAX_TERMS:
        reach = max(k for k in range(1, MAX_DEGREE) if _terms(k, k, spaces) <= MAX_TERMS)
        raise LimitError(
            f"counting at degree {top} is past the limit, which is degree {reach}, "
            f"or up to {MAX_DEGREE} with a small max_vertices"
        )
    needed = range(1, top + 1) if connected else degrees
    with track("Counting"):
        closed = {k: _by_vertices(kind, k, limit) for k in needed}
        if kind.free:
            counts = _rooted(kind, closed, limit, connected)
        else:
            counts = _connected(closed, limit) if connected else closed
    return sum(int(counts[k](1)) for k in degrees)


def _terms(degree: int, limit: int, spaces: int) -> int:
    """About how many terms the polynomial has: partitions into two kinds of part for each space."""
    ways = [1] + [0] * degree
    for length in [*range(1, min(degree, limit) + 1)] * 2 * spaces:
        for total in range(length, degree + 1):
            ways[total] += ways[total - length]
    return ways[degree]


def _fixed_vertices(kind: GraphKind, space: str, power: int, limit: int) -> fmpq_mpoly:
    """The vertices of a space that a power of a permutation fixes, in terms of c_1..c_limit."""
    from flint import fmpq_mpoly_ctx

    spaces = kind.spaces.spaces
    cycles = fmpq_mpoly_ctx.get(("c", limit * len(spaces)), "lex").gens()
    own = cycles[spaces.index(space) :: len(spaces)]
    return sum((d * c for d, c in enumerate(own, 1) if power % d == 0), 0 * own[0])


@lru_cache(maxsize=256)
def _fixed_multisets(kind: GraphKind, degree: int, limit: int) -> fmpq_mpoly:
    """The multisets of `degree` factors that a permutation fixes."""

    def fixed_factors(sides: tuple[str, ...], power: int) -> fmpq_mpoly:
        rows, columns = (_fixed_vertices(kind, sides[side], power, limit) for side in (0, -1))
        if len(sides) == 1:
            return rows
        pairs = rows * columns
        if kind.symmetric:
            pairs = (pairs + _fixed_vertices(kind, sides[0], 2 * power, limit)) / 2
        return pairs - rows if kind.zero_diagonal and sides[0] == sides[1] else pairs

    zero = 0 * _fixed_vertices(kind, kind.spaces.spaces[0], 1, limit)
    # Newton's identity between complete symmetric functions and power sums.
    terms = (
        sum(fixed_factors(sides, degree - k) for sides in kind.spaces.values())
        * _fixed_multisets(kind, k, limit)
        for k in range(degree)
    )
    return sum(terms, zero) / degree if degree else zero + 1


@cache
def _cycle_moment(length: int, power: int) -> fmpq_poly:
    """E[c_length ** power], with the terms that need v vertices marked by t**v."""
    from flint import fmpq_poly, fmpz

    coefficients = [0] * (length * power + 1)
    for j in range(power + 1):
        coefficients[length * j] = fmpz.stirling_s2(power, j) * length ** (power - j)
    return fmpq_poly(coefficients, length**power)


def _by_vertices(kind: GraphKind, degree: int, limit: int, rooted: bool = False) -> fmpq_poly:
    """The polynomial whose coefficient of t**v counts the graphs with exactly v vertices."""
    from flint import fmpq_poly

    fixed = _fixed_multisets(kind, degree, limit)
    if rooted:
        fixed = fixed * sum(_fixed_vertices(kind, space, 1, limit) for space in kind.free)
    # Averaging one variable at a time merges the terms that agree in the others.
    terms = {
        tuple(map(int, powers)): fmpq_poly([coefficient]) for powers, coefficient in fixed.terms()
    }
    for length in sorted([*range(1, limit + 1)] * len(kind.spaces.spaces)):
        merged: dict[tuple[int, ...], fmpq_poly] = {}
        for powers, value in terms.items():
            averaged = (value * _cycle_moment(length, powers[0])).truncate(limit + 1)
            merged[powers[1:]] = merged.get(powers[1:], 0) + averaged
        terms = merged
    return terms[()]


def _rooted(
    kind: GraphKind, closed: dict[int, fmpq_poly], limit: int, connected: bool
) -> dict[int, fmpq_poly]:
    """The graphs with a free vertex, which must have a factor."""
    counts: dict[int, fmpq_poly] = {}
    for k in sorted(closed):
        counts[k] = _by_vertices(kind, k, limit, True) - len(kind.free) * closed[k].left_shift(1)
        if connected:  # The others are the free vertex's component times any closed graph.
            counts[k] -= sum(counts[j] * closed[k - j] for j in range(1, k))
        counts[k] = counts[k].truncate(limit + 1)
    return counts


def _connected(every: dict[int, fmpq_poly], limit: int) -> dict[int, fmpq_poly]:
    """Invert the Euler transform: every graph is a multiset of connected ones."""
    from flint import fmpq_poly

    t = fmpq_poly([0, 1])
    weighted: dict[int, fmpq_poly] = {}
    connected: dict[int, fmpq_poly] = {}
    for k in sorted(every):
        weighted[k] = k * every[k] - sum(weighted[j] * every[k - j] for j in range(1, k))
        weighted[k] = weighted[k].truncate(limit + 1)
        repeats = sum(d * connected[d](t ** (k // d)) for d in range(1, k) if k % d == 0)
        connected[k] = ((weighted[k] - repeats) / k).truncate(limit + 1)
    return connected
