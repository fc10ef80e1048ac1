"""Tables of words and numbers as columns of cells, from a file or from Python."""

import os
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphinv.errors import InputError
from graphinv.io import arrow, numbers
from graphinv.io.cells import SAMPLE_LINES, Cells, Dialect, blocks, count_lines, find_dialect, split
from graphinv.io.files import PathLike, open_text, report_title
from graphinv.io.names import key
from graphinv.io.results import FORMULA

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = "PathLike | pd.DataFrame | Mapping[Any, Any] | Iterable[Sequence[Any]]"
"""A file, a DataFrame, a mapping from names to columns, or rows."""
Types = Mapping[str, type]
Aliases = Mapping[str, Sequence[str]]
IsHeader = Callable[[list[str], list[list[str]]], bool]
"""Whether a line's cells are a header, given those of the lines around it."""


def find_columns(header: list[str], names: Iterable[str], aliases: Aliases) -> dict[str, int]:
    """Where a header has each name, or else an alias, in any letter case and punctuation."""
    keys = list(map(key, header))
    places: dict[str, int] = {}
    for name in names:
        spellings = map(key, (name, *aliases.get(name, ())))
        if found := [keys.index(spelling) for spelling in spellings if spelling in keys]:
            places[name] = found[0]
    return places


def has_numbers(cells: list[str]) -> bool:
    return any(map(numbers.is_number, cells))


@dataclass
class Sheet:
    """Columns of text under a header, if there is one.

    A file's rows have their `lines`, and `widths` tells where one was short or ran over.
    """

    header: list[str] | None
    columns: list[pa.Array]
    lines: np.ndarray | None = None
    widths: np.ndarray | None = None
    separator: str = ","

    def first_row(self) -> list[str]:
        return [column[0].as_py() for column in self.columns]

    def fault(self, row: int, message: str) -> InputError:
        place = f"row {row} of the table" if self.lines is None else f"line {self.lines[row]}"
        return InputError(f"{place}: {message}")

    def keep(self, places: Iterable[int], short_rows: bool = False) -> None:
        """Check the rows' widths for the use of these columns, and drop rows that leave them empty.

        A row may run on under a last column that is not used, as the scores of raters do.
        """
        used = sorted(places)
        names = [key(name) for name in self.header or ()]
        if twice := [names[i] for i in used if names and names[i] and names.count(names[i]) > 1]:
            raise InputError(f"the header has the column {twice[0]!r} twice")
        if self.lines is None or self.widths is None:
            return
        filled = np.any([arrow.view(pc.binary_length(self.columns[at])) for at in used], axis=0)
        is_long = (self.widths > len(self.columns)) & (used[-1] == len(self.columns) - 1)
        is_short = (self.widths <= used[-1]) & (not short_rows)
        if (uneven := np.flatnonzero(is_long | (is_short & filled))).size:
            found = self.widths[uneven[0]]
            cells = f"{found:,} cell{'s' * int(found > 1)}"
            raise self.fault(uneven[0], f"got {cells}; expected {len(self.columns)}")
        if not filled.all():
            rows = arrow.from_numbers(np.flatnonzero(filled))
            self.columns, self.lines = [c.take(rows) for c in self.columns], self.lines[filled]

    def text(self, index: int, name: str, blank: bool = False) -> pa.Array:
        """A column of text, which may have empty cells only if `blank`."""
        column = self.columns[index]
        if not blank and (empty := np.flatnonzero(arrow.view(pc.binary_length(column)) == 0)).size:
            raise self.fault(empty[0], f"the column {name!r} is empty")
        if self.lines is not None and pc.any(pc.starts_with(column, "'")).as_py():
            return pc.replace_substring_regex(column, f"^'({FORMULA.pattern})", r"\1")
        return column

    def numbers(
        self, index: int, name: str, blank: bool = False, finite: bool = True
    ) -> np.ndarray:
        """A column of numbers. If `blank`, NaN stands for an empty cell."""
        column = self.columns[index]
        values, wrong = numbers.parse(column, numbers.has_decimal_commas(column, self.separator))
        faults = (np.isinf(values) if blank else ~np.isfinite(values)) & finite
        if len(wrong):
            faults[wrong] = ~(arrow.matching(column, "|n/?a")[wrong] & blank)
        if faults.any():
            cell = column[row := int(faults.argmax())].as_py()
            raise self.fault(row, f"got {cell!r} for {name!r}; expected a finite number")
        return values

    def frame(
        self,
        places: Mapping[str, int],
        types: Types,
        blank: Container[str],
        short_rows: bool = False,
    ) -> "pd.DataFrame":
        """The columns at `places`, as numbers where `types` says float and otherwise as text."""
        import pandas as pd

        self.keep(places.values(), short_rows)
        return pd.DataFrame(
            {
                name: self.numbers(index, name, name in blank)
                if types.get(name) is float
                else self.text(index, name, name in blank).to_pandas()
                for name, index in places.items()
            }
        )


