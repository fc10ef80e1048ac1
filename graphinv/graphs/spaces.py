"""Which axes of which arrays are permuted together: as declared, and as observables join them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.graphs.canonical import FREE, Edge, Part, array_name, free_vertex, vertex_count
from graphinv.graphs.notation import DEFAULT_NAME, NAME, check_name, to_text
from graphinv.graphs.observable import Quantity, ranks_of

DEFAULT_SPACE = ""
"""The one space of square matrices for which nothing is declared. In text it is written D."""

RECTANGLE = ("row", "column")

Axis = tuple[str, int]
"""An array's name, and 0 for its rows or 1 for its columns."""

Shape = tuple[int, ...]

_DECLARATION = rf"\s*({NAME})\s*\(([^()]*)\)\s*[,;]?\s*"


def size_symbol(space: str) -> str:
    """The name of a space's size in formulas."""
    return f"D_{space}" if space else "D"


class Usage(NamedTuple):
    """How some observables use their arrays.

    `joins` has a graph for each two axes that share an index. `free` has the axes of free indices.
    """

    ranks: dict[str, int]
    joins: dict[tuple[Axis, Axis], Part]
    free: tuple[Axis, ...]

    @classmethod
    def of(cls, quantities: Iterable[Quantity]) -> Usage:
        return cls.of_parts(part for q in quantities for term in q.terms for part in term.parts)

    @classmethod
    def of_parts(cls, parts: Iterable[Part]) -> Usage:
        distinct = dict.fromkeys(parts)
        joins: dict[tuple[Axis, Axis], Part] = {}
        free: dict[Axis, None] = {}
        for part in distinct:
            first: dict[int, Axis] = {}
            for vertex, axis in _axes(part):
                if first.setdefault(vertex, axis) != axis:
                    joins.setdefault((first[vertex], axis), part)
            if (root := free_vertex(part)) is not None:
                free[first[root]] = None
        return cls(ranks_of(edge for part in distinct for edge in part), joins, tuple(free))

    def describe(self, axis: Axis) -> str:
        """An axis, for a message."""
        name, side = axis
        return f"the {('entries', 'rows', 'columns')[self.ranks[name] - 1 + side]} of {name}"

    def classes(self) -> dict[Axis, Axis]:
        """For each axis, the first of those that indices tie it to."""
        first = {(name, side): (name, side) for name, r in self.ranks.items() for side in range(r)}
        for a, b in [*self.joins, *pairwise(self.free)]:
            kept, merged = sorted([first[a], first[b]])
            first = {axis: kept if old == merged else old for axis, old in first.items()}
        return first

    def check_lengths(self, shapes: Mapping[str, Shape]) -> None:
        """Refuse arrays on which an index would run over two lengths."""
        for a, b in [*self.joins, *pairwise(self.free)]:
            first, second = shapes[a[0]][a[1]], shapes[b[0]][b[1]]
            if first == second:
                continue
            sides = f"{self.describe(a)} ({first:,}) and {self.describe(b)} ({second:,})"
            if (a, b) not in self.joins:
                raise InputError(f"the free indices run over {sides}; evaluate them apart")
            raise InputError(
                f"an index of {to_text(self.joins[a, b]):.60} joins {sides}, which differ in "
                f"length; for observables that fit, {how_to_declare(shapes)}"
            )


def _axes(edges: Iterable[Edge]) -> Iterator[tuple[int, Axis]]:
    for row, column, colour in edges:
        if colour != FREE:
            yield row, (array_name(colour), 0)
            if array_name(colour) == colour:
                yield column, (colour, 1)


