"""The options that choose observables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

import graphinv as gi
from graphinv import graphs
from graphinv.cli.data import Matrices
from graphinv.errors import InputError

DeclaredSpaces = Annotated[
    str | None,
    Option("--spaces", metavar="TEXT", help="Axes permuted together, as 'A(hidden,in) b(hidden)'."),
]


@dataclass
class Degrees:
    """Observables by degree, with the filters of `graphinv.observables`."""

    degree: Annotated[
        list[int] | None, Option(metavar="N", help="All observables of this degree. Repeatable.")
    ] = None
    max_degree: Annotated[int | None, Option(metavar="N", help="All up to this degree.")] = None
    connected: Annotated[bool, Option("--connected", help="Only connected graphs.")] = False
    max_vertices: Annotated[int | None, Option(metavar="N", help="At most N vertices.")] = None
    names: Annotated[str | None, Option(metavar="M,N", help="The names on the edges.")] = None
    symmetric: Annotated[
        bool, Option("--symmetric", help="One of each class that symmetric matrices make equal.")
    ] = False
    zero_diagonal: Annotated[bool, Option("--zero-diagonal", help="Only without loops.")] = False
    free: Annotated[bool, Option("--free", help="A free index, for a value at each node.")] = False
    spaces: DeclaredSpaces = None

    def filters(self, **defaults: object) -> dict[str, Any]:
        """The keywords of `graphinv.observables`. The `defaults` hold where no option does."""
        given = {
            "connected": self.connected or None,
            "max_vertices": self.max_vertices,
            "names": tuple(self.names.replace(",", " ").split()) if self.names else None,
            "symmetric": self.symmetric or None,
            "zero_diagonal": self.zero_diagonal or None,
            "free": int(self.free) or None,
            "spaces": self.spaces,
        }
        both = [*defaults.items(), *given.items()]
        return {key: value for key, value in both if value is not None}

    def count(self, **filters: object) -> int:
        """How many observables the degrees stand for, so that too many are refused unlisted."""
        return sum(gi.count(**each, **self.filters(**filters)) for each in self.ranges())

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
        list[str] | None, Option("--set", metavar="NAME", help="A set such as pimo28. Repeatable.")
    ] = None
    texts: Annotated[
        list[str] | None,
        Option(
            "--observable",
            metavar="TEXT",
            help="Such as ij,jk,ki or 'v_i M_ij v_j' or 'ij,ij - ij,ji'. Repeatable.",
        ),
    ] = None
    patterns: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="connected, trees or cycles, by --vertices or --max-vertices."),
    ] = None
    vertices: Annotated[int | None, Option(metavar="N", help="The vertices of --patterns.")] = None
    directed: Annotated[bool, Option("--directed", help="--patterns have directions.")] = False

    def __post_init__(self) -> None:
        if not self.patterns and self.vertices is not None:
            raise InputError("--vertices applies to --patterns; give connected, trees or cycles")

    @property
    def given(self) -> bool:
        """Whether the user chose any observables."""
        return bool(self.sets or self.texts or self.patterns or self.ranges())

    def for_data(self, matrices: Matrices) -> "list[graphs.Quantity]":
        """The chosen observables on these matrices' names and spaces, or else the default ones."""
        from graphinv.defaults import default_observables
        from graphinv.ensemble.sparse_stacks import as_any_stacks

        if not self.given:
            self._require_used_filters()
            return list(default_observables(matrices, self.spaces))
        spaces = as_any_stacks(matrices, spaces=self.spaces).spaces if self.ranges() else None
        return self.observables(spaces=spaces)

    def _require_used_filters(self) -> None:
        used = {"spaces", "max_vertices" if self.patterns else ""}
        if unused := sorted(self.filters().keys() - used):
            option = "--" + unused[0].replace("_", "-")
            raise InputError(f"{option} applies to --degree and --max-degree; give one of them")

    def observables(self, default: Sequence[int] = (), **filters: Any) -> "list[graphs.Quantity]":
        """The chosen observables, each once: texts, sets, patterns, then degrees.

        The `default` degrees hold if the user chose nothing, and `filters` where no option does.
        """
        if not (self.given or default):
            raise InputError(
                "choose observables with --set, --degree, --max-degree, --patterns or --observable"
            )
        ranges = self.ranges() if self.given else [{"degree": degree} for degree in default]
        if not ranges:
            self._require_used_filters()
        chosen = [graphs.as_quantity(text) for text in self.texts or ()]
        for name in self.sets or ():
            chosen += gi.observable_set(name)
        for kind in self.patterns or ():
            size = {"vertices": self.vertices, "max_vertices": self.max_vertices}
            chosen += gi.patterns(kind.lower(), **size, directed=self.directed)
        for degrees in ranges:
            chosen += gi.observables(**degrees, **self.filters(**filters))
        if not chosen:
            raise InputError("no observable fits these options")
        return list(dict.fromkeys(chosen))
