"""``wick gaussianity`` and ``wick demo``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

import wick
from graphinv.cli import Data, Matrices, Output, Seed, Selection, Workers, note
from graphinv.errors import InputError
from wick.cli.options import FamilyOption, Grouping

if TYPE_CHECKING:
    import pandas as pd

    from graphinv.graphs import Quantity

_QUICK_DEGREE = 10  # Counting beyond it takes seconds.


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

    def show(
        self,
        table: "pd.DataFrame",
        as_text: Callable[["pd.DataFrame", bool], str],
        **custom: Callable[[], str],
    ) -> None:
        """Write a test's table, with its verdict below it or else on the terminal."""
        from wick.cli import layout

        def html() -> str:
            from wick.report import report_html

            return report_html(table)

        attrs = {key: value for key, value in table.attrs.items() if key != "entries"}
        rows, verdicts = layout.for_files(table), layout.verdicts(table)
        self.write(
            rows,
            text=lambda: f"{as_text(table, self.every_row or bool(self.path))}\n{verdicts}",
            json=lambda: {**attrs, "rows": rows},
            html=html,
            **custom,
        )
        if self.format != "text" or self.path is not None:
            note(verdicts)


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
            help="Ensembles drawn for the rows' p: 400 by default, or 0 for the normal tail.",
        ),
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Test whether the Gaussian model fits, how far off it is, and why.

    By default the verdict is on the whole model, and the table has every observable of degree 3
    and 4. Several files or weights give a column each, and -o report.html a page with pictures.
    """
    import pandas as pd

    second = parameters and Output(path=parameters)
    model = wick.GaussianModel.load(against) if against else None
    datasets = data.datasets()
    first = next(iter(datasets.values()))
    listed = _listed(chosen, first, family, model)
    settings: dict[str, Any] = {"family": family, "spaces": chosen.spaces, "model": model}
    settings |= {"seed": seed, "workers": workers} | grouping.keywords()
    settings |= {} if simulations is None else {"simulations": simulations}
    if len(datasets) > 1:
        table = wick.compare(datasets, listed, **settings)
    else:
        table = wick.gaussianity(first, listed, **settings)
    _show(report, table)
    if second:
        second.write(pd.DataFrame(table.attrs["parameters"]))


def demo(chosen: Selection, report: Report, workers: Workers = None) -> None:
    """Test the verb matrices that come with the package."""
    verbs = wick.demo_ensemble()
    listed = _listed(chosen, verbs, None, None)
    note(f"Each of {len(verbs)} verbs is a {verbs.D} x {verbs.D} matrix that acts on noun vectors.")
    _show(report, wick.gaussianity(verbs, listed, spaces=chosen.spaces, workers=workers))


def _show(report: Report, table: "pd.DataFrame") -> None:
    from wick.cli import layout

    report.show(table, layout.as_text, latex=lambda: layout.as_latex(table))


def _listed(
    chosen: Selection, matrices: Matrices, family: str | None, model: "wick.GaussianModel | None"
) -> "list[Quantity] | None":
    """The chosen observables, or None for the test of the whole model."""
    from graphinv.defaults import spaces_of
    from wick.model.families import family_named
    from wick.stats.tables import default_degrees, require_few

    if not chosen.given and chosen.filters().keys() <= {"spaces"}:
        return None
    if chosen.given and not chosen.ranges():
        return chosen.observables()
    spaces = model.spaces if model else spaces_of(matrices, chosen.spaces)
    kind = family_named(model.family if model else family)
    filters: dict[str, Any] = {"spaces": spaces, **kind.filters}
    if (chosen.max_degree or 0) > _QUICK_DEGREE:
        require_few(replace(chosen, max_degree=_QUICK_DEGREE).count(**filters))
    require_few(chosen.count(**filters))
    return chosen.observables(default_degrees(model is not None), **filters)
