"""One pass over a file of labelled rows, parsed by a few threads."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO

import numpy as np

from graphinv._support.progress import track
from graphinv._support.threads import resolve_workers
from graphinv.errors import InputError
from graphinv.io.files import PathLike, composed, open_bytes, report_title
from graphinv.io.rows import BLOCK_BYTES, Layout, Rows, blocks

_MOST_THREADS = 8


def parsed(
    layout: Layout, parts: Iterable[Rows], total_bytes: int, workers: int | None
) -> Iterator[np.ndarray]:
    """The numbers of each part, in order. Parsing frees the interpreter, so threads help."""
    threads = min(resolve_workers(workers), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[np.ndarray]] = deque()
        for rows in parts:
            pending.append(pool.submit(layout.values, rows, total_bytes))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()


class Scan:
    """One pass over a file: its labels, where its blocks start, and its numbers if they fit.

    `starts` has the offset, the first line and the first row of each block.
    """

    def __init__(
        self, path: PathLike, layout: Layout, most_bytes: float = np.inf, workers: int | None = None
    ) -> None:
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

        self.total_bytes = os.path.getsize(path)
        with open_bytes(path) as file:
            arrays = parsed(layout, parts(file), self.total_bytes, workers)
            values = _gathered(arrays, self.total_bytes // BLOCK_BYTES + 1, most_rows)
        if layout.claimed not in (None, self.n):
            raise InputError(
                f"line {layout.first_line - 1}: the count line says {layout.claimed:,} rows, "
                f"but the file has {self.n:,}"
            )
        if not self.n:
            raise InputError("the file has no rows of numbers")
        self.values = values if self.n <= most_rows else None
        if self.values is not None and _ends_in_totals(labels, self.values):
            raise InputError(
                f"line {line_numbers[-1]}: this row is the sum of the others; remove it"
            )
        self.line_numbers = line_numbers
        self.labels = None if layout.label_end == b"" else _decoded(labels, line_numbers)


def _gathered(arrays: Iterator[np.ndarray], expected: int, most_rows: float) -> np.ndarray:
    """About `expected` arrays as one, which is resized in place and so never held twice."""
    whole, filled = np.empty((0, 0)), 0
    for array in arrays:
        if not filled:
            whole = np.empty((int(min(len(array) * expected, most_rows)), array.shape[1]))
        if filled + len(array) > len(whole):
            whole.resize((len(array) + filled * 5 // 4, array.shape[1]), refcheck=False)
        whole[filled : filled + len(array)] = array
        filled += len(array)
    whole.resize((filled, whole.shape[1]), refcheck=False)
    return whole


def _ends_in_totals(labels: list[bytes], values: np.ndarray) -> bool:
    named = labels[-1].lower().rstrip(b"s:") in (b"total", b"sum", b"grand total")
    return named and len(labels) > 2 and np.allclose(values[:-1].sum(axis=0), values[-1], 1e-3)


def _decoded(labels: list[bytes], line_numbers: list[int]) -> list[str]:
    if b"" in labels:
        raise InputError(f"line {line_numbers[labels.index(b'')]}: the label is missing")
    if len(set(labels)) < len(labels):
        seen: dict[bytes, int] = {}
        for label, number in zip(labels, line_numbers, strict=True):
            if seen.setdefault(label, number) != number:
                text = label.decode(errors="replace")
                raise InputError(f"lines {seen[label]} and {number}: the label {text!r} came twice")
    return composed(b"\n".join(labels).decode().split("\n"))
