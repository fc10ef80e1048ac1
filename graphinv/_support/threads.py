"""How many threads a call may use, BLAS included."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any

from graphinv.errors import InputError


def resolve_workers(workers: int | None) -> int:
    """The number of threads to use; None means every core that this process may run on."""
    if workers is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not isinstance(workers, int | Integral) or workers < 1:
        raise InputError(f"workers must be a positive whole number or None, not {workers!r}")
    return int(workers)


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
