"""Counting observables by Burnside's lemma, without listing them.

A graph of degree k on at most n vertices is a multiset of k ordered pairs, up to permutations of
the n vertices. Their number is the average, over those permutations, of the multisets left fixed.
That is a polynomial in c_d, the numbers of cycles of each length d, and its average follows from
E[prod_d c_d (c_d - 1) ... (c_d - j_d + 1)] = prod_d d^-j_d, when sum_d d j_d <= n, and 0 otherwise.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from graphinv.errors import LimitError
from graphinv.graphs.notation import DEFAULT_NAME
from graphinv.graphs.selection import GraphKind, degree_range, graph_kind

MAX_TERMS = 600_000
MAX_DEGREE = 200


def count(
    degree: int | None = None,
    *,
    max_degree: int | None = None,
    connected: bool = False,
    max_vertices: int | None = None,
    names: str | Iterable[str] = (DEFAULT_NAME,),
    symmetric: bool = False,
    zero_diagonal: bool = False,
) -> int:
    """The number of observables that `observables` gives for the same arguments.

    Examples:
        >>> count(degree=4), count(max_degree=4), count(degree=12)
        (296, 361, 2188063401)
    """
    kind = graph_kind(names, max_vertices, symmetric, zero_diagonal)
    return count_kind(kind, degree_range(degree, max_degree), connected)


def count_kind(kind: GraphKind, degrees: range, connected: bool) -> int:
    """`count`, for filters that are already checked."""
    top = degrees[-1]
    limit = kind.vertex_limit(top)
    if top > MAX_DEGREE or _terms(top, limit) > MAX_TERMS:
        raise LimitError(
            f"counting at degree {top} is past the limit, which is degree 30, "
            f"or up to {MAX_DEGREE} with a small max_vertices"
        )
    needed = range(1, top + 1) if connected else degrees
    by_vertices = {k: _by_vertices(kind, k, limit) for k in needed}
    if connected:
        by_vertices = _connected(by_vertices, limit)
    return sum(int(by_vertices[k](1)) for k in degrees)


def _terms(degree: int, limit: int) -> int:
    """About how many terms the polynomial has: partitions of the degree into parts of two kinds."""
    ways = [1] + [0] * degree
    for length in [*range(1, min(degree, limit) + 1)] * 2:
        for total in range(length, degree + 1):
            ways[total] += ways[total - length]
    return ways[degree]


@lru_cache(maxsize=256)
def _fixed_multisets(kind: GraphKind, degree: int, limit: int) -> Any:
    """The multisets of `degree` edges that a permutation fixes, in terms of its c_1..c_limit."""
    from flint import fmpq_mpoly_ctx

    ring = fmpq_mpoly_ctx.get(("c", limit), "lex")

    def fixed_vertices(power: int) -> Any:
        return sum(d * c for d, c in enumerate(ring.gens(), 1) if power % d == 0)

    def fixed_edges(power: int) -> Any:
        vertices = fixed_vertices(power)
        pairs = (vertices**2 + fixed_vertices(2 * power)) / 2 if kind.symmetric else vertices**2
        return len(kind.names) * (pairs - vertices if kind.zero_diagonal else pairs)

    if degree == 0:
        return ring.constant(1)
    # Newton's identity between complete symmetric functions and power sums.
    terms = (fixed_edges(degree - k) * _fixed_multisets(kind, k, limit) for k in range(degree))
    return sum(terms) / degree


@cache
def _cycle_moment(length: int, power: int) -> Any:
    """E[c_length ** power], with the terms that need v vertices marked by t**v."""
    from flint import fmpq_poly, fmpz

    coefficients = [0] * (length * power + 1)
    for j in range(power + 1):
        coefficients[length * j] = fmpz.stirling_s2(power, j) * length ** (power - j)
    return fmpq_poly(coefficients, length**power)


def _by_vertices(kind: GraphKind, degree: int, limit: int) -> Any:
    """The polynomial whose coefficient of t**v counts the graphs with exactly v vertices."""
    from flint import fmpq_poly

    # Averaging one variable at a time merges the terms that agree in the others.
    terms = {
        tuple(map(int, powers)): fmpq_poly([coefficient])
        for powers, coefficient in _fixed_multisets(kind, degree, limit).terms()
    }
    for length in range(1, limit + 1):
        merged: dict[tuple[int, ...], Any] = {}
        for powers, value in terms.items():
            averaged = (value * _cycle_moment(length, powers[0])).truncate(limit + 1)
            merged[powers[1:]] = merged.get(powers[1:], 0) + averaged
        terms = merged
    return terms[()]


def _connected(every: dict[int, Any], limit: int) -> dict[int, Any]:
    """Invert the Euler transform: every graph is a multiset of connected ones."""
    from flint import fmpq_poly

    t = fmpq_poly([0, 1])
    weighted: dict[int, Any] = {}
    connected: dict[int, Any] = {}
    for k in sorted(every):
        weighted[k] = k * every[k] - sum(weighted[j] * every[k - j] for j in range(1, k))
        weighted[k] = weighted[k].truncate(limit + 1)
        repeats = sum(d * connected[d](t ** (k // d)) for d in range(1, k) if k % d == 0)
        connected[k] = ((weighted[k] - repeats) / k).truncate(limit + 1)
    return connected
