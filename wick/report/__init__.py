"""The result of a test as one web page that needs no other file and no network."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphinv.errors import InputError
from graphinv.io.files import PathLike, atomic_write
from wick.report.frame import page
from wick.report.groups import groups_table, parameters_table
from wick.report.heatmaps import entrywise_pictures
from wick.report.observables import Column, observables_table, rows_of
from wick.report.plot import departure_plot
from wick.stats.verdict import LEVEL, caption, groups_caption

if TYPE_CHECKING:
    import pandas as pd

_SIZE = "normalized_difference"
_GAUSSIANITY = {
    "observed": Column("observed", "The average over the matrices"),
    "predicted": Column("predicted", "The expectation under the model"),
    "std": Column("std", "The standard deviation over the matrices", ".3g"),
    _SIZE: Column("normalised difference", "|observed - predicted| / std", ".3f"),
    "z": Column("z", "The difference in standard errors, allowing for the fit", ".2f"),
    "p": Column("p", "For this row alone", "p"),
}
_TWO_SAMPLE = {
    "mean_a": Column("mean of a", "The average over the first group"),
    "mean_b": Column("mean of b", "The average over the second group"),
    "effect_size": Column("effect size", "b - a, in pooled standard deviations", ".2f"),
    "p": Column("p", "For this row alone", "p"),
    "p_familywise": Column("family-wise p", "Allowing for all the rows", "p"),
}


def write_report(table: pd.DataFrame, path: PathLike, title: str | None = None) -> None:
    """Write what `gaussianity`, `compare` or `two_sample` returned as one HTML file."""
    html = report_html(table, title)
    with atomic_write(path) as file:
        file.write(html.encode(errors="replace"))


def report_html(table: pd.DataFrame, title: str | None = None) -> str:
    """The text of the page that `write_report` writes."""
    columns = set(table.columns) if "verdict" in getattr(table, "attrs", ()) else set()
    if columns >= _GAUSSIANITY.keys():
        return _gaussianity(table, title or "Gaussianity report")
    if columns >= _TWO_SAMPLE.keys():
        return _two_sample(table, title or "Comparison of two groups")
    raise InputError(
        "a report needs the whole table of wick.gaussianity or wick.two_sample, with attrs"
    )


def _gaussianity(table: pd.DataFrame, title: str) -> str:
    attrs = table.attrs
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
        "Each group on its own": groups_table(attrs["groups"], levels) if levels else "",
        parameters: parameters_table(attrs["parameters"], levels),
        "Observables": observables_table(rows, table, _GAUSSIANITY, _SIZE, spaces),
    }
    return page(title, caption(attrs), verdict, sections)


def _two_sample(table: pd.DataFrame, title: str) -> str:
    rows, attrs = rows_of(table, table["p_familywise"] < LEVEL), table.attrs
    quantity = "(mean of b \N{MINUS SIGN} mean of a) / pooled standard deviation"
    sections = {
        "Differences": departure_plot(rows, table["effect_size"], quantity, "family-wise p < 0.05"),
        "Observables": observables_table(rows, table, _TWO_SAMPLE, "effect_size", attrs["spaces"]),
    }
    return page(title, groups_caption(attrs), attrs["verdict"], sections)
