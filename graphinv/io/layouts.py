"""What rows of numbers mean: one matrix, blocks, or a matrix, triangle or vector on each line."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from graphinv._support.messages import counted, size_text
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import Source, mapped
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.errors import InputError
from graphinv.io.stored import Shape

GRAPH_LAYOUTS = ("edges", "arcs")
LAYOUTS = ("matrix", "lines", "blocks", "upper", "lower", "vectors", *GRAPH_LAYOUTS)


class Request(NamedTuple):
    """What `load` was asked for. `paired` labels each array by what the wildcards matched."""

    select: Sequence[str]
    layout: str | None
    diagonal: float | None
    workers: int | None
    paired: bool
    one_of_many: bool = False


def matrix_shape(layout: str, rows: int, width: int) -> Shape | None:
    """The shape of each array that a layout finds in a table, or None if it does not fit."""
    side, triangle = math.isqrt(width), math.isqrt(2 * width) + 1
    match layout:
        case "lines":
            return (side, side) if side**2 == width else None
        case "upper" | "lower":
            return (triangle, triangle) if triangle * (triangle - 1) == 2 * width else None
        case "blocks":
            return (width, width) if rows % width == 0 else None
    return {"matrix": (rows, width), "vectors": (width,)}.get(layout)


def alternatives(rows: int, width: int) -> list[str]:
    """The layouts beside `matrix` that fit a table, each with what it would give."""
    readings = []
    for layout in ("lines", "blocks", "upper"):
        shape = matrix_shape(layout, rows, width)
        if width > 1 and shape and shape != (rows, width):
            count = rows // width if layout == "blocks" else rows
            name = "upper or lower" if layout == "upper" else layout
            readings.append(f"--layout {name} gives {count:,} of {size_text(shape)}")
    return readings


def misfit(rows: int, width: int, fault: str, *more: str) -> InputError:
    """The error that says what a table is, and what each layout would make of it."""
    readings = [f"--layout matrix gives one of {rows} x {width}", *alternatives(rows, width), *more]
    table = f"{counted(rows, 'row')} of {counted(width, 'number')}"
    return InputError(f"got {table}, {fault}: {'; '.join(readings)}")


def arranged(rows: Source, layout: str, known: Sequence[int] = ()) -> Source:
    """The stack in a table of numbers. `known` is the shape of a line's array, if the file says."""
    count, width = rows.shape
    if not (shape := tuple(known) or matrix_shape(layout, count, width)):
        raise misfit(count, width, f"which the layout {layout!r} does not fit")
    if layout in ("upper", "lower"):
        return mapped(partial(_symmetric, layout, shape[0]), rows, shape)
    return mapped(np.asarray, rows, shape, math.prod(shape) // width)


def _symmetric(layout: str, side: int, triangles: np.ndarray) -> np.ndarray:
    rows, columns = np.triu_indices(side, 1) if layout == "upper" else np.tril_indices(side, -1)
    matrices = np.zeros((len(triangles), side, side))
    matrices[:, rows, columns] = matrices[:, columns, rows] = triangles
    return matrices


def with_diagonal(ensemble: Ensemble | SparseEnsemble, value: float) -> Ensemble | SparseEnsemble:
    shapes = ensemble.shapes if isinstance(ensemble, SparseEnsemble) else [ensemble.shape[1:]]
    if others := [shape for shape in shapes if len(shape) != 2 or shape[0] != shape[1]]:
        raise InputError(f"--diagonal needs square matrices, but got {size_text(others[0])}")
    if isinstance(ensemble, SparseEnsemble):
        ensemble.blocks.setdiag(value)
        ensemble.blocks.eliminate_zeros()
        return ensemble
    return ensemble.holding(mapped(partial(_replace_diagonal, value), ensemble.source))


def _replace_diagonal(value: float, matrices: np.ndarray) -> np.ndarray:
    return np.where(np.eye(matrices.shape[-1], dtype=bool), value, matrices)
