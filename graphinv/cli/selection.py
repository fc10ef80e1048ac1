"""The options that choose observables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphinv.errors import InputError

if TYPE_CHECKING:
    from graphinv.graphs import Observable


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

    def filters(self, names: Sequence[str] | None = None, **more: Any) -> dict[str, Any]:
        """The keywords of `graphinv.observables`. `names` and `more` hold where no option does."""
        given = {
            "connected": self.connected or None,
            "max_vertices": self.max_vertices,
            "names": tuple(self.names.replace(",", " ").split()) if self.names else names,
            "symmetric": self.symmetric or None,
            "zero_diagonal": self.zero_diagonal or None,
        }
        return more | {key: value for key, value in given.items() if value is not None}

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
    """Observables by name, by degree or by text. Several choices add up."""

    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME", help="A named set, such as pimo28. Repeatable."),
    ] = None
    texts: Annotated[
        list[str] | None,
        typer.Option(
            "--observable",
            metavar="TEXT",
            help="One observable, such as ij,jk,ki or 'M_ij N_ji'. Repeatable.",
        ),
    ] = None

    @property
    def given(self) -> bool:
        """Whether the user chose any observables."""
        return bool(self.sets or self.texts or self.ranges())

    def observables(
        self,
        default: str | Sequence[int] | None = None,
        names: Sequence[str] | None = None,
        **filters: Any,
    ) -> "list[Observable]":
        """The chosen observables, each once: texts, then sets, then degrees.

        `default`, the name of a set or some degrees, holds if the user chose none. `names` and
        `filters` apply to degrees, unless an option overrides them.
        """
        from graphinv.graphs import Observable, observable_set, observables

        sets, ranges = self.sets or [], self.ranges()
        if not self.given:
            if default is None:
                raise InputError(
                    "choose observables with --set, --degree, --max-degree or --observable"
                )
            if isinstance(default, str):
                sets = [default]
            else:
                ranges = [{"degree": degree} for degree in default]
        if not ranges and (unused := self.filters()):
            option = "--" + next(iter(unused)).replace("_", "-")
            raise InputError(f"{option} applies to --degree and --max-degree; give one of them")
        chosen = [Observable(text) for text in self.texts or ()]
        for name in sets:
            chosen += observable_set(name)
        for degrees in ranges:
            chosen += observables(**degrees, **self.filters(names, **filters))
        if not chosen:
            raise InputError("no observable fits these options")
        return list(dict.fromkeys(chosen))
