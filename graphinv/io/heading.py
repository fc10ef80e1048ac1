"""The first lines of a text file of numbers: titles, a count line, a header, and row labels."""

import json
import re
from collections.abc import Callable
from itertools import chain, takewhile
from typing import Any, NamedTuple

from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.errors import InputError
from graphinv.io.cells import SAMPLE_LINES, Cells, Dialect, commonest
from graphinv.io.files import PathLike, composed, report_title
from graphinv.io.layouts import matrix_shape
from graphinv.io.names import DESCRIPTION, LABEL_TITLES, is_count, is_label_title, key
from graphinv.io.numbers import is_flag, is_fraction, is_missing, is_number, is_whole

WORDS = "words"
"""The layout of word vectors, whose lines start with a label whatever it looks like."""

Count = Callable[[], int]

_GLANCE = 40  # cells of a row, which may have millions


class Frame(NamedTuple):
    """From `first_line` on, a line has a label if `labelled`, `width` numbers and `remarks` texts.

    `corner` and `columns` are the header, and `claimed` is the number of rows in a count line.
    `description` is what `save` wrote above that. If `spaced`, a title can look like a header.
    """

    first_line: int
    width: int
    labelled: bool
    remarks: int
    corner: str
    columns: list[str] | None
    claimed: int | None
    spaced: bool
    description: dict[str, Any]


