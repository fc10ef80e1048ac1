"""Running steps on block-diagonal matrices, which hold one large graph or many small ones."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import pairwise
from math import ceil
from operator import mul
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from graphinv._support.progress import Advance
from graphinv._support.threads import cancelled, memory_limit, ordered_map
from graphinv.contraction.planning import steps
from graphinv.contraction.planning.steps import Loop, Step, View, operands_first, outer_operands
from graphinv.contraction.sparse.kernels import run_loops
from graphinv.contraction.sparse.matrices import multiply_rows, rows_of
from graphinv.contraction.sparse.program import Program
from graphinv.contraction.sparse.steps import Costs, Over, Plus
from graphinv.errors import LimitError

MAX_WORK = 1e13
"""Entries read for one graph, which is some hours of one core."""
_WORK_BETWEEN_CHECKS = 5e7
_SMALLEST_JOB, _SMALLEST_PRODUCT_JOB = 50_000, 400_000
_MOST_JOBS = 512
_PROBES = 256


class Schedule:
    """The steps outside loops in order. Loops that need not wait for each other run as one."""

    def __init__(self, results: Sequence[Step | None]) -> None:
        self.results = results
        self.operands = {
            step: outer_operands(step)
            for step in operands_first(filter(None, results), outer_operands)
        }
        stages: dict[Step, int] = {}
        for step, operands in self.operands.items():
            stages[step] = max([stages[s] for s in operands], default=0) + isinstance(step, Loop)
        self.steps = sorted(stages, key=lambda step: (stages[step], not isinstance(step, Loop)))
        loops = [step for step in self.steps if isinstance(step, Loop)]
        self.programs: dict[Step, Program] = {}
        for stage in {stages[loop] for loop in loops}:
            together = [loop for loop in loops if stages[loop] == stage]
            self.programs[together[0]] = Program(together)
        self.ordered = any(program.code[:, -1].any() for program in self.programs.values())
        self.work = lru_cache(1024)(lambda costs: Costs.work(costs, filter(None, results)))
        """The estimated work for each node."""


class Runner:
    """Runs schedules on square `matrices`, in which graph g has the nodes from `starts[g]` on.

    `loads` are the running totals of 1 + degree, by which nodes are shared among threads.
    """

    def __init__(
        self,
        matrices: Mapping[str, csr_array],
        starts: np.ndarray,
        loads: np.ndarray,
        threads: int,
        advance: Advance,
    ) -> None:
        self.matrices, self.starts, self.loads, self.advance = matrices, starts, loads, advance
        self.size, self.dtype = int(starts[-1]), next(iter(matrices.values())).dtype
        self.threads = threads
        self.values: dict[Step, Any] = {}
        self.transposes: dict[Step, csr_array] = {}

    def run(self, schedule: Schedule) -> list[np.ndarray | None]:
        """A number for each graph from each closed result, and for each node from a free one."""
        readers = Counter([*schedule.results, *(s for o in schedule.operands.values() for s in o)])
        for step in schedule.steps:
            if program := schedule.programs.get(step):
                self.values.update(zip(program.loops, self._loops(program), strict=True))
            elif not isinstance(step, Loop):
                with np.errstate(all="ignore"):
                    self.values[step] = self._value(step)
            for operand in schedule.operands[step]:
                readers[operand] -= 1
                if not readers[operand]:
                    del self.values[operand]
        return [None if result is None else self.values[result] for result in schedule.results]

    def _ranges(self, smallest: int, most: int) -> list[tuple[int, int]]:
        """The nodes in runs of about equal load."""
        count = min(self.loads[-1] // smallest + 1, most)
        ends = self.loads.searchsorted(np.arange(count + 1) * self.loads[-1] // count)
        return list(pairwise(dict.fromkeys(ends.tolist())))

    def _matrix(self, view: View) -> csr_array:
        if view.transposed and view.matrix not in self.transposes:
            self.transposes[view.matrix] = self.values[view.matrix].T.tocsr()
        return (self.transposes if view.transposed else self.values)[view.matrix]

    def _value(self, step: Step) -> Any:
        operands = [self.values[operand] for operand in step.operands]
        match step:
            case steps.Input():
                return self.matrices[step.name]
            case steps.Ones():
                return np.ones(self.size, self.dtype)
            case steps.Diagonal():
                return operands[0].diagonal()
            case steps.Hadamard():
                return reduce(mul, map(self._matrix, step.factors))
            case steps.MatVec():
                return self._times_vector(self._matrix(step.view), operands[1])
            case steps.Dot() | Over():
                sums = np.add.reduceat(operands[0] * operands[1], self.starts[:-1])
                return sums * step.times if isinstance(step, Over) else sums
            case Plus():
                return operands[0] + operands[1]
        return operands[0] * operands[1]

    def _times_vector(self, matrix: csr_array, vector: np.ndarray) -> np.ndarray:
        """SciPy's product would use one thread."""
        product, (starts, columns, entries) = np.empty_like(vector), rows_of(matrix)

        def multiply(job: tuple[int, int]) -> None:
            multiply_rows(starts[job[0] :], columns, entries, vector, product[slice(*job)])

        jobs = self._ranges(_SMALLEST_PRODUCT_JOB, self.threads)
        list(ordered_map(multiply, jobs, max(len(jobs), 1)))
        return product

    def _loops(self, program: Program) -> np.ndarray:
        views = [rows_of(self._matrix(view)) for view in program.views]
        starts, columns, entries = zip(*views, strict=True)
        offsets = np.cumsum([0, *map(len, entries[:-1])])
        matrices = np.stack(starts) + offsets[:, None], _joined(columns), _joined(entries)
        weights = np.stack([self.values[weight] for weight in program.weights])
        out = np.empty((len(program.loops), self.size), self.dtype)
        own = threading.local()
        jobs = self._ranges(_SMALLEST_JOB, _MOST_JOBS)

        def work(job: tuple[int, int], probe: bool = False) -> float:
            if not hasattr(own, "workspace"):
                own.workspace = self._workspace(program)
            index, cursor = own.workspace[-2:]
            index[0], cursor[0], done = job[0], 0, 0.0
            while index[0] < job[1] and not cancelled():
                budget = np.inf if probe else _WORK_BETWEEN_CHECKS
                done += run_loops(
                    program.code, matrices, weights, out, own.workspace, job[1], budget, probe
                )
            return done

        largest = int(np.diff(self.starts).max())
        if largest**program.depth * len(program.code) * int(self.loads[-1]) > MAX_WORK:
            self._require_affordable(lambda node: work((node, node + 1), probe=True))
        affordable = memory_limit() // (2 * 12 * program.vectors * self.size) + 1
        threads = min(self.threads, len(jobs), affordable)
        for (start, stop), _ in zip(jobs, ordered_map(work, jobs, threads), strict=True):
            self.advance(int(self.loads[stop] - self.loads[start]))
        return out

    def _require_affordable(self, work_at: Callable[[int], float]) -> None:
        """Estimate the work from a sample of nodes, each as likely as it is loaded."""
        estimate, total = 0.0, self.loads[-1]
        for place in (np.arange(_PROBES, 0, -1) - 0.5) * total / _PROBES:
            node = int(self.loads.searchsorted(ceil(place))) - 1
            chance = (self.loads[node + 1] - self.loads[node]) / total
            estimate += work_at(node) / chance / _PROBES
            if estimate > MAX_WORK:
                raise LimitError(
                    f"on {self.size:,} nodes these observables would read more than "
                    f"{MAX_WORK:.0e} entries; leave out the largest patterns that have cycles"
                )

    def _workspace(self, program: Program) -> tuple[np.ndarray, ...]:
        """A support has room for one place that is not counted, and `seen` for its stamp."""
        values = np.zeros((program.vectors, self.size), self.dtype)
        support = np.empty((program.vectors, self.size + 1), np.uint32)
        numbers = np.zeros(len(program.numbers), self.dtype)
        count, top = np.zeros((2, program.vectors), np.int64)
        seen, bits = np.zeros(self.size + 1, np.int64), np.zeros(self.size // 64 + 1, np.int64)
        index, cursor = np.zeros((2, program.depth), np.int64)
        return values, support, numbers, count, top, seen, bits, index, cursor


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
