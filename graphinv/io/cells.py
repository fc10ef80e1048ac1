"""The one tokenizer: from delimited text to rows of cells. An empty cell stays a cell."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphinv.errors import InputError
from graphinv.io.names import quoted
from graphinv.io.numbers import NUMBER, is_number, matching

BLOCK_CHARACTERS = 1 << 20
SAMPLE_LINES = 60
_CUT = 2000  # of a line in the sample, which may have megabytes

_QUOTED = re.compile(r'(?<![^\t;,| ])"[^"]*"(?![^\t;,| ])')
_SPACED_NUMBERS = re.compile(rf"(?:^|\s)(?:{NUMBER})\s+(?:{NUMBER})(?:\s|$)", re.I)
_COMMA_NUMBERS = re.compile(r"(?![-+]?\d{1,3}(,\d{3})+(\.\d*)?$)[-+.\deE]+(, ?[-+.\deE]*)+")
_FENCE = r"```\w*"  # around a table that was copied from a page
_UNSPLIT = re.compile(r"[\t;|] *[-+.]*[0-9]")
_WORD_AND_NUMBER = re.compile(r"(\S+) +-?\d*\.\d+(?:[eE][-+]?\d+)?")


class Dialect(NamedTuple):
    """How cells are separated, with " " for any run of spaces and tabs.

    `quoting` says that cells are quoted as in CSV. Without it quotation marks are text, but for
    those that a spreadsheet puts around a cell between tabs. `strays` allows for marks that open
    no quoted cell. `inner` separates the numbers of lines such as ``eat<tab>1 2 3``.
    """

    separator: str
    quoting: bool = False
    strays: bool = True
    inner: str = ""


class Block(NamedTuple):
    """Whole lines of a file, with the number of the first and its `position` for ``seek``."""

    text: str
    line: int = 1
    position: int = 0


@dataclass(frozen=True)
class Cells:
    """Trimmed cells. Row k has `widths[k]` of `flat` from `starts[k]`, and was on `lines[k]`.

    `filled` is its width without the empty cells at its end. Rows of nothing else are left out.
    """

    flat: pa.Array
    starts: np.ndarray
    widths: np.ndarray
    filled: np.ndarray
    lines: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | np.ndarray) -> "Cells":
        parts = self.starts, self.widths, self.filled, self.lines
        return Cells(self.flat, *(part[rows] for part in parts))

    def row(self, index: int, most: int | None = None) -> list[str]:
        """The cells of a row, up to the last that is filled."""
        return self.flat[self.starts[index] :][: self.filled[index]][:most].to_pylist()

    def sample(self, most: int | None = None) -> list[list[str]]:
        """The first rows."""
        return [self.row(index, most) for index in range(min(len(self), SAMPLE_LINES))]

    def column(self, index: int) -> pa.Array:
        """The cells of a column, with empty ones for rows that end before it."""
        places = pa.array(self.starts + index, mask=self.widths <= index)
        return self.flat.take(places).fill_null("")

    @property
    def width(self) -> int:
        """The commonest width of the later rows, less the columns that nothing fills."""
        widths = self.widths[:SAMPLE_LINES]
        later = sorted(widths[len(widths) // 2 :].tolist(), reverse=True)
        return min(mode(later), int(self.filled.max()))


def blocks(file: IO[str], line: int = 1) -> Iterator[Block]:
    """The rest of a file, which begins at this line. An empty file has one block."""
    while True:
        position = file.tell() if file.seekable() else 0
        text = file.read(BLOCK_CHARACTERS)
        if not text and line > 1:
            return
        text += "".join(file.readline() for _ in range(3))  # data, below a long header
        is_in_quotes, most = text.count('"') % 2, len(text) + BLOCK_CHARACTERS // 8
        while is_in_quotes and len(text) < most and (more := file.readline()):
            is_in_quotes ^= more.count('"') % 2
            text += more
        if "\0" in text:
            raise InputError("got a NUL character; expected text, saved as UTF-8")
        yield Block(text, line, position)
        line += text.count("\n") or text.count("\r") or 1


def find_dialect(text: str) -> Dialect:
    """The first of tab, semicolon, bar, comma and space that splits the later lines cleanly.

    Of the middle three, the one that gives the most lines the same width is tried first. A split
    is not clean if it leaves several numbers in a cell, as commas do in ``1,5 2,5``.
    """
    stream = io.StringIO(text, newline=None)
    filled = (line[:_CUT].rstrip("\n \t") for line in stream if line.strip(" \t\n,;`"))
    if not (sample := list(islice(filled, SAMPLE_LINES))):
        raise InputError("the file is empty")
    lines = [_QUOTED.sub("q", line) if '"' in line else line for line in sample]
    later = lines[len(lines) // 2 :][-6:]
    if _is_one_column_of_decimal_commas(lines[1:] or lines):
        return Dialect(";")

    def evenness(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    # Under the count line "n 1", a word such as "a,b" and its one number would look like CSV.
    has_one_number = any(re.fullmatch(r"\d+ 1", line) for line in lines[:2]) and " " in lines[-1]
    for separator in ["\t", *sorted("" if has_one_number else ";|,", key=evenness, reverse=True)]:
        rows = [line.split(separator, 4)[:4] for line in later if separator in line]
        lumps = sum(map(_has_lump, rows))
        if 2 * len(rows) >= len(later) and (separator == "\t" or 2 * lumps <= len(rows)):
            inner = _inner_separator(separator, rows, lines)
            return Dialect("\t", inner=inner) if inner else Dialect(separator, separator in ",;")
    # R quotes every label, but among word vectors a quotation mark is part of a word.
    last = sample[len(sample) // 2 - (len(sample) == 2) :]
    return Dialect(" ", all(re.match(r'"[^"]+"( |$)', line) for line in last))


def _has_lump(row: list[str]) -> bool:
    return any(map(_UNSPLIT.search, row)) or any(map(_SPACED_NUMBERS.search, row[1:]))


def _is_one_column_of_decimal_commas(lines: list[str]) -> bool:
    """Whether each line is like 1,5, and one, like -0,5 or 1,05, is not two whole numbers."""
    is_alike = all(re.fullmatch(r"-?(0|[1-9]\d*)(,\d+)?", line) for line in lines)
    return is_alike and any(re.search(r"^-0,|,0\d", line) for line in lines)


def _inner_separator(separator: str, rows: list[list[str]], lines: list[str]) -> str:
    """What separates the numbers, if something else ends the label before them."""
    if separator == "\t" and all(len(row) == 2 and not is_number(row[1].strip()) for row in rows):
        runs = {",": _COMMA_NUMBERS.fullmatch, " ": _SPACED_NUMBERS.match}
        return next((each for each, run in runs.items() if all(run(r[1]) for r in rows)), "")
    # "eat 0.5,0.25" has a label, then numbers. In "dose 0.5,0.25" the first word repeats.
    is_spaced = separator == "," and all(_WORD_AND_NUMBER.fullmatch(row[0]) for row in rows)
    return "," if is_spaced and len({line.split()[0] for line in lines}) == len(lines) else ""


def split(block: Block, dialect: Dialect) -> Cells:
    """The cells of a block. The csv module reads those with quotes, and PyArrow the others."""
    text = block.text
    if dialect.inner:
        lines = with_newlines(text).split("\n")
        text = "\n".join(_with_tabs(line.rstrip(), dialect.inner) for line in lines)
    has_quotes = '"' in text and (dialect.quoting or dialect.separator == "\t")
    rows, numbers = (_split_quoted if has_quotes else _split_plain)(text, dialect)
    flat, offsets = rows.values, np.asarray(rows.offsets)
    if dialect.separator != " " and (" " in text or "\t" in text):
        flat = pc.ascii_trim(flat, " " if has_quotes else " \t")

    starts, widths = offsets[:-1], np.diff(offsets)
    ends = np.append(0, np.flatnonzero(pc.binary_length(flat)) + 1)
    filled = ends[np.searchsorted(ends, offsets[1:], "right") - 1] - starts
    cells = Cells(flat, starts, widths, filled, numbers + block.line)[filled > 0]
    if "```" not in text:
        return cells
    return cells[(cells.filled > 1) | ~matching(cells.column(0), _FENCE)]


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _with_tabs(line: str, inner: str) -> str:
    label, _, rest = line.rpartition("\t") if "\t" in line else line.partition(" ")
    return "\t".join([label, *rest.split(inner.strip() or None)])


def _split_plain(text: str, dialect: Dialect) -> tuple[pa.ListArray, np.ndarray]:
    lines = pa.array(with_newlines(text).split("\n"))
    if dialect.separator == " ":
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), np.arange(len(lines))
    return pc.split_pattern(lines, dialect.separator), np.arange(len(lines))


def _split_quoted(text: str, dialect: Dialect) -> tuple[pa.ListArray, np.ndarray]:
    # A quotation mark that stands as a word, or opens free text, must not swallow other rows.
    end = re.escape(dialect.separator) + r"\r\n"
    content = r'(?:[^"]|"")*+' if dialect.quoting else r'(?:[^"\t]|"")*+|(?:[^"\n]|"")*+'
    cell = rf'"(?!(?:[{end}][^"\n]*)?\n)(?:{content})"'
    opening = rf'(?<![^{end}]) *(?:({cell}) *?(?![^{end}])|("[^{end}]*))'
    if dialect.strays:
        text = re.sub(opening, lambda match: match[1] or quoted(match[2]), text)
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=dialect.separator, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    return pa.array(rows, pa.list_(pa.string())), np.array([0, *ends[:-1]])
