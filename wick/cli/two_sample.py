"""``wick two-sample``."""

from typing import Annotated

import typer

import wick
from graphinv.cli import Data, Seed, Selection, Workers
from graphinv.errors import InputError
from wick.cli.gaussianity import Report
from wick.cli.options import Grouping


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
    from wick.cli.layout import two_sample_as_text

    datasets = data.datasets()
    if len(datasets) > 2:
        raise InputError(f"expected two ensembles to compare, got {len(datasets)}")
    a, b = [*datasets.values(), None][:2]
    listed = chosen.for_data(a) if chosen.given or chosen.filters().keys() - {"spaces"} else None
    table = wick.two_sample(
        a,
        b,
        listed,
        paired=paired,
        spaces=chosen.spaces,
        permutations=permutations,
        seed=seed,
        workers=workers,
        **grouping.keywords(),
    )
    if b is not None:
        table.attrs["groups"] = list(datasets)
    report.show(table, two_sample_as_text)
