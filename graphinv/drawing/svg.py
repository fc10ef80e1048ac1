"""Small SVG pictures for notebooks and web pages, without Matplotlib."""

from collections import Counter
from collections.abc import Collection
from html import escape

from graphinv.drawing.sketch import (
    FONT_SIZE,
    INK,
    LONGEST_FORMULA,
    STROKE_WIDTH,
    Sketch,
    colours,
    index_size,
    sketch,
)
from graphinv.graphs import FREE, Observable, SpacesLike, array_name, as_spaces, is_vector

# Coordinates are whole hundredths of an edge, which keeps the text short.
_GRID = 100
_MARGIN = 0.12
_FORMULA_HEIGHT = 0.7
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
        formula: Whether the formula stands under the graph, if it fits on a line.
        scale: Pixels for the length of an edge.
        aspect: The ratio of width to height that components are packed towards.
    """
    observable = Observable(observable)
    names = {*names, *observable.names}
    drawn = sketch(observable, names, None if spaces is None else as_spaces(spaces), aspect)
    text, width = _formula(observable, drawn) if formula else ("", 0)
    size = complex(max(drawn.size.real, width), drawn.size.imag + _FORMULA_HEIGHT * bool(text))
    size += 2 * _MARGIN * (1 + 1j)
    drawn = drawn.moved(complex((size.real - drawn.size.real) / 2, -_MARGIN - drawn.size.imag))
    shapes = _shapes(drawn, colours(names))
    if text:
        shapes.append(_text(text, complex(size.real / 2, 0.36 - size.imag), INK, 1.15))
    scale = min(scale, _MOST_PIXELS / max(size.real, size.imag))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_point(size.conjugate())}" '
        f'width="{size.real * scale:.0f}" height="{size.imag * scale:.0f}" role="img" '
        f'font-family="{_FONT}" font-style="italic" text-anchor="middle" '
        f'stroke-width="{STROKE_WIDTH * _GRID:.1f}"><title>{escape(str(observable))}</title>'
        f'<rect width="100%" height="100%" rx="10" fill="#fff"/>{"".join(shapes)}</svg>'
    )


def _shapes(drawn: Sketch, colour: dict[str, str]) -> list[str]:
    shapes = []
    for name, tint in colour.items():
        strokes = [stroke for stroke in drawn.strokes if stroke.name == name]
        curves = "".join(f"M{_point(s.curve[0])}C{_point(*s.curve[1:])}" for s in strokes)
        heads = "".join(f"M{_point(*stroke.head)}z" for stroke in strokes)
        shapes.append(f'<path d="{curves}" fill="none" stroke="{tint}"/>')
        shapes.append(f'<path d="{heads}" fill="{tint}"/>')
    for stroke in drawn.strokes:
        if stroke.label:
            shapes.append(f'<path d="M{_point(*stroke.label_box)}z" fill="#fff"/>')
            baseline = stroke.label_at - 0.33j * FONT_SIZE
            shapes.append(_text(escape(stroke.label), baseline, colour[stroke.name]))
    for at, radius, fill in drawn.circles:
        shapes.append(
            f'<circle cx="{at.real * _GRID:.0f}" cy="{-at.imag * _GRID:.0f}" '
            f'r="{radius * _GRID:.0f}" fill="{fill}" stroke="{INK}"/>'
        )
    for index, at in zip(drawn.indices, drawn.vertices.tolist(), strict=True):
        size = index_size(index)
        shapes.append(_text(index, at - 0.27j * size * FONT_SIZE, INK, size))
    return shapes


def _formula(observable: Observable, drawn: Sketch) -> tuple[str, float]:
    """The sum as SVG text, and about how wide it is."""
    factors = Counter(edge for edge in observable.edges if edge[2] != FREE)
    if len(factors) > LONGEST_FORMULA:
        return "", 0
    index = drawn.indices
    summed = ",".join(letter for vertex, letter in enumerate(index) if vertex != drawn.free)
    pieces = [("\N{N-ARY SUMMATION}", 0), (summed, 1)] if summed else []
    for (row, column, colour), power in factors.items():
        subscript = index[row] if is_vector(colour) else index[row] + index[column]
        pieces += [(f" {array_name(colour)}", 0), (subscript, 1)]
        pieces += [(str(power), -1)] * (power > 1)
    spans, level = [], 0
    for text, new_level in pieces:
        style = ' font-size="70%"' * abs(new_level)
        style += ' font-style="normal"' * (not text.strip()[0].isalpha())
        spans.append(f'<tspan dy="{9 * (new_level - level)}"{style}>{escape(text)}</tspan>')
        level = new_level
    width = sum(len(text) * (0.4 if small else 0.72) for text, small in pieces) * FONT_SIZE
    return "".join(spans), width


def _text(content: str, at: complex, colour: str, size: float = 1) -> str:
    return (
        f'<text x="{at.real * _GRID:.0f}" y="{-at.imag * _GRID:.0f}" fill="{colour}" '
        f'font-size="{FONT_SIZE * size * _GRID:.0f}">{content}</text>'
    )


def _point(*points: complex) -> str:
    return " ".join(
        f"{round(p.real * _GRID)} {round(-p.imag * _GRID)}" for p in map(complex, points)
    )
