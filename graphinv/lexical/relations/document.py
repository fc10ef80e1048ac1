"""Results as titled tables, for a terminal and for LaTeX."""

from collections.abc import Iterator
from math import isnan, nan

import pandas as pd

from graphinv.io.render import latex_escape, latex_table, printable, text_table


def figure(value: float, error: float = nan) -> str:
    """A cell such as ``0.540 ± 0.020``, which is empty for NaN."""
    if isnan(value):
        return ""
    return f"{value:.3f}" if isnan(error) else f"{value:.3f} ± {error:.3f}"


class Document:
    """Remarks and titled tables of text, each once, in the order of their first mention."""

    def __init__(self) -> None:
        self._tables: dict[str, dict[tuple[str, ...], dict[str, str]]] = {}

    def remark(self, text: str) -> None:
        self._tables[text] = {}

    def add(self, title: str, row: dict[str, str], cells: dict[str, str]) -> None:
        """Put the `cells` that are not empty in a table, in the row that begins with `row`."""
        if filled := {column: text for column, text in cells.items() if text}:
            rows = self._tables.setdefault(title, {})
            rows.setdefault(tuple(row.values()), dict(row)).update(filled)

    def _frames(self) -> Iterator[tuple[str, pd.DataFrame]]:
        for title, rows in self._tables.items():
            yield title, pd.DataFrame(rows.values()).fillna("-")

    def __str__(self) -> str:
        lines = []
        for title, table in self._frames():
            lines += [printable(title), "" if table.empty else text_table(table)]
        return "\n".join(lines).rstrip()

    def latex(self) -> str:
        lines = []
        for title, table in self._frames():
            lines.append(r"\noindent " + "\\\\\n".join(map(latex_escape, title.splitlines())))
            if not table.empty:
                lines.append(r"\nopagebreak\begin{center}\scriptsize\tabcolsep=3pt")
                lines.append(latex_table(table) + r"\end{center}")
            lines.append("")
        return "\n".join(lines)
