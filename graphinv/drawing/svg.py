"""Small SVG pictures for notebooks and web pages, without Matplotlib."""

import re
from collections.abc import Collection
from html import escape

from graphinv.drawing.shapes import INK, STROKE_WIDTH, Shape, grid
from graphinv.drawing.sketch import caption_of, sketch
from graphinv.graphs import Observable, SpacesLike, as_spaces

# Coordinates are whole hundredths of an edge, which keeps the text short.
_GRID = 100
_MARGIN = 0.24 + 0.24j
_MOST_PIXELS = 900
_FONT = "'STIX Two Text',STIXGeneral,'Times New Roman',Times,serif"


def to_svg(
    observable: Observable | str,
    *,
    names: Collection[str] = (),
    spaces: SpacesLike | None = None,
    formula: bool = True,
    scale: float = 60,
    aspect: float = 3,
) -> str:
    """One ``<svg>`` element.

    Args:
        observable: An observable or its text.
        names: Other matrices on the page, so that each has one colour in all pictures.
        spaces: A declaration, by which the vertices of each space get their own colour.
        formula: Whether the formula stands under the graph.
        scale: Pixels for the length of an edge.
        aspect: The ratio of width to height that components are packed towards.
    """
    observable = Observable(observable)
    declared = None if spaces is None else as_spaces(spaces)
    picture = sketch(observable, {*names, *observable.names}, declared, aspect)
    if formula:
        picture = grid([[picture], [caption_of(observable, "formula")]], 0.25j)
    size = picture.size + _MARGIN
    elements = "".join(_element(shape.moved(size.conjugate() / 2)) for shape in picture.shapes)
    scale = min(scale, _MOST_PIXELS / max(size.real, size.imag))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_points(size.conjugate())}" '
        f'width="{size.real * scale:.0f}" height="{size.imag * scale:.0f}" role="img" '
        f'font-family="{_FONT}" font-style="italic" text-anchor="middle" '
        f'stroke-width="{STROKE_WIDTH * _GRID:.1f}"><title>{escape(str(observable))}</title>'
        f'<rect width="100%" height="100%" rx="10" fill="#fff"/>{elements}</svg>'
    )


def _element(shape: Shape) -> str:
    kind, points, colour, size, text = shape
    if kind == "curve":
        path = f"M{_points(points[0])}C{_points(*points[1:])}"
        return f'<path d="{path}" fill="none" stroke="{colour}"/>'
    if kind == "polygon":
        return f'<path d="M{_points(*points)}z" fill="{colour}"/>'
    if kind == "circle":
        x, y = _points(shape.centre).split()
        return f'<circle cx="{x}" cy="{y}" r="{size * _GRID:.0f}" fill="{colour}" stroke="{INK}"/>'
    x, y = _points(shape.baseline).split()
    content = _spans(text) if kind == "formula" else escape(text)
    return f'<text x="{x}" y="{y}" fill="{colour}" font-size="{size * _GRID:.0f}">{content}</text>'


def _spans(latex: str) -> str:
    """An observable's LaTeX as SVG text, with its subscripts and powers."""
    plain = re.sub(r"\\mathrm\{(.*?)\}", r"\1", escape(latex))
    plain = plain.replace(r"\sum", '<tspan font-style="normal">\N{N-ARY SUMMATION}</tspan>')
    spans, depth = [], 0
    for sign, script, letters in re.findall(r"([_^])\{(.*?)\}|([^_^]+)", plain):
        step = {"_": 9, "^": -9, "": 0}[sign] - depth
        size = "70%" if sign else "100%"
        spans.append(f'<tspan dy="{step}" font-size="{size}">{script or letters}</tspan>')
        depth += step
    return "".join(spans)


def _points(*points: complex) -> str:
    return " ".join(f"{point.real * _GRID:.0f} {-point.imag * _GRID:.0f}" for point in points)
