"""The report of a Gaussianity test: the verdict, the pictures, the parameters and the table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphinv.errors import InputError
from graphinv.io.files import PathLike
from wick.report.frame import heading, line, number_cell, page, table, text_cell, write_page
from wick.report.heatmaps import entrywise_pictures
from wick.report.observables import Column, observables_table, rows_of
from wick.report.plot import departure_plot
from wick.stats.grouping import group_title
from wick.stats.tables import caption
from wick.stats.verdict import LEVEL

if TYPE_CHECKING:
    import pandas as pd

_TITLE = "Gaussianity report"
_SIDE_BY_SIDE = 6
_SIZE = "normalized_difference"
_COLUMNS = {
    "observed": Column("observed", "The average over the matrices"),
    "predicted": Column("predicted", "The expectation under the model"),
    "std": Column("std", "The standard deviation over the matrices", ".3g"),
    _SIZE: Column("normalised difference", "|observed - predicted| / std", ".3f"),
    "z": Column("z", "The difference in standard errors, allowing for the fit", ".2f"),
    "p": Column("p", "For this row alone", "p"),
}


def write_report(table: pd.DataFrame, path: PathLike, title: str = _TITLE) -> None:
    """Write what `gaussianity` or `compare` returned as a self-contained HTML file."""
    write_page(report_html(table, title), path)


def report_html(table: pd.DataFrame, title: str = _TITLE) -> str:
    """The text of the page that `write_report` writes."""
    attrs = getattr(table, "attrs", {})
    if "verdict" not in attrs or not set(_COLUMNS) <= set(getattr(table, "columns", ())):
        raise InputError("a report needs a table from wick.gaussianity, with its attrs and columns")
    levels, verdict = table.index.names[:-1], attrs["verdict"]
    rows = rows_of(table, table["p"] * verdict["tests"] < LEVEL * bool(verdict["significant"]))
    # Where the mean is large, z has kept the sign that subtraction would lose.
    values = np.copysign(table[_SIZE], table["z"].fillna(table["observed"] - table["predicted"]))
    quantity = "(observed \N{MINUS SIGN} predicted) / standard deviation over the matrices"
    if not np.isfinite(values).any():  # One matrix has no standard deviation.
        values, quantity = table["z"], "z"
    parameters = "Fitted parameters" if attrs["fitted"] else "Parameters of the given model"
    spaces = attrs.get("groups", [attrs])[0]["model"].get("spaces")
    sections = {
        "Each entry over the matrices": entrywise_pictures(attrs.get("entries", ())),
        "Departures": departure_plot(rows, values, quantity, "p < 0.05 / (number of tests)"),
        "Each group on its own": _groups(attrs["groups"], levels) if levels else "",
        parameters: _parameters(attrs["parameters"], levels),
        "Observables": observables_table(rows, table, _COLUMNS, _SIZE, spaces),
    }
    return page(title, caption(attrs), verdict, sections)


def _groups(groups: Sequence[Mapping[str, Any]], levels: Sequence[str]) -> str:
    headings = [heading(level, text=True) for level in levels]
    headings += map(heading, ["n", "p"])
    headings += [heading("size", text=True)]
    headings += map(
        heading, ["p, exchangeable", "p, any Gaussian", "explained", "median difference", "largest"]
    )
    headings += [heading("largest at", text=True)]
    lines = []
    for group in groups:
        verdict = group["verdict"]
        cells = [text_cell(group["key"][level]) for level in levels]
        cells += [
            number_cell(group["n"], ","),
            number_cell(verdict["p"], "p", bool(verdict["significant"])),
            text_cell("cannot be judged" if verdict["p"] is None else verdict["size"]),
            *[number_cell(verdict[key], "p") for key in ("exchangeable_p", "any_gaussian_p")],
            number_cell(verdict["explained"], ".0%"),
            number_cell(verdict["median_difference"], ".3f"),
            number_cell(verdict["largest_difference"], ".3f"),
            text_cell(verdict["largest_at"]),
        ]
        lines.append(line(cells))
    return table("groups", headings, lines)


def _parameters(records: Sequence[Mapping[str, Any]], levels: Sequence[str]) -> str:
    cells = {}
    for record in records:
        group = group_title(levels, [record[level] for level in levels]) or "value"
        error = record["standard_error"]
        spread = "" if error is None else f' <span class="error">± {error:.2g}</span>'
        cells[record["parameter"], group] = number_cell(record["value"], ".5g") + spread
    down, across = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    corner, missing = "parameter", number_cell(None)
    if len(across) > _SIDE_BY_SIDE:
        down, across, corner = across, down, "group"
        cells = {key[::-1]: cell for key, cell in cells.items()}
    lines = [[text_cell(row), *[cells.get((row, c), missing) for c in across]] for row in down]
    headings = [heading(corner, text=True), *map(heading, across)]
    return table("parameters", headings, map(line, lines))
