"""The report of a comparison of two groups."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wick.report.frame import page
from wick.report.observables import Column, observables_table, rows_of
from wick.report.plot import departure_plot
from wick.stats.two_sample import caption
from wick.stats.verdict import LEVEL

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = {
    "mean_a": Column("mean of a", "The average over the first group"),
    "mean_b": Column("mean of b", "The average over the second group"),
    "effect_size": Column("effect size", "b - a, in pooled standard deviations", ".2f"),
    "p": Column("p", "For this row alone", "p"),
    "p_familywise": Column("family-wise p", "Allowing for all the rows", "p"),
}


def report_html(table: pd.DataFrame, title: str = "Comparison of two groups") -> str:
    """The page for a table from `wick.two_sample`."""
    rows = rows_of(table, table["p_familywise"] < LEVEL)
    quantity = "(mean of b \N{MINUS SIGN} mean of a) / pooled standard deviation"
    sections = {
        "Differences": departure_plot(rows, table["effect_size"], quantity, "family-wise p < 0.05"),
        "Observables": observables_table(rows, table, _COLUMNS, "effect_size"),
    }
    return page(title, caption(table), table.attrs["verdict"], sections)
