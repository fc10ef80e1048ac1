"""An observable as curves, arrowheads and labels, in units of one edge, with y upwards."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from graphinv.drawing.layout import vertex_positions
from graphinv.drawing.shelves import pack
from graphinv.errors import InputError, LimitError
from graphinv.graphs import Observable, Spaces
from graphinv.graphs.canonical import FREE, Edge, Part, array_name, free_vertex, is_vector
from graphinv.graphs.notation import DEFAULT_NAME, LETTERS

MAX_OBSERVABLES = 2500
MAX_VERTICES = 500
MAX_EDGES = 2000
LONGEST_FORMULA = 12

VERTEX_RADIUS = 0.17
STROKE_WIDTH = 0.028
FONT_SIZE = 0.27
INK = "#1f2933"
_VERTEX_FILLS = ("#f3f5f8", "#ffd98a", "#a9d6f5", "#b5e3c4", "#f3bcd9", "#cfc8f5", "#c9c9c9")
# These stay apart under the common kinds of colour blindness, and each edge has its name too.
_COLOURS = ("#0b62a4", "#d55e00", "#00875f", "#a8467f", "#8a6d00", "#5b4bb7")

_FULL_TURN = 2 * math.pi
_RING_RADIUS = 0.235
_LARGEST_FAN = 5
_ARROWHEAD = np.array([0.11, -0.09 + 0.07j, -0.055, -0.09 - 0.07j])
_WEIGHT = 0.075 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
_SAMPLES = np.linspace(0, 1, 41)
_BEZIER = np.array([math.comb(3, k) * _SAMPLES**k * (1 - _SAMPLES) ** (3 - k) for k in range(4)])
_CHECKED_EDGES = 120


class Stroke(NamedTuple):
    """One edge: the four control points of its curve, the corners of its head, and its label."""

    curve: np.ndarray
    head: np.ndarray
    name: str
    label: str
    label_at: complex

    @property
    def label_box(self) -> np.ndarray:
        """The corners of the blank behind the label."""
        half = label_size(self.label) / 2
        return self.label_at + np.array([half, half.conjugate(), -half, -half.conjugate()])

    def moved(self, by: complex) -> Stroke:
        return self._replace(
            curve=self.curve + by, head=self.head + by, label_at=self.label_at + by
        )


@dataclass(frozen=True)
class Sketch:
    """A picture that fills the rectangle from 0 to `size`. Points are complex numbers.

    `fills` has the colour of each vertex. `free` is the vertex that is not summed over.
    """

    vertices: np.ndarray
    strokes: list[Stroke]
    size: complex
    fills: Sequence[str] = ()
    free: int | None = None

    @property
    def circles(self) -> list[tuple[complex, float, str]]:
        """Each circle's centre, radius and fill. The free vertex has a second one around it."""
        points = self.vertices.tolist()
        ring = [] if self.free is None else [(points[self.free], _RING_RADIUS, "#fff")]
        return ring + [(at, VERTEX_RADIUS, f) for at, f in zip(points, self.fills, strict=True)]

    def moved(self, by: complex) -> Sketch:
        return replace(
            self, vertices=self.vertices + by, strokes=[s.moved(by) for s in self.strokes]
        )

    @property
    def indices(self) -> Sequence[str]:
        """What each vertex is called in the formula."""
        count = len(self.vertices)
        return LETTERS[:count] if count <= len(LETTERS) else [str(v + 1) for v in range(count)]


def colours(names: Collection[str]) -> dict[str, str]:
    """The colour of each matrix's edges."""
    ordered = sorted(set(names))
    return {name: _COLOURS[place % len(_COLOURS)] for place, name in enumerate(ordered)}


def fills(spaces: Spaces) -> dict[str, str]:
    """The colour of each space's vertices."""
    return {s: _VERTEX_FILLS[place % len(_VERTEX_FILLS)] for place, s in enumerate(spaces.spaces)}


def require_sheet(count: int) -> None:
    """Refuse more observables than one picture holds."""
    if count > MAX_OBSERVABLES:
        raise LimitError(f"a sheet holds up to {MAX_OBSERVABLES:,} observables, not {count:,}")


def label_size(label: str) -> complex:
    """The room that a label takes."""
    return FONT_SIZE * complex(0.35 + 0.65 * len(label), 1)


def index_size(index: str) -> float:
    """The size of font, as a part of FONT_SIZE, at which an index fits in its vertex."""
    return 1 - 0.17 * len(index) if index.isdigit() else 0.95


