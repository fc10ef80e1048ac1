"""The couplings as polynomials in the variables of each basis."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, reduce
from itertools import product

from flint import fmpz_mpoly

from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.graphs import Spaces, array_name, is_vector, size_symbol
from wick.engine.deltas import Coupling, end_spaces, pattern, vertex_spaces
from wick.model.families import Family
from wick.model.parameters import Parameter, inner, parameters, suffix
from wick.model.tensors import Scale, over, ring

BASES = ("representation", "delta", "moments")

InVariables = dict[tuple[int, ...], fmpz_mpoly]
"""A coefficient in the sizes for each product of variables, which is given by their numbers."""


@dataclass(frozen=True)
class Variable:
    """The polynomials are in scale * variable.

    While the entries stay fixed, it grows as the geometric mean of `sizes` to the power `growth`.
    """

    name: str
    degree: int
    scale: Scale
    sizes: tuple[str, ...]
    growth: Fraction = Fraction(0)


@dataclass(frozen=True, eq=False)
class Basis:
    """Where the variables are named for graphs, `numbers` has the one that each coupling draws."""

    spaces: Spaces
    variables: tuple[Variable, ...]
    couplings: dict[Coupling, InVariables]
    numbers: dict[Coupling, int] = field(default_factory=dict)

    @property
    def sizes(self) -> tuple[str, ...]:
        """The symbol of each space's size."""
        return tuple(map(size_symbol, self.spaces.spaces))

    def named(self, keys: object) -> set[int]:
        """The numbers of variables given as text, a symbol or a list. "mean" is all the means."""
        listed = keys if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]
        names, found = [variable.name for variable in self.variables], set[int]()
        means = [variable.name for variable in self.variables if variable.degree == 1]
        for key in " ".join(map(str, listed)).replace(",", " ").split():
            found.update(map(names.index, means if key == "mean" else starting(key, names)))
        return found

    def keeping(self, numbers: Iterable[int]) -> "Basis":
        """With all the other variables set to 0."""
        new = {old: place for place, old in enumerate(sorted(numbers))}
        couplings: dict[Coupling, InVariables] = defaultdict(dict)
        for key, polynomial in self.couplings.items():
            for monomial in filter(set(new).issuperset, polynomial):
                couplings[key][tuple(new[old] for old in monomial)] = polynomial[monomial]
        return Basis(self.spaces, tuple(self.variables[old] for old in new), dict(couplings))


def starting(key: str, names: Iterable[str]) -> list[str]:
    """The parameters that a name stands for: XH is XH_11, XH_12 and so on."""
    if matches := [name for name in names if f"{name}_".startswith(f"{key}_")]:
        return matches
    raise InputError(f"there is no parameter {key!r}; they are {listing(names, 13)}")


def checked_basis(name: str) -> str:
    if (key := str(name).lower()) not in BASES:
        raise InputError(f"there is no basis {name!r}; choose one of {', '.join(BASES)}")
    return key


@cache
def basis_named(name: str, family: Family, spaces: Spaces) -> Basis:
    return (_representation, _delta, _moments)[BASES.index(checked_basis(name))](family, spaces)


def _representation(family: Family, spaces: Spaces) -> Basis:
    couplings: dict[Coupling, InVariables] = defaultdict(dict)
    variables = []
    for number, p in enumerate(parameters(family, spaces)):
        for key, coefficient in p.couplings.items():
            couplings[key][number,] = coefficient
        sizes = tuple(map(size_symbol, end_spaces(next(iter(p.couplings))[0], spaces)))
        variables.append(Variable(p.name, p.degree, p.scale, sizes, _growth(p)))
    return Basis(spaces, tuple(variables), dict(couplings))


def _growth(p: Parameter) -> Fraction:
    """The power that keeps the mean entries fixed. Covariances are fixed as they are."""
    below = p.scale.denominator.total_degree() - p.scale.numerator.total_degree()
    above = max(coefficient.total_degree() for coefficient in p.couplings.values())
    return Fraction(int(below - 2 * above) if p.degree == 1 else 0, 2)


def _delta(family: Family, spaces: Spaces) -> Basis:
    support = {key for parameter in parameters(family, spaces) for key in parameter.couplings}
    graphs, numbers = _graphs(support, family)
    one = ring(spaces).constant(1)
    couplings: dict[Coupling, InVariables] = {key: {(n,): one} for key, n in numbers.items()}
    variables = (
        Variable(_name("ac", g, spaces), len(g[0]), over(one), _vertices(g, spaces)) for g in graphs
    )
    return Basis(spaces, tuple(variables), couplings, numbers)


