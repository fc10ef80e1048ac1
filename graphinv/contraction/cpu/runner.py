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

Job = tuple[int, Sequence[np.ndarray]]
"""The row at which some matrices start, and a stack of them for each name."""


def run(contraction: Contraction, stacks: Stacks, workers: int | None) -> np.ndarray:
    """The (n, k) or (n, k, length) values. Each sum has an order that the tape fixes."""
    plan, n = dense_plan(contraction, stacks.shapes), stacks.n
    tape = tape_for(contraction, plan)
    jobs = tape.cost * n // _SMALLEST_JOB
    cores = 1 if workers is None and not jobs else resolve_workers(workers)
    if not jobs:  # Sharing this out would take longer than doing it.
        values, machine = np.empty((n, *plan.result_shape)), Machine(tape, 1)
        for job in stacks.chunks():
            _run_job(machine, job, contraction, stacks, values)
        return values
    threads = max(min(cores, n, jobs, _affordable_threads(plan, tape, n)), 1)
    # Cores that have no matrix of their own help with another's.
    team = max(min(cores // threads, tape.side // _ROWS_PER_MEMBER), 1)
    values = np.empty((n, *plan.result_shape))
    machines: dict[int, Machine] = {}

    def work(job: Job) -> int:
        if (thread := threading.get_ident()) not in machines:
            machines[thread] = Machine(tape, team)
        return _run_job(machines[thread], job, contraction, stacks, values)

    size = max(n // (threads * _JOBS_PER_THREAD), _SMALLEST_JOB // tape.cost)
    size = max(min(size, _LARGEST_JOB // tape.cost), 1)
    with blas_threads(1) if tape.uses_blas else nullcontext(), track("Evaluating", n) as advance:
        for count in ordered_map(work, _jobs(stacks, size), threads):
            advance(count)
    return values


def _run_job(
    machine: Machine, job: Job, contraction: Contraction, stacks: Stacks, values: np.ndarray
) -> int:
    start, arrays = job
    count = len(arrays[0])
    row = machine.run(arrays, values[start : start + count].reshape(count, -1))
    if row is not None:
        culprit = [array[row : row + 1] for array in arrays]
        require_finite(contraction, values[start + row, None], stacks, start + row, culprit)
    return count


def _jobs(stacks: Stacks, size: int) -> Iterator[Job]:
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
