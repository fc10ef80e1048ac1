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

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"(< ?)?-?\d+(\.\d+)?(e[-+]\d+)?( ± \d+(\.\d+)?)?")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


def printable(text: str) -> str:
    """Text whose control characters, but for newlines, are spelt out and so do nothing."""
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
            plain = str | int | float | list | np.generic | None
            columns[title] = [cell if isinstance(cell, plain) else str(cell) for cell in cells]
    return columns


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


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


def text_table(
    table: Table, digits: int = 6, *, rows: int | None = None, width: int | None = None
) -> str:
    """A table in aligned columns, cut to `rows` rows and `width` characters with a remark."""
    from rich.cells import cell_len

    columns = as_columns(table)
    shown: list[list[str]] = []
    used = 0
    for name, column in columns.items():
        values = column[:rows].tolist() if isinstance(column, np.ndarray) else column[:rows]
        cells = [cell_text(cell, digits) for cell in (name, *values)]
        cells = [c if c.isprintable() else printable(c).replace("\n", r"\n") for c in cells]
        lengths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        span = max(lengths)
        used += span + 2
        if width and used - 2 > width and len(shown) >= 2:
            break
        gaps = zip(cells, (" " * (span - length) for length in lengths), strict=True)
        right = _holds_figures(column)
        head, *body = (gap + cell if right else cell + gap for cell, gap in gaps)
        shown.append([head, "-" * span, *body])
    lines = ["  ".join(row).rstrip() for row in zip(*shown, strict=True)]
    sizes = (len(lines) - 2, row_count(columns), "rows"), (len(shown), len(columns), "columns")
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
