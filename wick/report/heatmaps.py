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
        for key, name in [("mean", "Mean"), ("std", "Standard deviation")]:
            figures.append(_heatmap(np.atleast_2d(record[key]), f"{name} of {title}.{thinned}"))
    return bool(figures) * (
        '<p class="about">With exchangeable indices each picture would be even noise, apart from '
        f'the diagonal.</p><div id="entries">{"".join(figures)}</div>'
    )


def _heatmap(values: np.ndarray, caption: str) -> str:
    """A path for each shade. The colours span the middle 96% of the values."""
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    reach = max(high - middle, middle - low) or np.ptp(values) or 1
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
        f"{middle - reach:.3g} (blue) to {middle + reach:.3g} (orange).</figcaption></figure>"
    )
