"""Text with a line for each word, then its numbers: word vectors, and matrices in row order."""

import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from graphinv.errors import InputError
from graphinv.io.files import PathLike, composed, open_bytes, report_title
from graphinv.io.numbers import (
    BOM,
    NUMBER,
    Dialect,
    format_rows,
    is_blank,
    is_count,
    is_number,
    is_value,
)
from graphinv.progress import track
from graphinv.threads import resolve_workers

_BLOCK_BYTES = 1 << 20
_SAMPLE_LINES = 12
_MOST_THREADS = 8
_LABEL_TITLES = (b"", b"label", b"word", b"name", b"id")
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
    while data := file.read(_BLOCK_BYTES) + file.readline():
        text = data if offset else data.removeprefix(BOM)
        lines = text.splitlines() if b"\r" in text else io.BytesIO(text).readlines()
        yield Block(offset, first_line, lines)
        offset, first_line = offset + len(data), first_line + len(lines)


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

    def values(self, rows: Rows) -> np.ndarray:
        if not rows.bodies:
            return np.empty((0, self.width))
        return self.dialect.parse(rows.bodies, rows.line_numbers, self.width)


def count_line(line: bytes) -> tuple[int, int] | None:
    """The numbers of rows and of columns, if the line is word2vec's header."""
    match = re.fullmatch(rb"\s*(\d{1,18})[ \t]+(\d{1,18})\s*", line)
    return (int(match[1]), int(match[2])) if match else None


def label_end(lines: list[bytes], dialect: Dialect) -> bytes | None:
    """The separator that ends the label on most of these lines."""
    for end in (b"\t", dialect.separator):
        labels = [line.partition(end)[0].split() for line in lines if end and end in line.rstrip()]
        # In "eat 0.5,0.25" the label ends before the first comma.
        overrun = [words for words in labels if words[1:] and b"." in words[-1]]
        if 2 * (len(labels) - sum(is_number(words[-1]) for words in overrun)) > len(lines):
            return end
    return None


def find_layout(sample: list[tuple[int, bytes]]) -> Layout:
    """The layout of a file whose lines have labels, from its first lines."""
    lines = [line for _, line in sample]
    dialect = Dialect.of(lines)
    splitter = Layout(dialect, label_end(lines[len(lines) // 2 :], dialect))
    widths = [_count_cells(splitter.split(line)[1], dialect) for line in lines]
    for index, (number, line) in enumerate(sample):
        counts = count_line(line)
        if counts and max(widths[index + 1 :], default=2) > 1:
            claimed, width = counts
            first_line = number + 1
            break
        if not _is_heading(line, splitter):
            claimed, width = None, Counter(widths[index:]).most_common(1)[0][0]
            first_line = number
            break
    else:
        text = lines[-1].strip()[:60].decode()
        raise InputError(f"line {sample[-1][0]}: got {text!r}; expected a label, then numbers")
    if width == 0:
        raise InputError(f"line {number}: expected a label, then numbers")
    return Layout(dialect, splitter.label_end, width, first_line, tuple(sample[:index]), claimed)


def _count_cells(body: bytes, dialect: Dialect) -> int:
    return len(body.split(dialect.separator)) if body else 0


def _is_heading(line: bytes, layout: Layout) -> bool:
    label, body = layout.split(line)
    cells = layout.dialect.cells(body[:1000])
    if layout.label_end and label.lower() in _LABEL_TITLES and is_count(cells[:50]):
        return True
    return 2 * sum(map(is_value, cells)) < max(len(cells), 1)


def parsed(layout: Layout, parts: Iterable[Rows]) -> Iterator[np.ndarray]:
    """The numbers of each part, in order. PyArrow frees the interpreter, so threads help."""
    threads = min(resolve_workers(None), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[np.ndarray]] = deque()
        for rows in parts:
            pending.append(pool.submit(layout.values, rows))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()


class Scan:
    """One pass over a file: its labels, where its blocks start, and its numbers if they fit.

    `starts` has the offset, the first line and the first row of each block.
    """

    def __init__(self, path: PathLike, layout: Layout, most_bytes: float = np.inf) -> None:
        for number, line in layout.headings:
            report_title(path, number, line.decode(errors="replace"))
        self.starts: list[tuple[int, int, int]] = []
        self.n = 0
        labels: list[bytes] = []
        line_numbers: list[int] = []
        most_rows = most_bytes / (8 * layout.width)

        def parts(file: IO[bytes]) -> Iterator[Rows]:
            with track(f"Reading {path}", layout.claimed) as advance:
                for block in blocks(file):
                    rows = layout.rows(block)
                    self.starts.append((block.offset, block.first_line, self.n))
                    self.n += len(rows.labels)
                    labels.extend(rows.labels)
                    line_numbers.extend(rows.line_numbers)
                    advance(len(rows.labels))
                    if self.n <= most_rows:
                        yield rows

        with open_bytes(path) as file:
            values = list(parsed(layout, parts(file)))
        if layout.claimed not in (None, self.n):
            raise InputError(
                f"line {layout.first_line - 1}: the count line says {layout.claimed:,} rows, "
                f"but the file has {self.n:,}"
            )
        if not self.n:
            raise InputError("the file has no rows of numbers")
        self.values = np.concatenate(values) if self.n <= most_rows else None
        self.line_numbers = line_numbers
        self.labels = None if layout.label_end == b"" else _decoded(labels, line_numbers)


def _decoded(labels: list[bytes], line_numbers: list[int]) -> list[str]:
    if len(set(labels)) < len(labels):
        seen: dict[bytes, int] = {}
        for label, number in zip(labels, line_numbers, strict=True):
            if seen.setdefault(label, number) != number:
                text = label.decode(errors="replace")
                raise InputError(f"lines {seen[label]} and {number}: the label {text!r} came twice")
    if b"" in labels:
        raise InputError(f"line {line_numbers[labels.index(b'')]}: the label is missing")
    return composed(b"\n".join(labels).decode().split("\n"))


def write_rows(file: IO[bytes], openings: Iterable[str], values: np.ndarray) -> None:
    """Write a line for each row of numbers, after its opening."""
    for opening, line in zip(openings, format_rows(values, " "), strict=True):
        file.write(opening.encode() + line + b"\n")


def line_openings(labels: list[str]) -> list[str]:
    """Labels with their separator: a space, or a tab if a label would not read back otherwise."""
    if unfit := [label for label in labels if not re.fullmatch(r"(?! )[^\t\r\n]+(?<! )", label)]:
        raise InputError(f"the label {unfit[0]!r} cannot stand on a line of text")
    separator = "\t" if any(" " in label for label in labels) else " "
    return [label + separator for label in labels]
