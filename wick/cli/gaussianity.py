"""``wick gaussianity`` and ``wick demo``."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

import wick
from graphinv.cli import (
    Data,
    Output,
    Seed,
    Selection,
    Workers,
    matrix_names,
    note,
)
from graphinv.errors import InputError
from wick.cli.options import FamilyOption, Grouping

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Report(Output):
    """As `Output`, and also a page for a browser."""

    suffixes: ClassVar[dict[str, str]] = Output.suffixes | {".html": "html"}

    every_row: Annotated[
        bool, typer.Option("--all", help="Print every row in place of a summary.")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format == "html" and self.path is None:
            raise InputError("a report is a file; give -o report.html")

    def show(self, table: "pd.DataFrame") -> None:
        from wick.cli import layout

        attrs = {key: value for key, value in table.attrs.items() if key != "entries"}
        if self.format == "html" and self.path:
            from wick.report import write_report

            write_report(table, self.path)
            note(f"Wrote {self.path}")
        else:
            self.write(
                layout.for_files(table),
                text=lambda: layout.as_text(table, self.every_row or self.path is not None),
                latex=lambda: layout.as_latex(table),
                json=lambda: {**attrs, "rows": layout.for_files(table)},
            )
        if self.format != "text" or self.path is not None:
            note(layout.verdicts(table))


def gaussianity(
    data: Data,
    chosen: Selection,
    grouping: Grouping,
    report: Report,
    family: FamilyOption = None,
    against: Annotated[
        Path | None,
        typer.Option("--against", metavar="FILE", help="Test this saved model, and fit none."),
    ] = None,
    parameters: Annotated[
        Path | None,
        typer.Option(
            "--parameters", metavar="FILE", help="Also write the parameters and their errors."
        ),
    ] = None,
    simulations: Annotated[
        int | None,
        typer.Option(
            "--simulations",
            metavar="N",
            help="Ensembles drawn to calibrate p: 400 by default, or 0 for the normal tail.",
        ),
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Test how far matrices are from the Gaussian model.

    The default is every observable of degree 3 and 4. Several files or weights give a column each,
    and -o report.html gives a page with pictures.
    """
    import pandas as pd

    from wick.model.families import family_named

    second = parameters and Output(path=parameters)
    model = wick.GaussianModel.load(against) if against else None
    kind = family_named(model.family if model else family)
    datasets = data.datasets()
    first = next(iter(datasets.values()))
    names = model.names if model else matrix_names(first)
    listed = chosen.observables(None, names, **kind.filters) if chosen.given else None
    settings: dict[str, Any] = {"family": family, "model": model, "seed": seed, "workers": workers}
    settings |= grouping.keywords() | ({} if simulations is None else {"simulations": simulations})
    if len(datasets) > 1:
        table = wick.compare(datasets, listed, **settings)
    else:
        table = wick.gaussianity(first, listed, **settings)
    report.show(table)
    if second:
        second.write(pd.DataFrame(table.attrs["parameters"]))


def demo(chosen: Selection, report: Report, workers: Workers = None) -> None:
    """Test the verb matrices that come with the package."""

    listed = chosen.observables() if chosen.given else None
    verbs = wick.demo_ensemble()
    note(f"Each of {len(verbs)} verbs is a {verbs.D} x {verbs.D} matrix that acts on noun vectors.")
    report.show(wick.gaussianity(verbs, listed, workers=workers))
