"""The tables of the tests as people read them, and as files hold them."""

from __future__ import annotations

import re
import textwrap
from typing import TYPE_CHECKING

import numpy as np

from graphinv.graphs import as_quantity
from graphinv.io.render import latex_table, text_table
from wick.stats.grouping import group_title
from wick.stats.tables import caption, side_by_side
from wick.stats.two_sample.judgement import groups_caption
from wick.stats.verdict import p_text

if TYPE_CHECKING:
    import pandas as pd

_SIZE = "normalized_difference"
_MOST_ROWS = 40
_LARGEST = 10
_LINE = 100
_REST = "--all, --format csv or -o FILE gives all {:,} rows.\n"
_SIZE_LEGEND = "The normalised difference is |observed - predicted| / std."
_TEST_LEGEND = (
    "z counts the difference in standard errors of the model, and p is the chance of such a z. "
    "A row that is constant or determined by the fit has neither."
)


def for_files(table: pd.DataFrame) -> pd.DataFrame:
    """Ensembles side by side: their normalised differences, then columns such as `z a=0.8`."""
    if not _is_comparison(table):
        return table
    others = [side_by_side(table, c).add_prefix(f"{c} ") for c in table.columns.drop(_SIZE)]
    return side_by_side(table).join(others)


def as_latex(table: pd.DataFrame) -> str:
    rows = _for_reading(table).reset_index()
    rows["observable"] = [f"${as_quantity(text).latex()}$" for text in rows["observable"]]
    return latex_table(rows, raw=["observable"])


def as_text(table: pd.DataFrame, every_row: bool) -> str:
    rows = _for_reading(table)
    parts = [caption(table.attrs) + "\n"]
    if every_row or len(rows) <= _MOST_ROWS:
        title = "Normalised differences\n" if _is_comparison(table) else ""
        parts.append(title + _rows_as_text(rows, 6 if rows is table else 3))
    else:
        sizes = rows.max(axis=1) if _is_comparison(table) else rows[_SIZE]
        if sizes.notna().any():
            parts.append("Normalised differences by degree\n" + _summary(table))
        elif rows is table:  # One matrix has no standard deviation.
            sizes = table["z"].abs()
        if sizes.notna().any():
            largest = rows.iloc[np.argsort(-sizes.to_numpy(), kind="stable")[:_LARGEST]]
            parts.append("Largest departures\n" + _rows_as_text(largest, 4))
        parts.append(_REST.format(len(rows)))
    legend = _SIZE_LEGEND if _is_comparison(table) else f"{_SIZE_LEGEND} {_TEST_LEGEND}"
    return "\n".join([*parts, textwrap.fill(legend, _LINE) + "\n"])


def two_sample_as_text(table: pd.DataFrame, every_row: bool) -> str:
    parts = [groups_caption(table.attrs) + "\n"]
    if every_row or len(table) <= _MOST_ROWS:
        return "\n".join([*parts, text_table(table, 4)])
    clearest = text_table(table.sort_values(["p_familywise", "p"]).head(_LARGEST), 4)
    return "\n".join([*parts, "Clearest differences", clearest, _REST.format(len(table))])


def _rows_as_text(rows: pd.DataFrame, digits: int) -> str:
    if {"z", "p"} <= set(rows):
        rows = rows.assign(p=["" if np.isnan(p) else p_text(p) for p in rows["p"]])
    return text_table(rows, digits)


def verdicts(table: pd.DataFrame) -> str:
    """One for each file or weight, since those are separate questions, or else one in all."""
    if _is_comparison(table):
        texts = [
            f"{group_title(['ensemble'], [*group['key'].values()])}: {group['verdict']}"
            for group in table.attrs["groups"]
        ]
    else:
        texts = [str(table.attrs["verdict"])]
    # A no-break space keeps each p-value on one line.
    text = re.sub(r"\(p ([=<]) ", "(p\xa0\\1\xa0", "\n\n".join(texts))
    return "\n".join(textwrap.fill(line, _LINE) for line in text.split("\n")).replace("\xa0", " ")


def _is_comparison(table: pd.DataFrame) -> bool:
    return table.index.names == ["ensemble", "observable"]


def _for_reading(table: pd.DataFrame) -> pd.DataFrame:
    return side_by_side(table) if _is_comparison(table) else table


def _summary(table: pd.DataFrame) -> str:
    """A row for each degree, within each group."""
    rows = table.reset_index()
    known = {text: as_quantity(text).degree for text in rows["observable"].unique()}
    degrees = rows["observable"].map(known).rename("degree")
    keys = [*(rows[name] for name in table.index.names[:-1]), degrees]
    summary = (
        table.reset_index(drop=True)
        .assign(small=rows["p"] < 0.05)
        .groupby(keys, sort=False)
        .agg(
            observables=(_SIZE, "size"),
            median=(_SIZE, "median"),
            largest=(_SIZE, "max"),
            **{"p < 0.05": ("small", "sum")},
        )
    )
    return text_table(summary, 3, rows=_MOST_ROWS)
