"""The commands ``enumerate``, ``count`` and ``evaluate``."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

import graphinv as gi
from graphinv._support.progress import track
from graphinv.cli.data import Data, Matrices, Workers, matrix_names
from graphinv.cli.display import text_table
from graphinv.cli.output import Output
from graphinv.cli.selection import Degrees, Selection
from graphinv.ensemble.stacks import as_stacks
from graphinv.errors import InputError
from graphinv.io.results import latex_table

if TYPE_CHECKING:
    from graphinv.graphs import Observable

_BATCH = 1 << 15


def _batches(chosen: Selection) -> Iterator[list["Observable"]]:
    """The chosen observables in lists, of which only one is held at a time."""
    ranges, filters = chosen.ranges(), chosen.filters()
    if chosen.sets or chosen.texts or not ranges:
        yield chosen.observables()
        return
    stream = chain(*[gi.iter_observables(**degrees, **filters) for degrees in ranges])
    batch = list(islice(stream, _BATCH))
    yield batch
    if len(batch) == _BATCH:
        total = sum(gi.count(**degrees, **filters) for degrees in ranges)
        with track("Listing observables", total - _BATCH) as advance:
            while batch := list(islice(stream, _BATCH)):
                yield batch
                advance(len(batch))


def _described(observables: list["Observable"]) -> dict[str, list[Any]]:
    return {
        "observable": list(map(str, observables)),
        "degree": [observable.degree for observable in observables],
        "vertices": [observable.vertex_count for observable in observables],
        "components": [len(observable.parts) for observable in observables],
    }


def enumerate_observables(chosen: Selection, output: Output) -> None:
    """List observables in their canonical text and order.

    Example: graphinv enumerate --degree 3 --connected
    """
    batches = _batches(chosen)
    batches = chain([next(batches)], batches)  # so that a refusal comes before any output

    def latex() -> str:
        listed = list(chain.from_iterable(batches))
        formulas = [f"${observable.latex()}$" for observable in listed]
        return latex_table(_described(listed) | {"formula": formulas}, raw=["formula"])

    if output.format != "text":
        output.write(map(_described, batches), latex=latex)
        return
    with output.open() as file:
        for batch in batches:
            file.write("".join([f"{observable}\n" for observable in batch]).encode())


def count(chosen: Degrees, output: Output) -> None:
    """Count observables by Burnside's lemma, without listing them.

    Example: graphinv count --max-degree 12 --names M,N
    """
    if not chosen.ranges():
        raise InputError("give --degree or --max-degree")
    # The totals come first, since they refuse a degree that is out of range.
    total = sum(gi.count(**degrees, **chosen.filters()) for degrees in chosen.ranges())
    degrees = sorted({*range(1, (chosen.max_degree or 0) + 1), *(chosen.degree or ())})

    def table() -> dict[str, list[Any]]:
        return {"degree": degrees, "count": [gi.count(k, **chosen.filters()) for k in degrees]}

    if output.format != "text":
        output.write(table())
    elif output.on_terminal and len(degrees) > 1:
        output.write(f"{text_table(table())}Total: {total}")
    else:
        output.write(str(total))


def _row_names(matrices: Matrices) -> dict[str, Any]:
    """The columns that tell rows apart: labels, and places along the leading axes."""
    stacks = as_stacks(matrices)
    columns: dict[str, Any] = {"label": stacks.labels} if stacks.labels else {}
    if len(stacks.leading_shape) > 1:
        places = np.unravel_index(np.arange(stacks.n), stacks.leading_shape)
        columns |= {f"axis{axis}": place for axis, place in enumerate(places)}
    return columns or {"label": np.arange(stacks.n)}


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


def evaluate(data: Data, chosen: Selection, output: Output, workers: Workers = None) -> None:
    """Evaluate observables on matrices.

    The result has a row for each matrix and a column for each observable.
    The default is the set pimo28, or for several named matrices every observable to degree 2.

    Example: graphinv evaluate verbs.npz --max-degree 4 -o values.csv
    """
    files = data.by_file()
    firsts = {title: next(iter(mixtures.values())) for title, mixtures in files.items()}
    names = matrix_names(next(iter(firsts.values())))
    observables = chosen.observables("pimo28" if names == ("M",) else (1, 2), names)
    plan = gi.Plan(observables)
    weights = list(next(iter(files.values())))
    parts = [
        _joined([plan(as_stacks(mixtures[weight]), workers) for weight in weights], axis=1)
        for mixtures in files.values()
    ]
    values = _joined(parts, axis=0)
    titles = [
        f"{observable} a={weight:.15g}" if len(weights) > 1 else str(observable)
        for weight in weights
        for observable in observables
    ]
    rows = _stacked_names({title: _row_names(matrices) for title, matrices in firsts.items()})
    arrays = {"labels" if name == "label" else name: column for name, column in rows.items()}
    output.write(
        rows | dict(zip(titles, values.T, strict=True)),
        npz=lambda: arrays | {"observables": titles, "values": values},
    )


def _joined(arrays: list[np.ndarray], axis: int) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)
