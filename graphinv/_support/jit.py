"""Compilation with Numba: on first use, cached on disk, and without the interpreter lock.

The cache only saves time. Whatever state it is in, the run goes on.
"""

import inspect
import pickle
import signal
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from graphinv._support.progress import log
from graphinv._support.threads import cancelled


def kernel(purpose: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile an entry point, which users know by `purpose`.

    What it calls needs only `numba.njit`, and is cached within it.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_fingerprint(Path(inspect.getfile(function)).parent):08x}"
        dispatcher: Any = numba.njit(function, nogil=True, **options)
        with suppress(RuntimeError, OSError):  # No folder is writable: each process compiles.
            dispatcher._cache = _Cache(function)
        dispatcher.compile = _watched(purpose)(dispatcher.compile)
        return dispatcher

    return decorate


@cache
def _fingerprint(folder: Path) -> int:
    """A part of the cache's name that stands for the processor and a folder's sources.

    Numba watches only the function's own file. It also numbers the code for all processors in one
    index, on which two machines that fill it at once can disagree.
    """
    processor = repr(cpu_target.target_context.codegen().magic_tuple()).encode()
    return zlib.crc32(b"".join([processor, *map(Path.read_bytes, sorted(folder.glob("*.py")))]))


class _CheckedCode(caching.CompileResultCacheImpl):
    """Code with a checksum, because damaged machine code would load and then crash."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        code = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(code), code

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, code = stored
        is_whole = zlib.crc32(code) == checksum
        return super().rebuild(context, pickle.loads(code)) if is_whole else None


class _Cache(caching.FunctionCache):
    _impl_class = _CheckedCode

    def load_overload(self, types: Any, context: Any) -> Any:
        try:
            compiled = super().load_overload(types, context)
        except Exception:  # A damaged file can fail to unpickle in any way.
            with suppress(OSError):
                self.flush()
            return None
        # Two processes may have given one file's name to code for different types.
        return compiled if compiled and compiled.signature.args == tuple(types) else None

    def save_overload(self, types: Any, compiled: Any) -> None:
        try:
            super().save_overload(types, compiled)
        except Exception as error:
            _say_once(f"Compiled code could not be kept ({error}); set NUMBA_CACHE_DIR to keep it.")


@cache
def _say_once(message: str) -> None:
    log.warning("%s", message)


class _Watch(event.Listener):
    """Announces a compilation, and lets Ctrl-C act only between its passes.

    Elsewhere the interrupt may land in a callback from LLVM or a finaliser, which swallows it.
    """

    def __init__(self, purpose: str) -> None:
        self.purpose, self.interrupted = purpose, False

    def on_start(self, started: event.Event) -> None:
        _say_once(f"Compiling {self.purpose} for this machine; later runs reuse it.")
        if self.interrupted or cancelled():
            raise KeyboardInterrupt

    def on_end(self, ended: event.Event) -> None:
        pass


@contextmanager
def _watched(purpose: str) -> Iterator[None]:
    watch = _Watch(purpose)
    is_main = threading.current_thread() is threading.main_thread()
    # Under this lock, every pass that runs is one of ours.
    with global_compiler_lock, event.install_listener("numba:run_pass", watch), ExitStack() as undo:
        if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, lambda *_: setattr(watch, "interrupted", True))
            undo.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
        yield
    if watch.interrupted:
        raise KeyboardInterrupt