def _moments(family: Family, spaces: Spaces) -> Basis:
    """The family's fit to the averages m of the linear and quadratic observables."""
    sizes = dict(zip(spaces.spaces, ring(spaces).gens(), strict=True))
    linear, mean_denominator = _fit(family, spaces, sizes, 1)
    quadratic, denominator = _fit(family, spaces, sizes, 2)
    measured = {key for row in (linear | quadratic).values() for key in row}
    if family.zero_diagonal:
        measured = {(x, p) for x, p in measured if all(map(int.__ne__, p[::2], p[1::2]))}
    graphs, numbers = _graphs(measured, family)
    couplings = {key: _combine(row, numbers, denominator) for key, row in linear.items()}
    means = {key: _combine(row, numbers, 1) for key, row in linear.items()}
    for key, row in quadratic.items():
        couplings[key] = polynomial = _combine(row, numbers, 1)
        for ((x, p), first), ((y, q), second) in product(means.items(), repeat=2):
            square = {(x + y, pattern([*p, *(block + 2 for block in q)])): 1}
            if weight := inner(row, square, spaces, sizes) * denominator:
                for (a, c), (b, d) in product(first.items(), second.items()):
                    polynomial[a + b] = polynomial.get(a + b, 0) - weight * c * d
    # A linear moment's scale takes both denominators, so that products of two stay polynomial.
    scales, variables = {1: over(mean_denominator * denominator), 2: over(denominator)}, []
    for graph in graphs:
        name, degree, vertices = _name("mm", graph, spaces), len(graph[0]), _vertices(graph, spaces)
        growth = Fraction(len(vertices))
        variables.append(Variable(name, degree, scales[degree], vertices, growth))
    return Basis(spaces, tuple(variables), couplings, numbers)


def _fit(
    family: Family, spaces: Spaces, sizes: Mapping[str, fmpz_mpoly], degree: int
) -> tuple[dict[Coupling, dict[Coupling, fmpz_mpoly]], fmpz_mpoly]:
    """coupling = sum of entry * central moment / denominator, by projection on the family."""
    tensors = [p.couplings for p in parameters(family, spaces) if p.degree == degree]
    norms = [inner(tensor, tensor, spaces, sizes) for tensor in tensors]
    denominator = reduce(lambda a, b: a * b // a.gcd(b), norms)
    rows: dict[Coupling, dict[Coupling, fmpz_mpoly]] = defaultdict(dict)
    for tensor, norm in zip(tensors, norms, strict=True):
        for (row, a), (column, b) in product(tensor.items(), repeat=2):
            rows[row][column] = rows[row].get(column, 0) + a * b * (denominator // norm)
    common = reduce(fmpz_mpoly.gcd, (c for row in rows.values() for c in row.values()), denominator)
    reduced = {key: {k: c // common for k, c in row.items() if c != 0} for key, row in rows.items()}
    return reduced, denominator // common


def _combine(
    row: dict[Coupling, fmpz_mpoly], numbers: dict[Coupling, int], factor: fmpz_mpoly | int
) -> InVariables:
    polynomial: InVariables = {}
    for key in row.keys() & numbers.keys():
        polynomial[numbers[key],] = polynomial.get((numbers[key],), 0) + row[key] * factor
    return polynomial


def _graphs(keys: Iterable[Coupling], family: Family) -> tuple[list[Coupling], dict[Coupling, int]]:
    """One key for each graph that the keys draw, and the number of each key's graph."""
    first = {key: min(_spellings(key, family.symmetric)) for key in keys}
    graphs = sorted(set(first.values()), key=lambda graph: (len(graph[0]), graph))
    return graphs, {key: graphs.index(graph) for key, graph in first.items()}


def _spellings(key: Coupling, symmetric: bool) -> Iterable[Coupling]:
    colours, ends = key
    edges = list(zip(colours, ends[::2], ends[1::2], strict=True))
    for order in (edges, edges[::-1]):
        for steps in product((1, -1) if symmetric else (1,), repeat=len(edges)):
            indices = [i for edge, step in zip(order, steps, strict=True) for i in edge[1:][::step]]
            yield tuple(edge[0] for edge in order), pattern(indices)


def _vertices(graph: Coupling, spaces: Spaces) -> tuple[str, ...]:
    """The symbol of each vertex's size."""
    return tuple(map(size_symbol, vertex_spaces(graph[1], end_spaces(graph[0], spaces))))


def _name(letters: str, graph: Coupling, spaces: Spaces) -> str:
    """Such as c_ij_ji. `letters` has the first letter for one edge and for two."""
    colours, indices = graph[0], "".join("ijkl"[vertex] for vertex in graph[1])
    edges = [indices[2 * e : 2 * e + 2 - is_vector(colour)] for e, colour in enumerate(colours)]
    arrays = tuple(map(array_name, colours))
    return "_".join([letters[len(edges) - 1], *edges]) + suffix(arrays, spaces)
