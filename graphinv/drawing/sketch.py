"""The picture of an observable: curves, arrowheads, labels and vertices, and its caption."""

import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import lru_cache
from itertools import count

import numpy as np

from graphinv.drawing import shapes
from graphinv.drawing.layout import vertex_positions
from graphinv.drawing.shapes import BEZIER, FONT_SIZE, SAMPLES, Picture, Shape, lettering, text_size
from graphinv.errors import InputError, LimitError
from graphinv.graphs import Observable, Spaces
from graphinv.graphs.canonical import FREE, Edge, Part, array_name, free_vertex, is_vector
from graphinv.graphs.notation import DEFAULT_NAME, LETTERS

MAX_OBSERVABLES = 2500
MAX_VERTICES = 500
MAX_EDGES = 2000
VERTEX_RADIUS = 0.17

_FILLS = ("#f3f5f8", "#ffd98a", "#a9d6f5", "#b5e3c4", "#f3bcd9", "#cfc8f5", "#c9c9c9")
# These stay apart under the common kinds of colour blindness, and each edge has its name too.
_COLOURS = ("#0b62a4", "#d55e00", "#00875f", "#a8467f", "#8a6d00", "#5b4bb7")
_ARROWHEAD = np.array([0.11, -0.09 + 0.07j, -0.055, -0.09 - 0.07j])
_GAP = 0.3 + 0.27j
_LARGEST_FAN = 5
_LONGEST_FORMULA = 12
_CHECKED_EDGES = 120


def require_sheet(count: int) -> None:
    """Refuse more observables than one picture holds."""
    if count > MAX_OBSERVABLES:
        raise LimitError(f"a sheet holds up to {MAX_OBSERVABLES:,} observables, not {count:,}")


def fills(spaces: Spaces) -> dict[str, str]:
    """The colour of each space's vertices."""
    return {space: _FILLS[place % len(_FILLS)] for place, space in enumerate(spaces.spaces)}


def sketch(
    observable: Observable, names: Collection[str], spaces: Spaces | None, aspect: float = 1.6
) -> Picture:
    """Lay out the components, in about this ratio of width to height.

    `names` are those of all the matrices on the page. Edges are labelled unless M is the only one.
    """
    size, edges = observable.vertex_count, observable.edges
    if size > MAX_VERTICES or len(set(edges)) > MAX_EDGES:
        raise LimitError(
            f"a picture holds up to {MAX_VERTICES} vertices and {MAX_EDGES:,} different edges; "
            f"{observable!s:.40}... has more"
        )
    if not observable.parts:
        raise InputError("a constant has no graph to draw")
    indices = LETTERS if size <= len(LETTERS) else [str(v + 1) for v in range(size)]
    tints = [_FILLS[0]] * size
    if spaces is not None:
        tints = [fills(spaces)[space] for space in spaces.of_vertices(edges)]

    components, vertices, free = [], count(), free_vertex(edges)
    for part in observable.parts:
        points, lines = _component(part, tuple(sorted(names)))
        drawn = list(lines)
        for at, vertex in zip(points, vertices, strict=False):
            if vertex == free:
                drawn.append(shapes.circle(at, 1.4 * VERTEX_RADIUS, "#fff"))
            drawn += [shapes.circle(at, VERTEX_RADIUS, tints[vertex]), _index(indices[vertex], at)]
        components.append(shapes.framed(drawn))
    return _in_rows(components, aspect)


def caption_of(observable: Observable, kind: str) -> Picture:
    """An observable's ``formula`` if that fits on a line, or else its ``text``, or ``none``."""
    if kind == "none":
        return Picture([], 0)
    if kind == "formula" and len(set(observable.edges)) <= _LONGEST_FORMULA:
        latex = observable.latex()
        width = 0.15 * len(re.sub(r"\\[a-z]+|[_^{}]", "", latex))
        return Picture([lettering("formula", latex, 0.22j, 0.3)], complex(width, 0.85))
    rows = textwrap.wrap(str(observable), 63, max_lines=3)
    return shapes.framed([lettering("code", row, -0.35j * n, 0.24) for n, row in enumerate(rows)])


def _index(text: str, at: complex) -> Shape:
    if text.isdigit():
        return lettering("upright", text, at, FONT_SIZE * (1.08 - 0.17 * len(text)))
    return lettering("italic", text, at + 0.02j, 0.95 * FONT_SIZE)


def _in_rows(pictures: list[Picture], aspect: float) -> Picture:
    """Rows of about one width, as many as give the whole about this ratio of width to height."""
    sizes = np.array([picture.size for picture in pictures]) + _GAP
    width = sizes.real.sum()
    number = round(math.sqrt(width / sizes.imag.max() / aspect))
    rows = defaultdict(list)
    for picture, middle in zip(pictures, np.cumsum(sizes.real) - sizes.real / 2, strict=True):
        rows[int(number * middle / width)].append(picture)
    return shapes.grid([[shapes.grid([row], _GAP)] for row in rows.values()], _GAP)