class Heading:
    """Reads the first rows of a file from the top. `next` is the first that is not yet read."""

    def __init__(
        self, path: PathLike, cells: Cells, dialect: Dialect, layout: str | None, row_count: Count
    ) -> None:
        self.path, self.dialect, self.layout, self.row_count = path, dialect, layout, row_count
        self.cells, self.next = cells[:SAMPLE_LINES], 0
        self.all_rows = [self.cells.row(index, _GLANCE) for index in range(len(self.cells))]

    @property
    def rows(self) -> list[list[str]]:
        return self.all_rows[self.next :]

    def rows_left(self) -> int:
        return self.row_count() - self.next

    def frame(self, text: str) -> Frame:
        described = re.match(rf"# {DESCRIPTION} (\{{.*\}})", text)
        self.layout = WORDS if described else self.layout
        labelled = self.layout == WORDS
        self.next = top = int(bool(described))
        while self.rows and not (self._counts() or self._holds_data()):
            self.next += 1
        above, counts = range(top, self.next), self.rows and self._counts()
        self.next += bool(counts)
        if not self.rows:
            is_narrow = self.cells.usual_width < 4 and not labelled
            advice = "; a list of edges needs --layout edges or arcs" * is_narrow
            raise InputError(f"the file has no rows of numbers{advice}")

        width, lines = self._width(), [self.cells.row(index) for index in reversed(above)]
        # A row of units or of groups may stand beside the header, which has more distinct names.
        headers = [line for line in lines if _could_be_header(line, width) and not counts]
        header = max(headers, key=lambda line: len(set(line)), default=[])
        if counts:
            labelled = labelled or counts[1] != width or _start_with_words(self.rows)
        elif self._names_columns(needs_corner=labelled or bool(header)):
            header = self.cells.row(self.next)
            self.next += 1
            width = self._width()
        labelled = labelled or (not counts and self._has_labels(header, width))
        width = counts[1] if counts else width - labelled
        if not width:
            raise self.cells.fault(self.next, "expected a label, then numbers")
        if len(header) < width or not all(header[-width:]):
            header = []
        for index in above:
            if (title := self.cells.row(index)) != header:
                report_title(self.path, self.cells.lines[index], " ".join(title))
        remarks = self._remarks(width + 1) if labelled and header else 0
        if remarks:
            log.warning(f"{self.path}: passed over the text under {listing(header[-remarks:])}")
            header, width = header[:-remarks], width - remarks
        return Frame(
            int(self.cells.lines[self.next]),
            width,
            labelled,
            remarks,
            header[0] if len(header) > width else "",
            composed(header[-width:]) or None,
            counts[0] if counts else None,
            self.dialect == Dialect(" "),
            json.loads(described[1]) if described else {},
        )

    def _remarks(self, width: int) -> int:
        """How many of the last columns hold only words, such as a subject's group."""
        body, columns = self.cells[self.next :], range(width - 1, 1, -1)
        filled = (filter(None, body.column(at).to_pylist()) for at in columns)
        texts = takewhile(lambda column: {*map(_is_word, column)} == {True}, filled)
        return len(list(texts)) if len(body) > 1 and self.dialect != Dialect(" ") else 0

    def _counts(self) -> tuple[int, int] | None:
        """The numbers of rows and of columns, if the next line is word2vec's count line."""
        if not (match := re.fullmatch(r"(\d{1,18}) +([1-9]\d{0,17})", " ".join(self.rows[0]))):
            return None
        counts = int(match[1]), int(match[2])
        alike = sum(len(row) <= 2 and bool(is_number(row[0] or "0")) for row in self.rows)
        is_like_the_rest = self.cells.usual_width <= 3 and 2 * alike > len(self.rows)
        # Above lines of two numbers it is one of them, unless it counts them and they are labelled.
        may_count = self.layout == WORDS or (self.layout in (None, "lines") and counts[0] > 1)
        if is_like_the_rest and not (may_count and counts == (self.rows_left() - 1, 1)):
            return None
        return counts

    def _holds_data(self) -> bool:
        """Whether the next line is a row, sound or not, and so no title and no header of words."""
        cells, width, usual = self.rows[0], self.cells.widths[self.next], self.cells.usual_width
        numeric = list(map(is_numeric, cells))
        words = sum(map(_is_word, cells[1:]))
        if width == usual or all(numeric):
            return sum(numeric) >= max(words, 1) or bool(cells[0] and cells[1:] and not words)
        ends_well = width > usual and all(numeric[-max(usual - 1, 1) :])
        return not cells[0].startswith(("#", "%")) and (sum(numeric) > words + 1 or ends_well)

    def _width(self) -> int:
        """The usual number of cells: a label is one, and those never filled are none."""
        widths = self.cells.widths[self.next :]
        if self.dialect == Dialect(" ") and _start_with_words(self.rows):
            widths = widths - [label_length(row) - 1 for row in self.rows]
        return min(commonest(widths), int(self.cells.filled.max()))

    def _names_columns(self, needs_corner: bool) -> bool:
        """Whether the next line is a header although it holds numbers."""
        if len(self.rows) < 2:
            return False
        top, below, dialect = self.cells.row(self.next), self.rows[1:], self.dialect
        firsts = [row[0] for row in below]
        if not top[0] and _start_with_words(below):
            return True
        if not is_numeric(top[0]) and top[0] == "".join(below[0][1:2]):  # an empty diagonal?
            return is_count(top[1:]) or (_are_ids(top[1:]) and any(map(is_fraction, chain(*below))))
        if not is_numeric(top[0]):
            has_corner = is_label_title(top[0]) and " " not in (dialect.separator, dialect.inner)
            is_square = _repeats(top[1:], firsts) and len(top) == self.rows_left()
            is_numbered = is_count(top[1:]) and len(top) > 3 if top[0] else _are_ids(top[1:])
            return is_square or (has_corner and is_numbered)
        if len(top) == self.cells.filled[self.next + 1] - 1:  # the corner is left out
            return _repeats(top, firsts) or (top[0] == "0" and is_count(top))
        place = f"line {self.cells.lines[self.next]}"
        return not needs_corner and _are_names(
            self.rows, lambda: self.rows_left() - len(top), place
        )

    def _has_labels(self, header: list[str], width: int) -> bool:
        """Whether the first cells of the rows are labels and not numbers."""
        firsts = [row[0] for row in self.rows]
        if self.dialect.inner or _start_with_words(self.rows) or _repeats(header, firsts):
            return True
        if header and len(header) < width:  # as R and pandas leave the corner out
            return is_count(firsts) and len(header) > 1 and len(firsts) >= min(len(header), 3)
        if header and is_label_title(header[0]):  # though "word" may be a node like any other
            return key(header[0]) not in LABEL_TITLES[2:] or _are_ids(firsts)
        if self.layout in ("lines", "upper", "lower"):
            fits = [matrix_shape(self.layout, 1, each) for each in (width, max(width - 1, 1))]
            return not fits[0] and bool(fits[1]) and _are_ids(firsts)
        columns = [list(column) for column in zip(*self.rows, strict=False)]
        return _are_names(columns, lambda: width - self.rows_left(), "the first column")


