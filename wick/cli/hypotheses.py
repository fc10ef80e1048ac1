"""The commands that test a hypothesis: ``gaussianity``, ``demo`` and ``two-sample``."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from typer import Option

import wick
from graphinv.cli import Data, Matrices, Output, Seed, Selection, Workers, note
from graphinv.errors import InputError
from wick.cli.options import FamilyOption, Grouping, tested

if TYPE_CHECKING:
    import pandas as pd

    from graphinv.graphs import Quantity


@dataclass
class Report(Output):
    """As `Output`, and also a page for a browser."""

    suffixes: ClassVar[dict[str, str]] = Output.suffixes | {".html": "html"}

    every_row: Annotated[bool, Option("--all", help="Print every row, and no summary.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format == "html" and self.path is None:
            raise InputError("a report is a file; give -o report.html")

    def show(self, table: "pd.DataFrame") -> None:
        """Write a test's table, with its verdict below it or else on the terminal."""
        from wick.cli import layout
        from wick.report import report_html

        attrs = {key: value for key, value in table.attrs.items() if key != "entries"}
        rows, verdicts = layout.for_files(table), layout.verdicts(table)
        self.write(
            rows,
            text=lambda: f"{layout.as_text(table, self.every_row or bool(self.path))}\n{verdicts}",
            latex=lambda: layout.as_latex(table),
            json=lambda: {**attrs, "rows": rows},
            html=lambda: report_html(table),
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
        Path | None, Option(metavar="FILE", help="Test this saved model, and fit none.")
    ] = None,
    parameters: Annotated[
        Path | None,
        Option(metavar="FILE", writable=True, help="Also write the parameters and errors."),
    ] = None,
    simulations: Annotated[
        int, Option(metavar="N", help="Ensembles drawn for the rows' p, or 0 for the normal tail.")
    ] = 400,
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
    table = wick.gaussianity(
        tested(datasets),
        _listed(chosen, next(iter(datasets.values())), family, model),
        family=family,
        spaces=chosen.spaces,
        model=model,
        simulations=simulations,
        seed=seed,
        workers=workers,
        **grouping.keywords(),
    )
    report.show(table)
    if second:
        second.write(pd.DataFrame(table.attrs["parameters"]))


def demo(chosen: Selection, report: Report, workers: Workers = None) -> None:
    """Test the verb matrices that come with the package."""
    verbs = wick.demo_ensemble()
    listed = _listed(chosen, verbs, None, None)
    note(f"Each of {len(verbs)} verbs is a {verbs.D} x {verbs.D} matrix that acts on noun vectors.")
    report.show(wick.gaussianity(verbs, listed, spaces=chosen.spaces, workers=workers))


def two_sample(
    data: Data,
    chosen: Selection,
    grouping: Grouping,
    report: Report,
    paired: Annotated[
        bool | None,
        Option(
            "--paired/--unpaired",
            help="Pair matrices by label, or else by position. By default, equal labels pair.",
        ),
    ] = None,
    permutations: Annotated[int, Option(metavar="N", help="Random arrangements to draw.")] = 4999,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Test whether two groups of matrices differ, assuming nothing Gaussian.

    Give two files, or one file and --by with a table of its two groups.

    Example: wick two-sample controls.npz patients.npz -o report.html
    """
    datasets = data.datasets()
    if len(datasets) > 2:
        raise InputError(f"expected two ensembles to compare, got {len(datasets)}")
    a, b = [*datasets.values(), None][:2]
    table = wick.two_sample(
        a,
        b,
        None if _is_default(chosen) else chosen.for_data(a),
        paired=paired,
        spaces=chosen.spaces,
        permutations=permutations,
        seed=seed,
        workers=workers,
        **grouping.keywords(),
    )
    if b is not None:
        table.attrs["groups"] = list(datasets)
    report.show(table)


def _is_default(chosen: Selection) -> bool:
    return not chosen.given and chosen.filters().keys() <= {"spaces"}


def _listed(
    chosen: Selection, matrices: Matrices, family: str | None, model: "wick.GaussianModel | None"
) -> "list[Quantity] | None":
    """The chosen observables, or None for the test of the whole model."""
    from graphinv.ensemble.sparse_stacks import as_any_stacks
    from wick.model.families import family_named
    from wick.stats.tables import default_degrees, require_few

    if _is_default(chosen):
        return None
    if chosen.given and not chosen.ranges():
        return chosen.observables()
    spaces = model.spaces if model else as_any_stacks(matrices, spaces=chosen.spaces).spaces
    kind = family_named(model.family if model else family)
    filters: dict[str, Any] = {"spaces": spaces, **kind.filters}
    require_few(chosen.count(**filters))
    return chosen.observables(default_degrees(model), **filters)
