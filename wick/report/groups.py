"""The tables of each group's verdict, and of its parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

from wick.report.frame import heading, line, number_cell, table, text_cell
from wick.stats.verdict import group_title

_SIDE_BY_SIDE = 6


def groups_table(groups: Sequence[Mapping[str, Any]], levels: Sequence[str]) -> str:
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


def parameters_table(records: Sequence[Mapping[str, Any]], levels: Sequence[str]) -> str:
    cells = {}
    for record in records:
        group = group_title({level: record[level] for level in levels}) or "value"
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
