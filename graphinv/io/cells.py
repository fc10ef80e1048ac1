"""Delimited text as columns of cells, however it was separated, quoted and titled."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphinv.errors import InputError
from graphinv.io.dialect import has_decimal_commas, is_number
from graphinv.io.files import PathLike, open_bytes, report_title
from graphinv.io.numbers import first_non_number
from graphinv.io.results import FORMULA

_SEPARATORS = "\t;,| "
_SAMPLE_LINES = 30
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")
_BLANK = " \t,;|"
_SPACED_CELL = re.compile(r'"[^"]*"(?![^ \t])|[^ \t]+')

# Whether a line's cells are a header, given those of the lines around it.
IsHeader = Callable[[list[str], list[list[str]]], bool]


def header_key(name: str) -> str:
    """A column name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def has_numbers(cells: list[str]) -> bool:
    return any(is_number(cell.encode()) for cell in cells)


@dataclass
class Cells:
    """The trimmed cells of a table by column, its header if any, and each row's line number."""

    header: list[str] | None
    columns: list[pa.Array]
    line_numbers: np.ndarray
    separator: str

    def fault(self, row: int, message: str) -> InputError:
        return InputError(f"line {self.line_numbers[row]}: {message}")

    def text(self, index: int, name: str, blank: bool = False) -> pa.Array:
        """A column of text, which may have empty cells only if `blank`."""
        column = self.columns[index]
        if not blank and (row := pc.index(column, "").as_py()) >= 0:
            raise self.fault(row, f"the column {name!r} is empty")
        if pc.any(pc.starts_with(column, "'")).as_py():
            return pc.replace_substring_regex(column, f"^'({FORMULA.pattern})", r"\1")
        return column

    def numbers(self, index: int, name: str, blank: bool = False) -> np.ndarray:
        """A column of finite numbers. If `blank`, NaN stands for an empty cell."""
        original = column = self.columns[index]
        if pc.any(pc.match_substring(column, ",")).as_py() or self.separator == ";":
            distinct = pc.unique(column).cast(pa.binary()).to_pylist()
            if has_decimal_commas(distinct, self.separator.encode()):
                column = pc.replace_substring(column, ",", ".")
        if blank:
            missing = pc.is_in(column, pa.array(["", "NA", "N/A", "n/a"]))
            column = pc.if_else(missing, "nan", column)
        try:
            values = column.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
            faults = np.flatnonzero(np.isinf(values) if blank else ~np.isfinite(values))
        except pa.ArrowInvalid:
            faults = np.array([first_non_number(column)])
        if faults.size:
            cell = original[faults[0]].as_py()
            raise self.fault(faults[0], f"got {cell!r} for {name!r}; expected a finite number")
        return values


def _split(line: str, separator: str, quoted: bool) -> list[str]:
    if separator == " ":
        if quoted:
            return [cell.strip('"') for cell in _SPACED_CELL.findall(line)]
        return re.split(r"[ \t]+", line.strip(" \t"))
    if quoted and '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def _is_quoted(lines: list[str], separator: str) -> bool:
    """Between tabs or spaces, quotes are text, unless whole lines are quoted."""
    return separator in ",;" or any(re.match(r'"[^"\t]*"[\t ]"[^"\t]*"', line) for line in lines)


