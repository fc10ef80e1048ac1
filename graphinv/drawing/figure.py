"""Figures of one observable or a sheet of them, with Matplotlib."""

import io
import math
import pathlib
import textwrap
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from graphinv._support.progress import track
from graphinv.drawing.sketch import (
    FONT_SIZE,
    INK,
    LONGEST_FORMULA,
    STROKE_WIDTH,
    VERTEX_RADIUS,
    Sketch,
    colours,
    fills,
    index_size,
    require_sheet,
    sketch,
)
from graphinv.errors import InputError
from graphinv.graphs import Observable, ObservablesLike, SpacesLike, as_observables, as_spaces
from graphinv.io.files import PathLike, atomic_write

CAPTIONS = ("formula", "text", "none")
FORMATS = ("png", "svg", "pdf")

_INCHES_PER_UNIT = 0.5
_DOTS_PER_INCH = 200
_MOST_PIXELS = 60e6
_PADDING = 0.6 + 0.6j
_CAPTION_SIZE = 0.3
_CURVE = [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4]
_FONTS = {
    "italic": FontProperties(family="STIXGeneral", style="italic", math_fontfamily="stix"),
    "upright": FontProperties(family=["STIXGeneral"]),
    "code": FontProperties(family=["DejaVu Sans Mono"]),
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class _Picture(Figure):
    """A figure that a notebook shows even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=self.dpi / 2)
        return buffer.getvalue()


def draw(
    observables: ObservablesLike,
    path: PathLike | None = None,
    *,
    columns: int | None = None,
    caption: str = "formula",
    spaces: SpacesLike | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one observable, or a sheet of several. An arrow from i to j is a factor M_ij.

    A vector is a square on a stalk, and a free index has two rings. A polynomial shows its terms.

    Args:
        observables: An observable or its text, or a list of them.
        path: A .png, .svg or .pdf file to write.
        columns: The number of graphs in a row. By default the sheet is a little wider than high.
        caption: What stands under each graph: ``formula``, its ``text``, or ``none``.
        spaces: A declaration, by which the vertices of each space get their own colour.
        ax: Axes to draw in. By default there is a new figure, which pyplot does not manage.
    """
    given, _ = as_observables(observables)
    listed = [graph for quantity in given for graph in quantity.terms if graph.parts]
    declared = None if spaces is None else as_spaces(spaces)
    format = None if path is None else pathlib.Path(path).suffix[1:].lower()
    _check(len(listed), format, columns, caption)
    names = {name for observable in listed for name in observable.names}
    sketches, captions = [], []
    with track("Drawing", len(listed)) as advance:
        for observable in listed:
            sketches.append(sketch(observable, names, declared))
            captions.append(_caption(observable, caption))
            advance(1)
    placed, lettering, size = _grid(sketches, captions, columns)
    key: list[tuple[complex, float, str]] = []
    if declared is not None and len(declared.spaces) > 1:
        key, names_of_spaces, size = _key(fills(declared), size)
        lettering += names_of_spaces
    if ax is None:
        inches = _INCHES_PER_UNIT * size
        dpi = min(_DOTS_PER_INCH, math.sqrt(_MOST_PIXELS / (inches.real * inches.imag)))
        ax = _Picture((inches.real, inches.imag), dpi, facecolor="white").add_axes((0, 0, 1, 1))
    ax.set(xlim=(0, size.real), ylim=(-size.imag, 0), aspect="equal")
    ax.set_axis_off()
    _paint(ax, placed, lettering, colours(names), key)
    figure = ax.get_figure(root=True)
    assert isinstance(figure, Figure)
    if path is not None and format is not None:
        # Without a date and random names, the same picture is the same file.
        with atomic_write(path) as file, rc_context({"svg.hashsalt": "graphinv"}):
            figure.savefig(file, format=format, dpi="figure", metadata=_UNDATED.get(format))
    return figure


def _check(count: int, format: str | None, columns: int | None, caption: str) -> None:
    if count == 0:
        raise InputError("got no observables to draw")
    require_sheet(count)
    if format is not None and format not in FORMATS:
        raise InputError("the name of a picture must end in .png, .svg or .pdf")
    if columns is not None and columns < 1:
        raise InputError(f"columns must be at least 1, not {columns}")
    if caption not in CAPTIONS:
        raise InputError(f"got the caption {caption!r}; expected one of {', '.join(CAPTIONS)}")


def _caption(observable: Observable, kind: str) -> Path:
    """Outlines that hang below the origin, centred."""
    if kind == "none":
        return Path(np.zeros((1, 2)))
    if kind == "formula" and len(set(observable.edges)) <= LONGEST_FORMULA:
        return _moved(_formula(observable), -0.56j)
    text = str(observable)
    text = text if "_" in text else text.replace(",", ",\t")
    lines = textwrap.wrap(text, 64, expand_tabs=False, replace_whitespace=False, max_lines=3)
    rows = [_glyphs(line.replace("\t", ""), "code", 0.8 * _CAPTION_SIZE) for line in lines]
    return Path.make_compound_path(*[_moved(r, -0.5j - 0.35j * n) for n, r in enumerate(rows)])


def _formula(observable: Observable) -> Path:
    """Set factor by factor: typesetting is slow, and a sheet has few different factors."""
    pieces = [
        _glyphs(f"${piece}$", "italic", _CAPTION_SIZE) for piece in observable.latex().split()
    ]
    widths = np.array([np.ptp(_points(piece).real) + 0.13 * _CAPTION_SIZE for piece in pieces])
    middles = np.cumsum(widths) - (widths + widths.sum()) / 2
    return Path.make_compound_path(*map(_moved, pieces, middles))


def _grid(
    sketches: Sequence[Sketch], captions: Sequence[Path], columns: int | None
) -> tuple[list[Sketch], list[Path], complex]:
    """Move everything to its cell, downwards from the origin, and give the sheet's size."""
    widths = [
        max(each.size.real, np.ptp(_points(caption).real)) + _PADDING.real
        for each, caption in zip(sketches, captions, strict=True)
    ]
    heights = [each.size.imag for each in sketches]
    depths = [-_points(caption).imag.min() for caption in captions]
    count = len(sketches)
    if columns is None:
        cell_aspect = max(widths) / (max(heights) + max(depths) + _PADDING.imag)
        rows = max(round(math.sqrt(count * cell_aspect / 1.5)), 1) if count > 4 else 1
        columns = math.ceil(count / rows)
    columns = min(columns, count)
    rights = np.cumsum([0, *[max(widths[column::columns]) for column in range(columns)]])
    placed, lettering, top = [], [], -_PADDING.imag / 2
    for start in range(0, count, columns):
        row = range(count)[start : start + columns]
        height = max(heights[number] for number in row)
        for column, number in enumerate(row):
            middle = complex((rights[column] + rights[column + 1]) / 2, top - height / 2)
            placed.append(sketches[number].moved(middle - sketches[number].size / 2))
            lettering.append(_moved(captions[number], middle - 0.5j * height))
        top -= height + max(depths[number] for number in row) + _PADDING.imag
    return placed, lettering, complex(rights[-1], -top - _PADDING.imag / 2)


def _key(
    tints: dict[str, str], size: complex
) -> tuple[list[tuple[complex, float, str]], list[Path], complex]:
    """A row under the sheet with each space's colour and name, and the sheet's new size."""
    circles, names, at = [], [], complex(_PADDING.real, -size.imag - VERTEX_RADIUS)
    for space, tint in tints.items():
        name = _glyphs(space or "D", "upright", _CAPTION_SIZE)
        width = np.ptp(_points(name).real)
        circles.append((at, VERTEX_RADIUS, tint))
        names.append(_moved(name, at + 2 * VERTEX_RADIUS + width / 2 - 0.3j * _CAPTION_SIZE))
        at += 2 * VERTEX_RADIUS + width + _PADDING.real
    return circles, names, complex(max(size.real, at.real), size.imag + _PADDING.imag)


def _paint(
    ax: Axes,
    sketches: Sequence[Sketch],
    captions: list[Path],
    colour: dict[str, str],
    key: list[tuple[complex, float, str]],
) -> None:
    ax.apply_aspect()
    points_per_unit = ax.bbox.width / ax.get_xlim()[1] * 72 / ax.figure.dpi

    def layer(paths: list[Path], fill: object = "none", outline: object = "none") -> None:
        width = STROKE_WIDTH * points_per_unit
        shapes = PathCollection(paths, facecolors=fill, edgecolors=outline, linewidths=width)
        ax.add_collection(shapes, autolim=False).set_snap(False)

    strokes = [stroke for each in sketches for stroke in each.strokes]
    labelled = [stroke for stroke in strokes if stroke.label]
    tints = [colour[stroke.name] for stroke in strokes]
    layer([Path(_xy(stroke.curve), _CURVE) for stroke in strokes], outline=tints)
    layer([_polygon(stroke.head) for stroke in strokes], tints)
    layer([_polygon(s.label_box) for s in labelled], "white")
    layer([_label(s.label, s.label_at) for s in labelled], [colour[s.name] for s in labelled])
    vertices = [pair for s in sketches for pair in zip(s.indices, s.vertices, strict=True)]
    centres, radii, shades = zip(*key, *(c for s in sketches for c in s.circles), strict=True)
    layer(list(map(Path.circle, _xy(np.array(centres)), radii)), shades, INK)
    layer([_index(text, at) for text, at in vertices] + captions, INK)


def _label(text: str, at: complex) -> Path:
    return _moved(_glyphs(text, "italic", FONT_SIZE), at - 0.33j * FONT_SIZE)


def _index(text: str, at: complex) -> Path:
    glyphs = _glyphs(text, "upright" if text.isdigit() else "italic", FONT_SIZE * index_size(text))
    heights = _points(glyphs).imag
    return _moved(glyphs, at - 0.5j * (heights.min() + heights.max()))


@lru_cache(maxsize=1024)
def _glyphs(text: str, font: str, size: float) -> Path:
    """Outlines, centred on the baseline. They scale with the picture and need no font to show."""
    outlines = TextPath((0, 0), text, size, _FONTS[font])
    points, codes = np.array(outlines.vertices), np.asarray(outlines.codes)
    drawn = points[codes != Path.CLOSEPOLY]
    points[codes == Path.CLOSEPOLY] = drawn[0]
    return Path(points - ((drawn[:, 0].min() + drawn[:, 0].max()) / 2, 0), codes)


def _points(path: Path) -> np.ndarray:
    return np.asarray(path.vertices) @ [1, 1j]


def _xy(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def _polygon(corners: np.ndarray) -> Path:
    return Path(_xy(np.append(corners, corners[0])), closed=True)


def _moved(path: Path, by: complex) -> Path:
    return Path(np.add(path.vertices, (by.real, by.imag)), path.codes)
