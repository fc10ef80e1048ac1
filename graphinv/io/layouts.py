"""What rows of numbers mean: one matrix, blocks, or a matrix, triangle or vector on each line."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from graphinv.ensemble.sources import LazyStack, Source
from graphinv.errors import InputError

GRAPH_LAYOUTS = ("edges", "arcs")
LAYOUTS = ("matrix", "lines", "blocks", "upper", "lower", "vectors", *GRAPH_LAYOUTS)


class Mapped(LazyStack):
    """``function(rows)`` for each `step` rows of a source, which gives one array of `shape`."""

    def __init__(
        self,
        source: Source,
        function: Callable[[np.ndarray], np.ndarray],
        shape: tuple[int, ...],
        step: int = 1,
    ) -> None:
        self.source, self.function, self.step_of_source = source, function, step
        self.shape, self.dtype = (source.shape[0] // step, *shape), np.dtype(np.float64)

    def read(self, start: int, stop: int) -> np.ndarray:
        rows = self.source[start * self.step_of_source : stop * self.step_of_source]
        return self.function(np.asarray(rows, float)).reshape(-1, *self.shape[1:])


def matrix_shape(layout: str, rows: int, width: int) -> tuple[int, ...] | None:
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
    for layout in ("lines", "blocks", "upper") if width > 1 else ():
        if (shape := matrix_shape(layout, rows, width)) and shape != (rows, width):
            count = rows // width if layout == "blocks" else rows
            name = "upper or lower" if layout == "upper" else layout
            readings.append(f"--layout {name} gives {count:,} of {shape[0]} x {shape[1]}")
    return readings


def misfit(rows: int, width: int, fault: str, *more: str) -> InputError:
    """The error that says what a table is, and what each layout would make of it."""
    readings = [f"--layout matrix gives one of {rows} x {width}", *alternatives(rows, width), *more]
    table = f"{rows:,} row{'s' * (rows > 1)} of {width:,} number{'s' * (width > 1)}"
    return InputError(f"got {table}, {fault}: {'; '.join(readings)}")


def arranged(rows: Source, layout: str, shape: tuple[int, ...] | None = None) -> Source:
    """The stack in a table of numbers. `shape` is that of a line's array, where it is known."""
    count, width = rows.shape
    if not (shape := tuple(shape or ()) or matrix_shape(layout, count, width)):
        raise misfit(count, width, f"which the layout {layout!r} does not fit")
    if layout in ("upper", "lower"):
        return Mapped(rows, partial(_symmetric, layout, shape[0]), shape)
    if isinstance(rows, np.ndarray):
        return rows.reshape(-1, *shape)
    return Mapped(rows, np.asarray, shape, math.prod(shape) // width)


def _symmetric(layout: str, side: int, triangles: np.ndarray) -> np.ndarray:
    rows, columns = np.triu_indices(side, 1) if layout == "upper" else np.tril_indices(side, -1)
    matrices = np.zeros((len(triangles), side, side))
    matrices[:, rows, columns] = matrices[:, columns, rows] = triangles
    return matrices


def with_diagonal(value: float, matrices: np.ndarray) -> np.ndarray:
    return np.where(np.eye(matrices.shape[-1], dtype=bool), value, matrices)