def sketch(
    observable: Observable,
    names: Collection[str],
    spaces: Spaces | None = None,
    aspect: float = 1.6,
) -> Sketch:
    """Lay out the components, in about this ratio of width to height.

    `names` are those of all the matrices on the page. Edges are labelled unless M is the only one.
    """
    if observable.vertex_count > MAX_VERTICES or len(set(observable.edges)) > MAX_EDGES:
        raise LimitError(
            f"a picture holds up to {MAX_VERTICES} vertices and {MAX_EDGES:,} different edges; "
            f"{observable!s:.40}... has more"
        )
    if not observable.parts:
        raise InputError("a constant has no graph to draw")
    named = set(names) != {DEFAULT_NAME}
    parts = [_component(part, named) for part in observable.parts]
    corners, size = pack([part.size for part in parts], aspect)
    parts = [part.moved(corner) for part, corner in zip(parts, corners, strict=True)]
    vertices = np.concatenate([part.vertices for part in parts])
    strokes, edges = [stroke for part in parts for stroke in part.strokes], observable.edges
    tints = [_VERTEX_FILLS[0]] * len(vertices)
    if spaces is not None:
        tints = [fills(spaces)[space] for space in spaces.of_vertices(edges)]
    return Sketch(vertices, strokes, size, tints, free_vertex(edges))


class _Line(NamedTuple):
    row: int
    name: str
    label: str
    is_vector: bool


@lru_cache(maxsize=4096)
def _component(part: Part, named: bool) -> Sketch:
    fans: dict[tuple[int, int], list[Edge]] = defaultdict(list)
    for edge in part:
        if edge[2] != FREE:
            fans[min(edge[:2]), max(edge[:2])].append(edge)
    lines = {ends: _lines(edges, named) for ends, edges in sorted(fans.items())}
    links = {ends: fan for ends, fan in lines.items() if ends[0] != ends[1]}
    longest = max([label_size(x.label).real for f in links.values() for x in f if x.label] or [0])
    spacing = 0.36 if longest else 0.27
    points = vertex_positions(tuple(links)) * (1.3 + longest if longest else 1)
    points = points * _room_for_fans(points, links, spacing)

    curves: list[tuple[np.ndarray, _Line]] = []
    for (first, second), fan in links.items():
        for place, line in enumerate(fan):
            arc = _arc(points[first], points[second], ((len(fan) - 1) / 2 - place) * spacing)
            curves.append((arc if line.row == first else arc[::-1], line))
    gaps = _gaps(points, links, spacing)
    for (first, second), fan in lines.items():
        if first == second:
            petals = _petals(gaps[first], len(fan))
            curves += zip(points[first] + petals, fan, strict=True)
    return _framed(points, _marked(curves))


def _lines(edges: list[Edge], named: bool) -> list[_Line]:
    """The edges between two vertices. Where they are many, equal ones share a line and a count."""
    counted = Counter(edges).items() if len(edges) > _LARGEST_FAN else [(e, 1) for e in edges]
    lines = []
    for (row, _, colour), count in counted:
        name, times = array_name(colour), f"\N{MULTIPLICATION SIGN}{count}" * (count > 1)
        lines.append(_Line(row, name, name * named + times, is_vector(colour)))
    return lines


def _arc(start: complex, end: complex, bulge: float) -> np.ndarray:
    chord = end - start
    lift = 4j / 3 * bulge * chord / max(abs(chord), 1e-9)
    inset = chord * max(1 / 3 - 0.35 * abs(bulge) / max(abs(chord), 1e-9), 0.1)
    return np.array([start, start + inset + lift, end - inset + lift, end])


def _gaps(
    points: np.ndarray, links: dict[tuple[int, int], list[_Line]], spacing: float
) -> dict[int, list[tuple[float, float]]]:
    """The free angles between the fans at each vertex, as (start, extent)."""
    fans = defaultdict(list)
    for ends, fan in links.items():
        for vertex, other in (ends, ends[::-1]):
            chord = points[other] - points[vertex]
            half = 2 * math.atan2((len(fan) - 1) * spacing, abs(chord))
            fans[vertex].append((float(np.angle(chord)), half))
    gaps = defaultdict(list)
    for vertex, around in fans.items():
        around.sort()
        following = [*around[1:], (around[0][0] + _FULL_TURN, around[0][1])]
        for (angle, half), (next_angle, next_half) in zip(around, following, strict=True):
            gaps[vertex].append((angle + half, next_angle - next_half - angle - half))
    return gaps


def _room_for_fans(
    points: np.ndarray, links: dict[tuple[int, int], list[_Line]], spacing: float
) -> float:
    """The enlargement at which parallel edges are slender and keep out of their neighbours."""
    widest = max(map(len, links.values()), default=1)
    growth = max(1, 0.3 + 0.28 * widest)
    for _ in range(8):
        gaps = _gaps(growth * points, links, spacing)
        if all(extent >= 0 for around in gaps.values() for _, extent in around):
            break
        growth *= 1.12
    return growth


