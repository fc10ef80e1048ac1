"""The filters that enumeration and counting share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TypedDict

from graphinv.errors import InputError
from graphinv.graphs.canonical import vector_colour
from graphinv.graphs.notation import checked_names
from graphinv.graphs.spaces import DEFAULT_SPACE, Spaces, SpacesLike, as_spaces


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


def selected(degree: int | None, filters: Filters) -> tuple[GraphKind, range, bool]:
    """Check the filters, and give the kind, the degrees, and whether graphs must be connected."""
    require_keywords(filters, Filters.__annotations__)
    names, most, free = filters.get("names"), filters.get("max_vertices"), filters.get("free", 0)
    symmetric, zero_diagonal = bool(filters.get("symmetric")), bool(filters.get("zero_diagonal"))
    listed = [] if names is None else checked_names(names)
    if len(set(listed)) < len(listed) or (names is not None and not listed):
        raise InputError(f"names must be one or more different matrix names, not {listed}")
    declared = as_spaces(filters.get("spaces"), listed).only(listed)
    if symmetric and any(sides[0] != sides[-1] for sides in declared.values()):
        raise InputError(f"symmetric is for square matrices, but '{declared}' has a rectangle")
    if most is not None:
        most = _positive("max_vertices", most)
    free = DEFAULT_SPACE if free == "D" else free
    if free not in (0, 1, *declared.spaces):
        raise InputError(f"free must be 0, 1 or the name of a space in '{declared}', not {free!r}")
    roots = (free,) if isinstance(free, str) else declared.spaces * int(free)
    kind = GraphKind(declared, most, symmetric, zero_diagonal, roots)
    return kind, degree_range(degree, filters.get("max_degree")), bool(filters.get("connected"))


def require_keywords(given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a mistyped option here, since Python's own error would name an inner function."""
    if unknown := [key for key in given if key not in known]:
        raise TypeError(f"unexpected keyword {unknown[0]!r}; the options are {', '.join(known)}")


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
