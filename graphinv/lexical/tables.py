"""The entrance for tables of words, from a file or from Python."""

import os
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd

from graphinv import io
from graphinv._support.messages import listing
from graphinv.errors import InputError


def as_table(
    data: Any,
    *layouts: dict[str, type],
    optional: Sequence[str] = (),
    blank: Sequence[str] = (),
    aliases: Mapping[str, list[str]] | None = None,
) -> pd.DataFrame:
    """Take a file, a DataFrame, a mapping of columns, or rows.

    A layout maps column names to ``str`` or ``float``. The first one that fits is used.
    `optional` columns may be absent, and `blank` ones may have empty cells.
    """
    aliases = aliases or {}
    if isinstance(data, str | os.PathLike):
        return io.read_table(data, list(layouts), optional=optional, blank=blank, aliases=aliases)
    try:
        named = isinstance(data, pd.DataFrame | Mapping)
        table = pd.DataFrame(data if named else dict(enumerate(zip_longest(*data))))
    except (TypeError, ValueError) as error:
        raise InputError(f"expected a file, a DataFrame, columns or rows: {error}") from None
    if table.empty:
        raise InputError("the table has no rows")
    came = [str(name).lower() for name in table.columns]
    for layout in layouts:
        places = {
            name: came.index(spelling)
            for name in layout
            for spelling in (*aliases.get(name, ()), name)
            if spelling in came
        }
        if table.columns.dtype.kind == "i" and len(came) <= len(layout):
            places = dict(zip(layout, range(len(came)), strict=False))
        if all(name in places or name in optional for name in layout):
            table = table.reset_index(drop=True)
            return pd.DataFrame(
                {
                    name: _converted(table.iloc[:, place], name, layout[name], name in blank)
                    for name, place in places.items()
                }
            )
    wanted = " or ".join(f"({', '.join(layout)})" for layout in layouts)
    raise InputError(f"got a table with the columns {listing(table.columns)}; expected {wanted}")


def _converted(column: pd.Series, name: str, kind: type, may_be_blank: bool) -> pd.Series:
    absent = column.isna()
    if absent.any() and not may_be_blank:
        raise InputError(f"row {absent.idxmax()} of the table has no {name}")
    if kind is str:
        return column.astype(str).mask(absent, "")
    try:
        return pd.to_numeric(column).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {name}s must be numbers: {error}") from None
