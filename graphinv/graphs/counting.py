"""Counting observables by Burnside's lemma, without listing them.

A graph of degree k on at most n vertices is a multiset of k factors, up to permutations of the n
vertices. Their number is the average, over those permutations, of the multisets left fixed. That is
the coefficient of x^k in prod_j exp(f_j x^j / j), where the j-th power of the permutation fixes f_j
factors. Each f_j is a polynomial in c_d, the numbers of cycles of length d in each space, and
E[prod_d c_d (c_d - 1) ... (c_d - m_d + 1)] = prod_d d^-m_d when sum_d d m_d <= n, and 0 otherwise.
"""

from itertools import product
from math import prod
from operator import mul
from typing import Unpack

from flint import fmpq_mpoly, fmpq_mpoly_ctx, fmpq_poly

from graphinv._support.progress import track
from graphinv.errors import LimitError
from graphinv.graphs.selection import Filters, GraphKind, selected

MAX_TERMS = 600_000
MAX_DEGREE = 200

_T = fmpq_poly([0, 1])


def count(degree: int | None = None, **filters: Unpack[Filters]) -> int:
    """The number of observables that `observables` gives for the same arguments.

    Examples:
        >>> count(degree=4), count(max_degree=4), count(degree=12)
        (296, 361, 2188063401)
    """
    return count_kind(*selected(degree, filters))


def count_kind(kind: GraphKind, degrees: range, connected: bool) -> int:
    """`count`, for filters that are already checked."""
    top = degrees[-1]
    limit = kind.vertex_limit(top)
    spaces = len(kind.spaces.spaces)
    if top > MAX_DEGREE or _terms(top, limit, spaces) > MAX_TERMS:
        reach = next(k for k in range(MAX_DEGREE) if _terms(k + 1, k + 1, spaces) > MAX_TERMS)
        raise LimitError(
            f"counting at degree {top} is past the limit, which is degree {reach}, "
            f"or up to {MAX_DEGREE} with a small max_vertices"
        )
    with track("Counting"):
        counts = _by_vertices(kind, top)
        if kind.free:
            counts = _rooted(kind, counts, limit, connected)
        elif connected:
            counts = _connected(counts, limit)
    return sum(int(counts[k](1)) for k in degrees)


def _terms(degree: int, limit: int, spaces: int) -> int:
    """A measure of the work: the partitions of the degree, with a kind of part for each space."""
    ways = [1] + [0] * degree
    for length in [*range(1, min(degree, limit) + 1)] * max(spaces, 2):
        for total in range(length, degree + 1):
            ways[total] += ways[total - length]
    return ways[degree]


class _Permutation:
    """A random permutation of each space: what it fixes, as polynomials in its cycle counts.

    Under a limit on the vertices, a term that needs v of them is marked by t^v.
    """

    def __init__(self, kind: GraphKind, limit: int) -> None:
        self._kind, self._limit = kind, limit
        keys = list(product(kind.spaces.spaces, range(1, limit + 1)))
        t, *counts = fmpq_mpoly_ctx.get(("c", 1 + len(keys)), "lex").gens()
        self._cycles = dict(zip(keys, counts, strict=True))
        self.zero, self.one = 0 * t, t**0
        self._mark = t if kind.max_vertices else self.one
        # For each variable, the factor with which a term needs too many vertices.
        self._too_many = [t ** (limit + 1)] + [
            prod((c - m for m in range(limit // d + 1)), start=self.one)
            for (_, d), c in self._cycles.items()
        ]

    def fixed_vertices(self, space: str, power: int) -> fmpq_mpoly:
        lengths = [d for d in range(1, self._limit + 1) if power % d == 0]
        return sum((d * self._cycles[space, d] for d in lengths), self.zero)

    def fixed_factors(self, sides: tuple[str, ...], power: int) -> fmpq_mpoly:
        rows, columns = (self.fixed_vertices(sides[side], power) for side in (0, -1))
        if len(sides) == 1:
            return rows
        pairs = rows * columns
        if self._kind.symmetric:
            pairs = (pairs + self.fixed_vertices(sides[0], 2 * power)) / 2
        return pairs - rows if self._kind.zero_diagonal and sides[0] == sides[1] else pairs

    def averaged(self, value: fmpq_mpoly, power: int) -> fmpq_mpoly:
        """The average over the cycles that matter to this power and to no lower one."""
        for (_, length), cycles in self._cycles.items():
            if power == (length // 2 if self._kind.symmetric and length % 2 == 0 else length):
                rest, value, m = value, self.zero, 0
                while rest != 0:
                    rest, coefficient = divmod(rest, cycles - m)
                    value += coefficient * (self._mark**length / length) ** m
                    m += 1
        return self.within_limit(value)

    def within_limit(self, value: fmpq_mpoly) -> fmpq_mpoly:
        for degree, divisor in zip(value.degrees(), self._too_many, strict=True):
            if self._kind.max_vertices and degree >= divisor.total_degree():
                value %= divisor
        return value


def _by_vertices(kind: GraphKind, top: int, rooted: bool = False) -> dict[int, fmpq_poly]:
    """For each degree up to `top`, the graphs as a polynomial in t."""
    permutation = _Permutation(kind, kind.vertex_limit(top))
    roots = sum(permutation.fixed_vertices(space, 1) for space in kind.free)
    zero, one = permutation.zero, permutation.one
    series = [one * roots if rooted else one] + [zero] * top
    # From the highest power down, each c_d is averaged away as soon as no factor has it left.
    for j in range(top, 0, -1):
        fixed = sum(permutation.fixed_factors(sides, j) for sides in kind.spaces.values())
        exponential = [one]
        for m in range(1, top // j + 1):
            exponential.append(permutation.within_limit(exponential[-1] * fixed / (j * m)))
        products = (sum(map(mul, series[k::-j], exponential), zero) for k in range(top + 1))
        series = [permutation.averaged(value, j) for value in products]
    return {
        k: sum((c * _T ** int(powers[0]) for powers, c in series[k].terms()), 0 * _T)
        for k in range(1, top + 1)
    }


def _rooted(
    kind: GraphKind, closed: dict[int, fmpq_poly], limit: int, connected: bool
) -> dict[int, fmpq_poly]:
    """The graphs with a free vertex, which must have a factor."""
    counts = _by_vertices(kind, len(closed), rooted=True)
    for k in closed:
        counts[k] -= len(kind.free) * closed[k].left_shift(1)
        if connected:  # The others are the free vertex's component times any closed graph.
            counts[k] -= sum(counts[j] * closed[k - j] for j in range(1, k))
        counts[k] = counts[k].truncate(limit + 1)
    return counts


def _connected(every: dict[int, fmpq_poly], limit: int) -> dict[int, fmpq_poly]:
    """Invert the Euler transform: every graph is a multiset of connected ones."""
    weighted: dict[int, fmpq_poly] = {}
    connected: dict[int, fmpq_poly] = {}
    for k in sorted(every):
        weighted[k] = k * every[k] - sum(weighted[j] * every[k - j] for j in range(1, k))
        weighted[k] = weighted[k].truncate(limit + 1)
        repeats = sum(d * connected[d](_T ** (k // d)) for d in range(1, k) if k % d == 0)
        connected[k] = ((weighted[k] - repeats) / k).truncate(limit + 1)
    return connected
