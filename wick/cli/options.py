"""The options that several of wick's commands share."""

import os
import re
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from graphinv import io
from graphinv._support.messages import listing
from graphinv.cli import Matrices
from graphinv.errors import InputError

FamilyOption = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="general (the default; 13 parameters), symmetric (9), five (5), correlation (4) "
        "or iid (2). The first and the last take any spaces.",
    ),
]

_AXIS = re.compile(r"\s*(?:(\w+)\s*=\s*)?([0-9]+)\s*")


@dataclass
class Grouping:
    """Which matrices are kept apart, and which are not independent."""

    by: Annotated[
        str | None,
        Option(
            metavar="AXES|FILE",
            help="Treat groups apart: leading axes such as 1,2 or epoch=1,layer=2, or a table with "
            "a header, a column `label` and a column for each grouping. `none` pools all axes.",
        ),
    ] = None
    by_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column of --by to use. Repeatable.")
    ] = None
    clusters: Annotated[
        str | None, Option(metavar="AXES|FILE", help="Dependent matrices, given as for --by.")
    ] = None
    cluster_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column of --clusters to use. Repeatable.")
    ] = None
    block_length: Annotated[
        int | None, Option(metavar="N", help="For a time series: each run of N is a cluster.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """The arguments of `wick.gaussianity` and `wick.parameter_table`."""
        by = _labelling("--by", self.by, self.by_column)
        clusters = _labelling("--clusters", self.clusters, self.cluster_column)
        return {"by": by, "clusters": clusters, "block_length": self.block_length}


def tested(datasets: dict[str, Matrices]) -> Any:
    """One ensemble, or several that are each a group."""
    from wick.stats.grouping import Ensembles

    return Ensembles(datasets) if len(datasets) > 1 else next(iter(datasets.values()))


def _labelling(option: str, text: str | None, columns: list[str] | None) -> Any:
    if text is not None and os.path.exists(text):
        table = io.load_groups(text)
        if unknown := [name for name in columns or () if name not in table]:
            raise InputError(f"{text} has no column {listing(unknown)}, only {listing(table)}")
        kept = {name: table[name] for name in table if name in ["label", *(columns or table)]}
        for name, cells in kept.items():
            if cells.str.casefold().nunique() < cells.nunique() < len(cells):
                raise InputError(f"{text}: some cells of {name!r} differ only in letter case")
        return kept if columns else table
    if columns:
        raise InputError(f"a column is chosen from a table; give one with {option} FILE")
    if text is None:
        return None
    if text.lower() == "none":
        return {} if option == "--by" else None
    axes = [_AXIS.fullmatch(word) for word in text.split(",")]
    if not all(axes):
        raise InputError(f"{option} takes axes such as 1,2 or a file, and there is no file {text}")
    return {axis[1] or f"axis{axis[2]}": int(axis[2]) for axis in axes if axis}
