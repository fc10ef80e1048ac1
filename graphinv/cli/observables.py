"""The commands ``enumerate``, ``count`` and ``draw``."""

from collections.abc import Callable, Iterator
from itertools import chain, islice, tee
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graphinv as gi
from graphinv import graphs
from graphinv._support.progress import track
from graphinv.cli import Output, note, require_writable
from graphinv.cli.selection import Degrees, Selection
from graphinv.errors import InputError
from graphinv.io.render import latex_table, text_table

_BATCH = 1 << 15
_COLUMNS: dict[str, Callable[[Any], object]] = {
    "observable": str,
    "degree": lambda graph: graph.degree,
    "vertices": lambda graph: graph.vertex_count,
    "components": lambda graph: len(graph.parts),
}


def _listed(chosen: Selection) -> Iterator["graphs.Observable"]:
    """The chosen observables. Those of a degree are made as they are needed."""
    if chosen.sets or chosen.texts or chosen.patterns or not chosen.given:
        return iter(graphs.graphs_of(chosen.observables()))
    streams = [gi.iter_observables(**degrees, **chosen.filters()) for degrees in chosen.ranges()]
    return _tracked(chain(*streams), chosen.count())


def _tracked(stream: Iterator["graphs.Observable"], total: int) -> Iterator["graphs.Observable"]:
    with track("Listing observables", total) as advance:
        while batch := list(islice(stream, _BATCH)):
            yield from batch
            advance(len(batch))


def enumerate_observables(chosen: Selection, output: Output) -> None:
    """List observables in their canonical text and order.

    Example: graphinv enumerate --degree 3 --connected
    """
    listed = _listed(chosen)
    if output.format == "text":
        output.write_text(f"{graph}\n" for graph in listed)
    elif output.format == "latex":
        whole = list(listed)
        table = {name: list(map(cell, whole)) for name, cell in _COLUMNS.items()}
        table["formula"] = [f"${graph.latex()}$" for graph in whole]
        output.write(latex_table(table, raw=["formula"]))
    else:
        copies = zip(_COLUMNS, tee(listed, len(_COLUMNS)), strict=True)
        output.write({name: map(_COLUMNS[name], copy) for name, copy in copies})


def count(chosen: Degrees, output: Output) -> None:
    """Count observables by Burnside's lemma, without listing them.

    Example: graphinv count --max-degree 12 --names M,N
    """
    if not chosen.ranges():
        raise InputError("give --degree or --max-degree")
    # The totals come first, since they refuse a degree that is out of range.
    total = chosen.count()
    degrees = sorted({*range(1, (chosen.max_degree or 0) + 1), *(chosen.degree or ())})
    if output.format == "text" and not (output.on_terminal and len(degrees) > 1):
        output.write(str(total))
        return
    table = {"degree": degrees, "count": [gi.count(k, **chosen.filters()) for k in degrees]}
    output.write(table, text=lambda: f"{text_table(table)}Total: {total}")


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