def _usual_width(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines have the commonest number of cells above one, and that number."""
    quoted = _is_quoted(lines, separator)
    widths = Counter(len(_split(line, separator, quoted)) for line in lines)
    return max(((times, width) for width, times in widths.items() if width > 1), default=(0, 1))


def _find_start(lines: list[str], is_header: IsHeader) -> tuple[str, list[list[str]], int, bool]:
    """The separator, each line's cells, the place of the table's start, and if that is a header."""
    scores = {separator: _usual_width(lines, separator)[0] for separator in _SEPARATORS}
    best = max(scores.values())
    fitting = [each for each in _SEPARATORS[:-1] if 2 * scores[each] >= best] or [" "]
    tables = {}
    for separator in fitting:
        quoted = _is_quoted(lines, separator)
        rows = [[cell.strip() for cell in _split(line, separator, quoted)] for line in lines]
        tables[separator] = rows
        for index, cells in enumerate(rows):
            if len(cells) > 1 and is_header(cells, rows):
                return separator, rows, index, True
    rows = tables[fitting[0]]
    return fitting[0], rows, next((i for i, row in enumerate(rows) if _filled(row) > 1), 0), False


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def whole_text(path: PathLike) -> str:
    with open_bytes(path) as file:
        text = file.read().decode("utf-8-sig")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line}: got a NUL character; save the file as UTF-8 text")
    if not text.strip():
        raise InputError("the file is empty")
    return unicodedata.normalize("NFC", text)


def read_cells(path: PathLike, is_header: IsHeader, short_rows: bool = False) -> Cells:
    """Read a table whose header, if it has one, is the first line that `is_header` accepts.

    With `short_rows`, a row may leave out empty cells at its end.
    """
    text = whole_text(path)
    numbered = enumerate(_LINE.finditer(text), 1)
    sample = list(islice((pair for pair in numbered if pair[1][1].strip(_BLANK)), _SAMPLE_LINES))
    if not sample:
        raise InputError("the file has no rows")
    lines = [match[1] for _, match in sample]
    separator, split, start, has_header = _find_start(lines, is_header)
    header, rows = split[start] if has_header else None, split[start + has_header :]
    if not rows:
        raise InputError("the file has a header and no rows")
    for (number, match), cells in zip(sample[:start], split, strict=False):
        if _filled(cells) == _filled(rows[0]) > 1 and has_numbers(cells) == has_numbers(rows[0]):
            raise InputError(
                f"line {number}: this looks like a row, but line {sample[start][0]} like the "
                "header; put a header on the first line"
            )
        report_title(path, number, match[1])
    number, match = sample[start]
    body = text[match.end() if header else match.start() :]
    quoted = _is_quoted(lines, separator)
    width = _usual_width(lines[start + has_header :], separator)[1]
    if header:
        if lines[start].startswith('"') and all(_filled(row) == len(header) + 1 for row in rows):
            header = ["", *header]  # R gives its row names no heading
        header = _fitted(header, width, set(map(len, rows)))
        width = len(header)
    if separator == " " and quoted:
        spaced = (_SPACED_CELL.findall(line) for line in re.split(r"\r\n?|\n", body))
        body, separator = "\n".join(map("\t".join, spaced)), "\t"
    elif separator == " ":
        body, separator = re.sub(r"(?m)^\t|\t(?=\r?$)", "", re.sub(r"[ \t]+", "\t", body)), "\t"
    elif quoted:
        body = (
            body.replace(f'{separator} "', f'{separator}"') if f'"{separator} "' in body else body
        )
    columns, line_numbers = _parse(
        body, separator, quoted, width, number + bool(header), short_rows
    )
    return Cells(header, columns, line_numbers, separator)


def _fitted(header: list[str], width: int, widths: set[int]) -> list[str]:
    """A header as wide as its rows, where only it has a separator at its end."""
    return header[:width] if len(header) not in widths and not any(header[width:]) else header


def _parse(
    body: str, separator: str, quoted: bool, width: int, first_line: int, short_rows: bool
) -> tuple[list[pa.Array], np.ndarray]:
    uneven: list[Any] = []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        is_short = short_rows and row.actual_columns < width
        return "skip" if is_short or not row.text.strip(_BLANK) else "error"

    names = [str(index) for index in range(width)]
    data = body.encode() + b"\n"
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=min(len(data) + 1, 1 << 30)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not uneven:
            raise
        row = uneven[-1]
        raise InputError(
            f"line {first_line + row.number - 1}: got {row.actual_columns} cells in "
            f"{row.text[:60]!r}; expected {width}"
        ) from None
    if short := [row for row in uneven if row.text.strip(_BLANK)]:
        lines = re.split(r"\r\n?|\n", body)
        for row in short:
            lines[row.number - 1] += separator * (width - row.actual_columns)
        return _parse("\n".join(lines), separator, quoted, width, first_line, False)
    line_numbers = np.arange(first_line, first_line + len(table) + len(uneven))
    line_numbers = np.delete(line_numbers, [row.number - 1 for row in uneven])
    columns = [pc.ascii_trim_whitespace(column.combine_chunks()) for column in table.columns]
    filled = sum(pc.binary_length(column).to_numpy() for column in columns) > 0
    if quoted and '"' in body:
        _refuse_run_on_quotes(table.columns, separator, line_numbers)
    elif '""' in body:
        columns = list(map(_without_escapes, columns))
    return [column.filter(filled) for column in columns], line_numbers[filled]


def _without_escapes(column: pa.Array) -> pa.Array:
    """Undo the quoting that a spreadsheet gives to a cell with quotation marks, even with tabs."""
    escaped = pc.match_substring_regex(column, '^"[^"]*(""[^"]*)+"$')
    inner = pc.replace_substring(pc.utf8_slice_codeunits(column, 1, -1), '""', '"')
    return pc.if_else(escaped, inner, column)


def _refuse_run_on_quotes(columns: list[Any], separator: str, line_numbers: np.ndarray) -> None:
    """A quotation mark that stands as a word would swallow the rows up to the next one."""
    for column in columns:
        run_on = pc.match_substring_regex(column, rf"^(?:{separator}[^\n]*)?\r?\n")
        if (row := pc.index(run_on, True).as_py()) >= 0:
            raise InputError(
                f"line {line_numbers[row]}: a quotation mark is not closed; "
                'write it as """" or separate the cells with tabs'
            )
