"""Moments, cumulants, series and identities, laid out for numbers and closed forms alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from math import comb, factorial, prod
from numbers import Integral
from typing import NamedTuple

from graphinv.errors import InputError, LimitError
from graphinv.graphs import (
    FREE,
    ONE,
    Observable,
    ObservablesLike,
    Polynomial,
    PolynomialLike,
    Quantity,
    as_observables,
    graphs_of,
)
from graphinv.graphs.canonical import canonical_parts
from graphinv.graphs.notation import Coefficient
from wick import theorem
from wick.engine import limits
from wick.engine.builder import Graph, Theory, expansions, expectations
from wick.engine.recursion import Recursion

MAX_PRODUCTS = 30_000

Combination = tuple[tuple[int, tuple[Quantity, ...]], ...]
"""A sum of whole multiples of products of expectations."""


class Calculation(NamedTuple):
    """Results that are sums of whole multiples of products of `sums`, given by their numbers.

    Each sum has a coefficient for some outputs of the recursion, which is run with each coupling
    times `sign`. `degrees` are those of the outputs in the entries.
    """

    recursion: Recursion
    degrees: list[int]
    sums: list[dict[int, Coefficient]]
    results: list[list[tuple[int, list[int]]]]
    sign: int = 1


class Polynomials(NamedTuple):
    """Result t is the coefficient of graph ``keys[t][1]`` in polynomial number ``keys[t][0]``."""

    calculation: Calculation
    keys: list[tuple[int, Observable]]
    length: int

    def of(self, results: Iterable[Coefficient]) -> list[Polynomial]:
        terms: list[dict[Observable, Coefficient]] = [{} for _ in range(self.length)]
        for (number, graph), coefficient in zip(self.keys, results, strict=True):
            terms[number][graph] = coefficient
        return list(map(Polynomial, terms))


def closed(observables: ObservablesLike) -> tuple[tuple[Quantity, ...], bool]:
    """Read observables that have expectations, and say whether it was one."""
    listed, single = as_observables(observables)
    parts = {part for graph in graphs_of(listed) for part in graph.parts}
    if any(colour == FREE for part in parts for _, _, colour in part):
        free = next(quantity for quantity in listed if quantity.free)
        raise InputError(
            f"{free} has a free index, and an invariant model expects the same at every node; "
            "leave out the arrow, and divide the expectation by the number of nodes"
        )
    return listed, single


def one(observable: PolynomialLike) -> Quantity:
    """Read a single observable or polynomial."""
    listed, _ = closed(observable)
    if len(listed) != 1:
        raise InputError(f"expected one observable or polynomial, not {len(listed)}; add them up")
    return listed[0]


def moments(combinations: Sequence[Combination], theory: Theory) -> Calculation:
    """The value of each combination."""
    numbers: dict[Quantity, int] = {}
    results = [
        [(w, [numbers.setdefault(q, len(numbers)) for q in factors]) for w, factors in combination]
        for combination in combinations
    ]
    places = {graph: place for place, graph in enumerate(graphs_of(numbers))}
    sums = [{places[graph]: c for graph, c in quantity.terms.items()} for quantity in numbers]
    recursion = expectations([graph.edges for graph in places], theory)
    return Calculation(recursion, [graph.degree for graph in places], sums, results)


def moment(quantity: Quantity) -> Combination:
    """<O>."""
    return ((1, (quantity,)),)


def cumulant(quantities: Sequence[Quantity]) -> Combination:
    """<A; B; ...>_c."""
    if not quantities:
        raise InputError("a connected correlator needs at least one observable")
    return [*_cumulants(quantities)][-1]


def series(observable: Quantity, interaction: Quantity, order: int) -> list[Combination]:
    """The coefficient of each g^k in <O> under S + g V: (-1)^k / k! <O; V; ...; V>_c."""
    if not isinstance(order, Integral) or order < 0:
        raise InputError(f"the order is the highest power of the coupling, from 0; got {order!r}")
    limits.check_degree(observable.degree + order * max(interaction.degree, 1))
    combinations = []
    for k, connected in enumerate(_cumulants([observable] + [interaction] * order)):
        weight = Polynomial({ONE: Fraction((-1) ** k, factorial(k))})
        combinations.append(tuple((w, (weight, *factors)) for w, factors in connected))
    return combinations


def _cumulants(quantities: Sequence[Quantity]) -> Iterator[Combination]:
    """Those of the first quantity, the first two and so on, in moments.

    Each is the derivative of the last by a source for X, which takes <B> to <B X> - <B> <X>.
    """
    limits.check_degree(sum(quantity.degree for quantity in quantities))
    graphs = prod(comb(len(q.terms) + n - 1, n) for q, n in Counter(quantities).items())
    first, *others = map(quantities.index, quantities)
    layers = [Counter[tuple[tuple[int, ...], ...]]({((first,),): 1})]
    for x in others:
        if max(graphs, len(layers[-1]) * 4) > MAX_PRODUCTS:
            raise LimitError(
                f"this connected correlator is past the limit of {MAX_PRODUCTS:,} products; "
                "ask for a lower order, or for fewer observables or terms"
            )
        layers.append(Counter())
        for blocks, weight in layers[-2].items():
            layers[-1][tuple(sorted((*blocks, (x,))))] -= len(blocks) * weight
            for place, block in enumerate(blocks):
                joined = (*blocks[:place], tuple(sorted((*block, x))), *blocks[place + 1 :])
                layers[-1][tuple(sorted(joined))] += weight
    products: dict[tuple[int, ...], Quantity] = {(): ONE}
    for block in sorted({block for layer in layers for blocks in layer for block in blocks}):
        products[block] = products[block[:-1]] * quantities[block[-1]]
    for layer in layers:
        yield tuple((w, tuple(map(products.__getitem__, blocks))) for blocks, w in layer.items())


class _Piece(NamedTuple):
    """`coefficient * times` times the expansion of a graph, in polynomial number `number`."""

    number: int
    coefficient: Coefficient
    edges: Graph
    ordered: Graph = ()
    times: Observable = ONE


def normal_ordered(quantities: Sequence[Quantity], theory: Theory) -> Polynomials:
    """:O: in plain graphs, which is the expansion of O in ordered ones with the signs reversed."""
    pieces = [
        _Piece(n, c, graph.edges) for n, q in enumerate(quantities) for graph, c in q.terms.items()
    ]
    return _polynomials(theorem.normal_ordering, pieces, len(quantities), theory, sign=-1)


def schwinger_dyson(
    quantities: Sequence[Quantity], interaction: Quantity | None, theory: Theory
) -> Polynomials:
    """x F - <x> F - sum_y <x y>_c (dF/dy - F dV/dy), for each kind of factor x in each graph."""
    marked = {
        canonical_parts([*F, (*x[:2], "*" + x[2])]): (x, F)
        for graph in graphs_of(quantities)
        for e, x in enumerate(graph.edges)
        for F in [graph.edges[:e] + graph.edges[e + 1 :]]
    }
    pieces = []
    for n, (x, F) in enumerate(marked.values()):
        pieces += [_Piece(n, 1, (), (x, *F)), _Piece(n, -1, (x,), F)]
        for V, c in (interaction.terms if interaction is not None else {}).items():
            apart = [(i + 2 * len(F) + 2, j + 2 * len(F) + 2, colour) for i, j, colour in V.edges]
            # The contractions of x in F V, less those that leave V whole.
            pieces += [_Piece(n, c, (x,), (*F, *apart)), _Piece(n, -c, (x,), F, V)]
    return _polynomials(theorem.integration_by_parts, pieces, len(marked), theory)


def _polynomials(
    rule: theorem.Rule, pieces: list[_Piece], length: int, theory: Theory, sign: int = 1
) -> Polynomials:
    found = expansions(rule, [(piece.edges, piece.ordered) for piece in pieces], theory)
    sums: dict[tuple[int, Observable], dict[int, Coefficient]] = defaultdict(dict)
    degrees = []
    for output, (owner, place) in enumerate(zip(found.owners, found.places, strict=True)):
        piece, graph = pieces[owner], found.graphs[place]
        sums[piece.number, graph * piece.times][output] = piece.coefficient
        degrees.append(len(piece.edges) + len(piece.ordered) - graph.degree)
    results = [[(1, [number])] for number in range(len(sums))]
    calculation = Calculation(found.recursion, degrees, list(sums.values()), results, sign)
    return Polynomials(calculation, list(sums), length)
