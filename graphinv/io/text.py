"""Matrices in a text file, in the layout that is asked for or that the default rule gives."""

import json
import math
from itertools import cycle

import numpy as np

from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.nodes import Nodes, is_numbering
from graphinv.errors import InputError
from graphinv.io import files
from graphinv.io.cells import Dialect
from graphinv.io.files import PathLike
from graphinv.io.grid import Rows, read_grid
from graphinv.io.heading import WORDS, Frame
from graphinv.io.layouts import Request, alternatives, arranged, matrix_shape, misfit
from graphinv.io.names import DESCRIPTION, are_made_up, is_label_title, respelt
from graphinv.io.numbers import is_missing
from graphinv.io.stored import described

_GRAPH = "--layout edges or arcs gives a graph"


def read_text(path: PathLike, request: Request) -> Ensemble:
    with files.open_text(path) as file:  # `save` may have said on the first line what this holds
        opening = f"# {DESCRIPTION} {{"
        said = json.loads("{" + file.readline()) if file.read(len(opening)) == opening else {}
    asked = WORDS if said else request.layout
    frame, rows, stated = read_grid(path, asked, files.IN_MEMORY_BYTES, request.workers)
    layout = "lines" if said else asked or _default_layout(path, frame, rows, request.one_of_many)
    names = _first_block(rows) if layout == "blocks" else rows.labels
    nodes = _nodes(names, frame.columns)
    _require_numbers(rows, layout, nodes, request.diagonal is not None)
    if layout == "vectors" and frame.width == 1:  # a value for each node
        return described(rows.values[:].T, None, stated | {"nodes": nodes[:1]})
    if layout not in ("matrix", "blocks"):
        _refuse_repeats(names, rows.lines)
        nodes = nodes[1:] if layout == "vectors" else ()
    source = arranged(rows.values, layout, said.get("shape", ()))
    labels = None if layout in ("matrix", "blocks") else names or None
    return described(source, labels, stated | {"nodes": nodes or None} | said)


def _default_layout(path: PathLike, frame: Frame, rows: Rows, one_of_many: bool) -> str:
    """The rule in the manual. A count can raise a doubt here, and never settles one."""
    count, width = rows.values.shape
    names, columns = (set(side or ()) for side in _nodes(rows.labels, frame.columns))
    is_square = count == width and not frame.claimed
    # Among files of one matrix each, a square can only be that matrix.
    if is_square and (one_of_many or (names and names == columns)):
        return "matrix"

    says_lines = frame.claimed or (frame.corner and is_label_title(frame.corner))
    if frame.labelled and (says_lines or not frame.columns):
        if frame.claimed or (width > 1 and matrix_shape("lines", count, width)):
            if is_square and not says_lines and are_made_up(rows.labels):
                raise _misfit(rows, "whose numbering could be of the rows or of the matrices")
            if is_square and not says_lines:
                log.warning(f"{path}: read a matrix from each line; --layout matrix would give one")
            return "lines"
        if says_lines or not is_square or width < 3:
            fault = "each after a label, but no square matrix on a line"
            raise _misfit(rows, fault, "--layout vectors gives vectors", graph=width < 3)
        return "matrix"

    # Between spaces, a title may have as many words as there are columns.
    may_be_title = frame.dialect == Dialect(" ") and not names & columns
    if frame.labelled and not (may_be_title or are_made_up(frame.columns or [])):
        if names and columns and (names < columns or columns < names):
            raise _misfit(rows, f"and only one side has {listing(sorted(names ^ columns))}")
        if len(names) in (0, count):  # or else they may repeat for each block
            return "matrix"
    if is_square and (not frame.labelled or are_made_up(rows.labels)):
        return "matrix"

    could_be_graph = width in (2, 3) and not is_square and not (rows.values[:99][:, :2] % 1).any()
    if could_be_graph or alternatives(count, width):
        raise _misfit(rows, "which could be read in several ways", graph=could_be_graph)
    return "matrix"


def _misfit(rows: Rows, fault: str, *more: str, graph: bool = False) -> InputError:
    """A word among the numbers, or a column with gaps, is the truer cause."""
    is_one_column = len({each.column for each in rows.faults}) == 1
    if causes := [each for each in rows.faults if is_one_column or not is_missing(each.text)]:
        return causes[0].error(f". If these are edges, {_GRAPH}" if graph else "")
    readings = (*more, _GRAPH) if graph else more
    return misfit(len(rows.lines), rows.values.shape[1], fault, *readings)


def _nodes(rows: list[str], columns: list[str] | None) -> Nodes:
    """The names on both axes. Those that a program made up for one side would match nothing."""
    sides = [rows, respelt(columns or [], rows)]
    if set(sides[0]) != set(sides[1]):
        sides = [side if is_numbering(side) or not are_made_up(side) else [] for side in sides]
    return tuple(side or None for side in sides)


def _first_block(rows: Rows) -> list[str]:
    names = rows.labels[: rows.values.shape[1]]
    for label, name, line in zip(rows.labels, cycle(names), rows.lines, strict=False):
        if label != name:
            raise InputError(f"line {line}: got {label!r}; expected {name!r} as in the first block")
    return names


def _require_numbers(rows: Rows, layout: str, nodes: Nodes, replaced: bool) -> None:
    """Refuse a cell that is no number, unless it is on a diagonal that will be `replaced`."""
    count, width = rows.values.shape
    names, columns = (side or [] for side in nodes)
    by_name = names != columns and set(names) == set(columns)

    def is_on_diagonal(line: int, column: int) -> bool:
        if layout == "lines":
            return column % (math.isqrt(width) + 1) == 0
        row = int(np.searchsorted(rows.lines, line)) % width
        is_square = layout == "blocks" or (layout == "matrix" and count == width)
        return is_square and (names[row] == columns[column] if by_name else row == column)

    if stray := next((each for each in rows.faults if not is_on_diagonal(*each[:2])), None):
        raise (stray if replaced else rows.faults[0]).error()
    if rows.faults and not replaced:
        raise rows.faults[0].error(", or --diagonal VALUE" if len(rows.faults) > 1 else "")


def _refuse_repeats(labels: list[str], lines: np.ndarray) -> None:
    seen: dict[str, int] = {}
    for label, line in zip(labels, lines.tolist(), strict=False):
        if seen.setdefault(label, line) != line:
            raise InputError(f"lines {seen[label]} and {line}: the label {label!r} came twice")
