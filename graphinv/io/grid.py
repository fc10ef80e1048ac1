"""One pass over a text file of numbers, and the way back to those that do not fit in memory."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from graphinv._support.progress import track
from graphinv._support.threads import ordered_map, resolve_workers
from graphinv.ensemble.sources import LazyStack, Source
from graphinv.errors import InputError
from graphinv.io import arrow, numbers
from graphinv.io.cells import Cells, Dialect, blocks, count_lines, find_dialect, quoted, split
from graphinv.io.files import Handle, PathLike, composed, open_text, reading
from graphinv.io.heading import Frame, Heading, label_length

Place = tuple[int, int]  # of a block: what `tell` gave, and the number of its first line

_MOST_THREADS = 8


class Fault(NamedTuple):
    """A cell that is no number. On a diagonal that is replaced, it does no harm."""

    line: int
    column: int
    text: str

    def error(self, advice: str = "") -> InputError:
        cell = repr(self.text[:40]) if self.text else "an empty cell"
        place = f"line {self.line}: got {cell} as value {self.column + 1:,}"
        return InputError(f"{place}; expected a number{advice}")


class Rows(NamedTuple):
    """Rows of numbers with their line numbers, and labels if the grid has them."""

    values: Source
    lines: np.ndarray
    labels: list[str]
    faults: list[Fault]
    precision: tuple[float, float] = 0.0, 0.0


@dataclass(frozen=True)
class Parser:
    """Turns any block of one file into its rows of numbers."""

    dialect: Dialect
    frame: Frame
    decimal_comma: bool = False

    def number_cells(self, cells: Cells) -> tuple[pa.Array, list[str]]:
        """The cells that should be numbers, and the labels. A row of another length is refused."""
        width, labelled = self.frame.width, self.frame.labelled
        skipped = np.full(len(cells), int(labelled))
        labels = cells.column(0).to_pylist() if labelled else []
        ends = skipped + width
        uneven = (cells.filled > ends + self.frame.remarks) | (cells.widths < ends)
        for index in np.flatnonzero(uneven).tolist():
            row = cells.row(index)
            if labelled and self.dialect == Dialect(" "):
                skipped[index] = label_length(row)
                labels[index] = " ".join(row[: skipped[index]])
            if len(values := row[skipped[index] :]) != width or self.frame.remarks:
                found = f"{len(values):,} value{'s' * (len(values) != 1)}"
                if not any(map(numbers.is_number, row)):
                    found = f"{' '.join(row)[:40]!r} and no numbers"
                source = "" if self.frame.claimed is None else ", as the count line says"
                raise cells.fault(index, f"got {found}; expected {width:,}{source}")
        return cells.take((cells.starts + skipped)[:, None] + np.arange(width)), labels

    def parse(self, block: tuple[Cells | str, int]) -> Rows:
        """The rows of a block of text or cells, which comes with the number of its first line."""
        cells, line = block
        cells = split(cells, self.dialect, line) if isinstance(cells, str) else cells
        cells, width = cells[cells.lines >= self.frame.first_line], self.frame.width
        texts, labels = self.number_cells(cells)
        values, wrong = numbers.parse(texts, self.decimal_comma)
        faults = (
            Fault(int(cells.lines[place // width]), place % width, texts[place].as_py())
            for place in wrong.tolist()
        )
        if len(wrong) > max(len(cells) * math.isqrt(width), 1000):  # no diagonal is so long
            raise next(faults).error()
        precision = numbers.precision(texts, values) if line == 1 else (0.0, 0.0)
        return Rows(values.reshape(-1, width), cells.lines, labels, list(faults), precision)


class StoredRows(LazyStack):
    """The rows of a large file, parsed again from the blocks of lines that hold them."""

    def __init__(
        self, path: str, parser: Parser, places: list[Place], counts: list[int], threads: int
    ) -> None:
        self.path, self.parser, self.places, self.threads = path, parser, places, threads
        self.starts = np.cumsum([0, *counts])
        self.shape, self.dtype = (sum(counts), parser.frame.width), np.dtype(np.float64)
        self.file, self.kept = Handle(open_text, path), Handle(dict)

    def read(self, start: int, stop: int) -> np.ndarray:
        first, last = np.searchsorted(self.starts, [start, stop - 1], side="right") - 1
        # The last block is kept, so that reading in order never seeks back, which is slow in gzip.
        kept = self.kept.get()
        parts = [kept[first]] if first in kept else []
        kept.clear()
        with reading(self.path):
            if not parts:
                self.file.get().seek(self.places[first][0])
            lines = [line for _, line in self.places[first + len(parts) : last + 1]]
            texts = ((next(blocks(self.file.get())), line) for line in lines)
            parts += [rows.values for rows in ordered_map(self.parser.parse, texts, self.threads)]
        kept[last] = parts[-1]
        return np.concatenate(parts)[start - self.starts[first] : stop - self.starts[first]]


def read_grid(
    path: PathLike,
    layout: str | None,
    most_bytes: float = math.inf,
    workers: int | None = None,
    errors: str = "strict",
) -> tuple[Frame, Rows]:
    """Read a file, and leave its numbers there if they take more than `most_bytes`.

    `errors` is as for `open`.
    """
    with open_text(path, errors) as file:
        text = next(blocks(file), "")
        head = split(text, dialect := find_dialect(text))

        @cache
        def row_count() -> int:
            with open_text(path, errors) as again:
                return sum(len(split(block, dialect)) for block in blocks(again))

        frame = Heading(path, head, dialect, layout, row_count).frame(text)
        parser = Parser(dialect, frame)
        sample = parser.number_cells(head[head.lines >= frame.first_line][:99])[0]
        if dialect.separator == ";" or ("," in text and dialect.separator != ",") or '"' in text:
            parser = Parser(dialect, frame, numbers.has_decimal_commas(sample, dialect.separator))
        threads = min(resolve_workers(workers), _MOST_THREADS) if len(text) >> 20 else 1
        places, parts = [(0, 1)], []
        values, n = np.empty((0, frame.width)), 0

        def jobs(line: int) -> Iterator[tuple[Cells | str, int]]:
            yield head, 1
            position = file.tell()
            for text in blocks(file):
                places.append((position, line))
                yield text, line
                position, line = file.tell(), line + count_lines(text)

        with track(f"Reading {path}", frame.claimed) as advance:
            for rows in ordered_map(parser.parse, jobs(1 + count_lines(text)), threads):
                n += len(rows.lines)
                if 8 * n * frame.width <= most_bytes:
                    values.resize((n, frame.width), refcheck=False)  # in place, so never held twice
                    values[n - len(rows.lines) :] = rows.values[:]
                parts.append(rows._replace(values=values))
                advance(len(rows.lines))
    if frame.claimed not in (None, n):
        raise InputError(f"the count line says {frame.claimed:,} rows, but the file has {n:,}")
    if not n:
        raise InputError("the file has no rows of numbers")
    lines = np.concatenate([part.lines for part in parts])
    labels = composed([label for part in parts for label in part.labels])
    if "" in labels:
        raise InputError(f"line {lines[labels.index('')]}: the label is missing")
    faults = [fault for part in parts for fault in part.faults]
    if len(values) < n:
        counts = [len(part.lines) for part in parts]
        stored = StoredRows(os.path.abspath(path), parser, places, counts, threads)
        return frame, Rows(stored, lines, labels, faults, parts[0].precision)
    if _ends_in_totals(labels, values):
        raise InputError(f"line {lines[-1]}: this row is the sum of the others; remove it")
    if _ends_in_totals(frame.columns or [], values.T):
        raise InputError("the last column is the sum of the others; remove it")
    return frame, Rows(values, lines, labels, faults, parts[0].precision)


def _ends_in_totals(labels: list[str], values: np.ndarray) -> bool:
    named = len(labels) > 2 and labels[-1].lower().rstrip("s:") in ("total", "sum", "grand total")
    return named and np.allclose(np.nansum(values[:-1], axis=0), values[-1], 1e-3)


def write_rows(file: IO[bytes], openings: list[str], values: np.ndarray) -> None:
    """Write a line for each row of numbers, after its opening."""
    lines = zip(openings, arrow.format_rows(values, " "), strict=True)
    file.writelines(f"{opening}{line}\n".encode() for opening, line in lines)


def line_openings(labels: list[str]) -> list[str]:
    """Labels with their separator: a space, or a tab if a label would not read back otherwise."""
    if unfit := [label for label in labels if not re.fullmatch(r"(?! )[^\t\r\n\0]+(?<! )", label)]:
        raise InputError(f"the label {unfit[0]!r} cannot stand on a line of text; use .npz")
    if not any(re.search('[ \v\f]|^".+"$', label) for label in labels):
        return [label + " " for label in labels]
    return [(quoted(label) if label[0] == '"' else label) + "\t" for label in labels]
