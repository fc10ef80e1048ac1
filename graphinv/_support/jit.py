"""Compilation with Numba: on first use, cached on disk, and without the interpreter lock."""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numba
from numba.core import event

from graphinv._support.progress import log

_purposes: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class _CompilationNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if purpose := _purposes.get(started.data["dispatcher"]):
            log.warning("Compiling %s for this machine; later runs reuse it.", purpose)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())


def kernel(purpose: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile an entry point, which users know by `purpose`.

    What it calls needs only `numba.njit`, and is cached within it.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba watches only the function's own file, so the cache's name covers its neighbours.
        sources = sorted(Path(inspect.getfile(function)).parent.glob("*.py"))
        function.__qualname__ += f"_{zlib.crc32(b''.join(map(Path.read_bytes, sources))):08x}"
        dispatcher = numba.njit(function, nogil=True, **options)
        with suppress(RuntimeError):  # No folder is writable: each process compiles for itself.
            dispatcher.enable_caching()
        _purposes[dispatcher] = purpose
        return dispatcher

    return decorate
