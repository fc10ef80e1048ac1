"""The first lines of a table of numbers: titles, a count line, a header, and row labels.

Words above the numbers are titles or a header, and words before them are labels. Numbers are data,
unless the corner of a header says otherwise or they are a numbering.
"""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from statistics import mode
from typing import NamedTuple

from graphinv._support.progress import log
from graphinv.errors import InputError
from graphinv.io.cells import SAMPLE_LINES, Cells, Dialect
from graphinv.io.files import PathLike, composed
from graphinv.io.layouts import matrix_shape
from graphinv.io.names import (
    DESCRIPTION,
    LABEL_TITLES,
    are_made_up,
    is_count,
    is_label_title,
    is_remark,
    key,
    report_title,
)
from graphinv.io.numbers import is_fraction, is_missing, is_number, is_numeric, is_whole

WORDS = "words"
"""The layout of word vectors, whose lines start with a label whatever it looks like."""

Rows = list[list[str]]
_GLANCE = 40  # cells of a row, which may have millions
_COUNTS = re.compile(r"(\d{1,18}) +([1-9]\d{0,17})")


class Frame(NamedTuple):
    """From `first_line` on, a line has a label if `labelled`, `width` numbers and `remarks` texts.

    `corner` and `columns` are the header, and `claimed` is the number of rows in a count line.
    """

    dialect: Dialect
    first_line: int
    width: int
    labelled: bool
    corner: str = ""
    columns: list[str] | None = None
    claimed: int | None = None
    remarks: int = 0


def find_frame(
    path: PathLike, head: Cells, dialect: Dialect, layout: str | None, total: Callable[[], int]
) -> Frame:
    """The frame of a file that begins with `head`. `total` counts all its rows, which is slow."""
    rows, usual = head.sample(_GLANCE), head.width
    start = next((k for k, row in enumerate(rows) if _holds_data(row, head.widths[k], usual)), -1)
    counts = _count_line(rows[start:], layout, lambda: total() - start - 1)
    if start < 0 or (counts and not rows[start + 1 :]):
        advice = "; a list of edges needs --layout edges or arcs" if usual < 4 else ""
        raise InputError(f"the file has no rows of numbers{'' if layout == WORDS else advice}")
    titles = {head.lines[k]: head.row(k) for k in range(start)}
    start += bool(counts)
    width = min(mode(head.widths[start : len(rows)].tolist()), int(head[start:].filled.max()))

    # A row of units or of groups may stand beside the header, which has more distinct names.
    fitting = [row for row in reversed(titles.values()) if _fits_above(row, width) and not counts]
    header = max(fitting, key=lambda row: len(set(row)), default=[])
    for line, title in titles.items():
        if title is not header and not " ".join(title).startswith(f"# {DESCRIPTION} {{"):
            report_title(path, line, title)
    if counts:
        labelled = layout == WORDS or counts[1] != width or _start_with_words(rows[start:])
        return Frame(dialect, head.lines[start], counts[1], labelled, claimed=counts[0])

    def shape() -> tuple[int, int]:
        return total() - start, width

    def is_numbering(axis: int) -> bool:
        return _is_numbering(rows[start:], axis, shape, layout)

    if not header and rows[start + 1 :]:
        first = head.row(start)
        if len(first) == head.filled[start + 1] - 1 and _are_ids(first):
            first.insert(0, "")  # R leaves the corner out.
        if _says_header(first, rows[start + 1 :], dialect) or is_numbering(0):
            header, start, width = first, start + 1, len(first)
    labelled = layout == WORDS or _has_labels(rows[start:], header, width, dialect, shape)
    ends_in_labels = bool(header) and key(header[-1]) in LABEL_TITLES
    labelled = labelled or (not ends_in_labels and is_numbering(1))
    if not (width := width - labelled):
        raise InputError(f"line {head.lines[start]}: expected a label, then numbers")
    frame = Frame(dialect, head.lines[start], width, labelled)
    is_named = len(header) >= width and all(header[-width:])
    return _with_header(path, frame, composed(header), head[start:]) if is_named else frame


