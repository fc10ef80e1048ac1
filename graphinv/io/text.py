"""Matrices in one text file: a line for each, as in the literature, or one matrix as a grid."""

import math
import os
from dataclasses import replace
from itertools import islice

import numpy as np

from graphinv.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.io import files
from graphinv.io.files import Handle, PathLike, open_bytes, reading, suffix_of
from graphinv.io.grid import parse_grid, read_grid
from graphinv.io.numbers import is_blank, is_number
from graphinv.io.rows import Layout, Scan, blocks, find_layout, parsed, sample_lines
from graphinv.progress import log
from graphinv.sources import LazyStack

_MOST_TITLES = 12


class TextStack(LazyStack):
    """The matrices of a large file, parsed from the blocks of lines that hold them."""

    def __init__(self, path: PathLike, layout: Layout, scan: Scan) -> None:
        D = math.isqrt(layout.width)
        self.shape, self.dtype = (scan.n, D, D), np.dtype(np.float64)
        self.path, self.layout, self.starts = path, layout, np.array(scan.starts)
        self.file = Handle(open_bytes, os.path.abspath(path))

    def read(self, start: int, stop: int) -> np.ndarray:
        first, last = np.searchsorted(self.starts[:, 2], [start, stop - 1], side="right") - 1
        offset, first_line, first_row = self.starts[first].tolist()
        with reading(self.path):
            wanted = islice(blocks(self.file.get(), offset, first_line), last - first + 1)
            values = np.concatenate(list(parsed(self.layout, map(self.layout.rows, wanted))))
            return values[start - first_row : stop - first_row].reshape(
                stop - start, *self.shape[1:]
            )


def _is_square(count: int) -> bool:
    return math.isqrt(count) ** 2 == count


def _count_lines(path: PathLike, most: int) -> int:
    with open_bytes(path) as file:
        lines = (line for block in blocks(file) for line in block.lines if not is_blank(line))
        return sum(1 for _ in islice(lines, most))


def read_text(path: PathLike) -> Ensemble:
    """Read a matrix from each line, unless the file is one square grid."""
    sample = sample_lines(path)
    layout = find_layout(sample)
    labels = [layout.split(line)[0] for number, line in sample if number >= layout.first_line]
    has_words = not all(map(is_number, labels[1:] or labels))
    width = layout.width
    if layout.claimed is None:
        n = _count_lines(path, width + 2 * _MOST_TITLES) - len(layout.headings)
        spreadsheet = suffix_of(path) in (".csv", ".tsv")
        if not has_words and width > 1 and _is_square(width + 1):
            layout = replace(layout, label_end=b"", width=width + 1)
        elif not has_words and not all(label.isdigit() for label in labels):
            layout = replace(layout, width=-1)
        if n <= width + 2 and not has_words and (spreadsheet or n >= width):
            return Ensemble(read_grid(path))
        if width <= n <= width + 1 and _is_grid(path, width):
            return Ensemble(read_grid(path))
        if spreadsheet and n <= width + 2 and not _is_square(width):
            return Ensemble(read_grid(path))
    if layout.width < 0 or not _is_square(layout.width):
        count = width + (layout.width < 0)
        raise InputError(
            f"line {layout.first_line}: got {count:,} numbers; expected the D^2 numbers of a "
            "matrix, or a file that is one square matrix. (Word vectors have their own reader.)"
        )
    scan = Scan(path, layout, files.IN_MEMORY_BYTES)
    if scan.values is None:
        return Ensemble(TextStack(path, layout, scan), scan.labels)
    D = math.isqrt(layout.width)
    if scan.n == layout.width > 1 and layout.claimed is None:
        log.warning(
            f"{path}: read each line as a {D} x {D} matrix. If the file is one matrix with row "
            "names, give it column names too."
        )
    return Ensemble(scan.values.reshape(-1, D, D), scan.labels)


def _is_grid(path: PathLike, width: int) -> bool:
    """Whether about as many named lines as numbers to a line are the rows of one matrix."""
    if not _is_square(width):
        return True
    try:
        grid = parse_grid(path)
    except InputError:
        return False
    return grid.columns is not None and width > 1
