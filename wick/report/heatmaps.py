"""Pictures of each entry's mean and spread, which are flat if the indices are exchangeable."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import numpy as np

_SHADES = 8
_LOW, _MIDDLE, _HIGH = np.array([(11, 98, 164), (247, 247, 247), (194, 80, 10)])


def entrywise_pictures(entries: Iterable[Mapping[str, Any]]) -> str:
    """Two figures for each record of a table's ``attrs["entries"]``."""
    figures = []
    for record in entries:
        title = ", ".join(filter(None, [record["group"], record["name"]]))
        steps = " and ".join(map(str, record["steps"]))
        thinned = f" Indices go in steps of {steps}." * (max(record["steps"]) > 1)
        mean, std = np.atleast_2d(record["mean"], record["std"])
        chance = f"Chance moves one by about {np.median(std) / np.sqrt(record['n']):.2g}."
        figures.append(_heatmap(mean, f"Means of {title}.{thinned} {chance}"))
        figures.append(_heatmap(std, f"Standard deviations of {title}.{thinned}"))
    return bool(figures) * (
        '<p class="about">With exchangeable indices these would be flat, but for chance and '
        f'the diagonal.</p><div id="entries">{"".join(figures)}</div>'
    )


def _heatmap(values: np.ndarray, caption: str) -> str:
    """A path for each shade. The colours span the middle 96% of the values."""
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    reach = np.where(values > middle, high - middle, middle - low) + 1e-9 * np.ptp(values) + 1e-300
    shades = np.rint((values - middle) / reach * _SHADES).clip(-_SHADES, _SHADES)
    paths = []
    for shade in np.unique(shades):
        colour = _MIDDLE + ((_HIGH if shade > 0 else _LOW) - _MIDDLE) * abs(shade) / _SHADES
        cells = "".join(f"M{j} {i}h1" for i, j in np.argwhere(shades == shade))
        paths.append(f'<path stroke="#{bytes(colour.astype(np.uint8)).hex()}" d="{cells}"/>')
    rows, columns = values.shape
    return (
        f'<figure><svg viewBox="0 -0.5 {columns} {rows}" role="img" '
        f'aria-label="{escape(caption)}">{"".join(paths)}</svg><figcaption>{escape(caption)} From '
        f"{low:.3g} (blue) to {high:.3g} (orange).</figcaption></figure>"
    )