def _with_header(path: PathLike, frame: Frame, header: list[str], body: Cells) -> Frame:
    """The frame with names on its columns. The last ones may hold remarks."""

    def is_text(column: int) -> bool:
        filled = list(filter(None, body[:SAMPLE_LINES].column(column).to_pylist()))
        return len(body) > 1 and any(filled) and all(map(_is_word, filled))

    columns = header[-frame.width :]
    corner, last = header[0] if len(header) > frame.width else "", frame.width - 1
    if last and not frame.labelled and is_label_title(columns[last]) and is_text(last):
        # The other columns may have been moved too, and their order is what they mean.
        raise InputError(
            f"the labels are in the last column, {columns[last]!r}; "
            "put them first, and then the numbers in their order"
        )
    may_have_remarks = frame.labelled and frame.dialect != Dialect(" ")
    while may_have_remarks and columns[1:] and is_text(len(columns)):
        log.warning(f"{path}: passed over the text under {columns.pop()!r}")
    remarks = frame.width - len(columns)
    return frame._replace(width=len(columns), corner=corner, columns=columns, remarks=remarks)


def _holds_data(row: list[str], width: int, usual: int) -> bool:
    """Whether a line is a row, sound or not, and so no title and no header of words."""
    numbers, words = len(list(filter(is_numeric, row))), sum(map(_is_word, row[1:]))
    if width == usual or numbers == len(row):
        return numbers >= max(words, 1) or bool(row[0] and row[1:] and not words)
    return bool(_COUNTS.fullmatch(row[0])) or (numbers > words + 1 and not is_remark(row))


def _count_line(rows: Rows, layout: str | None, below: Callable[[], int]) -> tuple[int, int] | None:
    """The numbers of rows and of columns, if the first row is word2vec's count line."""
    if not (match := _COUNTS.fullmatch(" ".join(rows[0]))):
        return None
    if _start_with(rows[0], rows[1:]) and all(len(row) == 3 for row in rows[1:]):
        return None  # R's header above a 2 x 2 matrix
    n, width = int(match[1]), int(match[2])
    alike = sum(len(row) <= 2 and bool(is_number(row[0] or "0")) for row in rows)
    if 2 * alike <= len(rows):
        return n, width
    # Above lines of two numbers it is one of them, unless it counts them and they are labelled.
    may_count = layout == WORDS or (layout in (None, "lines") and n > 1)
    return (n, width) if may_count and (n, width) == (below(), 1) else None


def _fits_above(row: list[str], width: int) -> bool:
    """Whether a line of words has a name for each column, with or without a corner."""
    return len(row) in (width, width - 1) and all(row[1:]) and not is_remark(row)


def _says_header(first: list[str], below: Rows, dialect: Dialect) -> bool:
    """Whether a row of numbers has the corner of a header: an empty cell, or a word."""
    corner, *names = first
    if is_numeric(corner):
        return False
    if corner == "".join(below[0][1:2]):  # The whole diagonal may be like it.
        return is_count(names) or (_are_ids(names) and _are_fractions([r[1:] for r in below]))
    are_on_both_sides = _start_with(names, below) and len(below) >= min(len(names), _GLANCE)
    if are_on_both_sides or not corner:
        return are_on_both_sides or _start_with_words(below) or are_made_up(names)
    is_titled = is_label_title(corner) and " " not in (dialect.separator, dialect.inner)
    if is_titled and len(names) > 2:
        return is_count(names)
    return _is_automatic(names) and _are_fractions(below)


