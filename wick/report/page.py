"""The page: the verdict, the plot, the parameters and the table. All text in it is escaped."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from graphinv import __version__
from graphinv._support.progress import track
from graphinv.drawing import to_svg
from graphinv.errors import InputError, LimitError
from graphinv.io.files import PathLike, atomic_write
from wick.report.plot import departure_plot
from wick.report.rows import Row, rows_of
from wick.stats.tables import COLUMNS, group_title, heading
from wick.stats.verdict import p_text

if TYPE_CHECKING:
    import pandas as pd

_TITLE = "Gaussianity report"
_SHOWN_ROWS = 500
_SIDE_BY_SIDE = 6
_MISSING = "\N{EN DASH}"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_HEADINGS = {
    "observed": ("observed", "The average over the matrices"),
    "predicted": ("predicted", "The expectation under the model"),
    "std": ("std", "The standard deviation over the matrices"),
    "normalized_difference": ("normalised difference", "|observed - predicted| / std"),
    "z": ("z", "The difference in standard errors, allowing for the fit"),
    "p": ("p", "For this row alone"),
}


def write_report(table: pd.DataFrame, path: PathLike, title: str = _TITLE) -> None:
    """Write what `gaussianity` or `compare` returned as a self-contained HTML file."""
    page = report_html(table, title)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def report_html(table: pd.DataFrame, title: str = _TITLE) -> str:
    """The text of the page that `write_report` writes."""
    attrs = getattr(table, "attrs", {})
    if "verdict" not in attrs or not set(COLUMNS) <= set(getattr(table, "columns", ())):
        raise InputError("a report needs a table from wick.gaussianity, with its attrs and columns")
    rows, levels, verdict = rows_of(table), table.index.names[:-1], attrs["verdict"]
    style, script = (
        (files(__package__) / name).read_text("utf-8") for name in ("report.css", "report.js")
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(title)}</title>
<style>{style}</style>
</head>
<body>
<h1>{escape(title)}</h1>
<p class="about">{escape(heading(attrs))}</p>
<p id="verdict"{" class=marked" * verdict["significant"]}>{escape(verdict["text"])}</p>
<h2>Departures</h2>
{departure_plot(rows)}
{_groups(attrs["groups"], levels) if levels else ""}
<h2>{"Fitted parameters" if attrs["fitted"] else "Parameters of the given model"}</h2>
{_parameters(attrs["parameters"], levels)}
<h2>Observables</h2>
{_observables(rows, grouped=bool(levels))}
<footer>Made by graphinv {__version__}.</footer>
<script>{script}</script>
</body>
</html>
"""


def _groups(groups: Sequence[Mapping[str, Any]], levels: Sequence[str]) -> str:
    headings = [_heading(level, text=True) for level in levels]
    headings += map(_heading, ["n", "D", "median difference", "largest"])
    headings += [_heading("largest at", text=True), _heading("significant"), _heading("p")]
    lines = []
    for group in groups:
        verdict = group["verdict"]
        count = "cannot be judged" if verdict["serial"] else f"{{}} of {verdict['tests']:,}"
        lines.append(
            [
                *[_text(group["key"][level]) for level in levels],
                _number(group["n"], ","),
                _number(group["D"], "d"),
                _number(verdict["median_difference"], ".3f"),
                _number(verdict["largest_difference"], ".3f"),
                _text(verdict["largest_at"] or _MISSING),
                f'<td data-value="{verdict["rejected"]}">{count.format(verdict["rejected"])}',
                _probability(verdict["p"], verdict["significant"]),
            ]
        )
    return "<h2>Each group on its own</h2>" + _table("groups", headings, map(_line, lines))


def _parameters(records: Sequence[Mapping[str, Any]], levels: Sequence[str]) -> str:
    cells = {}
    for record in records:
        group = group_title(levels, [record[level] for level in levels]) or "value"
        error = record["standard_error"]
        spread = "" if error is None else f' <span class="error">± {error:.2g}</span>'
        cells[record["parameter"], group] = _number(record["value"], ".5g") + spread
    down, across = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    corner = "parameter"
    if len(across) > _SIDE_BY_SIDE:
        down, across, corner = across, down, "group"
        cells = {key[::-1]: cell for key, cell in cells.items()}
    lines = [[_text(row), *[cells.get((row, c), _number(None)) for c in across]] for row in down]
    headings = [_heading(corner, text=True), *map(_heading, across)]
    return _table("parameters", headings, map(_line, lines))


