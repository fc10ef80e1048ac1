"""The algebra of observables: directed multigraphs up to isomorphism, and polynomials in them."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache, total_ordering
from importlib import import_module
from itertools import islice, pairwise
from numbers import Integral, Rational, Real
from typing import TYPE_CHECKING, Any

from graphinv.errors import InputError, LimitError
from graphinv.graphs import notation
from graphinv.graphs.canonical import (
    FREE,
    Edge,
    LooseEdge,
    Part,
    array_name,
    canonical_parts,
    free_vertex,
    in_order,
    is_vector,
    vertex_count,
)
from graphinv.graphs.notation import Coefficient

if TYPE_CHECKING:
    from os import PathLike

    import networkx as nx
    from matplotlib.figure import Figure

MAX_PRODUCT_TERMS = 2_000_000


class _Algebra:
    """What observables and polynomials share: each is a sum of terms."""

    __slots__ = ()
    __array_ufunc__ = None  # NumPy's numbers then leave the arithmetic to us.

    @property
    def terms(self) -> Mapping[Observable, Coefficient]:
        """The coefficient of each observable."""
        raise NotImplementedError

    @property
    def ranks(self) -> dict[str, int]:
        """The number of indices of each array that is used, by sorted name."""
        return ranks_of(edge for term in self.terms for part in term.parts for edge in part)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the arrays used, sorted."""
        return tuple(self.ranks)

    @property
    def free(self) -> bool:
        """Whether an index is left free, so that there is a value at each node."""
        return any(e[2] == FREE for term in self.terms for part in term.parts for e in part)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __add__(self, other: PolynomialLike) -> Polynomial:
        return Polynomial(self)._add(Polynomial(other).items())

    __radd__ = __add__

    def __neg__(self) -> Polynomial:
        return self._times(-1)

    def __sub__(self, other: PolynomialLike) -> Polynomial:
        return self + -Polynomial(other)

    def __rsub__(self, other: PolynomialLike) -> Polynomial:
        return -self + other

    def __truediv__(self, number: Coefficient) -> Polynomial:
        return self._times(Fraction(1) / _checked(number))

    def _times(self, other: PolynomialLike) -> Polynomial:
        ours, theirs = self.terms.items(), Polynomial(other).items()
        if len(ours) * len(theirs) > MAX_PRODUCT_TERMS:
            raise LimitError(f"that product has more than the limit of {MAX_PRODUCT_TERMS:,} terms")
        return Polynomial.from_terms((a * b, x * y) for a, x in ours for b, y in theirs)


