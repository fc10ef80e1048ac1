"""Records as tables that sort when a heading is clicked. All text in them is escaped."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from html import escape
from typing import Any, NamedTuple

from graphinv._support.progress import track
from graphinv.drawing import to_svg
from graphinv.errors import LimitError
from graphinv.graphs import Observable, Quantity, SpacesLike
from wick.stats.verdict import p_text

Record = Mapping[str, Any]
"""A row by column. If it is "marked", its p-values are set apart. Its "number" is for links."""

_SHOWN_ROWS = 500


class Column(NamedTuple):
    """`form` is the format of a number, or "p", "text", "text code", or "graph" for a drawing."""

    title: str
    form: str = ".6g"
    meaning: str = ""


def table(
    identifier: str, records: Sequence[Record], columns: Mapping[str, Column], first: str = ""
) -> str:
    """The records, which may have come in descending order of the column `first`."""
    headings = []
    for key, (title, form, meaning) in columns.items():
        kind = form if form.startswith(("text", "graph")) else "number"
        order = ' aria-sort="descending"' if key == first else ""
        headings.append(f'<th class="{kind}"{order}><button title="{meaning}">{title}</button>')
    return (
        f'<div class="frame"><table id="{identifier}"><thead><tr>{"".join(headings)}</thead>\n'
        f"<tbody>{_lines(records, columns)}</tbody></table></div>"
    )


def observables_table(
    rows: Sequence[Record], numbers: Mapping[str, Column], first: str, spaces: SpacesLike | None
) -> str:
    """Each row beside its graph, with the largest magnitudes of the column `first` on top."""
    definitions, pictures = _pictures({row["observable"]: row["quantity"] for row in rows}, spaces)
    rows = [{**row, "graph": pictures.get(row["observable"], "")} for row in rows]
    rows.sort(key=lambda row: 1 if math.isnan(row[first]) else -abs(row[first]))
    columns = {
        "number": Column("#", "d"),
        "graph": Column("graph", "graph"),
        **group_column(rows),
        "observable": Column("observable", "text code"),
        "degree": Column("degree", "d"),
        **numbers,
    }
    # A browser does no work for the rows in a template until the script asks for them.
    return f"""<p class="about">An arrow from <i>i</i> to <i>j</i> is a factor
<i>M<sub>ij</sub></i>, and every index is summed. Click a heading to sort.
<input id="filter" type="search" placeholder="Filter rows" aria-label="Filter rows"></p>
<svg class="definitions" aria-hidden="true"><defs>{definitions}</defs></svg>
{table("observables", rows[:_SHOWN_ROWS], columns, first)}
<template id="further-rows">{_lines(rows[_SHOWN_ROWS:], columns)}</template>
<p class="about"><span id="count">{min(len(rows), _SHOWN_ROWS):,} of {len(rows):,} rows</span>
<button id="more" hidden>Show more</button></p>"""


def group_column(records: Sequence[Record]) -> dict[str, Column]:
    return {"group": Column("group", "text")} if any(r["group"] for r in records) else {}


def _lines(records: Sequence[Record], columns: Mapping[str, Column]) -> str:
    lines = []
    for record in records:
        cells = "".join(_cell(record[key], column.form) for key, column in columns.items())
        kind = "marked" if record.get("marked") else ""
        lines.append(f'<tr class="{kind}" data-row="{record.get("number", "")}">{cells}</tr>\n')
    return "".join(lines)


def _cell(value: Any, form: str) -> str:
    if form == "graph":
        return f'<td class="graph">{value}'
    if form.startswith("text"):
        return f'<td class="{form}">{"&ndash;" if value is None else escape(value)}'
    if value is None or math.isnan(value):
        return "<td>&ndash;"
    if form == "p":
        return f'<td class="p" data-value="{value}">{escape(p_text(value))}'
    shown = format(value, ".3g" if abs(value) > 1e6 and "f" in form else form)
    return f'<td data-value="{str(value).replace("inf", "Infinity")}">{shown}'


def _pictures(
    quantities: Mapping[str, Quantity], spaces: SpacesLike | None
) -> tuple[str, dict[str, str]]:
    """Each graph's drawing, once, and by its text the element that shows it."""
    names = {name for quantity in quantities.values() for name in quantity.names}
    graphs = {text: q for text, q in quantities.items() if isinstance(q, Observable)}
    definitions, uses = [], {}
    with track("Drawing", len(graphs)) as advance:
        for number, (text, graph) in enumerate(graphs.items()):
            with suppress(LimitError):
                svg = to_svg(graph, names=names, spaces=spaces, formula=False, scale=42, aspect=5)
                size = re.findall(r'width="\d+" height="\d+"', svg)[0]
                definitions.append(f'<g id="g{number}">{svg}</g>')
                uses[text] = f'<svg {size}><use href="#g{number}"/></svg>'
            advance(1)
    return "\n".join(definitions), uses
