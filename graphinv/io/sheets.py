"""Tables of words and numbers as columns of cells, from a file or from Python."""

import os
import unicodedata
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphinv.errors import InputError
from graphinv.io import numbers
from graphinv.io.cells import Cells, Dialect, blocks, find_dialect, split
from graphinv.io.files import PathLike, open_text
from graphinv.io.names import FORMULA, key, report_title

TableLike: TypeAlias = PathLike | pd.DataFrame | Mapping[Any, Any] | Iterable[Sequence[Any]]
"""A file, a DataFrame, a mapping from names to columns, or rows."""
Aliases = Mapping[str, Sequence[str]]
IsHeader = Callable[[list[str], list[list[str]]], bool]
"""Whether a line's cells are a header, given those of the first lines."""


def find_columns(header: list[str], names: Iterable[str], aliases: Aliases) -> dict[str, int]:
    """Where a header has each name, or else an alias, in any letter case and punctuation."""
    keys, places = list(map(key, header)), {}
    for name in names:
        spellings = map(key, (name, *aliases.get(name, ())))
        if found := [keys.index(spelling) for spelling in spellings if spelling in keys]:
            places[name] = found[0]
    return places


def has_numbers(cells: list[str]) -> bool:
    return any(map(numbers.is_number, cells))


@dataclass
class Sheet:
    """Columns of text under a header, if there is one. `widths` has the cells that each row had."""

    header: list[str]
    columns: list[pa.Array]
    lines: np.ndarray
    widths: np.ndarray
    separator: str = ","
    is_file: bool = True

    @classmethod
    def of(cls, source: Any) -> "Sheet":
        """From a table in Python."""
        try:
            is_named = isinstance(source, pd.DataFrame | Mapping)
            table = pd.DataFrame(source if is_named else dict(enumerate(zip_longest(*source))))
        except (TypeError, ValueError) as error:
            raise InputError(f"expected a file, a DataFrame, columns or rows: {error}") from None
        if table.empty:
            raise InputError("the table has no rows")
        header = [] if table.columns.dtype.kind == "i" else list(map(str, table.columns))
        texts = (c if c.dtype.kind == "f" else c.astype("string") for _, c in table.items())
        arrays = (pa.table({"": text})[0].cast(pa.large_string()) for text in texts)
        columns, n = [array.combine_chunks().fill_null("") for array in arrays], len(table)
        return cls(header, columns, np.arange(n), np.full(n, len(columns)), is_file=False)

    @property
    def first_row(self) -> list[str]:
        return [column[0].as_py() for column in self.columns]

    def require(self, faults: np.ndarray, message: Callable[[int], str]) -> None:
        """Refuse the first row that has a fault."""
        if faults.any():
            row = int(faults.argmax())
            place = f"line {self.lines[row]}" if self.is_file else f"row {row} of the table"
            raise InputError(f"{place}: {message(row)}")

    def keep(self, places: Iterable[int], short_rows: bool = False) -> None:
        """Check the rows' widths for the use of these columns, and drop rows that leave them empty.

        A row may run on under a last column that is not used, as the scores of raters do.
        """
        used, width, found = sorted(places), len(self.columns), self.widths
        filled = np.any([pc.binary_length(self.columns[at]) for at in used], axis=0)
        faults = (found > width) & (width - 1 in used)
        if not short_rows:
            faults |= (found <= used[-1]) & filled
        self.require(faults, lambda row: f"expected {width} cells, but got {found[row]:,}")
        self.columns, self.lines = [c.filter(filled) for c in self.columns], self.lines[filled]

    def text(self, index: int, name: str, blank: bool = False) -> pa.Array:
        """A column of text, which may have empty cells only if `blank`."""
        column = self.columns[index]
        if not blank:
            is_empty = np.asarray(pc.equal(column, ""))
            self.require(is_empty, lambda _: f"the column {name!r} is empty")
        if self.is_file and pc.any(pc.starts_with(column, "'")).as_py():
            return pc.replace_substring_regex(column, f"^'({FORMULA.pattern})", r"\1")
        return column

    def numbers(self, index: int, name: str, blank: bool = False, inf: bool = False) -> np.ndarray:
        """A column of numbers, with NaN for an empty cell if `blank`, and infinities if `inf`."""
        cells = self.columns[index]
        values, wrong = numbers.parse(cells, numbers.has_decimal_commas(cells, self.separator))
        faults = (np.isinf(values) & (not inf)) | (np.isnan(values) & (not blank))
        if blank:
            faults[wrong] = ~numbers.matching(cells.take(wrong), "|n/?a")
        expected = f"for {name!r}; expected a finite number"
        self.require(faults, lambda row: f"got {cells[row].as_py()!r} {expected}")
        return values

    def frame(
        self,
        places: Mapping[str, int],
        floats: Container[str] = (),
        blank: Container[str] = (),
        short_rows: bool = False,
    ) -> pd.DataFrame:
        """The columns at `places`, as text but for `floats`. Those in `blank` may be empty."""
        names = list(map(key, self.header))
        used = [name for at, name in enumerate(names) if at in places.values()]
        if twice := [name for name in used if names.count(name) > 1]:
            raise InputError(f"the header has the column {twice[0]!r} twice")
        self.keep(places.values(), short_rows)
        columns = {}
        for name, at in places.items():
            if name in floats:
                columns[name] = self.numbers(at, name, name in blank)
            else:
                columns[name] = self.text(at, name, name in blank).to_pandas()
        return pd.DataFrame(columns)