class Spaces(Mapping[str, tuple[str, ...]]):
    """The space of each axis of each array. Axes in one space are permuted together.

    Examples:
        >>> spaces = Spaces("b(hidden) A(hidden,in)")
        >>> spaces["A"], spaces.spaces, spaces.sizes({"A": (5, 3), "b": (5,)})
        (('hidden', 'in'), ('hidden', 'in'), {'hidden': 5, 'in': 3})
    """

    def __init__(self, declared: SpacesLike) -> None:
        if isinstance(declared, str) and re.fullmatch(f"(?:{_DECLARATION})+", declared):
            pairs = re.findall(_DECLARATION, declared)
        elif isinstance(declared, Mapping) and declared:
            pairs = list(declared.items())
        else:
            raise InputError(
                f"cannot read the spaces {declared!r:.80}; write them as "
                "'A(hidden,in) b(hidden)', or as {'A': ('hidden', 'in'), 'b': ('hidden',)}"
            )
        self._axes = dict(sorted((check_name(name), _sides(name, s)) for name, s in pairs))
        if len(self._axes) < len(pairs):
            raise InputError(f"the spaces {declared!r:.80} declare an array twice")
        self.spaces: tuple[str, ...] = tuple(sorted({s for v in self._axes.values() for s in v}))

    @classmethod
    def square(cls, names: Iterable[str] = (DEFAULT_NAME,)) -> Spaces:
        """Square matrices on one space, which is what holds when nothing is declared."""
        return cls(dict.fromkeys(names, (DEFAULT_SPACE, DEFAULT_SPACE)))

    @classmethod
    def by_length(cls, shapes: Mapping[str, Shape]) -> Spaces:
        """A space for each length that these arrays have."""
        return cls({name: [f"n{length}" for length in shape] for name, shape in shapes.items()})

    def __getitem__(self, name: str) -> tuple[str, ...]:
        return self._axes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._axes)

    def __len__(self) -> int:
        return len(self._axes)

    def __hash__(self) -> int:
        return hash(tuple(self._axes.items()))

    def __str__(self) -> str:
        return " ".join(map(self._declaration, self))

    def __repr__(self) -> str:
        return f"Spaces({str(self)!r})"

    def _declaration(self, name: str) -> str:
        return f"{name}({','.join(space or 'D' for space in self[name])})"

    @property
    def is_default(self) -> bool:
        """Whether these are square matrices on the one space of size D."""
        return set(self._axes.values()) == {(DEFAULT_SPACE, DEFAULT_SPACE)}

    def only(self, names: Iterable[str]) -> Spaces:
        """The declarations of some of the arrays."""
        names = list(names)
        if missing := [name for name in names if name not in self]:
            raise InputError(
                f"the spaces '{self}' do not declare {listing(missing)}; add it, as in "
                f"{missing[0]}(row,column) for a matrix or {missing[0]}(row) for a vector"
            )
        return Spaces({name: self[name] for name in names}) if names else self

    def check(self, quantities: Iterable[Quantity] | Usage) -> None:
        """Refuse observables that permuting each space on its own would change."""
        usage = quantities if isinstance(quantities, Usage) else Usage.of(quantities)
        self.only(usage.ranks)
        for name, rank in usage.ranks.items():
            if rank != len(self[name]):
                kinds = ("a vector", "a matrix")
                fitting = Spaces({**self, name: (self[name] * 2)[:rank]})
                raise InputError(
                    f"the observables use {name} as {kinds[rank - 1]}, but its spaces make it "
                    f"{kinds[2 - rank]}; declare it with spaces= or --spaces, as in '{fitting}'"
                )
        for (a, b), part in usage.joins.items():
            if (first := self[a[0]][a[1]]) != (second := self[b[0]][b[1]]):
                merged = {n: [first if s == second else s for s in v] for n, v in self.items()}
                raise InputError(
                    f"{to_text(part):.60} breaks the spaces '{self}': one index joins "
                    f"{usage.describe(a)} ({first or 'D'}) and {usage.describe(b)} "
                    f"({second or 'D'}). If they are one space, declare '{Spaces(merged)}'"
                )

    def of_vertices(self, edges: Sequence[Edge]) -> list[str]:
        """The space of each vertex of a graph."""
        self.check(Usage.of_parts([tuple(edges)]))
        spaces = {vertex: self[name][side] for vertex, (name, side) in _axes(edges)}
        return [spaces[vertex] for vertex in range(vertex_count(edges))]

    def sizes(self, shapes: Mapping[str, Shape]) -> dict[str, int]:
        """The size of each space that these arrays have an axis in."""
        found: dict[str, tuple[int, str]] = {}
        for name, sides in self.only(shapes).items():
            for space, length in zip(sides, shapes[name], strict=True):
                size, owner = found.setdefault(space, (length, name))
                if size != length:
                    raise InputError(
                        f"the space {space or 'D'} has size {size:,} in {self._declaration(owner)} "
                        f"and {length:,} in {self._declaration(name)}, of shape {shapes[name]}; "
                        f"{how_to_declare(shapes)}"
                    )
        return {space: found[space][0] for space in sorted(found)}

    def shapes(self, sizes: Mapping[str, int]) -> dict[str, Shape]:
        """The shape of each array."""
        return {name: tuple(sizes[space] for space in sides) for name, sides in self.items()}


SpacesLike = str | Mapping[str, str | Sequence[str]]


def _sides(name: str, given: str | Sequence[str]) -> tuple[str, ...]:
    sides = [side.strip() for side in given.split(",")] if isinstance(given, str) else given
    is_cut = isinstance(given, str) and "" in sides
    if not isinstance(sides, Sequence) or len(sides) not in (1, 2) or is_cut:
        raise InputError(
            f"{name} is declared with the spaces {given!r:.60}; expected one for a vector or two "
            "for a matrix, since tensors of rank 3 or more are not supported"
        )
    return tuple(DEFAULT_SPACE if s in ("", "D") else check_name(s, "space") for s in sides)


def as_spaces(spaces: SpacesLike | None, names: Iterable[str] = ()) -> Spaces:
    """Read a declaration, which must cover `names`. None makes those square, on one space."""
    if spaces is None:
        return Spaces.square(tuple(names) or (DEFAULT_NAME,))
    spaces = spaces if isinstance(spaces, Spaces) else Spaces(spaces)
    spaces.only(names)
    return spaces


def how_to_declare(shapes: Mapping[str, Shape], two_sided: Collection[str] = ()) -> str:
    """Advice for a message, with a declaration that these shapes would allow.

    The matrices in `two_sided` have unlike rows and columns, even where they are square.
    """
    example = dict(Spaces.by_length(shapes))
    for name in two_sided:
        if len(set(shapes[name])) == 1:
            example[name] = (f"row{shapes[name][0]}", example[name][1])
    return (
        f"say which axes are permuted together with spaces= or --spaces, as in '{Spaces(example)}'"
    )
