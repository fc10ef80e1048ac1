"""Moments, cumulants, series and identities, laid out for numbers and closed forms alike."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from itertools import accumulate, product
from math import comb, factorial, prod
from numbers import Integral
from operator import mul, sub
from typing import Any, NamedTuple

from graphinv.errors import InputError, LimitError
from graphinv.graphs import ONE, Observable, ObservablesLike, Polynomial, PolynomialLike, Quantity
from graphinv.graphs.canonical import canonical_parts
from graphinv.graphs.notation import Coefficient
from graphinv.graphs.sets import as_observables, graphs_of
from wick import theorem
from wick.engine.builder import Graph, Theory, expansions, expectations
from wick.engine.limits import check_degree
from wick.engine.recursion import Recursion

MAX_PRODUCTS = 30_000

Value = Any
"""An exact number, or a polynomial in the sizes and the parameters."""

_expectations = lru_cache(maxsize=8)(expectations)


class Calculation(NamedTuple):
    """Sums of a recursion's outputs, with a coefficient for each, and what to make of them."""

    recursion: Recursion
    sums: list[dict[int, Coefficient]]
    combine: Callable[[list[Value]], list[Value]] = list

    def results(self, outputs: list[Value], read: Callable[[Coefficient], Value]) -> list[Value]:
        """From the recursion's outputs, in whose ring `read` puts a coefficient."""
        sums = [sum((read(c) * outputs[n] for n, c in row.items()), read(0)) for row in self.sums]
        return self.combine(sums)


Evaluate = Callable[[Calculation], Iterable[Coefficient]]


def closed(observables: ObservablesLike) -> tuple[tuple[Quantity, ...], bool]:
    """Read observables that have expectations, and say whether it was one."""
    listed, single = as_observables(observables)
    for quantity in listed:
        if quantity.free:
            raise InputError(
                f"{quantity} has a free index, and an invariant model expects the same at every "
                "node; leave out the arrow, and divide the expectation by the number of nodes"
            )
    return listed, single


def one(observable: PolynomialLike) -> Quantity:
    """Read a single observable or polynomial."""
    listed, _ = closed(observable)
    if len(listed) != 1:
        raise InputError(f"expected one observable or polynomial, not {len(listed)}; add them up")
    return listed[0]


def moments(quantities: Sequence[Quantity], theory: Theory) -> Calculation:
    """<O> for each."""
    places = {graph: place for place, graph in enumerate(graphs_of(quantities))}
    sums = [{places[graph]: c for graph, c in quantity.terms.items()} for quantity in quantities]
    return Calculation(_expectations(tuple(graph.edges for graph in places), theory), sums)


def cumulant(quantities: Sequence[Quantity], theory: Theory) -> Calculation:
    """<A; B; ...>_c, from <A S> = sum of <A; T>_c <S without T> over the subsets T of S.

    A subset is given by the number of copies that it has of each different quantity.
    """
    if not quantities:
        raise InputError("a connected correlator needs at least one observable")
    A, counts = quantities[0], Counter(quantities[1:])
    _check_products(Counter(quantities), prod(comb(n + 2, 2) for n in counts.values()))
    subsets = _subsets(counts.values())
    products = [reduce(mul, map(pow, counts, S), ONE) for S in subsets]

    def combine(values: list[Value]) -> list[Value]:
        plain = dict(zip(subsets, values[len(subsets) :], strict=True))
        connected = dict(zip(subsets, values[: len(subsets)], strict=True))
        for S in subsets:
            for T in _subsets(S)[:-1]:
                connected[S] -= prod(map(comb, S, T)) * connected[T] * plain[tuple(map(sub, S, T))]
        return [connected[subsets[-1]]]

    return moments([A * P for P in products] + products, theory)._replace(combine=combine)