@total_ordering
class Observable(_Algebra):
    """A sum over indices of a product of entries, such as sum_ijk M_ij M_jk M_ki.

    Each index is a vertex and runs over its axis on its own, so indices may coincide. The factor
    M_ij is an edge from i, the row, to j, the column, and v_i is a weight on i. In ``ij,jk,ki->i``
    the index i is not summed. Observables are immutable, and equal when their graphs are
    isomorphic. Their products are observables, and their sums are a `Polynomial`.

    Examples:
        >>> Observable("ab,ca,bc")
        Observable('ij,jk,ki')
        >>> Observable("M_ij N_ji") == Observable("N_{a,b} M_{b,a}")
        True
    """

    __slots__ = ("_parts",)
    _parts: tuple[Part, ...]

    def __init__(self, text: str | Observable) -> None:
        read = read_text(text) if isinstance(text, str) else text
        if not isinstance(read, Observable):
            got = "a polynomial" if isinstance(read, Mapping) else type(read).__name__
            raise InputError(f"expected an observable or text such as 'ij,jk,ki', got {got}")
        self._parts = read._parts

    @classmethod
    def from_parts(cls, parts: tuple[Part, ...]) -> Observable:
        """Wrap components that are already canonical and in order, without checking them."""
        observable = object.__new__(cls)
        observable._parts = parts
        return observable

    @classmethod
    def from_edges(cls, edges: Iterable[Sequence[Any]]) -> Observable:
        """Build from (row, column) or (row, column, name), with any hashable vertices.

        A vector is a loop named as in ``(i, i, "v[]")``, and ``(i, i, "->")`` leaves i free.
        """
        named: list[LooseEdge] = []
        for edge in edges:
            if len(edge) not in (2, 3):
                raise InputError(f"an edge is (row, column) or (row, column, name), not {edge!r}")
            row, column, colour = (*edge, notation.DEFAULT_NAME)[:3]
            if row != column or colour != FREE:
                notation.check_name(array_name(str(colour)) if row == column else colour)
            named.append((row, column, str(colour)))
        indices = {vertex for *ends, colour in named if colour != FREE for vertex in ends}
        free = [vertex for vertex, _, colour in named if colour == FREE]
        if not indices:
            raise InputError("an observable needs at least one edge")
        if len(free) > 1 or not indices.issuperset(free):
            raise InputError("an observable may leave one index of its factors free, and no other")
        ranks_of(named)
        return cls.from_parts(canonical_parts(named))

    @classmethod
    def from_networkx(cls, graph: nx.Graph) -> Observable:
        """Build from a graph, whose edges may name a matrix in the attribute `name`.

        A graph without directions gives the `undirected` observable, for symmetric matrices.
        """
        for vertex, degree in graph.degree:
            if degree == 0:
                raise InputError(f"vertex {vertex!r} has no edge, and an observable has none such")
        observable = cls.from_edges(graph.edges(data="name", default=notation.DEFAULT_NAME))
        return observable if graph.is_directed() else observable.undirected()

    def to_networkx(self) -> nx.MultiDiGraph:
        """The graph, with each edge's matrix in its attribute `name`."""
        import networkx as nx

        graph = nx.MultiDiGraph()
        graph.add_edges_from((row, column, {"name": name}) for row, column, name in self.edges)
        return graph

    @property
    def terms(self) -> Mapping[Observable, Coefficient]:
        return {self: 1}

    @property
    def parts(self) -> tuple[Part, ...]:
        """The edges of each connected component, with its vertices numbered from 0."""
        return self._parts

    @property
    def edges(self) -> tuple[Edge, ...]:
        """Every factor as `from_edges` takes it, in canonical order."""
        if len(self._parts) < 2:
            return self._parts[0] if self._parts else ()
        edges, offset = list(self._parts[0]), 0
        for previous, part in pairwise(self._parts):
            offset += vertex_count(previous)
            edges += [(row + offset, column + offset, name) for row, column, name in part]
        return tuple(edges)

    @property
    def degree(self) -> int:
        """The number of factors."""
        return len([None for part in self._parts for edge in part if edge[2] != FREE])

    @property
    def vertex_count(self) -> int:
        """The number of indices."""
        return sum(map(vertex_count, self._parts))

    def components(self) -> list[Observable]:
        """The connected observables whose product this is."""
        return [self.from_parts((part,)) for part in self._parts]

    def rootings(self, symmetric: bool = False) -> list[Observable]:
        """For each vertex in turn, this observable with that index left free.

        With `symmetric`, each is `undirected`.
        """
        marked = ([*self.edges, (v, v, FREE)] for v in range(self.vertex_count))
        return [self.from_parts(canonical_parts(edges, symmetric)) for edges in marked]

    def transpose(self) -> Observable:
        """Reverse every edge, which is the same as transposing every matrix."""
        return self.from_parts(canonical_parts((t, s, name) for s, t, name in self.edges))

    def undirected(self) -> Observable:
        """The one observable that stands for all those equal to this on symmetric matrices."""
        return self.from_parts(canonical_parts(self.edges, symmetric=True))

    def latex(self) -> str:
        r"""The sum in LaTeX, such as ``\sum_{i,j} M_{ij}^{2}``."""
        return notation.to_latex(self.edges)

    def draw(self, path: str | PathLike[str] | None = None, **options: Any) -> Figure:
        """Draw the graph, and write a .png, .svg or .pdf if given a path; see `graphinv.draw`."""
        return import_module(_DRAWING).draw(self, path, **options)

    def _repr_svg_(self) -> str | None:
        try:
            return import_module(_DRAWING).to_svg(self)
        except InputError:  # A notebook then shows the text.
            return None

    def __mul__(self, other: PolynomialLike) -> Any:
        other = read_text(other) if isinstance(other, str) else other
        if not isinstance(other, Observable):
            return self._times(other)
        if not (self.free and other.free):
            return self.from_parts(in_order(self._parts + other._parts))
        ours, theirs = self.edges, other.edges
        first, second = free_vertex(ours), free_vertex(theirs)
        # Values at each node multiply node by node, so the two free vertices become one.
        place = [first if v == second else ~v for v in range(other.vertex_count)]
        joined = [(place[i], place[j], colour) for i, j, colour in theirs if colour != FREE]
        return self.from_parts(canonical_parts([*ours, *joined]))

    __rmul__ = __mul__

    def __pow__(self, power: int) -> Observable:
        _check_power(power, self.degree)
        if self.free:
            return math.prod([self] * power, start=ONE)
        return self.from_parts(in_order(self._parts * power))

    def __eq__(self, other: object) -> bool:
        return self._parts == other._parts if isinstance(other, Observable) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._parts)

    def __lt__(self, other: Observable) -> bool:
        """The order of enumeration: by degree, then number of components, then their edges."""
        if not isinstance(other, Observable):
            return NotImplemented
        return self.sort_key() < other.sort_key()

    def sort_key(self) -> tuple[int, int, list[tuple[int, Part]]]:
        return self.degree, len(self._parts), [(len(part), part) for part in self._parts]

    def __str__(self) -> str:
        return notation.to_text(self.edges)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_parts, (self._parts,)


