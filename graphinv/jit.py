"""Compilation with Numba: on first use, cached on disk, and without the interpreter lock."""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numba
from numba.core import event

from graphinv.progress import log

_kernels: WeakSet[Any] = WeakSet()


class _CompilationNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if dispatcher in _kernels:
            log.warning("Compiling %s for this machine; later runs reuse it.", dispatcher.__name__)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile an entry point. What it calls needs only `numba.njit`, and is cached within it."""
    # Numba watches only the function's own file, so the cache's name covers its neighbours.
    sources = sorted(Path(inspect.getfile(function)).parent.glob("*.py"))
    function.__qualname__ += f"_{zlib.crc32(b''.join(map(Path.read_bytes, sources))):08x}"
    dispatcher = numba.njit(function, nogil=True, **options)
    with suppress(RuntimeError):  # No folder is writable: each process compiles for itself.
        dispatcher.enable_caching()
    _kernels.add(dispatcher)
    return dispatcher
