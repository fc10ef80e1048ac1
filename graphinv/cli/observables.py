"""The commands ``enumerate``, ``count`` and ``draw``."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import graphinv as gi
from graphinv import graphs
from graphinv._support.progress import track
from graphinv.cli import Output, note, require_writable
from graphinv.cli.selection import Degrees, Selection
from graphinv.errors import InputError
from graphinv.io.render import Columns, latex_table, text_table

_BATCH = 1 << 15


def _batches(chosen: Selection) -> Iterator[list["graphs.Observable"]]:
    """The chosen observables in lists, of which only one is held at a time."""
    ranges, filters = chosen.ranges(), chosen.filters()
    if chosen.sets or chosen.texts or chosen.patterns or not ranges:
        yield list(graphs.graphs_of(chosen.observables()))
        return
    stream = chain(*[gi.iter_observables(**degrees, **filters) for degrees in ranges])
    batch = list(islice(stream, _BATCH))
    yield batch
    if len(batch) == _BATCH:
        with track("Listing observables", chosen.count() - _BATCH) as advance:
            while batch := list(islice(stream, _BATCH)):
                yield batch
                advance(len(batch))


def _described(observables: list["graphs.Observable"]) -> Columns:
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
    total = chosen.count()
    degrees = sorted({*range(1, (chosen.max_degree or 0) + 1), *(chosen.degree or ())})

    def table() -> Columns:
        return {"degree": degrees, "count": [gi.count(k, **chosen.filters()) for k in degrees]}

    if output.format != "text":
        output.write(table())
    elif output.on_terminal and len(degrees) > 1:
        output.write(f"{text_table(table())}Total: {total}")
    else:
        output.write(str(total))


def draw(
    chosen: Selection,
    path: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf.")],
    written: Annotated[
        list[str] | None, Argument(metavar="OBSERVABLE", help="The same as --observable.")
    ] = None,
    columns: Annotated[int | None, Option(metavar="N", help="The graphs in each row.")] = None,
    caption: Annotated[
        str, Option(metavar="KIND", parser=str.lower, help="formula, text or none.")
    ] = "formula",
) -> None:
    """Draw one observable, or a sheet of them."""
    from graphinv.drawing.sketch import require_sheet

    require_writable(path)
    chosen.texts = [*(written or ()), *(chosen.texts or ())]
    require_sheet(chosen.count())
    gi.draw(chosen.observables(), path, columns=columns, caption=caption, spaces=chosen.spaces)
    note(f"Wrote {path}")