ONE = Observable.from_parts(())
"""The product of no factors, whose coefficient is a polynomial's constant."""

# Drawing is optional to graphs and stands on them, so it is looked up by name, as a plug-in is.
_DRAWING = "graphinv.drawing"


class Polynomial(_Algebra, Mapping[Observable, Coefficient]):
    """sum_G c_G G, as a mapping from observables to numbers, fractions or SymPy expressions.

    It is made from text, a mapping or arithmetic, equals its dict, and has one value wherever an
    observable has. The constant's key is 1.

    Examples:
        >>> A, B = Observable("ij,ij"), Observable("ij,ji")
        >>> 2 * A - B + 1
        Polynomial('1 + 2 ij,ij - ij,ji')
        >>> (A + B) / 2 == {"ij,ij": 0.5, "ij,ji": 0.5}
        True
    """

    def __init__(self, terms: PolynomialLike = 0) -> None:
        terms = read_text(terms) if isinstance(terms, str) else terms
        self._terms: dict[Observable, Coefficient] = {}
        if isinstance(terms, Polynomial):
            self._terms = terms._terms.copy()
        elif isinstance(terms, Observable):
            self._terms[terms] = 1
        else:
            pairs = terms.items() if isinstance(terms, Mapping) else [(ONE, terms)]
            self._add((_key(key), _checked(value)) for key, value in pairs)

    @classmethod
    def from_terms(cls, terms: Iterable[tuple[Observable, Coefficient]]) -> Polynomial:
        """Add up terms, in which an observable may come more than once."""
        return cls()._add(terms)

    def _add(self, terms: Iterable[tuple[Observable, Coefficient]]) -> Polynomial:
        """In place, so only for a polynomial that is still being made."""
        sums = self._terms
        free = {term.free for term in islice(sums, 2) if term.parts}  # One speaks for them all.
        for term, value in terms:
            if term.parts:
                free.add(term.free)
            sums[term] = sums[term] + value if term in sums else value
            if not sums[term]:
                del sums[term]
        if len(free) > 1:
            raise InputError("terms with a free index and terms without one cannot be added")
        return self

    @cached_property
    def terms(self) -> Mapping[Observable, Coefficient]:
        return {term: self._terms[term] for term in sorted(self._terms, key=Observable.sort_key)}

    @property
    def degree(self) -> int:
        """The highest degree of a term."""
        return max([term.degree for term in self._terms], default=0)

    def latex(self) -> str:
        """The sum in LaTeX, without delimiters."""
        return notation.sum_to_text([(term.edges, c) for term, c in self.items()], latex=True)

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def __getitem__(self, key: Observable | str | int) -> Coefficient:
        try:
            return self._terms[_key(key)]
        except InputError:
            raise KeyError(key) from None

    def __iter__(self) -> Iterator[Observable]:
        return iter(self.terms)

    def __len__(self) -> int:
        return len(self._terms)

    def __mul__(self, other: PolynomialLike) -> Polynomial:
        return self._times(other)

    __rmul__ = __mul__

    def __pow__(self, power: int) -> Polynomial:
        _check_power(power, self.degree)
        if math.comb(len(self) + max(power - 1, 0), len(self)) * len(self) > MAX_PRODUCT_TERMS:
            raise LimitError(f"that power has more than the limit of {MAX_PRODUCT_TERMS:,} terms")
        return math.prod([self] * power, start=Polynomial(1))

    def __eq__(self, other: object) -> bool:
        try:
            return not isinstance(other, str) and self._terms == Polynomial(other)._terms
        except InputError:
            return False

    def __hash__(self) -> int:
        if len(self) > 1:
            return hash(frozenset(self._terms.items()))
        term, value = next(iter(self._terms.items()), (ONE, 0))
        return hash(term if term.parts else value)

    def __str__(self) -> str:
        return notation.sum_to_text([(term.edges, c) for term, c in self.items()])