def read_sheet(source: TableLike, is_header: IsHeader, by_program: bool = False) -> Sheet:
    """Read a table whose header, if it has one, is the first line that `is_header` accepts.

    `by_program` says that every cell that needs it is quoted, as in CSV.
    """
    if not isinstance(source, str | os.PathLike):
        return Sheet.of(source)
    with open_text(source) as file:
        texts = (b._replace(text=unicodedata.normalize("NFC", b.text)) for b in blocks(file))
        separator, quoting, *_ = find_dialect((first := next(texts)).text)
        dialect = Dialect(separator, quoting or by_program, strays=not by_program)
        header, head = _below_header(source, split(first, dialect), separator, is_header)
        width, parts = len(header) or head.width, []
        for cells in chain([head], (split(block, dialect) for block in texts)):
            widths = np.maximum(cells.filled, np.minimum(cells.widths, width))
            parts.append((cells.lines, widths, *map(cells.column, range(width))))
    lines, spans, *columns = zip(*parts, strict=True)
    arrays = [pa.concat_arrays(column) for column in columns]
    return Sheet(header, arrays, np.concatenate(lines), np.concatenate(spans), separator)


def _below_header(
    path: PathLike, cells: Cells, separator: str, is_header: IsHeader
) -> tuple[list[str], Cells]:
    """The header and the rows. A title above them is one cell, or a remark such as "# 9 rows"."""
    if not (rows := cells.sample()):
        raise InputError("the file is empty")
    are_titles = [
        sum(map(bool, row)) < 2 or separator.join(row).lstrip("#%")[:1] == " " for row in rows
    ]
    named = next((k for k, row in enumerate(rows) if is_header(row, rows)), None)
    start = int(np.argmin(are_titles)) if named is None else named
    header = [] if named is None else rows[start]
    if not (body := rows[start + bool(header) :]):
        raise InputError("the file has a header and no rows")
    for line, row, is_title in zip(cells.lines, rows[:start], are_titles, strict=False):
        is_full = all(row) and len(row) == len(body[0]) and not is_title
        if is_full and has_numbers(row) == has_numbers(body[0]):
            raise InputError(
                f"line {line}: this looks like a row, but line {cells.lines[start]} like the "
                "header; put a header on the first line"
            )
        report_title(path, line, row)
    # R numbers the rows, and leaves the corner out.
    is_by_r = all((r[0], len(r)) == (str(k), len(header) + 1) for k, r in enumerate(body, 1))
    return ["", *header] if header and is_by_r else header, cells[start + bool(header) :]
