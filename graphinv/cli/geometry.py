"""``graphinv neighbors`` and ``graphinv unusual``, and the options that set a geometry."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from graphinv import geometry, io
from graphinv.cli import Data, Output, Selection, Workers, note
from graphinv.errors import InputError
from graphinv.io.files import reading
from graphinv.io.render import printable, text_table

if TYPE_CHECKING:
    import pandas as pd

METRIC_HELP = "diagonal (the default), mahalanobis, value, unscaled or plain."

Metric = Annotated[
    str, Option(metavar="NAME", help=METRIC_HELP, show_default=False, parser=str.lower)
]
Top = Annotated[int, Option(metavar="N", min=1, help="How many to list.")]


@dataclass
class Scaling:
    """The options that change a metric's centre and covariance."""

    center: Annotated[
        Path | None,
        Option(metavar="FILE", help="Deviations from the predictions of 'wick gaussianity -o'."),
    ] = None
    shrinkage: Annotated[
        float | None,
        Option(metavar="S", help="0 to 1, for mahalanobis. By default 0, up to a rank of n / 2."),
    ] = None

    def centers(self, titles: Collection[str]) -> "dict[str, pd.Series]":
        """The predictions for each ensemble. A table of several has a column for each."""
        if self.center is None:
            return {}
        table, centers = io.load_table(self.center), {}
        untitled = ["predicted"] if len(titles) == 1 else []
        for title in titles:
            names = [f"predicted {title}", *untitled]
            with reading(self.center):
                found = io.read_table(table, [{"observable": str, name: float} for name in names])
            centers[title] = found.set_index("observable").iloc[:, 0]
        return centers

    def keywords(self, title: str, **others: object) -> dict[str, Any]:
        """These options for the dataset with this title, beside `others`."""
        return {"center": self.centers([title]).get(title), "shrinkage": self.shrinkage, **others}


def neighbors(
    data: Data,
    label: Annotated[
        str, Argument(metavar="LABEL", help="A label, or a number from 0 if there are none.")
    ],
    chosen: Selection,
    scaling: Scaling,
    output: Output,
    metric: Metric = "diagonal",
    top: Top = 10,
    workers: Workers = None,
) -> None:
    """List the matrices nearest to one, by the angle between observable vectors."""
    if not data.files:
        raise InputError("expected a file of matrices and then a label")
    title, matrices = data.titled()
    settings = scaling.keywords(title, metric=metric, spaces=chosen.spaces, workers=workers)
    table = geometry.neighbors(matrices, label, chosen.for_data(matrices), top=top, **settings)
    _write(table, title, output)


def unusual(
    data: Data,
    chosen: Selection,
    scaling: Scaling,
    output: Output,
    metric: Metric = "diagonal",
    top: Top = 10,
    population: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Controls, among which each gets a p. Repeat for names."),
    ] = None,
    nodes: Annotated[
        int, Option(metavar="N", min=0, help="Name the N nodes that drive each departure most.")
    ] = 0,
    workers: Workers = None,
) -> None:
    """List the matrices with the longest observable vectors."""
    if population and data.mix is not None:
        raise InputError("--mix would change DATA but not --population; give only one of them")
    title, matrices = data.titled()
    settings = scaling.keywords(title, metric=metric, spaces=chosen.spaces, workers=workers)
    if population:
        title, settings["population"] = replace(data, files=population, labels=None).titled()
    table = geometry.unusual(matrices, chosen.for_data(matrices), top=top, nodes=nodes, **settings)
    _write(table, title, output)


def _write(table: "pd.DataFrame", source: str, output: Output) -> None:
    heading = f"{source}: {table.attrs['description']}"
    if output.format not in ("text", "json"):
        note(heading)
    rows = table.reset_index()
    output.write(
        rows,
        text=lambda: f"{printable(heading)}\n\n{text_table(rows, digits=4)}",
        json=lambda: {"geometry": {"source": source, **table.attrs["geometry"]}, "rows": rows},
    )