Quantity = Observable | Polynomial
"""Anything that has one value on a matrix, or one at each of its nodes."""

PolynomialLike = Quantity | str | Mapping[Any, Coefficient] | Coefficient


def ranks_of(edges: Iterable[LooseEdge]) -> dict[str, int]:
    """The number of indices of each array in some factors, by sorted name."""
    colours = {colour for _, _, colour in edges} - {FREE}
    ranks = dict(sorted([(array_name(colour), 2 - is_vector(colour)) for colour in colours]))
    if len(ranks) < len(colours):
        name = min(array_name(c) for c in colours if is_vector(c) and array_name(c) in colours)
        raise InputError(
            f"{name} is used as a vector, {name}_i, and as a matrix, {name}_ij; "
            "give the two arrays different names"
        )
    return ranks


@lru_cache(maxsize=1 << 14)
def read_text(text: str) -> Quantity:
    """The observable that some text spells or, if it has coefficients or sums, the polynomial."""
    if text.lower().startswith(("pimo", "high-node", "low-node")) and "_" not in text:
        raise InputError(
            f"{text!r:.40} is not one observable; for a named set use observable_set(NAME) or --set"
        )
    terms = [(Observable.from_edges(f) if f else ONE, c) for c, f in notation.parse(text)]
    return terms[0][0] if len(terms) == 1 and terms[0][1] == 1 else Polynomial.from_terms(terms)


def _key(key: Any) -> Observable:
    if isinstance(key, Observable):
        return key
    return ONE if isinstance(key, Integral) and key == 1 else Observable(key)


def _checked(value: object) -> Coefficient:
    sympy = sys.modules.get("sympy")
    if sympy and isinstance(value, sympy.Expr) and value is not sympy.nan and not value.is_infinite:
        return value
    if isinstance(value, Rational):
        return int(value) if isinstance(value, Integral) else value
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise InputError(
        f"a coefficient is a finite real number or a SymPy expression, not {value!r:.60}"
    )


def _check_power(power: int, degree: int) -> None:
    if not isinstance(power, Integral) or power < 0:
        raise InputError(f"a power must be a whole number of at least 0, not {power!r}")
    if power * max(degree, 1) > notation.MAX_POWER:
        raise LimitError(f"powers may raise the degree to {notation.MAX_POWER:,} at most")
