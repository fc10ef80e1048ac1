"""The command ``graphinv evaluate``."""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np

import graphinv as gi
from graphinv import graphs
from graphinv.cli.data import Data, Workers
from graphinv.cli.output import Output
from graphinv.cli.selection import Selection


def evaluate(data: Data, chosen: Selection, output: Output, workers: Workers = None) -> None:
    """Evaluate observables on matrices.

    The result has a column for each observable, and a row for each matrix or, with a free index,
    for each node. The default is the set pimo28 for square matrices, and a set that suits them
    for rectangles, graphs and several named arrays.

    Example: graphinv evaluate verbs.npz --max-degree 4 -o values.csv
    """
    from graphinv.results import value_rows

    files = data.by_file()
    mixtures = next(iter(files.values()))
    weights, observables = list(mixtures), chosen.for_data(next(iter(mixtures.values())))
    plan = partial(gi.Plan(observables), workers=workers, spaces=chosen.spaces)
    usage = graphs.Usage.of(observables)
    rows, blocks = {}, []
    for title, mixtures in files.items():
        found = [value_rows(plan, usage, mixtures[a], chosen.spaces) for a in weights]
        rows[title] = found[0][0]
        blocks.append(_joined([values for _, values in found], axis=1))
    values, names = _joined(blocks, axis=0), _stacked_names(rows)
    titles = [
        f"{observable} a={weight:.15g}" if len(weights) > 1 else str(observable)
        for weight in weights
        for observable in observables
    ]
    arrays = {"labels" if name == "label" else name: column for name, column in names.items()}
    output.write(
        names | dict(zip(titles, values.T, strict=True)),
        npz=lambda: arrays | {"observables": titles, "values": values},
    )


def _stacked_names(parts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The row names of several ensembles, one below the other."""
    first, *rest = parts.values()
    if not rest:
        return first
    names: dict[str, list[Any]] = {"ensemble": []}
    for title, part in parts.items():
        n = len(next(iter(part.values())))
        names["ensemble"] += [title] * n
        for name in dict.fromkeys(chain(first, *rest)):
            names.setdefault(name, []).extend(map(str, part.get(name, [""] * n)))
    return names


def _joined(arrays: list[np.ndarray], axis: int) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)
