"""Text with a line for each word, then its numbers: word vectors, and matrices in row order."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from graphinv.errors import InputError
from graphinv.io.dialect import (
    BOM,
    NUMBER,
    Dialect,
    is_blank,
    is_count,
    is_number,
    is_value,
)
from graphinv.io.files import PathLike, open_bytes

BLOCK_BYTES = 1 << 20
_SAMPLE_LINES = 12
LABEL_TITLES = (b"label", b"word", b"name", b"id")
# A label runs on over spaces until a number comes.
_SPACED_LABEL = rb"\s*(\S+(?: +(?!" + NUMBER + rb"(?:[\s,;]|$))\S+)*)\s*"


class Block(NamedTuple):
    """Whole lines of a file, with the place and the number of the first."""

    offset: int
    first_line: int
    lines: list[bytes]


class Rows(NamedTuple):
    """The lines of a block that hold data, each split after its label."""

    labels: list[bytes]
    bodies: list[bytes]
    line_numbers: list[int]


def blocks(file: IO[bytes], offset: int = 0, first_line: int = 1) -> Iterator[Block]:
    file.seek(offset)
    while lines := file.readlines(BLOCK_BYTES):
        size = sum(map(len, lines))
        if offset == 0:
            lines[0] = lines[0].removeprefix(BOM)
        if any(line.find(b"\r", 0, -2) >= 0 for line in lines):
            lines = b"".join(lines).splitlines()
        yield Block(offset, first_line, lines)
        offset, first_line = offset + size, first_line + len(lines)


def sample_lines(path: PathLike) -> list[tuple[int, bytes]]:
    """The first lines that are not blank, with their numbers."""
    with open_bytes(path) as file:
        lines = (
            line for block in blocks(file) for line in enumerate(block.lines, block.first_line)
        )
        sample = list(islice((line for line in lines if not is_blank(line[1])), _SAMPLE_LINES))
    if not sample:
        raise InputError("the file is empty")
    if b"\0" in sample[0][1]:
        raise InputError("not UTF-8 text, nor another format that is known; save text as UTF-8")
    return sample


@dataclass(frozen=True)
class Layout:
    """How the lines of one file are built.

    `label_end` is the separator after a label, None for spaces, or empty where there are no
    labels. `width` numbers follow. `headings` are the lines above the data, by number, and
    `claimed` is the number of rows that a count line gives.
    """

    dialect: Dialect
    label_end: bytes | None
    width: int = 0
    first_line: int = 1
    headings: tuple[tuple[int, bytes], ...] = ()
    claimed: int | None = None

    @cached_property
    def _label(self) -> re.Pattern[bytes]:
        if self.label_end is None:
            return re.compile(_SPACED_LABEL)
        if not self.label_end:
            return re.compile(b"()")
        return re.compile(rb' *("(?:[^"]|"")+"(?=%b)|[^%b]*)%b?' % ((self.label_end,) * 3))

    def split(self, line: bytes) -> tuple[bytes, bytes]:
        """A line's label, and the text of its numbers."""
        match = self._label.match(line)
        assert match
        label = match[1].strip()
        if self.label_end and len(label) > 2 and label[0] == label[-1] == ord('"'):
            label = label[1:-1].replace(b'""', b'"')
        return label, self.dialect.trimmed(line[match.end() :])

    def rows(self, block: Block) -> Rows:
        rows = Rows([], [], [])
        for number, line in enumerate(block.lines, block.first_line):
            if number >= self.first_line and not is_blank(line):
                label, body = self.split(line)
                if not body:
                    text = label[:40].decode(errors="replace")
                    raise InputError(f"line {number}: got {text!r} and no numbers")
                rows.labels.append(label)
                rows.bodies.append(body)
                rows.line_numbers.append(number)
        return rows

    def values(self, rows: Rows, total_bytes: int) -> np.ndarray:
        if not rows.bodies:
            return np.empty((0, self.width))
        return self.dialect.parse(rows.bodies, rows.line_numbers, self.width, total_bytes)


def count_line(line: bytes) -> tuple[int, int] | None:
    """The numbers of rows and of columns, if the line is word2vec's header."""
    match = re.fullmatch(rb"\s*(\d{1,18})[ \t]+(\d{1,18})\s*", line)
    return (int(match[1]), int(match[2])) if match else None


