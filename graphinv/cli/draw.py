"""The command ``graphinv draw``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import graphinv as gi
from graphinv.cli.display import note
from graphinv.cli.output import require_writable
from graphinv.cli.selection import Selection


def draw(
    chosen: Selection,
    path: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="The .png, .svg or .pdf to write."),
    ],
    graphs: Annotated[
        list[str] | None,
        typer.Argument(metavar="OBSERVABLE", help="The same as --observable."),
    ] = None,
    columns: Annotated[
        int | None, typer.Option("--columns", metavar="N", help="The graphs in each row.")
    ] = None,
    caption: Annotated[
        str, typer.Option("--caption", metavar="KIND", help="formula, text or none.")
    ] = "formula",
) -> None:
    """Draw one observable, or a sheet of them."""
    from graphinv.drawing.sketch import require_sheet

    require_writable(path)
    chosen.texts = [*(graphs or ()), *(chosen.texts or ())]
    require_sheet(chosen.count())
    options: dict[str, Any] = {
        "columns": columns,
        "caption": caption.lower(),
        "spaces": chosen.spaces,
    }
    gi.draw(chosen.observables(), path, **options)
    note(f"Wrote {path}")
