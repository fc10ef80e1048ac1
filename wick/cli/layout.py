"""The tables of the tests as people read them, and as files hold them."""

import re
import textwrap

import pandas as pd

from graphinv.graphs import as_quantity
from graphinv.io.render import latex_table, text_table
from wick.stats.tables import side_by_side
from wick.stats.verdict import LEVEL, caption, group_title, groups_caption, p_text

_SIZE = "normalized_difference"
_MOST_ROWS = 40
_LARGEST = 10
_LINE = 100
_SIZE_LEGEND = "The normalised difference is |observed - predicted| / std.\n"
_TEST_LEGEND = (
    "z counts the difference in standard errors of the model, and p is the chance of such a z.\n"
    "A row that is constant or determined by the fit has neither.\n"
)


def for_files(table: pd.DataFrame) -> pd.DataFrame:
    """Ensembles side by side: their normalised differences, then columns such as `z a=0.8`."""
    if not _is_comparison(table):
        return table
    others = [side_by_side(table, c).add_prefix(f"{c} ") for c in table.columns.drop(_SIZE)]
    return side_by_side(table).join(others)


def as_latex(table: pd.DataFrame) -> str:
    rows = (side_by_side(table) if _is_comparison(table) else table).reset_index()
    rows["observable"] = [f"${as_quantity(text).latex()}$" for text in rows["observable"]]
    return latex_table(rows, raw=["observable"])


def as_text(table: pd.DataFrame, every_row: bool) -> str:
    """The table, or if it is long a summary and the rows that matter most."""
    if _SIZE not in table:
        parts, rows, legend = [groups_caption(table.attrs) + "\n"], table, []
        title, sizes = "Clearest differences", -table["p_familywise"] - table["p"]
    elif _is_comparison(table):
        parts, rows, legend = [caption(table.attrs) + "\n"], side_by_side(table), [_SIZE_LEGEND]
        title, sizes = "Largest departures", rows.max(axis=1)
    else:
        rows = table.assign(p=table["p"].map(p_text, na_action="ignore"))
        parts, legend = [caption(table.attrs) + "\n"], [_SIZE_LEGEND + _TEST_LEGEND]
        # One matrix has no standard deviation.
        title, sizes = "Largest departures", table[_SIZE].fillna(table["z"].abs())
    if every_row or len(rows) <= _MOST_ROWS:
        return "\n".join([*parts, text_table(rows, 3 if _is_comparison(table) else 6), *legend])
    if _SIZE in table and table[_SIZE].notna().any():
        parts.append("Normalised differences by degree\n" + _summary(table))
    largest = sizes.reset_index(drop=True).nlargest(_LARGEST).index
    parts.append(f"{title}\n{text_table(rows.iloc[largest], 4)}")
    parts.append(f"--all, --format csv or -o FILE gives all {len(rows):,} rows.\n")
    return "\n".join(parts + legend)


def verdicts(table: pd.DataFrame) -> str:
    """One for each file or weight, since those are separate questions, or else one in all."""
    text = str(table.attrs["verdict"])
    if _is_comparison(table):
        groups = table.attrs["groups"]
        text = "\n\n".join(f"{group_title(group['key'])}: {group['verdict']}" for group in groups)
    # A no-break space keeps each p-value on one line.
    text = re.sub(r"\(p ([=<]) ", "(p\xa0\\1\xa0", text)
    return "\n".join(textwrap.fill(line, _LINE) for line in text.split("\n")).replace("\xa0", " ")


def _is_comparison(table: pd.DataFrame) -> bool:
    return table.index.names == ["ensemble", "observable"]


def _summary(table: pd.DataFrame) -> str:
    """A row for each degree, within each group."""
    *keys, texts = map(table.index.get_level_values, range(table.index.nlevels))
    degrees = texts.map({text: as_quantity(text).degree for text in texts.unique()})
    keys.append(degrees.rename("degree"))
    summary = table[_SIZE].groupby(keys, sort=False).agg(["size", "median", "max"])
    summary.columns = ["observables", "median", "largest"]
    summary["p < 0.05"] = (table["p"] < LEVEL).groupby(keys, sort=False).sum()
    return text_table(summary, 3, rows=_MOST_ROWS)