def series(quantities: Sequence[Quantity], V: Quantity, order: int, theory: Theory) -> Calculation:
    """For each O in turn, the coefficients of 1, g, ..., g^order in <O exp(-g V)> / <exp(-g V)>."""
    if not isinstance(order, Integral) or order < 0:
        raise InputError(f"the order is the highest power of the coupling, from 0; got {order!r}")
    check_degree(order)
    for quantity in quantities:
        _check_products(Counter([quantity] + [V] * order))
    powers = list(accumulate([V] * order, mul, initial=ONE))

    def combine(values: list[Value]) -> list[Value]:
        below, *rows = (
            [values[start + k] / ((-1) ** k * factorial(k)) for k in range(order + 1)]
            for start in range(0, len(values), order + 1)
        )
        for row in rows:  # Long division, by a series that starts with 1.
            for k in range(1, order + 1):
                row[k] -= sum(row[j] * below[k - j] for j in range(k))
        return [coefficient for row in rows for coefficient in row]

    products = [quantity * power for quantity in (ONE, *quantities) for power in powers]
    return moments(products, theory)._replace(combine=combine)


def _subsets(counts: Iterable[int]) -> list[tuple[int, ...]]:
    """Each comes after its own subsets."""
    return list(product(*(range(count + 1) for count in counts)))


def _check_products(factors: Counter[Quantity], splittings: int = 0) -> None:
    check_degree(sum(quantity.degree * n for quantity, n in factors.items()))
    graphs = prod(comb(len(quantity.terms) + n - 1, n) for quantity, n in factors.items())
    if max(graphs, splittings) > MAX_PRODUCTS:
        raise LimitError(
            f"this connected correlator is past the limit of {MAX_PRODUCTS:,} products; "
            "ask for a lower order, or for fewer observables or terms"
        )


class _Piece(NamedTuple):
    """`coefficient * times` times the expansion of a graph."""

    coefficient: Coefficient
    edges: Graph
    ordered: Graph = ()
    times: Observable = ONE


def normal_ordered(
    quantities: Sequence[Quantity], theory: Theory, evaluate: Evaluate
) -> list[Polynomial]:
    """:O: in plain graphs, which is the expansion of O in ordered ones with the signs reversed."""
    pieces = [[_Piece(c, graph.edges) for graph, c in q.terms.items()] for q in quantities]

    def with_signs_reversed(calculation: Calculation) -> Iterable[Coefficient]:
        return evaluate(calculation._replace(recursion=calculation.recursion.negated()))

    return _polynomials(theorem.normal_ordering, pieces, theory, with_signs_reversed)


def schwinger_dyson(
    quantities: Sequence[Quantity], interaction: Quantity, theory: Theory, evaluate: Evaluate
) -> list[Polynomial]:
    """x F - <x> F - sum_y <x y>_c (dF/dy - F dV/dy), for each kind of factor x in each graph."""
    marked = {}
    for graph in graphs_of(quantities):
        for place, x in enumerate(graph.edges):
            F = graph.edges[:place] + graph.edges[place + 1 :]
            marked[canonical_parts([*F, (*x[:2], "*" + x[2])])] = x, F
    identities = []
    for x, F in marked.values():
        pieces = [_Piece(1, (), (x, *F)), _Piece(-1, (x,), F)]
        for V, c in interaction.terms.items():
            apart = [(i + 2 * len(F) + 2, j + 2 * len(F) + 2, colour) for i, j, colour in V.edges]
            # The contractions of x in F V, less those that leave V whole.
            pieces += [_Piece(c, (x,), (*F, *apart)), _Piece(-c, (x,), F, V)]
        identities.append(pieces)
    return _polynomials(theorem.integration_by_parts, identities, theory, evaluate)


def _polynomials(
    rule: theorem.Rule, rows: list[list[_Piece]], theory: Theory, evaluate: Evaluate
) -> list[Polynomial]:
    """The sum of each row's pieces."""
    pieces = [(number, piece) for number, row in enumerate(rows) for piece in row]
    found = expansions(rule, [(piece.edges, piece.ordered) for _, piece in pieces], theory)
    sums: dict[tuple[int, Observable], dict[int, Coefficient]] = defaultdict(dict)
    for output, (owner, place) in enumerate(zip(found.owners, found.places, strict=True)):
        number, piece = pieces[owner]
        sums[number, found.graphs[place] * piece.times][output] = piece.coefficient
    coefficients = evaluate(Calculation(found.recursion, list(sums.values())))
    terms: list[dict[Observable, Coefficient]] = [{} for _ in rows]
    for (number, graph), coefficient in zip(sums, coefficients, strict=True):
        terms[number][graph] = coefficient
    return list(map(Polynomial, terms))
