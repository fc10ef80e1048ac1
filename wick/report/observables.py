"""A table with a row for each observable: its drawing, its text and its numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from graphinv._support.progress import track
from graphinv.drawing import to_svg
from graphinv.errors import LimitError
from graphinv.graphs import Observable, Quantity, SpacesLike, as_quantity
from wick.report.frame import heading, number_cell, table, text_cell
from wick.stats.verdict import group_title

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_ROWS = 500


class Column(NamedTuple):
    """How a column of numbers is shown. `form` is that of `number_cell`."""

    title: str
    meaning: str
    form: str = ".6g"


class Row(NamedTuple):
    """One observable in one group. A `marked` row is significant on its own."""

    number: int
    group: str
    text: str
    observable: Quantity
    marked: bool


def rows_of(results: pd.DataFrame, marked: Iterable[bool]) -> list[Row]:
    """The rows, numbered from 1, of a table whose last index level is the observable."""
    levels = results.index.names[:-1]
    keys = results.index if levels else [(text,) for text in results.index]
    parsed = {text: as_quantity(text) for text in results.index.unique(-1)}
    return [
        Row(
            number,
            group_title(dict(zip(levels, key, strict=False))),
            key[-1],
            parsed[key[-1]],
            bool(mark),
        )
        for number, (key, mark) in enumerate(zip(keys, marked, strict=True), 1)
    ]


def observables_table(
    rows: Sequence[Row],
    results: pd.DataFrame,
    columns: Mapping[str, Column],
    first: str,
    spaces: SpacesLike | None = None,
) -> str:
    """The `columns` of the results, with the largest magnitudes of the column `first` on top."""
    grouped = results.index.nlevels > 1
    definitions, pictures = _pictures(rows, spaces)
    headings = [heading("#"), '<th class="graph">graph', *[heading("group", text=True)] * grouped]
    headings += [heading("observable", text=True), heading("degree")]
    headings += [heading(c.title, c.meaning, first=name == first) for name, c in columns.items()]
    numbers, lines = results[list(columns)].to_numpy().tolist(), []
    for place in np.argsort(-results[first].abs().to_numpy(), kind="stable"):
        row, cells = rows[place], zip(numbers[place], columns.values(), strict=True)
        lines.append(
            f'<tr data-row="{row.number}">{number_cell(row.number, "d")}{pictures[row.text]}'
            f"{text_cell(row.group) * grouped}<td class='text code'>{escape(row.text)}"
            f"{number_cell(row.observable.degree, 'd')}"
            f"{''.join(number_cell(value, c.form, row.marked) for value, c in cells)}</tr>\n"
        )
    # A browser does no work for the rows in a template until the script asks for them.
    return f"""<p class="about">An arrow from <i>i</i> to <i>j</i> is a factor
<i>M<sub>ij</sub></i>, and every index is summed. Click a heading to sort.
<input id="filter" type="search" placeholder="Filter rows" aria-label="Filter rows"></p>
<svg class="definitions" aria-hidden="true"><defs>{definitions}</defs></svg>
{table("observables", headings, lines[:_SHOWN_ROWS])}
<template id="further-rows">{"".join(lines[_SHOWN_ROWS:])}</template>
<p class="about"><span id="count">{min(len(rows), _SHOWN_ROWS):,} of {len(rows):,} rows</span>
<button id="more" hidden>Show more</button></p>"""


def _pictures(rows: Sequence[Row], spaces: SpacesLike | None) -> tuple[str, dict[str, str]]:
    """Each graph's drawing, once, and the cell that shows it."""
    observables = {row.text: row.observable for row in rows}
    names = {name for observable in observables.values() for name in observable.names}
    definitions, cells = [], dict.fromkeys(observables, '<td class="graph">')
    with track("Drawing", len(observables)) as advance:
        for number, (text, observable) in enumerate(observables.items()):
            advance(1)
            if not isinstance(observable, Observable):
                continue
            try:
                svg = to_svg(
                    observable, names=names, spaces=spaces, formula=False, scale=42, aspect=5
                )
            except LimitError:
                continue
            size = re.findall(r'width="\d+" height="\d+"', svg)[0]
            definitions.append(f'<g id="g{number}">{svg}</g>')
            cells[text] += f'<svg {size}><use href="#g{number}"/></svg>'
    return "\n".join(definitions), cells
