"""What people see: notes, progress bars and aligned tables."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphinv._support.progress import Advance, Display

_QUIET_SECONDS = 0.5
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text whose control characters, but for newlines, are spelt out and so do nothing."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def note(message: str) -> None:
    """Tell the user something on standard error."""
    print(printable(message), file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[Display]:
    """A display that draws a bar for each task that lasts long enough to be waited for."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    bars = Progress(
        TextColumn("{task.description}", markup=False),
        *Progress.get_default_columns()[1:],
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    @contextmanager
    def display(description: str, total: int | None) -> Iterator[Advance]:
        task = bars.add_task(description, total=total)
        timer = threading.Timer(_QUIET_SECONDS, bars.start)
        timer.start()
        try:
            yield lambda units: bars.advance(task, units)
        finally:
            timer.cancel()
            timer.join()
            bars.remove_task(task)
            if not bars.tasks and bars.live.is_started:
                bars.stop()

    yield display


def text_table(
    table: Any, digits: int = 6, *, rows: int | None = None, width: int | None = None
) -> str:
    """A table in aligned columns, cut to `rows` rows and `width` characters with a remark."""
    from rich.cells import cell_len

    from graphinv.io.results import as_columns, cell_text, is_numeric, row_count

    columns = as_columns(table)
    shown: list[list[str]] = []
    used = 0
    for name, column in columns.items():
        values = column[:rows].tolist() if hasattr(column, "tolist") else column[:rows]
        cells = [cell_text(cell, digits) for cell in (name, *values)]
        cells = [cell if cell.isprintable() else printable(cell) for cell in cells]
        lengths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        span = max(lengths)
        used += span + 2
        if width and used - 2 > width and len(shown) >= 2:
            break
        gaps = zip(cells, (" " * (span - length) for length in lengths), strict=True)
        right = is_numeric(column)
        head, *body = (gap + cell if right else cell + gap for cell, gap in gaps)
        shown.append([head, "-" * span, *body])
    lines = ["  ".join(row).rstrip() for row in zip(*shown, strict=True)]
    sizes = (len(lines) - 2, row_count(columns), "rows"), (len(shown), len(columns), "columns")
    if cut := [f"{part:,} of {whole:,} {unit}" for part, whole, unit in sizes if part < whole]:
        lines.append(f"Showing {' and '.join(cut)}; --format csv or -o FILE gives all.")
    return "\n".join([*lines, ""])