def _observables(rows: Sequence[Row], grouped: bool) -> str:
    definitions, pictures = _pictures(rows)
    headings = [_heading("#"), '<th class="graph">graph']
    headings += [_heading("group", text=True)] * grouped
    headings += [_heading("observable", text=True), _heading("degree")]
    for column, (name, meaning) in _HEADINGS.items():
        headings.append(_heading(name, meaning, first=column == "normalized_difference"))

    def size(row: Row) -> float:
        return -1 if math.isnan(row.normalized_difference) else row.normalized_difference

    lines = [
        f'<tr data-row="{row.number}">{_number(row.number, "d")}{pictures[row.text]}'
        f"{_text(row.group) * grouped}<td class='text code'>{escape(row.text)}"
        f"{_number(row.observable.degree, 'd')}{_number(row.observed)}{_number(row.predicted)}"
        f"{_number(row.std, '.3g')}{_number(row.normalized_difference, '.3f')}"
        f"{_number(row.z, '.2f')}{_probability(row.p, row.marked)}</tr>\n"
        for row in sorted(rows, key=size, reverse=True)
    ]
    # A browser does no work for the rows in a template until the script asks for them.
    return f"""<p class="about">An arrow from <i>i</i> to <i>j</i> is a factor
<i>M<sub>ij</sub></i>, and every index is summed. Click a heading to sort.
<input id="filter" type="search" placeholder="Filter rows" aria-label="Filter rows"></p>
<svg class="definitions" aria-hidden="true"><defs>{definitions}</defs></svg>
{_table("observables", headings, lines[:_SHOWN_ROWS])}
<template id="further-rows">{"".join(lines[_SHOWN_ROWS:])}</template>
<p class="about"><span id="count">{min(len(rows), _SHOWN_ROWS):,} of {len(rows):,} rows</span>
<button id="more" hidden>Show more</button></p>"""


def _pictures(rows: Sequence[Row]) -> tuple[str, dict[str, str]]:
    """Each graph's drawing, once, and the cell that shows it."""
    observables = {row.text: row.observable for row in rows}
    names = {name for observable in observables.values() for name in observable.names}
    definitions, cells = [], dict.fromkeys(observables, '<td class="graph">')
    with track("Drawing", len(observables)) as advance:
        for number, (text, observable) in enumerate(observables.items()):
            advance(1)
            try:
                svg = to_svg(observable, names=names, formula=False, scale=42, aspect=5)
            except LimitError:
                continue
            size = re.findall(r'width="\d+" height="\d+"', svg)[0]
            definitions.append(f'<g id="g{number}">{svg}</g>')
            cells[text] += f'<svg {size}><use href="#g{number}"/></svg>'
    return "\n".join(definitions), cells


def _table(identifier: str, headings: Iterable[str], lines: Iterable[str]) -> str:
    return (
        f'<div class="frame"><table id="{identifier}"><thead><tr>{"".join(headings)}</thead>\n'
        f"<tbody>{''.join(lines)}</tbody></table></div>"
    )


def _line(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>\n"


def _heading(name: str, meaning: str = "", *, text: bool = False, first: bool = False) -> str:
    attributes = " class=text" * text + " aria-sort=descending" * first
    return f'<th{attributes}><button title="{escape(meaning)}">{escape(str(name))}</button>'


def _text(value: object) -> str:
    return f"<td class=text>{escape(str(value))}"


def _number(value: float | None, form: str = ".6g") -> str:
    if value is None or math.isnan(value):
        return f"<td>{_MISSING}"
    exact = repr(value).replace("inf", "Infinity")
    return f'<td data-value="{exact}">{value:{".3g" if abs(value) > 1e6 and "f" in form else form}}'


def _probability(p: float | None, marked: bool) -> str:
    if p is None or math.isnan(p):
        return _number(None)
    return f'<td{" class=marked" * marked} data-value="{p!r}">{escape(p_text(p))}'
