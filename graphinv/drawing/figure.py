"""Figures of one observable or a sheet of them, with Matplotlib."""

import io
import math
import pathlib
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
from graphinv.drawing import shapes
from graphinv.drawing.shapes import INK, Picture, Shape
from graphinv.drawing.sketch import VERTEX_RADIUS, caption_of, fills, require_sheet, sketch
from graphinv.errors import InputError
from graphinv.graphs import ObservablesLike, Spaces, SpacesLike, as_observables, as_spaces
from graphinv.io.files import PathLike, atomic_write

CAPTIONS = ("formula", "text", "none")

_INCHES_PER_UNIT = 0.5
_DOTS_PER_INCH = 200
_MOST_PIXELS = 60e6
_PADDING = 0.6 + 0.6j
_FONTS = {
    "italic": FontProperties(family="STIXGeneral", style="italic", math_fontfamily="stix"),
    "upright": FontProperties(family=["STIXGeneral"]),
    "code": FontProperties(family=["DejaVu Sans Mono"]),
}
# Without a date, the same picture is the same file.
_METADATA = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


class _Figure(Figure):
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
    format = "png" if path is None else pathlib.Path(path).suffix[1:].lower()
    if not listed:
        raise InputError("got no observables to draw")
    require_sheet(len(listed))
    if format not in _METADATA:
        raise InputError("the name of a picture must end in .png, .svg or .pdf")
    if columns is not None and columns < 1:
        raise InputError(f"columns must be at least 1, not {columns}")
    if caption not in CAPTIONS:
        raise InputError(f"got the caption {caption!r}; expected one of {', '.join(CAPTIONS)}")

    names = {name for observable in listed for name in observable.names}
    graphs = []
    with track("Drawing", len(listed)) as advance:
        for observable in listed:
            graphs.append(sketch(observable, names, declared))
            advance(1)
    sheet = _sheet(graphs, [caption_of(observable, caption) for observable in listed], columns)
    if declared is not None and len(declared.spaces) > 1:
        sheet = shapes.grid([[sheet], [_key(declared)]], _PADDING)
    figure = _painted(sheet, ax)
    if path is not None:
        with atomic_write(path) as file, rc_context({"svg.hashsalt": "graphinv"}):
            figure.savefig(file, format=format, dpi="figure", metadata=_METADATA[format])
    return figure


def _sheet(graphs: list[Picture], captions: list[Picture], columns: int | None) -> Picture:
    """Rows of graphs, each over a row of their captions."""
    if columns is None:
        width = max(each.size.real for each in graphs + captions) + _PADDING.real
        height = sum(max(each.size.imag for each in part) for part in (graphs, captions))
        depth = round(math.sqrt(len(graphs) * width / (height + _PADDING.imag) / 1.5))
        columns = math.ceil(len(graphs) / max(depth, 1)) if len(graphs) > 4 else 4
    starts = range(0, len(graphs), columns)
    rows = [part[start : start + columns] for start in starts for part in (graphs, captions)]
    return shapes.grid(rows, complex(_PADDING.real, _PADDING.imag / 2))


def _key(spaces: Spaces) -> Picture:
    """Each space's colour and name."""
    row = []
    for space, fill in fills(spaces).items():
        name = shapes.lettering("upright", space or "D")
        dot = shapes.circle(name.points.real.min() - VERTEX_RADIUS, VERTEX_RADIUS, fill)
        row.append(shapes.framed([dot, name]))
    return shapes.grid([row], _PADDING)


def _painted(picture: Picture, ax: Axes | None) -> Figure:
    width, height = (picture.size + _PADDING).real, (picture.size + _PADDING).imag
    if ax is None:
        inches = _INCHES_PER_UNIT * width, _INCHES_PER_UNIT * height
        dpi = min(_DOTS_PER_INCH, math.sqrt(_MOST_PIXELS / math.prod(inches)))
        ax = _Figure(inches, dpi, facecolor="white").add_axes((0, 0, 1, 1))
    ax.set(xlim=(-width / 2, width / 2), ylim=(-height / 2, height / 2), aspect="equal")
    ax.set_axis_off()
    ax.apply_aspect()
    paths, faces, outlines = zip(*map(_path, picture.shapes), strict=True)
    stroke = shapes.STROKE_WIDTH * ax.bbox.width / width * 72 / ax.figure.dpi
    painted = PathCollection(paths, facecolors=faces, edgecolors=outlines, linewidths=stroke)
    ax.add_collection(painted, autolim=False).set_snap(False)
    figure = ax.get_figure(root=True)
    assert isinstance(figure, Figure)
    return figure


def _path(shape: Shape) -> tuple[Path, str, str]:
    """A shape's path, and the colours of its face and its outline."""
    kind, points, colour, size, _ = shape
    xy = np.column_stack([points.real, points.imag])
    if kind == "curve":
        return Path(xy, [Path.MOVETO] + [Path.CURVE4] * 3), "none", colour
    if kind == "polygon":
        return Path(xy), colour, "none"
    if kind == "circle":
        return Path.circle((shape.centre.real, shape.centre.imag), size), colour, INK
    return Path.make_compound_path(*_words(shape)), colour, "none"


def _words(shape: Shape) -> list[Path]:
    """A formula is set factor by factor: that is slow, and a sheet has few different factors."""
    if shape.kind == "formula":
        pieces = [_glyphs(f"${piece}$", "italic") for piece in shape.text.split()]
    else:
        pieces = [_glyphs(shape.text, shape.kind)]
    widths = np.array([width + 0.13 for _, _, width in pieces])
    middles = shape.baseline + shape.size * shapes.middles(widths)
    return [
        Path(shape.size * vertices + (at.real, at.imag), codes)
        for (vertices, codes, _), at in zip(pieces, middles, strict=True)
    ]


@lru_cache(maxsize=1024)
def _glyphs(text: str, font: str) -> tuple[np.ndarray, np.ndarray, float]:
    """Centred outlines of size 1, and their width. They need no font to show."""
    outlines = TextPath((0, 0), text, 1, _FONTS[font])
    vertices, codes = np.asarray(outlines.vertices), np.asarray(outlines.codes)
    drawn = vertices[codes != Path.CLOSEPOLY, 0]
    return vertices - ((drawn.min() + drawn.max()) / 2, 0), codes, np.ptp(drawn)
