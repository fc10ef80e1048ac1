"""Running a program over a stack of matrices, on one thread or several."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import numpy as np
from numpy.typing import NDArray

from graphinv._support.progress import track
from graphinv._support.threads import blas_threads, memory_limit, ordered_map, resolve_workers
from graphinv.contraction.cpu.machine import Machine, Program
from graphinv.contraction.limits import describe_shapes, overflow, require_affordable
from graphinv.contraction.planning.contraction import Contraction, Shapes
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import LimitError

# Costs are in flops. A job is long enough to hide its handling, and short enough for Ctrl-C.
_COST_PER_INSTRUCTION = 200
_COST_PER_ENTRY = 20
_TRIFLE = 2 * 10**6  # Sharing this out would take longer than doing it.
_SMALLEST_JOB = 2 * 10**7
_LARGEST_JOB = 10**9
_JOBS_PER_THREAD = 8

Job = tuple[int, Sequence[np.ndarray]]


def program_for(contraction: Contraction, shapes: Shapes) -> Program:
    """The program for arrays of these shapes, which is made once."""
    return contraction.remember((Program, shapes), lambda: Program.of(contraction, shapes))


def run(contraction: Contraction, stacks: Stacks, workers: int | None) -> NDArray[np.float64]:
    """The (n, k) or (n, k, length) values. Each sum has an order that the program fixes."""
    program, n = program_for(contraction, stacks.shapes), stacks.n
    cost = program.flops + _COST_PER_INSTRUCTION * len(program.code) + len(program.results)
    cost += _COST_PER_ENTRY * program.side**2
    is_trifle = cost * n < _TRIFLE
    cores = 1 if is_trifle and workers is None else resolve_workers(workers)
    if is_trifle:
        values, machine = np.empty((n, *program.result_shape)), Machine(program)
        for job in stacks.chunks():
            _run_job(machine, job, contraction, stacks, values)
        return values
    threads = max(min(cores, n, cost * n // _SMALLEST_JOB), 1)
    threads = min(threads, _affordable_threads(program, stacks))
    share = n // (threads * _JOBS_PER_THREAD)
    job_size = max(min(max(share, _SMALLEST_JOB // cost), _LARGEST_JOB // cost), 1)
    values = np.empty((n, *program.result_shape))
    machines: dict[int, Machine] = {}

    def work(job: Job) -> int:
        if (thread := threading.get_ident()) not in machines:
            # Cores that have no matrix of their own help with another's.
            machines[thread] = Machine(program, cores // threads)
        return _run_job(machines[thread], job, contraction, stacks, values)

    limit = blas_threads(1) if program.uses_blas else nullcontext()
    with limit, track("Evaluating", n) as advance:
        for count in ordered_map(work, _jobs(stacks, job_size), threads):
            advance(count)
    return values


def _run_job(
    machine: Machine, job: Job, contraction: Contraction, stacks: Stacks, values: np.ndarray
) -> int:
    start, arrays = job
    count = len(arrays[0])
    row = machine.run(arrays, values[start : start + count].reshape(count, -1))
    if row is not None:
        stacks.require_finite(start + row, [array[row : row + 1] for array in arrays])
        culprit = np.argwhere(~np.isfinite(values[start + row]))[0, 0]
        raise overflow(contraction.observables[culprit], stacks.describe(start + row))
    return count


def _jobs(stacks: Stacks, size: int) -> Iterator[Job]:
    for start, arrays in stacks.chunks():
        for offset in range(0, len(arrays[0]), size):
            yield start + offset, [array[offset : offset + size] for array in arrays]


def _affordable_threads(program: Program, stacks: Stacks) -> int:
    """How many workspaces fit in memory. Work that cannot be done at all is refused."""
    require_affordable(program.flops, stacks.shapes)
    result_bytes = 8 * stacks.n * len(program.results)
    spare = memory_limit() - result_bytes
    if program.workspace_bytes > spare:
        raise LimitError(
            f"{describe_shapes(stacks.shapes)} these observables need "
            f"{program.workspace_bytes / 1e9:,.1f} GB of workspace and {result_bytes / 1e9:,.1f} "
            f"GB for the values, but this process may use {memory_limit() / 1e9:,.1f} GB; "
            "evaluate fewer observables or matrices at a time"
        )
    return max(spare // (2 * program.workspace_bytes + 1), 1)
