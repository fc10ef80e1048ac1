"""The threads and memory that a call may use, and a pool that keeps its results in order."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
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
    groups = _OWN_CGROUPS.read_text() if _OWN_CGROUPS.exists() else ""
    for controller, group in re.findall(r"^\d+:(|memory):/(.*)$", groups, re.MULTILINE):
        for folder in (Path(group), *Path(group).parents):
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
    """BLAS has one limit for the process: the first caller sets it, and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0

    @contextmanager
    def __call__(self, threads: int) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._limiter = _blas_libraries().limit(limits=threads)
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._limiter.restore_original_limits()


blas_threads = _SharedLimit()
if hasattr(os, "register_at_fork"):  # The threads that held the lock do not exist in a child.
    os.register_at_fork(after_in_child=partial(_SharedLimit.__init__, blas_threads))
