"""``wick two-sample``."""

import textwrap
from typing import Annotated

import typer

import wick
from graphinv.cli import Data, Seed, Selection, Workers, note
from graphinv.errors import InputError
from graphinv.io.render import text_table
from wick.cli.gaussianity import Report
from wick.cli.options import Grouping

_SHOWN_ROWS = 10


def two_sample(
    data: Data,
    chosen: Selection,
    grouping: Grouping,
    report: Report,
    paired: Annotated[
        bool | None,
        typer.Option(
            "--paired/--unpaired",
            help="Pair matrices by label, or else by position. By default, equal labels pair.",
        ),
    ] = None,
    permutations: Annotated[
        int, typer.Option("--permutations", metavar="N", help="Random arrangements to draw.")
    ] = 4999,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Test whether two groups of matrices differ, assuming nothing Gaussian.

    Give two files, or one file and --by with a table of its two groups.

    Example: wick two-sample controls.npz patients.npz -o report.html
    """
    from wick.report import report_html
    from wick.stats.two_sample import caption

    datasets = data.datasets()
    if len(datasets) > 2:
        raise InputError(f"expected two ensembles to compare, got {len(datasets)}")
    a, b = [*datasets.values(), None][:2]
    listed = chosen.for_data(a) if chosen.given or chosen.filters().keys() - {"spaces"} else None
    settings = {"paired": paired, "permutations": permutations, "seed": seed, "workers": workers}
    table = wick.two_sample(a, b, listed, spaces=chosen.spaces, **grouping.keywords(), **settings)
    if b is not None:
        table.attrs["groups"] = list(datasets)
    verdict = "\n".join(
        textwrap.fill(line, 100) for line in str(table.attrs["verdict"]).split("\n")
    )

    def text() -> str:
        if report.every_row or report.path or len(table) <= 4 * _SHOWN_ROWS:
            return "\n".join([caption(table), "", text_table(table, 4), verdict])
        clearest = text_table(table.sort_values(["p_familywise", "p"]).head(_SHOWN_ROWS), 4)
        rest = f"--all, --format csv or -o FILE gives all {len(table):,} rows.\n"
        return "\n".join([caption(table), "", "Clearest differences", clearest, rest, verdict])

    report.write(
        table,
        text=text,
        json=lambda: {**table.attrs, "rows": table},
        html=lambda: report_html(table),
    )
    if report.format != "text" or report.path is not None:
        note(verdict)