@lru_cache(maxsize=4096)
def _component(part: Part, names: tuple[str, ...]) -> tuple[np.ndarray, list[Shape]]:
    """The points of a connected graph's vertices, and the shapes of its edges."""
    fans: dict[tuple[int, int], list[Edge]] = defaultdict(list)
    for edge in part:
        if edge[2] != FREE:
            fans[min(edge[:2]), max(edge[:2])].append(edge)
    lines = {ends: _labelled(fan, names != (DEFAULT_NAME,)) for ends, fan in sorted(fans.items())}
    links = {ends: fan for ends, fan in lines.items() if ends[0] != ends[1]}
    longest = max((label for fan in links.values() for _, label in fan), key=len, default="")
    spacing, length = (0.36, 1.3 + text_size(longest).real) if longest else (0.27, 1)
    bulge = (max(map(len, links.values()), default=1) - 1) / 2 * spacing
    points = length * vertex_positions(tuple(links), bulge / length)

    curves = []
    leaving = defaultdict(list)  # the directions in which edges leave each vertex
    for (first, second), fan in links.items():
        for place, (edge, label) in enumerate(fan):
            arc = _arc(points[first], points[second], ((len(fan) - 1) / 2 - place) * spacing)
            curves.append((arc if edge[0] == first else arc[::-1], edge, label))
            leaving[first].append(arc[1] - arc[0])
            leaving[second].append(arc[2] - arc[3])
    for vertex, point in enumerate(points):
        loops = lines.get((vertex, vertex), [])
        petals = _petals(np.angle(leaving[vertex] or [-1j]), len(loops))
        curves += [(point + petal, *loop) for petal, loop in zip(petals, loops, strict=True)]
    return points, _marked(curves, names)


def _labelled(edges: list[Edge], named: bool) -> list[tuple[Edge, str]]:
    """The edges between two vertices. Where they are many, equal ones share a line and a count."""
    counted = Counter(edges).items() if len(edges) > _LARGEST_FAN else [(e, 1) for e in edges]
    lines = []
    for edge, times in counted:
        name = array_name(edge[2]) if named else ""
        lines.append((edge, f"{name}\N{MULTIPLICATION SIGN}{times}" if times > 1 else name))
    return lines


def _arc(start: complex, end: complex, bulge: float) -> np.ndarray:
    chord = end - start + 1e-9
    lift = 4j / 3 * bulge * chord / abs(chord)
    inset = chord * max(1 / 3 - 0.35 * abs(bulge / chord), 0.1)
    return np.array([start, start + inset + lift, end - inset + lift, end])


def _petals(taken: np.ndarray, count: int) -> list[np.ndarray]:
    """The curves of a vertex's loops, shared out among the widest gaps between `taken` angles."""
    starts = np.sort(taken)
    extents = np.diff(starts, append=starts[0] + 2 * math.pi)
    middles, shares = starts + extents / 2, np.zeros(len(starts), int)
    for _ in range(count):
        shares[np.argmax(extents / (shares + 1) + 0.05 * np.sin(middles))] += 1  # Ties go upwards.
    petals = []
    for middle, extent, share in zip(middles, extents, shares, strict=True):
        room = min(extent / (share + 0.3), 2.0)
        half = min(max(room / 2, 0.2), 0.78)
        control = (1.53 - 0.93 * half) * complex(1, math.tan(half))  # Narrow loops are longer.
        for angle in middle + room * (np.arange(share) - (share - 1) / 2):
            petals.append(np.exp(1j * angle) * np.array([0, control, control.conjugate(), 0]))
    return petals


def _marked(curves: list[tuple[np.ndarray, Edge, str]], names: tuple[str, ...]) -> list[Shape]:
    """The curves, and over them their arrowheads and labels."""
    traces = [curve @ BEZIER for curve, _, _ in curves]
    strokes, marks = [], []
    for number, (curve, (row, column, array), label) in enumerate(curves):
        colour = _COLOURS[names.index(array_name(array)) % len(_COLOURS)]
        trace, room = traces[number], text_size(label)
        if row == column:
            at = len(trace) // 2
            outward = (trace[at] - trace[0]) / abs(trace[at] - trace[0])
            clearance = 0.1 + (abs(outward.real) * room.real + abs(outward.imag) * room.imag) / 2
            label_at = trace[at] + clearance * outward
        else:
            others = traces[:number] + traces[number + 1 :] if len(curves) <= _CHECKED_EDGES else []
            at, label_at = _clear_places(trace, np.ravel(others), label)
        back, front = trace[at - 2], trace[at + 2]
        head = (back + front) / 2 + _ARROWHEAD * np.exp(1j * np.angle(front - back))
        if is_vector(array):  # A square on a stalk takes the place of a loop.
            curve = np.linspace(trace[0], trace[at] - 0.075 * outward, 4)
            head = curve[-1] + 0.075 * outward * shapes.SQUARE
        strokes.append(Shape("curve", curve, colour))
        marks.append(Shape("polygon", head, colour))
        if label:
            text = lettering("italic", label, label_at, colour=colour)
            marks += [Shape("polygon", text.points, "#fff"), text]
    return strokes + marks


def _clear_places(trace: np.ndarray, others: np.ndarray, label: str) -> tuple[int, complex]:
    """The sample that takes the arrowhead, and the point of the label, away from other edges."""
    length = abs(trace[-1] - trace[0]) + 1e-9
    room = abs(trace[:, None] - others).min(axis=1, initial=0.3 if label else 0.2)
    room = np.minimum(room, abs(trace[:, None] - trace[[0, -1]]).min(axis=1) - VERTEX_RADIUS)
    gap = (text_size(label).real / 2 + 0.24) / length if label else 0
    head = 4 + int((room - 0.1 * abs(SAMPLES - 0.5 - gap / 2))[4:-4].argmax())
    apart = abs(trace - trace[head]) >= gap * length - 0.04
    return head, trace[(room - 0.1 * abs(SAMPLES - 0.5 + gap * 0.6) + apart).argmax()]
