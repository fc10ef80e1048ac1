"""Running a tape over a stack of matrices, on one thread or several."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import numpy as np

from graphinv._support.progress import track
from graphinv._support.threads import blas_threads, memory_limit, ordered_map, resolve_workers
from graphinv.contraction.backend import describe_shapes, require_affordable, require_finite
from graphinv.contraction.cpu.machine import Machine
from graphinv.contraction.cpu.tape import Tape, tape_for
from graphinv.contraction.planning.contraction import Contraction, DensePlan, dense_plan
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import LimitError

_ROWS_PER_MEMBER = 192
# In flops. A job is long enough to hide its handling, and short enough for Ctrl-C.
_SMALLEST_JOB = 2 * 10**7
_LARGEST_JOB = 10**9
_JOBS_PER_THREAD = 8


def run(contraction: Contraction, stacks: Stacks, workers: int | None) -> np.ndarray:
    """The (n, k) or (n, k, length) values. Each sum has an order that the tape fixes."""
    plan, n = dense_plan(contraction, stacks.shapes), stacks.n
    tape = tape_for(contraction, plan)
    affordable = _affordable_threads(plan, tape, n)
    values = np.empty((n, *plan.result_shape))
    machines: dict[int, Machine] = {}
    jobs, team = tape.cost * n // _SMALLEST_JOB, 1

    def work(job: tuple[int, Sequence[np.ndarray]]) -> int:
        start, arrays = job
        found = values[start : start + len(arrays[0])]
        if (thread := threading.get_ident()) not in machines:
            machines[thread] = Machine(tape, team)
        # NaN or infinity in an entry that is read reaches a result by itself.
        if not machines[thread].run(arrays, found.reshape(len(found), -1)) or tape.unread:
            require_finite(contraction, found, stacks, start, arrays)
        return len(found)

    if not jobs and workers is None:  # Sharing this out would take longer than doing it.
        for job in stacks.chunks():
            work(job)
        return values
    cores = resolve_workers(workers)
    threads = max(min(cores, n, jobs, affordable), 1)
    # Cores that have no matrix of their own help with another's.
    team = max(min(cores // threads, tape.side // _ROWS_PER_MEMBER), 1)
    size = max(n // (threads * _JOBS_PER_THREAD), _SMALLEST_JOB // tape.cost)
    size = max(min(size, _LARGEST_JOB // tape.cost), 1)
    with blas_threads(1) if tape.uses_blas else nullcontext(), track("Evaluating", n) as advance:
        for count in ordered_map(work, _jobs(stacks, size), threads):
            advance(count)
    return values


def _jobs(stacks: Stacks, size: int) -> Iterator[tuple[int, Sequence[np.ndarray]]]:
    for start, arrays in stacks.chunks():
        for offset in range(0, len(arrays[0]), size):
            yield start + offset, [array[offset : offset + size] for array in arrays]


def _affordable_threads(plan: DensePlan, tape: Tape, n: int) -> int:
    """How many workspaces fit in memory. Work that cannot be done at all is refused."""
    require_affordable(plan)
    result_bytes = 8 * n * len(tape.results)
    spare = memory_limit() - result_bytes
    if tape.workspace_bytes > spare:
        raise LimitError(
            f"{describe_shapes(plan.shapes)} these observables need "
            f"{tape.workspace_bytes / 1e9:,.1f} GB of workspace and {result_bytes / 1e9:,.1f} "
            f"GB for the values, but this process may use {memory_limit() / 1e9:,.1f} GB; "
            "evaluate fewer observables or matrices at a time"
        )
    return spare // (2 * tape.workspace_bytes + 1)
