"""``graphinv neighbors`` and ``graphinv unusual``, and the options that set a geometry."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphinv import io
from graphinv._support.messages import listing
from graphinv.cli.data import Data, Matrices, Workers, matrix_names
from graphinv.cli.display import note, printable, text_table
from graphinv.cli.output import Output
from graphinv.cli.selection import Selection
from graphinv.errors import InputError
from graphinv.io.files import reading

if TYPE_CHECKING:
    import pandas as pd

    from graphinv.graphs import Observable

METRIC_HELP = "diagonal (the default), mahalanobis, value, unscaled or plain."

Metric = Annotated[
    str, typer.Option("--metric", metavar="NAME", help=METRIC_HELP, show_default=False)
]
Top = Annotated[int, typer.Option("--top", metavar="N", min=1, help="How many to list.")]


@dataclass
class Scaling:
    """The options that change a metric's centre and covariance."""

    center: Annotated[
        Path | None,
        typer.Option(
            "--center",
            metavar="FILE",
            help="Take deviations from the column 'predicted' of this table, as "
            "'wick gaussianity' writes it, and not from the means.",
        ),
    ] = None
    shrinkage: Annotated[
        float | None,
        typer.Option(
            "--shrinkage",
            metavar="S",
            help="From 0 to 1, for mahalanobis. By default it is 0 until the rank exceeds n / 2.",
        ),
    ] = None

    def centers(self, titles: Collection[str]) -> "dict[str, dict[Observable, float]] | None":
        """The predictions of ``--center`` for each dataset, or None without that option."""
        if self.center is None:
            return None
        from graphinv.geometry.vectors import predictions

        table = io.load_table(self.center)
        columns = {name.strip().lower(): name for name in table.columns}
        centers = {}
        for title in titles:
            # A table of several ensembles has a column of predictions for each.
            predicted = columns.get(f"predicted {title}".lower())
            if predicted is None and len(titles) == 1:
                predicted = columns.get("predicted")
            if predicted is None or "observable" not in columns:
                several = len(titles) > 1 or any(name.startswith("predicted ") for name in columns)
                wanted = f"predicted {title}" if several else "predicted"
                raise InputError(
                    f"{self.center} has the columns {listing(table.columns)}; "
                    f"expected 'observable' and {wanted!r}"
                )
            with reading(self.center):
                centers[title] = predictions(table.set_index(columns["observable"])[predicted])
        return centers

    def keywords(self, metric: str, title: str) -> dict[str, Any]:
        """The geometry's keywords for one dataset."""
        center = (self.centers([title]) or {}).get(title)
        return {"metric": metric.lower(), "center": center, "shrinkage": self.shrinkage}


def chosen_observables(chosen: Selection, matrices: Matrices) -> "list[Observable]":
    """The observables of a geometry: those asked for, or else the library's default."""
    from graphinv.geometry.vectors import default_observables

    names = matrix_names(matrices)
    if chosen.given or chosen.filters():
        return chosen.observables(names=names)
    return default_observables(names)


def neighbors(
    data: Data,
    label: Annotated[
        str, typer.Argument(metavar="LABEL", help="A label, or a number from 0 if there are none.")
    ],
    chosen: Selection,
    scaling: Scaling,
    output: Output,
    metric: Metric = "diagonal",
    top: Top = 10,
    workers: Workers = None,
) -> None:
    """List the matrices nearest to one, by the angle between observable vectors."""
    from graphinv import geometry

    if not data.files:
        raise InputError("expected a file of matrices and then a label")
    title, matrices = _one_dataset(data)
    observables, keywords = chosen_observables(chosen, matrices), scaling.keywords(metric, title)
    table = geometry.neighbors(matrices, label, observables, top=top, workers=workers, **keywords)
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
        typer.Option(
            "--population",
            metavar="FILE",
            help="Take means and scales from these matrices, such as controls, and not from DATA. "
            "Repeat it for M=a.npz and N=b.npz.",
        ),
    ] = None,
    workers: Workers = None,
) -> None:
    """List the matrices with the longest observable vectors."""
    from graphinv import geometry

    if population and data.mix is not None:
        raise InputError("--mix would change DATA but not --population; give only one of them")
    title, matrices = _one_dataset(data)
    observables, keywords = chosen_observables(chosen, matrices), scaling.keywords(metric, title)
    if population:
        title, keywords["population"] = _one_dataset(replace(data, files=population, labels=None))
    table = geometry.unusual(matrices, observables, top=top, workers=workers, **keywords)
    _write(table, title, output)


def _one_dataset(data: Data) -> tuple[str, Matrices]:
    datasets = data.datasets()
    if len(datasets) > 1:
        raise InputError(f"expected one file and one weight, but got {listing(datasets)}")
    return next(iter(datasets.items()))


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
