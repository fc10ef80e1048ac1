"""Matrices in one text file: a line for each, as in the literature, or one matrix as a grid."""

import math
import os
from dataclasses import replace
from itertools import islice

import numpy as np

from graphinv.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.io import files
from graphinv.io.dialect import is_blank, is_number
from graphinv.io.files import Handle, PathLike, open_bytes, reading, suffix_of
from graphinv.io.grid import parse_grid, read_grid
from graphinv.io.rows import LABEL_TITLES, Layout, blocks, find_layout, sample_lines
from graphinv.io.scan import Scan, parsed
from graphinv.progress import log
from graphinv.sources import LazyStack

_MOST_TITLES = 20


class TextStack(LazyStack):
    """The matrices of a large file, parsed from the blocks of lines that hold them."""

    def __init__(self, path: PathLike, layout: Layout, scan: Scan, workers: int | None) -> None:
        D = math.isqrt(layout.width)
        self.shape, self.dtype = (scan.n, D, D), np.dtype(np.float64)
        self.path, self.layout, self.starts = path, layout, np.array(scan.starts)
        self.total_bytes, self.workers = scan.total_bytes, workers
        self.file = Handle(open_bytes, os.path.abspath(path))

    def read(self, start: int, stop: int) -> np.ndarray:
        first, last = np.searchsorted(self.starts[:, 2], [start, stop - 1], side="right") - 1
        offset, first_line, first_row = self.starts[first].tolist()
        with reading(self.path):
            wanted = islice(blocks(self.file.get(), offset, first_line), last - first + 1)
            parts = map(self.layout.rows, wanted)
            values = np.concatenate(
                list(parsed(self.layout, parts, self.total_bytes, self.workers))
            )
            return values[start - first_row : stop - first_row].reshape(
                stop - start, *self.shape[1:]
            )


def _is_square(count: int) -> bool:
    return math.isqrt(count) ** 2 == count


def _count_lines(path: PathLike, most: int) -> int:
    with open_bytes(path) as file:
        lines = (line for block in blocks(file) for line in block.lines if not is_blank(line))
        return sum(1 for _ in islice(lines, most))


def read_text(path: PathLike, workers: int | None) -> Ensemble:
    """Read a matrix from each line, unless the file is one square grid."""
    sample = sample_lines(path)
    layout = find_layout(sample)
    rows = [layout.split(line) for number, line in sample if number >= layout.first_line]
    if layout.claimed is None:
        if not _are_labelled(rows, layout.width):
            layout = replace(layout, label_end=b"", width=layout.width + 1)
        if _is_grid(path, layout):
            return Ensemble(read_grid(path))
    if not _is_square(layout.width):
        raise InputError(
            f"line {layout.first_line}: got {layout.width:,} numbers; expected the D^2 numbers of "
            "a matrix, or a file that is one square matrix"
        )
    scan = Scan(path, layout, files.IN_MEMORY_BYTES, workers)
    if scan.values is None:
        return Ensemble(TextStack(path, layout, scan, workers), scan.labels)
    D = math.isqrt(layout.width)
    if scan.n == layout.width > 1 and layout.claimed is None:
        log.warning(
            f"{path}: read each line as a {D} x {D} matrix. If the file is one matrix with row "
            "names, name its columns too."
        )
    return Ensemble(scan.values.reshape(-1, D, D), scan.labels)


def _are_labelled(rows: list[tuple[bytes, bytes]], width: int) -> bool:
    """Whether the first cells are labels: words, or distinct whole numbers before D^2 more."""
    labels = [label for label, _ in rows[1:] or rows]
    if not all(map(is_number, labels)):
        return True
    return _is_square(width) and all(map(bytes.isdigit, labels)) and len(set(labels)) == len(labels)


def _is_grid(path: PathLike, layout: Layout) -> bool:
    """Whether the lines are the rows of one matrix, or else can only have been meant as that."""
    width = layout.width
    n = _count_lines(path, width + _MOST_TITLES) - len(layout.headings)
    if n > width + 2:
        return False
    if suffix_of(path) in (".csv", ".tsv") and (layout.label_end == b"" or not _is_square(width)):
        return True
    if n < width - 1:
        return False
    if not _is_square(width):
        return True
    try:
        grid = parse_grid(path)
    except InputError:
        return False
    if grid.rows is None:
        return True
    corner = layout.split(layout.headings[-1][1])[0].lower() if layout.headings else b""
    return grid.columns is not None and (corner not in LABEL_TITLES or grid.rows == grid.columns)
