"""Progress and notes from long work.

The library only reports. Nothing is drawn until a front end installs a display, and notes go to
the ``graphinv`` logger.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

log = logging.getLogger("graphinv")

_display: ContextVar[Display | None] = ContextVar("display", default=None)
_SILENT: AbstractContextManager[Advance] = nullcontext(lambda _: None)


def track(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Open a task, and give the function that advances it by a number of units."""
    display = _display.get()
    return display(description, total) if display else _SILENT


@contextmanager
def shown_by(display: Display | None) -> Iterator[None]:
    """Send the tasks opened inside this block to `display`, or hide them with None."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def notes_on_success() -> Iterator[None]:
    """Hold this thread's notes back until the block ends, so that an error stands alone."""
    held, thread = [], threading.get_ident()

    def passes(note: logging.LogRecord) -> bool:
        if note.thread == thread:
            held.append(note)
        return note.thread != thread

    log.addFilter(passes)
    try:
        yield
    finally:
        log.removeFilter(passes)
    for note in held:
        log.handle(note)
