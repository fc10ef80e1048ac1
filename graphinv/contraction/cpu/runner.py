"""Running a program over a stack of matrices, on one thread or several."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from graphinv._support.progress import track
from graphinv._support.threads import blas_threads, resolve_workers
from graphinv.contraction.cpu.machine import Machine, Program
from graphinv.contraction.limits import overflow, require_affordable
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import LimitError
from graphinv.graphs import Observable

# Costs are in flops. A job is long enough to hide its handling, and short enough for Ctrl-C.
_COST_PER_INSTRUCTION = 200
_COST_PER_ENTRY = 20
_SMALLEST_JOB = 2 * 10**7
_LARGEST_JOB = 10**9
_JOBS_PER_THREAD = 8

Job = tuple[int, Sequence[np.ndarray]]


def run(
    program: Program, stacks: Stacks, observables: Sequence[Observable], workers: int | None
) -> NDArray[np.float64]:
    """The (n, k) values. Each row is computed by one thread, in an order fixed by the program."""
    cost = program.flops + _COST_PER_INSTRUCTION * len(program.code) + _COST_PER_ENTRY * stacks.D**2
    cores = resolve_workers(workers)
    threads = max(min(cores, stacks.n, cost * stacks.n // _SMALLEST_JOB), 1)
    threads = min(threads, _affordable_threads(program, stacks))
    share = stacks.n // (threads * _JOBS_PER_THREAD)
    job_size = max(min(max(share, _SMALLEST_JOB // cost), _LARGEST_JOB // cost), 1)
    values = np.empty((stacks.n, len(observables)))

    def work(machine: Machine, job: Job, stopped: Callable[[], bool]) -> int:
        start, arrays = job
        row = machine.run(arrays, values[start : start + len(arrays[0])], stopped)
        if row is not None:
            stacks.require_finite(start + row, [array[row : row + 1] for array in arrays])
            culprit = observables[int(np.isfinite(values[start + row]).argmin())]
            raise overflow(culprit, stacks.describe(start + row))
        return len(arrays[0])

    # Cores that have no matrix of their own help with another's.
    team = cores // threads
    limit = blas_threads(1) if program.uses_blas else nullcontext()
    with limit, track("Evaluating", stacks.n) as advance:
        if threads == 1:
            machine = Machine(program, team)
            for job in _jobs(stacks, job_size):
                advance(work(machine, job, bool))
        else:
            new_machine = partial(Machine, program, team)
            _run_in_pool(new_machine, work, _jobs(stacks, job_size), threads, advance)
    return values


def _jobs(stacks: Stacks, size: int) -> Iterator[Job]:
    for start, arrays in stacks.chunks():
        for offset in range(0, len(arrays[0]), size):
            yield start + offset, [array[offset : offset + size] for array in arrays]


def _run_in_pool(
    new_machine: Callable[[], Machine],
    work: Callable[[Machine, Job, Callable[[], bool]], int],
    jobs: Iterator[Job],
    threads: int,
    advance: Callable[[int], None],
) -> None:
    """A pool made for each call is safe under fork and under concurrent callers."""
    own = threading.local()
    stop = threading.Event()
    pending: deque[Future[int]] = deque()

    def work_here(job: Job) -> int:
        if not hasattr(own, "machine"):
            own.machine = new_machine()
        return work(own.machine, job, stop.is_set)

    pool = ThreadPoolExecutor(threads)
    try:
        for job in jobs:
            pending.append(pool.submit(work_here, job))
            if len(pending) > 3 * threads:  # Reading stays only a little ahead.
                advance(pending.popleft().result())
        for future in pending:
            advance(future.result())
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@cache
def _physical_memory() -> int:
    known = "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ())
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else 1 << 62


def _affordable_threads(program: Program, stacks: Stacks) -> int:
    """How many workspaces fit in memory. Work that cannot be done at all is refused."""
    require_affordable(program.flops, stacks.D)
    result_bytes = 8 * stacks.n * len(program.results)
    spare = _physical_memory() - result_bytes
    if program.workspace_bytes > spare:
        raise LimitError(
            f"at D = {stacks.D} these observables need {program.workspace_bytes / 1e9:,.1f} GB of "
            f"workspace and {result_bytes / 1e9:,.1f} GB for the values, but this machine has "
            f"{_physical_memory() / 1e9:,.1f} GB; evaluate fewer observables or matrices at a time"
        )
    return max(spare // (2 * program.workspace_bytes), 1)
