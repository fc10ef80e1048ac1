"""Matrices in a text file, in the layout that is asked for or that the default rule gives."""

import math
from itertools import cycle

import numpy as np

from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.nodes import Nodes
from graphinv.errors import InputError
from graphinv.io import files
from graphinv.io.files import PathLike
from graphinv.io.grid import Rows, read_grid
from graphinv.io.heading import Frame
from graphinv.io.layouts import alternatives, arranged, matrix_shape, misfit
from graphinv.io.names import are_made_up, is_label_title, respelt
from graphinv.io.numbers import is_missing
from graphinv.io.stored import Request, described

_GRAPH = "--layout edges or arcs gives a graph"


def read_text(path: PathLike, request: Request) -> Ensemble:
    def fits(width: int) -> bool:
        return width > 0 and matrix_shape(request.layout or "", 1, width) is not None

    frame, rows = read_grid(
        path,
        fits=fits if request.layout in ("lines", "upper", "lower") else None,
        most_bytes=files.IN_MEMORY_BYTES,
        workers=request.workers,
    )
    layout = request.layout or _default_layout(frame, rows, request.one_of_many)
    labels, nodes = rows.labels or None, (_names(frame, rows)[1],) if layout == "vectors" else None
    if layout in ("matrix", "blocks"):
        labels, nodes = None, _names(frame, _first_block(rows) if layout == "blocks" else rows)
    _require_numbers(rows, layout, nodes, request.diagonal is not None)
    _refuse_repeats(rows.labels[: frame.width if layout == "blocks" else None], rows.lines)
    if (
        layout == "lines"
        and len(rows.lines) == frame.width
        and not (request.layout or frame.claimed)
    ):
        log.warning(f"{path}: read a matrix from each line; --layout matrix would give one matrix")
    source = arranged(
        rows.values, layout, frame.description.get("shape") if layout == "lines" else None
    )
    stated = {"nodes": nodes, "epsilon": rows.precision[0], "resolution": rows.precision[1]}
    return described(source, labels, stated | frame.description)


def _default_layout(frame: Frame, rows: Rows, one_of_many: bool) -> str:
    """The rule in the manual. A count can raise a doubt here, and never settles one."""
    count, width, (names, columns) = len(rows.lines), frame.width, _names(frame, rows)
    is_square = count == width
    # Among files of one matrix each, a square can only be that matrix.
    if (
        is_square
        and not frame.claimed
        and (one_of_many or (names and set(names) == set(columns or ())))
    ):
        return "matrix"
    says_labels = frame.corner and is_label_title(frame.corner)
    if frame.labelled and (frame.claimed or says_labels or not frame.columns):
        if frame.claimed or (width > 1 and matrix_shape("lines", count, width)):
            return "lines"
        fault = "each after a label, but no square matrix on a line"
        raise _misfit(rows, fault, "--layout vectors gives vectors", *[_GRAPH] * (width < 3))
    if (
        names
        and columns
        and (lost := set(names) ^ set(columns))
        and len(lost) == abs(count - width)
    ):
        raise _misfit(rows, f"and only one side has {listing(sorted(lost))}")
    if (frame.labelled and columns) or (is_square and not names):
        return "matrix"
    could_be_graph = width in (2, 3) and not is_square and (rows.values[:100][:, :2] % 1 == 0).all()
    if could_be_graph or alternatives(count, width):
        raise _misfit(rows, "which could be read in several ways", *[_GRAPH] * int(could_be_graph))
    return "matrix"


def _misfit(rows: Rows, fault: str, *more: str) -> InputError:
    """A word among the numbers is the truer cause."""
    if word := next((each for each in rows.faults if not is_missing(each.text)), None):
        return word.error(f". If these are edges, {_GRAPH}" * (_GRAPH in more))
    return misfit(*rows.values.shape, fault, *more)


def _names(frame: Frame, rows: Rows) -> Nodes:
    """The names of the rows and of the columns, without those that only number them."""
    names, columns = rows.labels, respelt(frame.columns or [], rows.labels)
    if names != columns and set(names) == set(columns):
        return names, columns
    return tuple(None if are_made_up(side) else side or None for side in (names, columns))


def _first_block(rows: Rows) -> Rows:
    names = rows.labels[: rows.values.shape[1]]
    for label, name, line in zip(rows.labels, cycle(names), rows.lines, strict=False):
        if label != name:
            raise InputError(f"line {line}: got {label!r}; expected {name!r} as in the first block")
    return rows._replace(labels=names)


def _require_numbers(rows: Rows, layout: str, nodes: Nodes | None, replaced: bool) -> None:
    """Refuse a cell that is no number, unless it is on a diagonal that will be `replaced`."""
    count, width = rows.values.shape
    names, columns = nodes if nodes and len(nodes) == 2 else (None, None)

    def is_on_diagonal(line: int, column: int) -> bool:
        if layout == "lines":
            return column % (math.isqrt(width) + 1) == 0
        row = int(np.searchsorted(rows.lines, line)) % width
        is_square = layout == "blocks" or (layout == "matrix" and count == width)
        return is_square and (names[row] == columns[column] if names and columns else row == column)

    stray = next((each for each in rows.faults if not is_on_diagonal(*each[:2])), None)
    if stray:
        raise (stray if replaced else rows.faults[0]).error()
    if rows.faults and not replaced:
        raise rows.faults[0].error(", or --diagonal VALUE to fill the diagonal")


def _refuse_repeats(labels: list[str], lines: np.ndarray) -> None:
    if len(set(labels)) < len(labels):
        seen: dict[str, int] = {}
        for label, line in zip(labels, lines.tolist(), strict=False):
            if seen.setdefault(label, line) != line:
                raise InputError(f"lines {seen[label]} and {line}: the label {label!r} came twice")