def _has_labels(
    rows: Rows,
    header: list[str],
    width: int,
    dialect: Dialect,
    shape: Callable[[], tuple[int, int]],
) -> bool:
    """Whether the first cells are words, or the header's corner makes labels of them."""
    firsts = [row[0] for row in rows]
    if dialect.inner or _start_with_words(rows) or _start_with(header, rows):
        return True
    if header and len(header) < width:  # Between spaces, a title may have so many words.
        return len(header) > 1 and _are_ids(firsts) and dialect != Dialect(" ")
    if header:  # A corner such as "word" may be a node like any other.
        return not header[0] or (is_label_title(header[0]) and _are_ids(firsts))
    # Stored ensembles have no count line if their second label is no number.
    second = firsts[:2][-1]
    if not second or is_numeric(second) or not matrix_shape("lines", 1, width - 1):
        return False
    could_be_names = len(set(firsts)) == len(firsts) and not _are_fractions([firsts])
    return _is_word(second) or (could_be_names and shape() != (width, width))


def _is_numbering(
    rows: Rows, axis: int, shape: Callable[[], tuple[int, int]], layout: str | None
) -> bool:
    """Whether the first row (axis 0) or column (axis 1) numbers the others, and is no data.

    Distinct whole numbers may do so if they count, or stand beside fractions. They do if the table
    fits its layout only without them, or if both signs agree. Other doubts are refused.
    """
    names, *others = zip(*rows, strict=False) if axis else rows
    if layout == WORDS or not _are_ids(names):
        return False
    runs_on = any(is_count([*names, line[0]]) for line in others[:1])  # as 1 2 3 above 4 5 6 does
    counts = is_count(names) and not runs_on
    stand_out = _are_fractions(others[:5])
    rise = len(names) > 9 and not runs_on and list(names) == sorted(names, key=int)
    is_matrix = layout in (None, "matrix")
    if is_matrix and not (counts or stand_out or rise):
        return False

    def fits(count: int, width: int) -> bool:
        return count == width if is_matrix else bool(matrix_shape(layout or "", count, width))

    count, width = shape()
    fits_only_without = fits(count - 1 + axis, width - axis) and not fits(count, width)
    if fits_only_without and (not is_matrix or (len(names) > 2 and (counts or stand_out))):
        return True
    if counts and stand_out and count != width:
        return True
    # Above a single column, pandas writes 0.
    is_automatic = (counts and _is_automatic(names)) or (names == ["0"] and stand_out)
    is_odd_one_out = (stand_out and len(names) > 3) or (rise and fits_only_without)
    if is_odd_one_out or (is_automatic and count != width):
        advice = ". A graph needs --layout edges, and a matrix on each line --layout lines"
        raise InputError(
            f"the whole numbers in the first {('row', 'column')[axis]} could be names or data; "
            f"write the first as {names[0]}.0 if they are data, or else make them words"
            + (advice if axis and not layout else "")
        )
    return False


def _is_automatic(names: Sequence[str]) -> bool:
    """Whether these count as programs do. People type 1 2 3 4 as data."""
    return is_count(names) and len(names) > (2 if names[0] == "0" else 9)


def _is_word(cell: str) -> bool:
    return not (is_numeric(cell) or is_missing(cell))


def _are_ids(cells: Sequence[str]) -> bool:
    return all(map(is_whole, cells)) and len(set(cells)) == len(cells)


def _are_fractions(rows: Sequence[Sequence[str]]) -> bool:
    """Whether most of the numbers other than 0 are."""
    cells = [cell for cell in chain(*rows) if cell != "0" and is_numeric(cell)]
    return 2 * sum(map(bool, map(is_fraction, cells))) > len(cells)


def _start_with_words(rows: Rows) -> bool:
    """Whether half of the first cells are words. The others may be "1990" or "nan"."""
    if all(cell.lower() in ("true", "false", "") for row in rows for cell in row[:2]):
        return False
    words = [bool(row[0]) and not (is_number(row[0]) or is_fraction(row[0])) for row in rows]
    words[0] &= len(rows) == 1 or not is_missing(rows[0][0])  # a diagonal that was left out
    return 2 * sum(words) >= len(words)


def _start_with(names: list[str], rows: Rows) -> bool:
    """Whether the rows begin with these names of the columns."""
    firsts = {row[0] for row in rows}
    return len(firsts) == len(rows) > 1 and firsts <= set(names)
