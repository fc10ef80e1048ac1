"""The plot of the departures, and pictures of each entry's mean and spread."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from wick.report.tables import Record

_WIDTH, _RIGHT, _AXIS = 1040, 24, 46
_GROUPS_BY_DEGREE = 4
_LONGEST_LABEL = 72
_GOLDEN = (5**0.5 - 1) / 2
_SHADES = 8
_LOW, _MIDDLE, _HIGH = np.array([(11, 98, 164), (247, 247, 247), (194, 80, 10)])


def departure_plot(
    rows: Sequence[Record], values: Iterable[float], quantity: str, mark: str
) -> str:
    """A strip of dots for each degree, or for each of many groups. Each dot links to its row.

    `mark` says what sets the marked rows apart.
    """
    by_degree = len({row["group"] for row in rows}) <= _GROUPS_BY_DEGREE
    strips: dict[str, list[tuple[float, Record]]] = defaultdict(list)
    for row, value in zip(rows, values, strict=True):
        if math.isfinite(value):
            label = f"{row['group']}, degree {row['degree']}" if by_degree else row["group"]
            strips[label.removeprefix(", ")].append((value, row))
    if not strips:
        return "<p>No observable varies, so there is nothing to plot.</p>"

    left = 24 + 7.2 * min(max(map(len, strips)), _LONGEST_LABEL)
    ticks = _ticks([value for strip in strips.values() for value, _ in strip])
    pitch = min(max(300 // len(strips), 24), 110)
    bottom = pitch * len(strips)

    def x(value: float) -> str:
        share = (value - ticks[0]) / (ticks[-1] - ticks[0])
        return f"{left + share * (_WIDTH - _RIGHT - left):.1f}"

    shapes = [f'<text x="{x((ticks[0] + ticks[-1]) / 2)}" y="{bottom + 39}">{quantity}</text>']
    for tick in ticks:
        shapes.append(f'<path class="{"grid" if tick else "zero"}" d="M{x(tick)} 0V{bottom}"/>')
        shapes.append(f'<text x="{x(tick)}" y="{bottom + 17}">{tick:g}</text>')
    for place, (label, strip) in enumerate(strips.items()):
        middle = (place + 0.5) * pitch
        shapes.append(
            f'<path class="grid" d="M0 {middle + pitch / 2}H{_WIDTH - _RIGHT}"/>'
            f'<text class="strip" x="{left - 12:.0f}" y="{middle + 4}">{escape(label)}</text>'
        )
        for order, (value, row) in enumerate(sorted(strip, key=lambda dot: dot[0])):
            # Steps of the golden ratio keep neighbours apart.
            y = middle + ((0.5 + order * _GOLDEN) % 1 - 0.5) * 0.7 * pitch
            shapes.append(
                f'<circle class="{"marked" if row["marked"] else ""}" data-row="{row["number"]}" '
                f'cx="{x(value)}" cy="{y:.0f}" r="{min(pitch / 10, 3.6)}">'
                f"<title>{escape(row['observable'])}: {value:.3g}</title></circle>"
            )
    legend = f'<span class="key"></span> marks {escape(mark)}.'
    if left_out := len(rows) - sum(map(len, strips.values())):
        legend += f" Left out for want of a finite value: {left_out:,}."
    return (
        f'<figure><svg id="plot" viewBox="0 0 {_WIDTH} {bottom + _AXIS}" role="img" '
        f'aria-label="Departures">{"".join(shapes)}</svg><figcaption>Each dot is an observable; '
        f"click one to find its row. {legend}</figcaption></figure>"
    )


def _ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that enclose the values and 0."""
    low, high = min(*values, -0.01), max(*values, 0.01)
    decade = 10.0 ** math.floor(math.log10((high - low) / 10))
    step = next(decade * k for k in (1, 2, 5, 10) if (high - low) / (decade * k) <= 10)
    return [step * k for k in range(math.floor(low / step), math.ceil(high / step) + 1)]


def entrywise_pictures(entries: Sequence[Record]) -> str:
    """Two figures for each record of a table's ``attrs["entries"]``."""
    if not entries:
        return ""
    figures = []
    for record in entries:
        title = ", ".join(filter(None, [record["group"], record["name"]]))
        if max(record["steps"]) > 1:
            title += f", with indices in steps of {' and '.join(map(str, record['steps']))}"
        mean, std = np.atleast_2d(record["mean"], record["std"])
        chance = np.median(std) / np.sqrt(record["n"])
        figures.append(_heatmap(mean, f"Means of {title}. Chance moves one by about {chance:.2g}."))
        figures.append(_heatmap(std, f"Standard deviations of {title}."))
    return (
        '<p class="about">With exchangeable indices these would be flat, but for chance and '
        f'the diagonal.</p><div id="entries">{"".join(figures)}</div>'
    )


def _heatmap(values: np.ndarray, caption: str) -> str:
    """A path for each shade. The colours span the middle 96% of the values off any diagonal."""
    rows, columns = values.shape
    ordinary = values[~np.eye(rows, dtype=bool)] if rows == columns > 1 else values
    low, middle, high = np.quantile(ordinary, [0.02, 0.5, 0.98])
    reach = np.where(values > middle, high - middle, middle - low) + 1e-9 * np.ptp(values) + 1e-300
    shades = np.rint((values - middle) / reach * _SHADES).clip(-_SHADES, _SHADES)
    paths = []
    for shade in np.unique(shades):
        colour = _MIDDLE + ((_HIGH if shade > 0 else _LOW) - _MIDDLE) * abs(shade) / _SHADES
        cells = "".join(f"M{j} {i}h1" for i, j in np.argwhere(shades == shade))
        paths.append(f'<path stroke="#{bytes(colour.astype(np.uint8)).hex()}" d="{cells}"/>')
    return (
        f'<figure><svg viewBox="0 -0.5 {columns} {rows}" role="img" '
        f'aria-label="{escape(caption)}">{"".join(paths)}</svg><figcaption>{escape(caption)} From '
        f"{low:.3g} (blue) to {high:.3g} (orange).</figcaption></figure>"
    )
