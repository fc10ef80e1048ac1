"""One pass over a text file of numbers, and the way back to those that do not fit in memory."""

import math
import os
import re
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphinv._support.messages import counted
from graphinv._support.progress import track
from graphinv._support.threads import ordered_map, resolve_workers
from graphinv.ensemble.sources import Source
from graphinv.errors import InputError
from graphinv.io import numbers
from graphinv.io.cells import Block, Cells, Dialect, blocks, find_dialect, split, with_newlines
from graphinv.io.files import Handle, PathLike, composed, open_text, reading
from graphinv.io.heading import Frame, find_frame
from graphinv.io.stored import Blocks

_MOST_THREADS = 8
_VALUE = rf"(?:{numbers.NUMERIC}|{numbers.MISSING[1:]})(?!\S)"
_SPACED_LABEL = re.compile(
    rf"\n *+(?![#%] )((?!{_VALUE})\S++(?: ++(?!{_VALUE})\S++)++)(?= +{_VALUE})", re.I | re.A
)


class Fault(NamedTuple):
    """A cell that is no number. On a diagonal that is replaced, it does no harm."""

    line: int
    column: int
    text: str

    def error(self, advice: str = "") -> InputError:
        cell = repr(self.text[:40]) if self.text else "an empty cell"
        if "," in self.text and "." in self.text:
            advice = " without thousands marks"
        place = f"line {self.line}: got {cell} as value {self.column + 1:,}"
        return InputError(f"{place}; expected a number{advice}")


class Rows(NamedTuple):
    """Rows of numbers with their line numbers, and labels if the frame has them."""

    values: Source
    lines: np.ndarray
    labels: list[str]
    faults: list[Fault]


def _cells(block: Block, dialect: Dialect) -> Cells:
    """Between spaces, a label of several words is one cell, which runs on until a value comes."""
    if dialect != Dialect(" "):
        return split(block, dialect)
    text = "\n" + with_newlines(block.text)
    text = _SPACED_LABEL.sub(lambda label: "\n" + label[1].replace(" ", "\0"), text)
    cells = split(Block(text, block.line - 1), dialect)
    if "\0" not in text:
        return cells
    return replace(cells, flat=pc.replace_substring_regex(cells.flat, r"\x00+", " "))


def _number_cells(frame: Frame, cells: Cells) -> pa.Array:
    """The cells that should be numbers. A row of another length is refused."""
    start, end = int(frame.labelled), frame.labelled + frame.width
    if (misfits := (cells.filled > end + frame.remarks) | (cells.widths < end)).any():
        row, line = cells[misfits].row(0), cells.lines[misfits][0]
        values = row[start:]
        found = counted(len(values), "number" if all(map(numbers.is_number, values)) else "cell")
        if not any(map(numbers.is_number, row)):
            found = f"{' '.join(row)[:40]!r} and no numbers"
        source = "" if frame.claimed is None else ", as the count line says"
        raise InputError(f"line {line}: got {found}; expected {frame.width:,}{source}")
    return cells.flat.take((cells.starts[:, None] + np.arange(start, end)).ravel())


def _parse(frame: Frame, decimal_comma: bool, block: Block | Cells) -> Rows:
    cells = block if isinstance(block, Cells) else _cells(block, frame.dialect)
    cells, width = cells[cells.lines >= frame.first_line], frame.width
    texts = _number_cells(frame, cells)
    values, wrong = numbers.parse(texts, decimal_comma)
    faults = (Fault(cells.lines[k // width], k % width, texts[k].as_py()) for k in wrong.tolist())
    if len(wrong) > max(len(cells) * math.isqrt(width), 1000):  # No diagonal is so long.
        raise next(faults).error()
    labels = cells.column(0).to_pylist() if frame.labelled else []
    return Rows(values.reshape(-1, width), cells.lines, labels, list(faults))


def _parse_again(
    path: str, handle: Handle, parse: "partial[Rows]", places: list[tuple[int, int]], index: int
) -> np.ndarray:
    with reading(path):
        file, (position, line) = handle.get(), places[index]
        if file.tell() != position:  # To seek back in gzip is to unpack it from the start.
            file.seek(position)
        return parse(next(blocks(file, line))).values[:]


def read_grid(
    path: PathLike,
    layout: str | None,
    most_bytes: float = math.inf,
    workers: int | None = None,
    errors: str = "strict",
) -> tuple[Frame, Rows, dict[str, float]]:
    """Read a file, and leave its numbers there if they take more than `most_bytes`.

    The last result is the precision of the first numbers. `errors` is as for `open`.
    """
    with open_text(path, errors) as file:
        first = next(rest := blocks(file))
        head = _cells(first, dialect := find_dialect(first.text))

        @cache
        def total() -> int:
            with open_text(path, errors) as again:
                return sum(len(split(block, dialect)) for block in blocks(again))

        frame = find_frame(path, head, dialect, layout, total)
        sample = _number_cells(frame, head[head.lines >= frame.first_line])
        parse = partial(_parse, frame, numbers.has_decimal_commas(sample, dialect.separator))
        threads = min(resolve_workers(workers), _MOST_THREADS) if len(first.text) >> 20 else 1
        places, parts, values, starts = [(0, 1)], [], np.empty((0, frame.width)), [0]

        def noted(block: Block) -> Block:
            places.append((block.position, block.line))
            return block

        with track(f"Reading {path}", frame.claimed) as advance:
            for rows in ordered_map(parse, chain([head], map(noted, rest)), threads):
                starts.append(n := starts[-1] + len(rows.lines))
                if 8 * n * frame.width <= most_bytes:
                    values.resize((n, frame.width), refcheck=False)  # in place, so never held twice
                    values[starts[-2] :] = rows.values[:]
                parts.append(rows._replace(values=values))
                advance(len(rows.lines))

    if frame.claimed not in (None, n):
        raise InputError(f"the count line says {frame.claimed:,} rows, but the file has {n:,}")
    lines = np.concatenate([part.lines for part in parts])
    labels = composed([label for part in parts for label in part.labels])
    if "" in labels:
        raise InputError(f"line {lines[labels.index('')]}: the label is missing")
    source: Source = values
    if len(values) < n:
        location = os.path.abspath(path)
        reader = partial(_parse_again, location, Handle(open_text, location), parse, places)
        source = Blocks(reader, starts[:-1], (n, frame.width))
    elif not frame.claimed and _ends_in_totals(labels, values):
        raise InputError(f"line {lines[-1]}: this row is the sum of the others; remove it")
    elif _ends_in_totals(frame.columns or [], values.T):
        raise InputError("the last column is the sum of the others; remove it")
    faults = [fault for part in parts for fault in part.faults]
    return frame, Rows(source, lines, labels, faults), numbers.precision(sample)


def _ends_in_totals(labels: list[str], values: np.ndarray) -> bool:
    named = len(labels) > 2 and labels[-1].lower().rstrip("s:") in ("total", "sum", "grand total")
    return named and np.allclose(np.nansum(values[:-1], axis=0), values[-1], 1e-3)
