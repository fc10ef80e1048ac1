"""The first lines of a text file of numbers: titles, a count line, a header, and row labels."""

import re
from collections.abc import Callable
from itertools import chain, takewhile
from typing import NamedTuple

from graphinv._support.progress import log
from graphinv.errors import InputError
from graphinv.io.cells import SAMPLE_LINES, Cells, Dialect, commonest
from graphinv.io.files import PathLike, composed, report_title
from graphinv.io.layouts import matrix_shape
from graphinv.io.names import DESCRIPTION, LABEL_TITLES, is_count, is_label_title, key
from graphinv.io.numbers import is_flag, is_fraction, is_missing, is_number, is_numeric, is_whole

WORDS = "words"
"""The layout of word vectors, whose lines start with a label whatever it looks like."""

Rows = list[list[str]]

_GLANCE = 40  # cells of a row, which may have millions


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
    head, usual = head[:SAMPLE_LINES], head.usual_width
    rows = [head.row(index, _GLANCE) for index in range(len(head))]
    counts, start = None, 0
    for start, row in enumerate(rows):
        counts = _counts(rows, start, usual, layout, total)
        if counts or _holds_data(row, head.widths[start], usual):
            break
    else:
        start = len(rows)
    above, start = [head.row(index) for index in range(start)], start + bool(counts)
    if start == len(rows):
        advice = "; a list of edges needs --layout edges or arcs" * (usual < 4 and layout != WORDS)
        raise InputError(f"the file has no rows of numbers{advice}")

    width = _width(head[start:], rows[start:], dialect)
    # A row of units or of groups may stand beside the header, which has more distinct names.
    headers = [line for line in reversed(above) if _could_be_header(line, width) and not counts]
    header = max(headers, key=lambda line: len(set(line)), default=[])
    for line, title in zip(head.lines, above, strict=False):
        if title is not header and not " ".join(title).startswith(f"# {DESCRIPTION} {{"):
            report_title(path, line, " ".join(title))
    if counts:
        labelled = layout == WORDS or counts[1] != width or _start_with_words(rows[start:])
        return Frame(dialect, head.lines[start], counts[1], labelled, claimed=counts[0])
    if _is_header(head[start:], rows[start:], dialect, lambda: total() - start) or (
        not (header or layout == WORDS)
        and _are_names(rows[start:], lambda: total() - start - width, f"line {head.lines[start]}")
    ):
        header, start = head.row(start), start + 1
        width = _width(head[start:], rows[start:], dialect)
    labelled = layout == WORDS or bool(dialect.inner)
    labelled = labelled or _has_labels(rows[start:], header, width, layout, lambda: total() - start)
    if not (width := width - labelled):
        raise head.fault(start, "expected a label, then numbers")
    if len(header) < width or not all(header[-width:]):
        return Frame(dialect, head.lines[start], width, labelled)
    corner, columns = header[0] * (len(header) > width), composed(header[-width:])
    has_remarks = labelled and len(rows) > start + 1 and dialect != Dialect(" ")
    while has_remarks and columns[1:] and _is_text(head[start:].column(len(columns)).to_pylist()):
        log.warning(f"{path}: passed over the text under {columns.pop()!r}")
    remarks = width - len(columns)
    return Frame(dialect, head.lines[start], len(columns), labelled, corner, columns, None, remarks)


def _counts(
    rows: Rows, at: int, usual: int, layout: str | None, total: Callable[[], int]
) -> tuple[int, int] | None:
    """The numbers of rows and of columns, if the row `at` is word2vec's count line."""
    if not (match := re.fullmatch(r"(\d{1,18}) +([1-9]\d{0,17})", " ".join(rows[at]))):
        return None
    n, width, rows = int(match[1]), int(match[2]), rows[at:]
    alike = sum(len(row) <= 2 and bool(is_number(row[0] or "0")) for row in rows)
    # Above lines of two numbers it is one of them, unless it counts them and they are labelled.
    if usual <= 3 and 2 * alike > len(rows):
        may_count = layout == WORDS or (layout in (None, "lines") and n > 1)
        return (n, width) if may_count and (n, width) == (total() - at - 1, 1) else None
    return n, width


def _holds_data(cells: list[str], width: int, usual: int) -> bool:
    """Whether a line is a row, sound or not, and so no title and no header of words."""
    numeric, words = list(map(is_numeric, cells)), sum(map(_is_word, cells[1:]))
    if width == usual or all(numeric):
        return sum(numeric) >= max(words, 1) or bool(cells[0] and cells[1:] and not words)
    ends_well = width > usual and all(numeric[-max(usual - 1, 1) :])
    return not cells[0].startswith(("#", "%")) and (sum(numeric) > words + 1 or ends_well)


def _width(cells: Cells, rows: Rows, dialect: Dialect) -> int:
    """The usual number of cells: a label is one, and those never filled are none."""
    widths = cells.widths
    if dialect == Dialect(" ") and _start_with_words(rows):
        widths = widths - [label_length(row) - 1 for row in rows]
    return min(commonest(widths), int(cells.filled.max()))


def _could_be_header(cells: list[str], width: int) -> bool:
    return len(cells) in (width, width - 1) and all(cells[1:]) and cells[0][:1] not in ("#", "%")


