"""A text file that holds one matrix, with or without row and column headers."""

import csv
import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from graphinv.errors import InputError
from graphinv.io.dialect import BOM, Dialect, is_blank, is_count, is_number, is_value
from graphinv.io.files import PathLike, open_bytes, report_title
from graphinv.io.rows import Layout, label_end, numbers_columns

_SAMPLE_LINES = 8


class Grid(NamedTuple):
    """A matrix, the names of its rows and columns where it has them, and the titles above it."""

    matrix: np.ndarray
    rows: list[bytes] | None
    columns: list[bytes] | None
    titles: list[tuple[int, bytes]]


def is_square(count: int) -> bool:
    return math.isqrt(count) ** 2 == count


def read_grid(path: PathLike, file_count: int = 1) -> np.ndarray:
    """The square matrix in a file. Columns named like the rows are put in the rows' order."""
    grid = parse_grid(path, file_count)
    for number, line in grid.titles:
        report_title(path, number, line.decode(errors="replace"))
    return grid.matrix


def parse_grid(path: PathLike, file_count: int = 1) -> Grid:
    """Parse one of `file_count` files of about the same size."""
    with open_bytes(path) as file:
        data = file.read().removeprefix(BOM)
    if b"\0" in data:
        raise InputError("not UTF-8 text; save it as UTF-8")
    lines = [pair for pair in enumerate(data.splitlines(), 1) if not is_blank(pair[1])]
    if not lines:
        raise InputError("the file is empty")
    last = [line for _, line in lines[-_SAMPLE_LINES:]]
    dialect = Dialect.of(last)
    named = Layout(dialect, label_end(last, dialect))
    start = next((i for i, (_, line) in enumerate(lines) if _holds_data(line, dialect)), None)
    if start is None:
        raise InputError("the file has no rows of numbers")
    above, body = lines[:start], lines[start:]
    rows = [named.split(line)[0] for _, line in body]
    if _is_numeric_header(body, rows[1:], named):
        above, body, rows = lines[: start + 1], body[1:], rows[1:]
    words = sum(bool(row) and not is_value(row) for row in rows)
    columns = header_cells(above[-1][1], named) if above else []
    wide = len(dialect.cells(body[-1][1])) == len(body) + 1
    numbered = wide and (is_count(rows) or columns[-len(rows) :] == rows)
    if 2 * words > len(rows) or numbered or (above and numbers_columns(above[-1][1], named)):
        texts, names = [named.split(line)[1] for _, line in body], rows
    else:
        texts, names = [dialect.trimmed(line) for _, line in body], None
    widths = Counter(len(text.split(dialect.separator)) for text in texts[:3] + texts[-2:])
    width = len(body) if len(body) in widths else widths.most_common(1)[0][0]
    matrix = dialect.parse(texts, [number for number, _ in body], width, len(data) * file_count)
    if width != len(body):
        hint = ", or a word before each line's matrix" if is_square(width) and not names else ""
        raise InputError(
            f"got {len(body):,} rows of {width:,} numbers; expected a square matrix{hint}"
        )
    if len(columns) not in (width, width + 1):
        return Grid(matrix, names, None, above)
    columns = columns[-width:]
    if names and len(set(names)) == width and set(names) == set(columns):
        places = {name: index for index, name in enumerate(columns)}
        matrix = matrix[:, [places[name] for name in names]]
    return Grid(matrix, names, columns, above[:-1])


def counts_columns(lines: list[tuple[int, bytes]], dialect: Dialect) -> bool:
    """Whether the first line is pandas' header 0, 1, 2, ... above numbers that are not whole."""
    if len(lines) < 2 or not lines[0][1].lstrip(b'" ').startswith(b"0"):
        return False
    first, second = (dialect.cells(line) for _, line in lines[:2])
    return len(first) > 3 and is_count(first) and are_fractions(second)


def are_fractions(cells: list[bytes]) -> bool:
    """Whether all are written with a decimal mark, so that whole numbers beside them are names."""
    return not any(cell.lstrip(b"-").isdigit() for cell in cells)


def _holds_data(line: bytes, dialect: Dialect) -> bool:
    """Whether a line ends in numbers. A header such as "ROI 1  ROI 2" has as many words."""
    cells = dialect.cells(line[-1000:])
    ending = sum(map(is_value, cells[-2:])) == min(len(cells), 2)
    return (
        ending
        or 2 * sum(map(is_value, cells)) > len(cells)
        or (is_number(cells[0]) and len(cells) == 2)
    )


def header_cells(line: bytes, named: Layout) -> list[bytes]:
    separator = named.label_end or b" "
    text = named.dialect.trimmed(line).decode(errors="replace")
    cells = next(csv.reader([text], delimiter=separator.decode(), skipinitialspace=True))
    return [cell.strip().encode() for cell in cells]


def _is_numeric_header(body: list[tuple[int, bytes]], rows: list[bytes], named: Layout) -> bool:
    """Whether a line of numbers names the columns: by counting them, or as the rows are named."""
    if len(rows) < 2:
        return False
    line = body[0][1]
    if numbers_columns(line, named) or counts_columns(body, named.dialect):
        return True
    cells = header_cells(line, named)
    corner, names = cells[: -len(rows)], cells[-len(rows) :]
    if len(names) != len(rows) or len(corner) > 1:
        return False
    if corner and is_value(corner[0]):
        return False
    if corner:
        return is_count(names) or sorted(names) == sorted(rows)
    return is_count(names) or names == rows
