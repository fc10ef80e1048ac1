"""Predicted values of observables, as the centre of a geometry."""

from collections.abc import Collection, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphinv import io
from graphinv.errors import InputError
from graphinv.graphs import Quantity, as_observables
from graphinv.io.files import PathLike, reading

Center: TypeAlias = ArrayLike | Mapping[str, float] | Mapping[Quantity, float] | pd.DataFrame
Predictions = dict[Quantity, float]


def as_predictions(center: Mapping | pd.DataFrame) -> Predictions:
    """A mapping, or a table with the column ``predicted``, as finite numbers by observable."""
    if isinstance(center, pd.DataFrame):
        if "predicted" not in center.columns:
            raise InputError("a table of centres needs a column named 'predicted'")
        indexed = center.set_index("observable") if "observable" in center.columns else center
        center = indexed["predicted"]
    predicted: Predictions = {}
    for text, given in center.items():
        if not isinstance(text, str | Quantity):
            raise InputError(f"the centre {given!r} has no observable beside it")
        (observable,), _ = as_observables([text])
        try:
            value = float(given)
        except (TypeError, ValueError):
            value = np.nan
        if not np.isfinite(value):
            raise InputError(f"the centre of {observable} is {given!r}, not a finite number")
        if predicted.setdefault(observable, value) != value:
            raise InputError(f"the centre has two values for {observable}; keep one ensemble's")
    return predicted


def load_centers(path: PathLike, titles: Collection[str]) -> dict[str, Predictions]:
    """The predictions for each ensemble, from a table that ``wick gaussianity`` wrote."""
    table, centers = io.load_table(path), {}
    for title in titles:
        # A table of several ensembles has a column of predictions for each.
        names = [f"predicted {title}", "predicted"][: 2 if len(titles) == 1 else 1]
        with reading(path):
            found = io.read_table(table, [{"observable": str, name: float} for name in names])
            centers[title] = as_predictions(found.set_index("observable").iloc[:, 0])
    return centers