def _is_header(cells: Cells, rows: Rows, dialect: Dialect, count: Callable[[], int]) -> bool:
    """Whether the first row, which holds numbers, has the corner of a header or leaves it out."""
    if len(rows) < 2:
        return False
    (corner, *names), below = cells.row(0), rows[1:]
    if is_numeric(corner):
        is_short = cells.filled[0] == cells.filled[1] - 1
        names = [corner, *names]
        return is_short and (_repeats(names, below) or (corner == "0" and is_count(names)))
    if not corner and _start_with_words(below):
        return True
    if corner == "".join(below[0][1:2]):  # perhaps a diagonal that was left empty
        return is_count(names) or (_are_ids(names) and any(map(is_fraction, chain(*below))))
    is_titled = is_label_title(corner) and " " not in (dialect.separator, dialect.inner)
    is_numbered = is_count(names) and len(names) > 2 if corner else _are_ids(names)
    return (is_titled and is_numbered) or (_repeats(names, below) and len(names) + 1 == count())


def _has_labels(
    rows: Rows, header: list[str], width: int, layout: str | None, count: Callable[[], int]
) -> bool:
    """Whether the first cells of the rows are labels and not numbers."""
    firsts = [row[0] for row in rows]
    if _start_with_words(rows) or _repeats(header, rows):
        return True
    if header and len(header) < width:  # as R and pandas leave the corner out
        return is_count(firsts) and len(header) > 1 and len(firsts) >= min(len(header), 3)
    if header and is_label_title(header[0]):  # though "word" may be a node like any other
        return key(header[0]) not in LABEL_TITLES[2:] or _are_ids(firsts)
    if layout in (None, "lines", "upper", "lower") and width > 1:
        fits, fits_bare = (matrix_shape(layout or "lines", 1, each) for each in (width - 1, width))
        # `save` used to write a count line only where the second label was a number.
        second, are_distinct = firsts[:2][-1], len(set(firsts)) == len(firsts)
        few_fractions = 2 * sum(map(bool, map(is_fraction, firsts))) < len(firsts)
        if fits and second and not (is_number(second) or is_flag(second)):
            return _is_word(second) or (are_distinct and few_fractions and count() != width)
        if layout:
            return bool(fits) and not fits_bare and _are_ids(firsts)
    columns = [list(column) for column in zip(*rows, strict=False)]
    return _are_names(columns, lambda: width - count(), "the first column")


def _are_names(lines: Rows, surplus: Callable[[], int], place: str) -> bool:
    """Whether distinct whole numbers in the first of these rows, or columns, name the others.

    They may if they count, or if the others are fractions. They do if they leave a square, or if
    they count from 0 beside fractions, as pandas writes. `surplus` is the lines beyond a square.
    """
    if len(lines) < 3 or not _are_ids(names := lines[0]):
        return False
    others = list(chain(*lines[1:6]))
    stand_out = 3 * sum(not is_whole(cell) for cell in others) >= 2 * len(others)
    count = is_count(names) and not is_count([*names, lines[1][0]])  # not 1 2 3 above 4 5 6
    by_pandas = names[0] == "0" and (count or len(names) == 1) and (stand_out or len(names) > 2)
    if not (by_pandas or (stand_out and (count or len(names) > 2)) or (count and len(names) > 3)):
        return False
    if len(names) > 1 and (surplus() == 1 or (surplus() and by_pandas and stand_out)):
        if not count:
            log.warning(f"Took the whole numbers in {place} for names")
        return True
    if (stand_out and len(names) > 3) or (surplus() and by_pandas):
        raise InputError(
            f"the whole numbers in {place} could be names or data; write the first as "
            f"{names[0]}.0 if they are data, or else remove them or make them words"
            + "; a matrix on each line needs --layout lines"
            * ("column" in place)
        )
    return False


def _is_word(cell: str) -> bool:
    return not (is_numeric(cell) or is_missing(cell))


def _is_text(column: list[str]) -> bool:
    return any(column) and all(_is_word(cell) for cell in column if cell)


def label_length(row: list[str]) -> int:
    """Between spaces, a label runs on until a value comes."""
    words = list(takewhile(lambda cell: not is_numeric(cell), row[1:_GLANCE]))
    return 1 if words and is_missing(words[-1]) else 1 + len(words)


def _start_with_words(rows: Rows) -> bool:
    """Whether half of the first cells are words. The others may be "1990" or "nan"."""
    if all(is_flag(cell) or not cell for row in rows for cell in row[:2]):
        return False
    words = [bool(row[0]) and not (is_number(row[0]) or is_fraction(row[0])) for row in rows]
    words[0] &= len(rows) == 1 or not is_missing(rows[0][0])  # a diagonal that was left out
    return 2 * sum(words) >= len(words)


def _are_ids(cells: list[str]) -> bool:
    return all(map(is_whole, cells)) and len(set(cells)) == len(cells)


def _repeats(header: list[str], rows: Rows) -> bool:
    """Whether the rows begin with the names of the columns."""
    firsts = {row[0] for row in rows}
    return len(firsts) == len(rows) > 1 and firsts <= set(header)
