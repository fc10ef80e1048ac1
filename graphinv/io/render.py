"""Tables for people to read, as aligned text or as LaTeX.

A table is a pandas DataFrame, whose index counts as columns unless it only numbers the rows, or
a mapping from column names to equally long sequences.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Column: TypeAlias = Sequence[Any] | np.ndarray
Columns: TypeAlias = dict[str, Column]
Table: TypeAlias = "pd.DataFrame | Mapping[str, Column]"

_PLAIN = str | int | float | list | np.generic | None
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BREAKS = str.maketrans({"\n": r"\n", "\t": r"\t"})
_FIGURE = re.compile(r"(< ?)?-?\d+(\.\d+)?(e[-+]\d+)?( ± \d+(\.\d+)?)?")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


def printable(text: str) -> str:
    """Text whose control characters, but for newlines and tabs, are spelt out and so do nothing."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def latex_escape(text: str) -> str:
    """Text that LaTeX prints as it is."""
    return printable(text).translate(_LATEX)


def as_columns(table: Table) -> Columns:
    """A table as a mapping from column names to arrays or lists."""
    if isinstance(table, Mapping):
        return {str(name): column for name, column in table.items()}
    if any(table.index.names) or table.index.dtype.kind != "i":
        table = table.reset_index()
    columns: Columns = {}
    for name, column in table.items():
        title = " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        if column.dtype.kind in "fiub" and isinstance(column.dtype, np.dtype):
            columns[title] = column.to_numpy()
        else:
            cells = column.to_numpy(dtype=object, na_value=None)
            columns[title] = [cell if isinstance(cell, _PLAIN) else str(cell) for cell in cells]
    return columns


def cell_text(value: object, digits: int = 6) -> str:
    """A cell as people read it, with nothing for a missing value."""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.{digits}g}"
    return "" if value is None else str(value)


def _holds_figures(column: Column) -> bool:
    """Whether a column has numbers, which may come formatted, as in "0.52 ± 0.01"."""
    texts = [cell for cell in column[:20] if isinstance(cell, str)]
    words = [text for text in texts if text not in ("", "-") and not _FIGURE.fullmatch(text)]
    return 2 * len(words) <= len(texts)


def _aligned(name: str, column: Column, digits: int) -> list[str]:
    """A column's title, rule and cells, all of one width on a terminal."""
    from rich.cells import cell_len

    cells = [cell_text(cell, digits) for cell in (name, *column)]
    cells = [c if c.isprintable() else printable(c).translate(_BREAKS) for c in cells]
    lengths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
    width, is_right = max(lengths), _holds_figures(column)
    gaps = zip(cells, (" " * (width - length) for length in lengths), strict=True)
    title, *body = (gap + cell if is_right else cell + gap for cell, gap in gaps)
    return [title, "-" * width, *body]


def text_table(
    table: Table, digits: int = 6, *, rows: int | None = None, width: int | None = None
) -> str:
    """A table in aligned columns, cut to `rows` rows and `width` characters with a remark."""
    columns = as_columns(table)
    shown = [_aligned(name, column[:rows], digits) for name, column in columns.items()]
    if width:
        ends = np.cumsum([len(rule) + 2 for _, rule, *_ in shown]) - 2
        shown = shown[: max((ends <= width).sum(), 2)]
    lines = ["  ".join(row).rstrip() for row in zip(*shown, strict=True)]
    length = len(next(iter(columns.values()), ()))
    sizes = (len(lines) - 2, length, "rows"), (len(shown), len(columns), "columns")
    if cut := [f"{part:,} of {whole:,} {unit}" for part, whole, unit in sizes if part < whole]:
        lines.append(f"Showing {' and '.join(cut)}; --format csv or -o FILE gives all.")
    return "\n".join([*lines, ""])


def latex_table(table: Table, raw: Iterable[str] = (), digits: int = 4) -> str:
    """A ``tabular`` that needs no package. The columns named in `raw` already hold LaTeX."""
    columns, raw = as_columns(table), set(raw)
    figures = {name: _holds_figures(column) for name, column in columns.items()}

    def cell(name: str, value: object) -> str:
        text = cell_text(value, digits)
        if name in raw or not text:
            return text
        is_figure = figures[name] and _FIGURE.fullmatch(text)
        if isinstance(value, str | bool | np.bool_) and not is_figure:
            return latex_escape(text)
        text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)
        return "$" + text.replace("inf", r"\infty").replace("±", r"\pm") + "$"

    body = [[cell(name, value) for value in column] for name, column in columns.items()]
    head, *rows = (
        " & ".join(row) + r" \\" for row in [map(latex_escape, columns), *zip(*body, strict=True)]
    )
    layout = "".join("r" if figures[name] else "l" for name in columns)
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", head, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])
