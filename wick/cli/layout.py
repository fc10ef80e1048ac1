"""The Gaussianity table as people read it, and as files hold it."""

import textwrap
from typing import Any

import numpy as np

from graphinv.cli import text_table

_SIZE = "normalized_difference"
_MOST_ROWS = 40
_LARGEST = 10
_LINE = 100


def for_files(table: Any) -> Any:
    """Ensembles side by side: their normalised differences, then columns such as `z a=0.8`."""
    if not _is_comparison(table):
        return table
    from wick.stats.tables import side_by_side

    others = [side_by_side(table, c).add_prefix(f"{c} ") for c in table.columns.drop(_SIZE)]
    return side_by_side(table).join(others)


def as_latex(table: Any) -> str:
    from graphinv.graphs import Observable
    from graphinv.io.results import latex_table

    rows = _for_reading(table).reset_index()
    rows["observable"] = [f"${Observable(text).latex()}$" for text in rows["observable"]]
    return latex_table(rows, raw=["observable"])


def as_text(table: Any, every_row: bool) -> str:
    rows = _for_reading(table)
    parts = [_heading(table)]
    if every_row or len(rows) <= _MOST_ROWS:
        caption = "Normalised differences\n" if _is_comparison(table) else ""
        parts.append(caption + text_table(rows, 6 if rows is table else 3))
    else:
        sizes = rows.max(axis=1) if _is_comparison(table) else rows[_SIZE]
        if sizes.isna().all():
            sizes = (table["z"].abs() if rows is table else sizes).fillna(0)
        largest = rows.iloc[np.argsort(-sizes.to_numpy(), kind="stable")[:_LARGEST]]
        parts += [
            "Normalised differences, |observed - predicted| / std\n" + _summary(table),
            "Largest departures\n" + text_table(largest, 4),
            f"--all, --format csv or -o FILE gives all {len(rows):,} rows.\n",
        ]
    return "\n".join([*parts, verdicts(table)])


def verdicts(table: Any) -> str:
    """One for each file or weight, since those are separate questions, or else one in all."""
    if _is_comparison(table):
        texts = [
            f"{group['key']['ensemble']}: {group['verdict']}" for group in table.attrs["groups"]
        ]
    else:
        texts = [str(table.attrs["verdict"])]
    return "\n\n".join(textwrap.fill(text, _LINE) for text in texts)


def _is_comparison(table: Any) -> bool:
    return table.index.names == ["ensemble", "observable"]


def _for_reading(table: Any) -> Any:
    from wick.stats.tables import side_by_side

    return side_by_side(table) if _is_comparison(table) else table


def _heading(table: Any) -> str:
    groups = table.attrs.get("groups")
    model = (groups[0] if groups else table.attrs)["model"]
    source = "fitted to" if table.attrs["fitted"] else "given for"
    n = table.attrs["n"]
    subject = (
        f"each of {len(groups):,} groups" if groups else f"{n:,} matri{'x' if n == 1 else 'ces'}"
    )
    if _is_comparison(table):
        subject = "each ensemble"
    size = f", D = {table.attrs['D']}" if table.attrs["D"] else ""
    count = len(model["parameters"])
    return f"Gaussian model ({model['family']}, {count} parameters) {source} {subject}{size}\n"


def _summary(table: Any) -> str:
    """A row for each degree, within each group."""
    from graphinv.graphs import Observable

    rows = table.reset_index()
    degrees = rows["observable"].map(lambda text: Observable(text).degree).rename("degree")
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
