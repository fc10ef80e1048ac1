"""The rows of a Gaussianity table, as the page's plot and table both need them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from graphinv.graphs import Observable
from wick.stats.tables import COLUMNS, group_title
from wick.stats.verdict import LEVEL

if TYPE_CHECKING:
    import pandas as pd


class Row(NamedTuple):
    """One observable in one group. `marked` says that p passes Bonferroni's rule."""

    number: int
    group: str
    text: str
    observable: Observable
    observed: float
    predicted: float
    std: float
    normalized_difference: float
    z: float
    p: float
    marked: bool

    @property
    def signed_difference(self) -> float:
        # Where the mean is large, z has kept the sign that subtraction would lose.
        sign = self.observed - self.predicted if math.isnan(self.z) else self.z
        return math.copysign(self.normalized_difference, sign)


def rows_of(table: pd.DataFrame) -> list[Row]:
    """The rows in the table's order, numbered from 1."""
    verdict, levels = table.attrs["verdict"], table.index.names[:-1]
    # A verdict may withhold significance whatever p says, as under serial correlation.
    threshold = LEVEL / verdict["tests"] if verdict["significant"] else 0
    keys = table.index if levels else [(text,) for text in table.index]
    numbers, rows = table[list(COLUMNS)].to_numpy().tolist(), []
    for number, (key, values) in enumerate(zip(keys, numbers, strict=True), 1):
        described = number, group_title(levels, key), key[-1], Observable(key[-1])
        rows.append(Row._make([*described, *values, values[-1] < threshold]))
    return rows