def read_sheet(source: TableLike, is_header: IsHeader, by_program: bool = False) -> Sheet:
    """Read a table whose header, if it has one, is the first line that `is_header` accepts.

    `by_program` says that every cell that needs it is quoted, as in CSV.
    """
    if not isinstance(source, str | os.PathLike):
        return _from_python(source)
    with open_text(source) as file:
        texts = (unicodedata.normalize("NFC", text) for text in blocks(file))
        dialect = find_dialect(text := next(texts, ""))
        dialect = Dialect(dialect.separator, dialect.quoting or by_program, strays=not by_program)
        head, line = split(text, dialect), 1 + count_lines(text)
        header, head = _below_header(source, head, dialect.separator, is_header)
        width = len(header) if header else min(head.usual_width, int(head.filled.max()))
        parts: list[tuple[Any, ...]] = []
        for text in chain([""], texts):
            cells = split(text, dialect, line) if parts else head
            widths = np.where(cells.filled > width, cells.filled, np.minimum(cells.widths, width))
            parts.append((cells.lines, widths, *map(cells.column, range(width))))
            line += count_lines(text)
    lines, spans, *columns = zip(*parts, strict=True)
    arrays = [pa.concat_arrays(column) for column in columns]
    return Sheet(header, arrays, np.concatenate(lines), np.concatenate(spans), dialect.separator)


def _is_title(row: list[str], separator: str) -> bool:
    """Whether a line above a table without a header is one cell, or a remark such as "# 9 rows"."""
    return sum(map(bool, row)) < 2 or bool(re.match("[#%]+ ", separator.join(row)))


def _below_header(
    path: PathLike, cells: Cells, separator: str, is_header: IsHeader
) -> tuple[list[str] | None, Cells]:
    """The header and the rows. Titles above them are reported."""
    rows = [cells.row(index) for index in range(min(len(cells), SAMPLE_LINES))]
    if not rows:
        raise InputError("the file is empty")
    start = next((index for index, row in enumerate(rows) if is_header(row, rows)), None)
    header = None if start is None else rows[start]
    if start is None:
        start = next((index for index, row in enumerate(rows) if not _is_title(row, separator)), 0)
    if not (body := rows[start + bool(header) :]):
        raise InputError("the file has a header and no rows")
    for line, row in zip(cells.lines, rows[:start], strict=False):
        is_full = all(row) and len(row) == len(body[0]) and not _is_title(row, separator)
        if is_full and has_numbers(row) == has_numbers(body[0]):
            raise InputError(
                f"line {line}: this looks like a row, but line {cells.lines[start]} like the "
                "header; put a header on the first line"
            )
        report_title(path, line, " ".join(row))
    numbered = [str(number) for number in range(1, len(body) + 1)] == [row[0] for row in body]
    is_by_r = header and numbered and all(len(row) == len(header) + 1 for row in body)
    return ["", *rows[start]] if is_by_r else header, cells[start + bool(header) :]


def _from_python(source: Any) -> Sheet:
    import pandas as pd

    try:
        named = isinstance(source, pd.DataFrame | Mapping)
        table = pd.DataFrame(source if named else dict(enumerate(zip_longest(*source))))
    except (TypeError, ValueError) as error:
        raise InputError(f"expected a file, a DataFrame, columns or rows: {error}") from None
    if table.empty:
        raise InputError("the table has no rows")
    header = None if table.columns.dtype.kind == "i" else list(map(str, table.columns))
    columns = [column.astype(str).mask(column.isna(), "").tolist() for _, column in table.items()]
    return Sheet(header, [pa.array(column, pa.large_string()) for column in columns])
