"""The options that choose observables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphinv as gi
from graphinv import graphs
from graphinv.errors import InputError

if TYPE_CHECKING:
    from graphinv.ensemble.stacks import Matrices

DeclaredSpaces = Annotated[
    str | None,
    typer.Option(
        "--spaces",
        metavar="TEXT",
        help="Which axes are permuted together, as in 'A(hidden,in) b(hidden)'.",
    ),
]


@dataclass
class Degrees:
    """Observables by degree, with the filters of `graphinv.observables`."""

    degree: Annotated[
        list[int] | None,
        typer.Option("--degree", metavar="N", help="All observables of this degree. Repeatable."),
    ] = None
    max_degree: Annotated[
        int | None,
        typer.Option("--max-degree", metavar="N", help="All observables up to this degree."),
    ] = None
    connected: Annotated[bool, typer.Option("--connected", help="Only connected graphs.")] = False
    max_vertices: Annotated[
        int | None,
        typer.Option("--max-vertices", metavar="N", help="Only graphs with at most N vertices."),
    ] = None
    names: Annotated[
        str | None,
        typer.Option("--names", metavar="M,N", help="The matrix names that edges may carry."),
    ] = None
    symmetric: Annotated[
        bool,
        typer.Option("--symmetric", help="One of each class that symmetric matrices make equal."),
    ] = False
    zero_diagonal: Annotated[
        bool, typer.Option("--zero-diagonal", help="Only graphs without loops.")
    ] = False
    free: Annotated[
        bool, typer.Option("--free", help="Graphs with a free index, and a value at each node.")
    ] = False
    spaces: DeclaredSpaces = None

    def filters(self, names: Sequence[str] | None = None, **more: Any) -> dict[str, Any]:
        """The keywords of `graphinv.observables`. `names` and `more` hold where no option does."""
        given = {
            "connected": self.connected or None,
            "max_vertices": self.max_vertices,
            "names": tuple(self.names.replace(",", " ").split()) if self.names else names,
            "symmetric": self.symmetric or None,
            "zero_diagonal": self.zero_diagonal or None,
            "free": int(self.free) or None,
            "spaces": self.spaces,
        }
        return more | {key: value for key, value in given.items() if value is not None}

    def count(self, names: Sequence[str] | None = None, **filters: Any) -> int:
        """How many observables the degrees stand for, so that too many are refused unlisted."""
        return sum(gi.count(**each, **self.filters(names, **filters)) for each in self.ranges())

    def ranges(self) -> list[dict[str, Any]]:
        """The degrees asked for, as keywords of `graphinv.observables` that do not overlap."""
        ranges = [] if self.max_degree is None else [{"max_degree": self.max_degree}]
        return ranges + [
            {"degree": degree}
            for degree in dict.fromkeys(self.degree or ())
            if not 1 <= degree <= (self.max_degree or 0)
        ]


@dataclass
class Selection(Degrees):
    """Observables by name, by degree, by shape or by text. Several choices add up."""

    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME", help="A named set, such as pimo28. Repeatable."),
    ] = None
    texts: Annotated[
        list[str] | None,
        typer.Option(
            "--observable",
            metavar="TEXT",
            help="Such as ij,jk,ki or 'v_i M_ij v_j' or 'ij,ij - ij,ji'. Repeatable.",
        ),
    ] = None
    patterns: Annotated[
        list[str] | None,
        typer.Option(
            "--patterns",
            metavar="KIND",
            help="Simple graphs, by --vertices or --max-vertices: connected, trees or cycles.",
        ),
    ] = None
    vertices: Annotated[
        int | None, typer.Option("--vertices", metavar="N", help="The vertices of --patterns.")
    ] = None
    directed: Annotated[
        bool, typer.Option("--directed", help="Edges of --patterns have directions.")
    ] = False

    @property
    def given(self) -> bool:
        """Whether the user chose any observables."""
        return bool(self.sets or self.texts or self.patterns or self.ranges())

    def for_data(self, matrices: "Matrices") -> "list[graphs.Quantity]":
        """The chosen observables on these matrices' names and spaces, or else the default ones."""
        from graphinv.defaults import default_observables, spaces_of

        if not self.given:
            self._require_used_filters()
            return list(default_observables(matrices, self.spaces))
        if not self.ranges():
            return self.observables()
        return self.observables(spaces=spaces_of(matrices, self.spaces))

    def _require_used_filters(self) -> None:
        used = {"spaces", "max_vertices" if self.patterns else ""}
        if unused := sorted(self.filters().keys() - used):
            option = "--" + unused[0].replace("_", "-")
            raise InputError(f"{option} applies to --degree and --max-degree; give one of them")

    def observables(
        self,
        default: str | Sequence[int] | None = None,
        names: Sequence[str] | None = None,
        **filters: Any,
    ) -> "list[graphs.Quantity]":
        """The chosen observables, each once: texts, sets, patterns, then degrees.

        `default`, the name of a set or some degrees, holds if the user chose none. `names` and
        `filters` apply to degrees, unless an option overrides them.
        """
        sets, ranges = self.sets or [], self.ranges()
        if not self.given:
            if default is None:
                raise InputError(
                    "choose observables with --set, --degree, --max-degree, --patterns or "
                    "--observable"
                )
            if isinstance(default, str):
                sets = [default]
            else:
                ranges = [{"degree": degree} for degree in default]
        if not ranges:
            self._require_used_filters()
        if not self.patterns and self.vertices is not None:
            raise InputError("--vertices applies to --patterns; give connected, trees or cycles")
        chosen = [graphs.as_quantity(text) for text in self.texts or ()]
        for name in sets:
            chosen += gi.observable_set(name)
        for kind in self.patterns or ():
            size = {"vertices": self.vertices, "max_vertices": self.max_vertices}
            chosen += gi.patterns(kind.lower(), **size, directed=self.directed)
        for degrees in ranges:
            chosen += gi.observables(**degrees, **self.filters(names, **filters))
        if not chosen:
            raise InputError("no observable fits these options")
        return list(dict.fromkeys(chosen))