def _petals(gaps: list[tuple[float, float]], count: int) -> np.ndarray:
    """The curves of a vertex's loops, shared out among its widest gaps."""
    if not gaps:
        first = math.pi if count == 2 else math.pi / 2
        room = _FULL_TURN / count
        return np.array([_petal(first - room * place, room) for place in range(count)])
    shares = [0] * len(gaps)

    def appeal(gap: int) -> tuple[float, float]:
        start, extent = gaps[gap]
        return round(extent / (shares[gap] + 1), 1), round(math.sin(start + extent / 2), 1)

    for _ in range(count):
        shares[max(range(len(gaps)), key=appeal)] += 1
    petals = []
    for (start, extent), share in zip(gaps, shares, strict=True):
        room = min(extent / (share + 0.3), 2.0)
        middles = start + extent / 2 + room * (np.arange(share) - (share - 1) / 2)
        petals += [_petal(middle, room) for middle in middles]
    return np.array(petals)


def _petal(angle: float, room: float) -> np.ndarray:
    half = min(max(room / 2, 0.2), 0.78)
    reach = 0.6 + 0.7 * (0.78 - half)
    control = 4 / 3 * reach * complex(1, math.tan(half))
    return np.exp(1j * angle) * np.array([0, control, control.conjugate(), 0])


def _marked(curves: list[tuple[np.ndarray, _Line]]) -> list[Stroke]:
    """Give each curve its arrowhead and label, away from the edges that cross it."""
    traces = np.array([curve for curve, _ in curves]) @ _BEZIER
    strokes = []
    for number, ((curve, line), trace) in enumerate(zip(curves, traces, strict=True)):
        if line.is_vector:
            strokes.append(_stalk(trace, line))
            continue
        if curve[0] == curve[3]:
            head_at, label_at = _at_the_tip(trace, line.label)
        else:
            others = np.delete(traces, number, axis=0) if len(curves) <= _CHECKED_EDGES else []
            head_at, label_at = _clear_places(trace, np.ravel(others), line.label)
        # The head lies along a chord of its own length, so that it follows a tight bend.
        reach = math.ceil(0.07 / (abs(trace[head_at + 1] - trace[head_at]) + 0.02))
        back, front = trace[head_at - reach], trace[head_at + reach]
        head = (back + front) / 2 + _ARROWHEAD * np.exp(1j * np.angle(front - back))
        strokes.append(Stroke(curve, head, line.name, line.label, label_at))
    return strokes


def _stalk(loop: np.ndarray, line: _Line) -> Stroke:
    """A vector is a small square on a stalk, in the place that a loop would have."""
    loop = loop[0] + 0.8 * (loop - loop[0])
    middle, label_at = _at_the_tip(loop, line.label)
    tip = loop[middle]
    square = tip + _WEIGHT * np.exp(1j * np.angle(tip - loop[0]))
    return Stroke(np.linspace(loop[0], tip, 4), square, line.name, line.label, label_at)


def _at_the_tip(loop: np.ndarray, label: str) -> tuple[int, complex]:
    middle, size = len(loop) // 2, label_size(label)
    outward = (loop[middle] - loop[0]) / abs(loop[middle] - loop[0])
    clear = 0.1 + (abs(outward.real) * size.real + abs(outward.imag) * size.imag) / 2
    return middle, loop[middle] + clear * outward


def _clear_places(trace: np.ndarray, others: np.ndarray, label: str) -> tuple[int, complex]:
    """The sample that takes the arrowhead, and the point of the label, which comes before it."""
    length = abs(trace[-1] - trace[0]) + 1e-9
    room = abs(trace[:, None] - others).min(axis=1, initial=0.3 if label else 0.2)
    room = np.minimum(room, abs(trace[:, None] - trace[[0, -1]]).min(axis=1) - VERTEX_RADIUS)
    gap = (label_size(label).real / 2 + 0.24) / length if label else 0
    head = 4 + int((room - 0.1 * abs(_SAMPLES - 0.5 - gap / 2))[4:-4].argmax())
    apart = abs(trace - trace[head]) >= gap * length - 0.04
    return head, trace[(room - 0.1 * abs(_SAMPLES - 0.5 + gap * 0.6) + apart).argmax()]


def _framed(points: np.ndarray, strokes: list[Stroke]) -> Sketch:
    extremes = [points + VERTEX_RADIUS * (1 + 1j), points - VERTEX_RADIUS * (1 + 1j)]
    for stroke in strokes:
        extremes += [stroke.curve @ _BEZIER, stroke.head]
        if stroke.label:
            extremes.append(stroke.label_box)
    drawn = np.concatenate(extremes)
    corner = complex(drawn.real.min(), drawn.imag.min())
    size = complex(drawn.real.max(), drawn.imag.max()) - corner
    return Sketch(points, strokes, size).moved(-corner)
