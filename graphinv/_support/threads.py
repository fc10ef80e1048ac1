"""The threads and memory that a call may use, and a pool that keeps its results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from graphinv.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_JOBS_AHEAD_PER_THREAD = 3
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# For each controller, the file with its limit. Version 2 of cgroups has one, without a name.
_MEMORY_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}

_this_thread = threading.local()


def resolve_workers(workers: int | None) -> int:
    """The number of threads to use. None means the cores of this process or its container."""
    if workers is None:
        from joblib import cpu_count

        return cpu_count()
    if not isinstance(workers, int | Integral) or workers < 1:
        raise InputError(f"workers must be a positive whole number or None, not {workers!r}")
    return int(workers)


@cache
def memory_limit() -> int:
    """The bytes of memory in this machine, or the fewer that a container or batch job allows."""
    known = "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ())
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else 1 << 62]
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents) if controller in _MEMORY_LIMITS else ():
            file = _CGROUPS / controller / folder / _MEMORY_LIMITS[controller]
            with suppress(OSError, ValueError):  # A group without a limit has "max", or no file.
                limits.append(int(file.read_text()))
    return min(limits)


def ordered_map(
    function: Callable[[T], R], items: Iterable[T], threads: int
) -> Generator[R, None, None]:
    """``map(function, items)`` on several threads, reading only a little ahead of the results.

    An error, Ctrl-C or closing the generator cancels what is left. The pool is made for each
    call, which is safe under fork and for concurrent callers.
    """
    if threads == 1:
        yield from map(function, items)
        return
    stop = threading.Event()
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_this_thread, "stop", stop))
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _JOBS_AHEAD_PER_THREAD * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def cancelled() -> bool:
    """Whether this thread works for an `ordered_map` whose results are no longer wanted."""
    stop = getattr(_this_thread, "stop", None)
    return stop is not None and stop.is_set()


@cache
def _blas_libraries() -> Any:
    import scipy.linalg.cython_blas  # noqa: F401  SciPy's own BLAS must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """BLAS has one limit for the process, so the strictest of the current callers sets it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._requests: list[int] = []
        self._original: Any = None

    def add(self, threads: int) -> None:
        with self._lock:
            self._requests.append(threads)
            limiter = _blas_libraries().limit(limits=min(self._requests))
            if len(self._requests) == 1:
                self._original = limiter

    def remove(self, threads: int) -> None:
        with self._lock:
            self._requests.remove(threads)
            if self._requests:
                _blas_libraries().limit(limits=min(self._requests))
            else:
                self._original.restore_original_limits()


_limit = _SharedLimit()
if hasattr(os, "register_at_fork"):  # The threads that held the lock do not exist in a child.
    os.register_at_fork(after_in_child=_limit.reset)


@contextmanager
def blas_threads(threads: int) -> Iterator[None]:
    """Limit NumPy's and SciPy's BLAS inside the block, and restore them after the last caller."""
    _limit.add(threads)
    try:
        yield
    finally:
        _limit.remove(threads)
