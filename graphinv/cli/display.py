"""What people see: notes and progress bars."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from graphinv._support.progress import Advance, Display
from graphinv.io.render import printable

_QUIET_SECONDS = 0.5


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
