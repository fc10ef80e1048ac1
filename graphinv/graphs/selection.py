"""The filters that enumeration and counting share."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TypedDict

from graphinv.errors import InputError
from graphinv.graphs.canonical import vector_colour
from graphinv.graphs.notation import check_name
from graphinv.graphs.spaces import Spaces, SpacesLike, as_spaces


class Filters(TypedDict, total=False):
    """`observables` explains them."""

    max_degree: int | None
    connected: bool
    max_vertices: int | None
    names: str | Iterable[str] | None
    spaces: SpacesLike | None
    symmetric: bool
    zero_diagonal: bool
    free: int | str


@dataclass(frozen=True)
class GraphKind:
    """Which graphs are allowed, at any degree. `free` has the spaces that a free index may have."""

    spaces: Spaces
    max_vertices: int | None
    symmetric: bool
    zero_diagonal: bool
    free: tuple[str, ...] = ()

    @cached_property
    def colours(self) -> dict[str, tuple[str, ...]]:
        """The spaces of each colour of edge, in the order of the canonical form."""
        named = {(n if len(s) == 2 else vector_colour(n)): s for n, s in self.spaces.items()}
        return dict(sorted(named.items()))

    def vertex_limit(self, degree: int) -> int:
        """The most vertices that a graph of this kind and degree can have."""
        return min(2 * degree, self.max_vertices or 2 * degree)


def selected(
    degree: int | None = None,
    max_degree: int | None = None,
    connected: bool = False,
    max_vertices: int | None = None,
    names: str | Iterable[str] | None = None,
    spaces: SpacesLike | None = None,
    symmetric: bool = False,
    zero_diagonal: bool = False,
    free: int | str = 0,
) -> tuple[GraphKind, range, bool]:
    """Check the filters, and give the kind, the degrees, and whether graphs must be connected."""
    listed = list(map(check_name, [names] if isinstance(names, str) else names or ()))
    if len(set(listed)) < len(listed) or (names is not None and not listed):
        raise InputError(f"names must be one or more different matrix names, not {listed}")
    declared = as_spaces(spaces, listed).only(listed)
    if symmetric and any(sides[0] != sides[-1] for sides in declared.values()):
        raise InputError(f"symmetric is for square matrices, but '{declared}' has a rectangle")
    if max_vertices is not None:
        max_vertices = _positive("max_vertices", max_vertices)
    if free not in (0, 1, *declared.spaces):
        raise InputError(f"free must be 0, 1 or the name of a space in '{declared}', not {free!r}")
    roots = (free,) if isinstance(free, str) else declared.spaces * int(free)
    kind = GraphKind(declared, max_vertices, bool(symmetric), bool(zero_diagonal), roots)
    return kind, degree_range(degree, max_degree), connected


def degree_range(exact: int | None, most: int | None, word: str = "degree") -> range:
    """The degrees asked for, or whatever else `word` says is counted."""
    if (exact is None) == (most is None):
        raise InputError(f"give either {word} or max_{word}, such as {word}=3 or max_{word}=4")
    if exact is None:
        return range(1, _positive(f"max_{word}", most) + 1)
    return range(_positive(word, exact), exact + 1)


def _positive(label: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{label} must be a whole number of at least 1, not {value!r}")
    return int(value)
