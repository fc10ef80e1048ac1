"""The couplings as polynomials in the variables of each basis."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product

from flint import fmpz_poly

from graphinv.errors import InputError
from graphinv.graphs.partitions import pattern
from wick.engine.recursion import Coupling
from wick.model.families import Family, Names, inner, parameters, suffix
from wick.model.tensors import ONE, D, Scale, over

BASES = ("representation", "delta", "moments")

Polynomial = dict[tuple[int, ...], fmpz_poly]
"""A coefficient in D for each product of variables, which is given by their numbers."""


@dataclass(frozen=True)
class Variable:
    """The polynomials are in scale(D) * variable. `graph` is the coupling that it is named for."""

    name: str
    degree: int
    scale: Scale
    graph: Coupling | None = None


@dataclass(frozen=True, eq=False)
class Basis:
    variables: tuple[Variable, ...]
    couplings: dict[Coupling, Polynomial]


@cache
def basis_named(name: str, family: Family, names: Names) -> Basis:
    builders = dict(zip(BASES, (_representation, _delta, _moments), strict=True))
    if (build := builders.get(str(name).lower())) is None:
        raise InputError(f"there is no basis {name!r}; choose one of {', '.join(BASES)}")
    return build(family, names)


def _representation(family: Family, names: Names) -> Basis:
    listed = parameters(family, names)
    couplings: dict[Coupling, Polynomial] = defaultdict(dict)
    for number, parameter in enumerate(listed):
        for key, coefficient in parameter.couplings.items():
            couplings[key][number,] = coefficient
    return Basis(tuple(Variable(p.name, p.degree, p.scale) for p in listed), dict(couplings))


def _delta(family: Family, names: Names) -> Basis:
    support = {key for parameter in parameters(family, names) for key in parameter.couplings}
    graphs, numbers = _graphs(support, family)
    variables = (Variable(_name("ac", g, names), len(g[0]), Scale(), g) for g in graphs)
    return Basis(tuple(variables), {key: {(n,): ONE} for key, n in numbers.items()})


def _moments(family: Family, names: Names) -> Basis:
    """The family's fit to the averages m of the linear and quadratic observables."""
    linear, mean_denominator = _fit(family, names, 1)
    quadratic, denominator = _fit(family, names, 2)
    measured = {key for row in (linear | quadratic).values() for key in row}
    if family.zero_diagonal:
        measured = {(x, p) for x, p in measured if all(map(int.__ne__, p[::2], p[1::2]))}
    graphs, numbers = _graphs(measured, family)
    # A linear moment's scale takes both denominators, so that products of two stay polynomial.
    scales = {1: over(mean_denominator * denominator), 2: over(denominator)}
    couplings: dict[Coupling, Polynomial] = {}
    means = {key: _combine(row, numbers, ONE) for key, row in linear.items()}
    for key, row in linear.items():
        couplings[key] = _combine(row, numbers, denominator)
    for key, row in quadratic.items():
        couplings[key] = polynomial = _combine(row, numbers, ONE)
        for ((x, p), first), ((y, q), second) in product(means.items(), repeat=2):
            square = {(x + y, pattern([*p, *(block + 2 for block in q)])): 1}
            weight = inner(row, square, D) * denominator
            for (a, c), (b, d) in product(first.items(), second.items()):
                polynomial[a + b] = polynomial.get(a + b, 0) - weight * c * d
    variables = (Variable(_name("mm", g, names), len(g[0]), scales[len(g[0])], g) for g in graphs)
    return Basis(tuple(variables), couplings)


def _fit(
    family: Family, names: Names, degree: int
) -> tuple[dict[Coupling, dict[Coupling, fmpz_poly]], fmpz_poly]:
    """coupling = sum of entry * central moment / denominator, by projection on the family."""
    tensors = [p.couplings for p in parameters(family, names) if p.degree == degree]
    norms = [inner(tensor, tensor, D) for tensor in tensors]
    denominator = reduce(lambda a, b: a * b // a.gcd(b), norms)
    rows: dict[Coupling, dict[Coupling, fmpz_poly]] = defaultdict(lambda: defaultdict(fmpz_poly))
    for tensor, norm in zip(tensors, norms, strict=True):
        for (row, a), (column, b) in product(tensor.items(), repeat=2):
            rows[row][column] += a * b * (denominator // norm)
    common = reduce(fmpz_poly.gcd, (c for row in rows.values() for c in row.values()), denominator)
    reduced = {key: {k: c // common for k, c in row.items() if c != 0} for key, row in rows.items()}
    return reduced, denominator // common


def _combine(
    row: dict[Coupling, fmpz_poly], numbers: dict[Coupling, int], factor: fmpz_poly
) -> Polynomial:
    polynomial: Polynomial = defaultdict(fmpz_poly)
    for key in row.keys() & numbers.keys():
        polynomial[numbers[key],] += row[key] * factor
    return dict(polynomial)


def _graphs(keys: Iterable[Coupling], family: Family) -> tuple[list[Coupling], dict[Coupling, int]]:
    """One key for each graph that the keys draw, and the number of each key's graph."""
    first = {key: min(_spellings(key, family.symmetric)) for key in keys}
    graphs = sorted(set(first.values()), key=lambda graph: (len(graph[0]), graph))
    return graphs, {key: graphs.index(graph) for key, graph in first.items()}


def _spellings(key: Coupling, symmetric: bool) -> Iterable[Coupling]:
    matrices, ends = key
    edges = list(zip(matrices, ends[::2], ends[1::2], strict=True))
    for order in (edges, edges[::-1]):
        for steps in product((1, -1) if symmetric else (1,), repeat=len(edges)):
            indices = [i for edge, step in zip(order, steps, strict=True) for i in edge[1:][::step]]
            yield tuple(edge[0] for edge in order), pattern(indices)


def _name(letters: str, graph: Coupling, names: Names) -> str:
    """Such as c_ij_ji. `letters` has the first letter for one edge and for two."""
    matrices, ends = graph
    edges = [
        "ijkl"[row] + "ijkl"[column] for row, column in zip(ends[::2], ends[1::2], strict=True)
    ]
    return "_".join([letters[len(edges) - 1], *edges]) + suffix(matrices, names)
