"""The plot of the departures: a strip of dots for each degree, or for each group."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape

from wick.report.observables import Row

_WIDTH, _RIGHT, _AXIS = 1040, 24, 46
_GROUPS_BY_DEGREE = 4
_LONGEST_LABEL = 40
_ROOMY = 40
_GOLDEN = (5**0.5 - 1) / 2


def departure_plot(rows: Sequence[Row], values: Iterable[float], quantity: str, mark: str) -> str:
    """A ``<figure>`` of a `quantity`, in which each dot links to its row of the table.

    `mark` says what sets the marked rows apart.
    """
    by_degree = len({row.group for row in rows}) <= _GROUPS_BY_DEGREE
    strips: dict[tuple[str, int], list[tuple[Row, float]]] = defaultdict(list)
    for row, value in zip(rows, values, strict=True):
        if math.isfinite(value):
            strips[row.group, row.observable.degree * by_degree].append((row, value))
    if not strips:
        return "<p>No observable varies, so there is nothing to plot.</p>"

    labels = [_label(*key) for key in strips]
    left = 24 + 7.2 * max(map(len, labels))
    ticks = _ticks([value for strip in strips.values() for _, value in strip])
    pitch = min(max(300 / len(strips), 24), 110)
    bottom = pitch * len(strips)

    def x(value: float) -> str:
        share = (value - ticks[0]) / (ticks[-1] - ticks[0])
        return f"{left + share * (_WIDTH - _RIGHT - left):.1f}"

    shapes = [
        f'<path class="{"grid" if tick else "zero"}" d="M{x(tick)} 0V{bottom:.0f}"/>'
        f'<text x="{x(tick)}" y="{bottom + 17:.0f}">{tick:g}</text>'
        for tick in ticks
    ]
    shapes.append(
        f'<text x="{x((ticks[0] + ticks[-1]) / 2)}" y="{bottom + 39:.0f}">{quantity}</text>'
    )
    for place, (label, strip) in enumerate(zip(labels, strips.values(), strict=True)):
        middle = (place + 0.5) * pitch
        shapes.append(
            f'<path class="grid" d="M0 {middle + pitch / 2:.0f}H{_WIDTH - _RIGHT}"/>'
            f'<text class="strip" x="{left - 12:.0f}" y="{middle + 4:.0f}">{escape(label)}</text>'
        )
        farthest, _ = max(strip, key=lambda dot: abs(dot[1]))
        for order, (row, value) in enumerate(sorted(strip, key=lambda dot: dot[1])):
            # Steps of the golden ratio keep neighbours apart.
            y = middle + ((0.5 + order * _GOLDEN) % 1 - 0.5) * 0.7 * pitch
            shapes.append(
                f'<circle{" class=marked" * row.marked} data-row="{row.number}" cx="{x(value)}" '
                f'cy="{y:.0f}" r="{3.6 if pitch > _ROOMY else 2.4}">'
                f"<title>{escape(row.text)}: {value:.3g}</title></circle>"
            )
            if pitch > _ROOMY and row is farthest and value and len(row.text) < _LONGEST_LABEL:
                anchor = "end" if value > 0 else "start"
                shapes.append(
                    f'<text class="name" x="{x(value)}" y="{y - 8:.0f}" text-anchor="{anchor}">'
                    f"{escape(row.text)}</text>"
                )
    left_out = len(rows) - sum(map(len, strips.values()))
    return (
        f'<figure><svg id="plot" viewBox="0 0 {_WIDTH} {bottom + _AXIS:.0f}" role="img" '
        f'aria-label="Departures">{"".join(shapes)}</svg>'
        "<figcaption>Each dot is an observable; click one to find its row."
        + f' <span class="key"></span> marks {escape(mark)}.' * any(r.marked for r in rows)
        + f" Left out for want of a finite value: {left_out:,}." * (left_out > 0)
        + "</figcaption></figure>"
    )


def _label(group: str, degree: int) -> str:
    if len(group) > _LONGEST_LABEL:
        group = f"{group[: _LONGEST_LABEL // 2]}…{group[-_LONGEST_LABEL // 2 :]}"
    return ", ".join(filter(None, [group, f"degree {degree}" * (degree > 0)]))


def _ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that enclose the values and 0."""
    low, high = min(*values, -0.01), max(*values, 0.01)
    decade = 10.0 ** math.floor(math.log10((high - low) / 10))
    step = next(decade * k for k in (1, 2, 5, 10) if (high - low) / (decade * k) <= 10)
    return [step * k for k in range(math.floor(low / step), math.ceil(high / step) + 1)]
