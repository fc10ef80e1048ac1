"""Pictures as lists of plain shapes. Points are complex numbers, and an edge is about 1 long."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

INK = "#1f2933"
FONT_SIZE = 0.27
STROKE_WIDTH = 0.028
SQUARE = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
SAMPLES = np.linspace(0, 1, 41)
BEZIER = np.array([math.comb(3, k) * SAMPLES**k * (1 - SAMPLES) ** (3 - k) for k in range(4)])

Kind = Literal["curve", "polygon", "circle", "italic", "upright", "code", "formula"]


class Shape(NamedTuple):
    """A curve has four control points. A circle or a text has the four corners of its box.

    `size` is a circle's radius or a text's height, and the text of a formula is LaTeX.
    """

    kind: Kind
    points: np.ndarray
    colour: str
    size: float = 0
    text: str = ""

    @property
    def centre(self) -> complex:
        return complex(self.points[0] + self.points[2]) / 2

    @property
    def baseline(self) -> complex:
        return self.centre - 0.33j * self.size

    def moved(self, by: complex) -> Shape:
        return Shape(self.kind, self.points + by, self.colour, self.size, self.text)


class Picture(NamedTuple):
    """Shapes, from the back to the front, in a rectangle of width + height * 1j around 0."""

    shapes: list[Shape]
    size: complex


def circle(at: complex, radius: float, fill: str) -> Shape:
    return Shape("circle", at + radius * SQUARE, fill, radius)


def text_size(text: str, size: float = FONT_SIZE) -> complex:
    """About the room that a text takes."""
    return size * complex(0.35 + 0.65 * len(text), 1)


def lettering(
    kind: Kind, text: str, at: complex = 0, size: float = FONT_SIZE, colour: str = INK
) -> Shape:
    half = text_size(text, size) / 2
    corners = at + SQUARE.real * half.real + 1j * SQUARE.imag * half.imag
    return Shape(kind, corners, colour, size, text)


def framed(shapes: Sequence[Shape]) -> Picture:
    """The smallest picture that holds these shapes."""
    points = np.concatenate([s.points @ BEZIER if s.kind == "curve" else s.points for s in shapes])
    low = complex(points.real.min(), points.imag.min())
    high = complex(points.real.max(), points.imag.max())
    return Picture([shape.moved(-(low + high) / 2) for shape in shapes], high - low)


def grid(rows: Sequence[Sequence[Picture]], gap: complex) -> Picture:
    """Pictures in rows and columns, each in the middle of its cell. Later rows may be shorter."""
    widths = np.zeros(len(rows[0]))
    for row in rows:
        widths[: len(row)] = np.maximum(widths[: len(row)], [each.size.real for each in row])
    heights = np.array([max(each.size.imag for each in row) for row in rows])
    across, down = middles(widths + gap.real), middles(heights + gap.imag)
    shapes = [
        shape.moved(complex(x, -y))
        for row, y in zip(rows, down, strict=True)
        for picture, x in zip(row, across, strict=False)
        for shape in picture.shapes
    ]
    width = widths.sum() + gap.real * (len(widths) - 1)
    return Picture(shapes, complex(width, heights.sum() + gap.imag * (len(heights) - 1)))


def middles(lengths: np.ndarray) -> np.ndarray:
    """Where the middles are when these lengths lie end to end around 0."""
    return np.cumsum(lengths) - (lengths + lengths.sum()) / 2
