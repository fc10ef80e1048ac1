"""What people see on standard error: notes and progress bars."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from graphinv._support.progress import Advance, Display, log, shown_by
from graphinv.io.render import printable

_QUIET_SECONDS = 0.5


def note(message: str) -> None:
    """Tell the user something on standard error."""
    print(printable(message), file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notes and, on a terminal, its progress."""
    handler, level = _Notes(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with shown_by(_progress_bars() if sys.stderr.isatty() else None):
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _progress_bars() -> Display:
    """A display that draws a bar for each task that lasts long enough to be waited for."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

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

    return display