def is_numeric(cell: str) -> bool:
    return bool(is_number(cell) or is_fraction(cell) or is_flag(cell))


def _is_word(cell: str) -> bool:
    return not (is_numeric(cell) or is_missing(cell))


def label_length(row: list[str]) -> int:
    """Between spaces, a label runs on until a value comes."""
    words = list(takewhile(lambda cell: not is_numeric(cell), row[1:_GLANCE]))
    return 1 if words and is_missing(words[-1]) else 1 + len(words)


def _could_be_header(cells: list[str], width: int) -> bool:
    return len(cells) in (width, width - 1) and all(cells[1:]) and cells[0][:1] not in ("#", "%")


def _start_with_words(rows: list[list[str]]) -> bool:
    """Whether the first cells are words. Some may be "1990" or "nan", but one is no stray."""
    firsts = [row[0] for row in rows]
    if all(is_flag(cell) or not cell for row in rows for cell in row[:2]):
        return False
    words = [bool(cell) and not (is_number(cell) or is_fraction(cell)) for cell in firsts]
    words[0] &= len(rows) == 1 or not is_missing(firsts[0])  # a diagonal that was left out
    has_few_fractions = 2 * sum(map(bool, map(is_fraction, firsts))) < len(firsts)
    is_second_a_word = any(words[1:2]) and not is_missing(firsts[1])  # as in 1990, eat, 1991
    return 2 * sum(words) >= len(words) or (is_second_a_word and has_few_fractions)


def _are_ids(cells: list[str]) -> bool:
    return all(map(is_whole, cells)) and len(set(cells)) == len(cells)


def _repeats(header: list[str], firsts: list[str]) -> bool:
    """Whether the rows begin with the names of the columns."""
    return len(set(firsts)) == len(firsts) > 1 and set(firsts) <= set(header)


def _are_names(lines: list[list[str]], surplus: Count, place: str) -> bool:
    """Whether the first of these rows, or columns, names the others, where no corner says so.

    Only distinct whole numbers can, and only if they differ in kind from the rest: those are
    fractions, or these count. `surplus` gives how many more lines there are than a square has.
    """
    if len(lines) < 3 or not _are_ids(names := lines[0]):
        return False
    others = list(chain(*lines[1:6]))
    stand_out = 3 * sum(not is_whole(cell) for cell in others) >= 2 * len(others)
    count = (is_count(names) or names == ["0"]) and (
        stand_out or not is_count([*names, lines[1][0]])
    )
    by_pandas = count and names[0] == "0" and (stand_out or len(names) > 2)
    if not (by_pandas or (stand_out and len(names) > 2) or (count and len(names) > 3)):
        return False
    if len(names) > 1 and (surplus() == 1 or (surplus() and by_pandas and stand_out)):
        if not by_pandas:
            log.warning(f"Took the whole numbers in {place} for names")
        return True
    if (stand_out and len(names) > 3) or (surplus() and by_pandas):
        raise InputError(
            f"the whole numbers in {place} could be names or data; write the first as "
            f"{names[0]}.0 if they are data, or else remove them or make them words"
            + ("; a matrix on each line needs --layout lines" if "column" in place else "")
        )
    return False