def label_end(lines: list[bytes], dialect: Dialect) -> bytes | None:
    """The separator that ends the label on most of the later lines, which are no headings."""
    first_words = [line.split(maxsplit=1)[0] for line in lines]
    later = [line.strip(b" \r\n") for line in lines[len(lines) // 2 :]]
    for end in (b"\t", dialect.separator):
        parts = [line.partition(end) for line in later if end and end in line.rstrip()]
        if len(set(first_words)) == len(lines):
            # In "eat 0.5,0.25" the label ends before the first comma. In "dose 0.5,0.25" it
            # does not, which shows in that other lines begin with the same word.
            parts = [part for part in parts if not _holds_first_number(*part)]
        if 2 * len(parts) > len(later):
            return end
    quoted = all(re.match(rb'"[^"]+" ', line) for line in later)  # as R writes labels
    return b" " if quoted and not dialect.separator else None


def _holds_first_number(label: bytes, end: bytes, rest: bytes) -> bool:
    last_word = label.rpartition(b" ")[2] if b" " in label.strip() else b""
    return b"." in last_word and is_number(last_word) and (end in rest or b" " not in rest.strip())


def find_layout(sample: list[tuple[int, bytes]]) -> Layout:
    """The layout of a file whose lines have labels, from its first lines."""
    lines = [line for _, line in sample]
    dialect = Dialect.of(lines)
    splitter = Layout(dialect, label_end(lines, dialect))
    widths = [_count_cells(splitter.split(line)[1], dialect) for line in lines]
    claimed: int | None = None
    for index, (number, line) in enumerate(sample):
        counts = count_line(line)
        below = lines[index + 1 :]
        # Above lines of two numbers, it is the first row of a 2 x 2 matrix.
        if counts and not (below and all(_is_two_numbers(each, dialect) for each in below)):
            claimed, width = counts
            first_line = number + 1
            if width > max(widths[index + 1 :], default=width):
                raise InputError(
                    f"line {sample[index + 1][0]}: got {widths[index + 1]:,} numbers; "
                    f"expected {width:,}, as the count line says"
                )
            break
        if not _is_heading(line, splitter):
            width = Counter(widths[index:]).most_common(1)[0][0]
            first_line = number
            break
    else:
        text = lines[-1].strip()[:60].decode()
        raise InputError(f"line {sample[-1][0]}: got {text!r}; expected a label, then numbers")
    if width == 0:
        raise InputError(f"line {number}: expected a label, then numbers")
    return Layout(dialect, splitter.label_end, width, first_line, tuple(sample[:index]), claimed)


def _is_two_numbers(line: bytes, dialect: Dialect) -> bool:
    return len(line) < 100 and list(map(is_number, dialect.cells(line))) == [True, True]


def _count_cells(body: bytes, dialect: Dialect) -> int:
    return len(body.split(dialect.separator)) if body else 0


def numbers_columns(line: bytes, layout: Layout) -> bool:
    """Whether a line is an empty corner, or one such as "label", before 0, 1, 2, ..."""
    label, body = layout.split(line)
    is_corner = bool(layout.label_end) and label.lower() in (b"", *LABEL_TITLES)
    return is_corner and is_count(layout.dialect.cells(body[:1000])[:50])


def _is_heading(line: bytes, layout: Layout) -> bool:
    body = layout.split(line)[1][:1000]
    # A label runs on over misspelt numbers, and then the words at the line's end tell.
    cells = layout.dialect.cells(body) if body else line[-1000:].split()[2:]
    return numbers_columns(line, layout) or 2 * sum(map(is_value, cells)) < max(
        len(cells), 1 if body else 3
    )


def write_rows(file: IO[bytes], openings: Iterable[str], values: np.ndarray) -> None:
    """Write a line for each row of numbers, after its opening."""
    from graphinv.io.numbers import format_rows

    for opening, line in zip(openings, format_rows(values, " "), strict=True):
        file.write(opening.encode() + line + b"\n")


def line_openings(labels: list[str]) -> list[str]:
    """Labels with their separator: a space, or a tab if a label would not read back otherwise."""
    if unfit := [label for label in labels if not re.fullmatch(r"(?! )[^\t\r\n]+(?<! )", label)]:
        raise InputError(f"the label {unfit[0]!r} cannot stand on a line of text")
    quoted = [bool(re.fullmatch('".+"', label)) for label in labels]
    if not all(quoted) and not any(" " in label for label in labels):
        return [label + " " for label in labels]
    return [
        '"' + label.replace('"', '""') + '"\t' if is_quoted else label + "\t"
        for label, is_quoted in zip(labels, quoted, strict=True)
    ]
