"""Matrices in one text file: a line for each, as in the literature, or one matrix as a grid."""

import math
import os
from dataclasses import replace
from itertools import islice

import numpy as np

from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import LazyStack
from graphinv.errors import InputError
from graphinv.io import files
from graphinv.io.dialect import is_blank, is_count, is_number
from graphinv.io.files import Handle, PathLike, open_bytes, reading, suffix_of
from graphinv.io.grid import (
    are_fractions,
    counts_columns,
    header_cells,
    is_square,
    parse_grid,
    read_grid,
)
from graphinv.io.rows import (
    LABEL_TITLES,
    Layout,
    blocks,
    find_layout,
    numbers_columns,
    sample_lines,
)
from graphinv.io.scan import Scan, parsed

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


def _count_lines(path: PathLike, most: int) -> int:
    with open_bytes(path) as file:
        lines = (line for block in blocks(file) for line in block.lines if not is_blank(line))
        return sum(1 for _ in islice(lines, most))


def read_text(path: PathLike, workers: int | None) -> Ensemble:
    """Read a matrix from each line, unless the file is one square grid."""
    sample = sample_lines(path)
    layout = find_layout(sample)
    if layout.claimed is None:
        data = sample[len(layout.headings) :]
        rows = [layout.split(line) for _, line in data]
        has_corner = any(numbers_columns(line, layout) for _, line in layout.headings)
        if not has_corner and not _are_labelled(rows, layout.width):
            layout = replace(layout, label_end=b"", width=layout.width + 1)
            if counts_columns(data, layout.dialect):
                headings = (*layout.headings, data[0])
                layout = replace(layout, first_line=data[1][0], headings=headings)
        if _is_grid(path, layout, rows):
            return Ensemble(read_grid(path))
    if not is_square(layout.width):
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
    return is_square(width) and all(map(bytes.isdigit, labels)) and len(set(labels)) == len(labels)


def _is_grid(path: PathLike, layout: Layout, rows: list[tuple[bytes, bytes]]) -> bool:
    """Whether the lines are the rows of one matrix, or else can only have been meant as that."""
    width, is_table = layout.width, suffix_of(path) in (".csv", ".tsv")
    header = header_cells(layout.headings[-1][1], layout) if layout.headings else []
    labels = [label for label, _ in rows]
    if len(labels) > 1 and not is_count(labels) and header[-width:][: len(labels)] == labels:
        return True
    if width == 1:  # two columns are far more often a mistake than matrices of 1 x 1
        return True
    n = _count_lines(path, width + _MOST_TITLES) - len(layout.headings)
    if n > width + 2 or (n == 1 and is_square(width)):
        return False
    if is_table and (layout.label_end == b"" or not is_square(width)):
        return True
    if n < width - 1:
        return False
    if not is_square(width):
        return True
    try:
        grid = parse_grid(path)
    except InputError:
        return False
    if grid.rows is None:
        return layout.label_end == b"" or not are_fractions(layout.dialect.cells(rows[-1][1]))
    if grid.columns is not None and sorted(grid.rows) == sorted(grid.columns):
        return True
    if header and header[0].lower() in LABEL_TITLES:
        return False
    if grid.columns is not None and (is_count(grid.rows) or not is_count(grid.columns)):
        return True
    if is_table or is_count(grid.rows):
        D = math.isqrt(width)
        raise InputError(
            f"this could be one {width} x {width} matrix or {width} matrices of {D} x {D}; name "
            f"the columns like the rows for the first, or begin with the line '{width} {width}' "
            "and no header for the second"
        )
    return False
