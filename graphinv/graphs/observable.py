"""The observable: a directed multigraph, up to isomorphism."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache, total_ordering
from typing import TYPE_CHECKING, Any

from graphinv.errors import InputError, LimitError
from graphinv.graphs import notation
from graphinv.graphs.canonical import Edge, Part, canonical_parts, in_order, vertex_count

if TYPE_CHECKING:
    from os import PathLike

    import networkx as nx
    from matplotlib.figure import Figure


@total_ordering
class Observable:
    """A sum over all indices of a product of matrix entries, such as sum_ijk M_ij M_jk M_ki.

    Each index is a vertex and runs over 1..D on its own, so indices may coincide. The factor M_ij
    is an edge from i, the row, to j, the column. Observables are immutable, and equal when their
    graphs are isomorphic.

    Examples:
        >>> Observable("ab,ca,bc")
        Observable('ij,jk,ki')
        >>> Observable("M_ij N_ji") == Observable("N_{a,b} M_{b,a}")
        True
    """

    __slots__ = ("_parts",)
    _parts: tuple[Part, ...]

    def __init__(self, text: str | Observable) -> None:
        if not isinstance(text, str | Observable):
            raise InputError(
                f"expected an observable or text such as 'ij,jk,ki', got {type(text).__name__}"
            )
        self._parts = _read(text) if isinstance(text, str) else text._parts

    @classmethod
    def from_parts(cls, parts: tuple[Part, ...]) -> Observable:
        """Wrap components that are already canonical and in order, without checking them."""
        observable = object.__new__(cls)
        observable._parts = parts
        return observable

    @classmethod
    def from_edges(cls, edges: Iterable[Sequence[Any]]) -> Observable:
        """Build from (row, column) or (row, column, matrix name), with any hashable vertices."""
        named = []
        for edge in edges:
            if len(edge) not in (2, 3):
                raise InputError(f"an edge is (row, column) or (row, column, name), not {edge!r}")
            name = notation.check_name(edge[2]) if len(edge) == 3 else notation.DEFAULT_NAME
            named.append((edge[0], edge[1], name))
        if not named:
            raise InputError("an observable needs at least one edge")
        return cls.from_parts(canonical_parts(named))

    @classmethod
    def from_networkx(cls, graph: nx.DiGraph) -> Observable:
        """Build from a directed graph, whose edges may name a matrix in the attribute `name`."""
        if not graph.is_directed():
            raise InputError("expected a DiGraph or MultiDiGraph, got a graph without directions")
        for vertex, degree in graph.degree:
            if degree == 0:
                raise InputError(f"vertex {vertex!r} has no edge, and an observable has none such")
        return cls.from_edges(graph.edges(data="name", default=notation.DEFAULT_NAME))

    def to_networkx(self) -> nx.MultiDiGraph:
        """The graph, with each edge's matrix in its attribute `name`."""
        import networkx as nx

        graph = nx.MultiDiGraph()
        graph.add_edges_from((row, column, {"name": name}) for row, column, name in self.edges)
        return graph

    @property
    def parts(self) -> tuple[Part, ...]:
        """The edges of each connected component, with its vertices numbered from 0."""
        return self._parts

    @property
    def edges(self) -> tuple[Edge, ...]:
        """Every factor as (row vertex, column vertex, matrix name), in canonical order."""
        if len(self._parts) == 1:
            return self._parts[0]
        edges, offset = list(self._parts[0]), 0
        for previous, part in zip(self._parts, self._parts[1:], strict=False):
            offset += vertex_count(previous)
            edges += [(row + offset, column + offset, name) for row, column, name in part]
        return tuple(edges)

    @property
    def degree(self) -> int:
        """The number of edges."""
        return sum(map(len, self._parts))

    @property
    def vertex_count(self) -> int:
        """The number of summed indices."""
        return sum(map(vertex_count, self._parts))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the matrices used, sorted."""
        return tuple(sorted({name for part in self._parts for _, _, name in part}))

    def components(self) -> list[Observable]:
        """The connected observables whose product this is."""
        return [self.from_parts((part,)) for part in self._parts]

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
        from graphinv.drawing import draw

        return draw(self, path, **options)

    def _repr_svg_(self) -> str | None:
        from graphinv.drawing import to_svg

        try:
            return to_svg(self)
        except LimitError:  # A notebook then shows the text.
            return None

    def __mul__(self, other: Observable | str) -> Observable:
        if not isinstance(other, Observable | str):
            return NotImplemented
        return self.from_parts(in_order(self._parts + Observable(other)._parts))

    __rmul__ = __mul__

    def __pow__(self, power: int) -> Observable:
        if power < 1:
            raise InputError(f"the power of an observable must be at least 1, not {power}")
        return self.from_parts(in_order(self._parts * power))

    def __eq__(self, other: object) -> bool:
        return self._parts == other._parts if isinstance(other, Observable) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._parts)

    def __lt__(self, other: Observable) -> bool:
        """The order of enumeration: by degree, then number of components, then their edges."""
        if not isinstance(other, Observable):
            return NotImplemented
        return self._sort_key() < other._sort_key()

    def _sort_key(self) -> tuple[int, int, list[tuple[int, Part]]]:
        return self.degree, len(self._parts), [(len(part), part) for part in self._parts]

    def __str__(self) -> str:
        return notation.to_text(self.edges)

    def __repr__(self) -> str:
        return f"Observable({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_parts, (self._parts,)


ObservablesLike = Observable | str | Iterable[Observable | str]


@lru_cache(maxsize=1 << 14)
def _read(text: str) -> tuple[Part, ...]:
    if text.lower().startswith(("pimo", "high-node", "low-node")) and "_" not in text:
        raise InputError(
            f"{text!r:.40} is not one observable; for a named set use observable_set(NAME) or --set"
        )
    return canonical_parts(notation.parse(text))


def as_observables(observables: ObservablesLike) -> tuple[tuple[Observable, ...], bool]:
    """Read one observable or several, and say whether it was one."""
    if isinstance(observables, str) or not isinstance(observables, Iterable):
        return (Observable(observables),), True
    return tuple([o if isinstance(o, Observable) else Observable(o) for o in observables]), False
