"""Running steps on block-diagonal matrices, which hold one large graph or many small ones."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from graphinv._support.progress import Advance
from graphinv._support.threads import cancelled, memory_limit, ordered_map
from graphinv.contraction.planning import steps
from graphinv.contraction.planning.steps import Loop, Step, View, operands_first, outer_operands
from graphinv.contraction.sparse.kernels import multiply_rows, run_loops
from graphinv.contraction.sparse.program import Program
from graphinv.contraction.sparse.steps import Costs, Over, Plus
from graphinv.errors import LimitError

MAX_WORK = 1e13
"""Entries read for one graph, which is some hours of one core."""
_WORK_BETWEEN_CHECKS = 5e7
_SMALLEST_JOB = 50_000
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
        self.programs: dict[Step, Program] = {
            batch[0]: Program(batch)
            for stage in dict.fromkeys(map(stages.get, loops))
            for batch in [[loop for loop in loops if stages[loop] == stage]]
        }
        self.ordered = any(program.code[:, -1].any() for program in self.programs.values())

    def work(self, costs: Costs) -> float:
        """The estimated work for each node."""
        return costs.work(filter(None, self.results))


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
        jobs = min(loads[-1] // _SMALLEST_JOB + 1, _MOST_JOBS)
        self.threads = threads
        self.jobs = self._ranges(jobs)
        self.values: dict[Step, Any] = {}
        self.transposes: dict[Step, csr_array] = {}

    def _ranges(self, count: int) -> list[tuple[int, int]]:
        ends = np.unique(self.loads.searchsorted(np.linspace(0, self.loads[-1], count + 1)))
        return list(zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True))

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

    def _matrix(self, view: View) -> csr_array:
        if view.transposed and view.matrix not in self.transposes:
            self.transposes[view.matrix] = self.values[view.matrix].T.tocsr()
        return (self.transposes if view.transposed else self.values)[view.matrix]

    def _value(self, step: Step) -> Any:
        operands = [self.values[operand] for operand in step.operands()]
        match step:
            case steps.Input():
                return self.matrices[step.name]
            case steps.Ones():
                return np.ones(self.size, self.dtype)
            case steps.Diagonal():
                return operands[0].diagonal()
            case steps.Hadamard():
                product, *others = map(self._matrix, step.factors)
                for factor in others:
                    product = product.multiply(factor)
                return product
            case steps.MatVec():
                return self._times_vector(self._matrix(step.view), operands[1])
            case steps.Dot() | Over():
                sums = np.add.reduceat(operands[0] * operands[1], self.starts[:-1])
                return sums * step.times if isinstance(step, Over) else sums
            case Plus():
                return operands[0] + operands[1]
        return operands[0] * operands[1]

    def _times_vector(self, matrix: csr_array, vector: np.ndarray) -> np.ndarray:
        product, columns = np.empty_like(vector), matrix.indices.astype(np.int32, copy=False)

        def multiply(job: tuple[int, int]) -> None:
            starts, out = matrix.indptr[job[0] : job[1] + 1], product[job[0] : job[1]]
            multiply_rows(
                starts.astype(np.int64), columns.view(np.uint32), matrix.data, vector, out
            )

        threads = min(self.threads, len(self.jobs) // 8 + 1)
        list(ordered_map(multiply, self._ranges(threads), threads))
        return product

    def _loops(self, program: Program) -> np.ndarray:
        views = [self._matrix(view) for view in program.views]
        offsets = np.cumsum([0, *(view.nnz for view in views)], dtype=np.int64)
        matrices = (
            np.stack([view.indptr + offset for view, offset in zip(views, offsets, strict=False)]),
            _joined([view.indices.astype(np.int32, copy=False) for view in views]).view(np.uint32),
            _joined([view.data for view in views]),
        )
        weights = np.stack([self.values[weight] for weight in program.weights])
        out = np.empty((len(program.loops), self.size), self.dtype)
        own = threading.local()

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

        largest = float(np.diff(self.starts).max())
        if largest**program.depth * len(program.code) * self.loads[-1] > MAX_WORK:
            places = (np.arange(_PROBES, 0, -1) - 0.5) * self.loads[-1] / _PROBES
            estimate = 0.0
            for node in (self.loads.searchsorted(places) - 1).tolist():
                chance = (self.loads[node + 1] - self.loads[node]) / self.loads[-1]
                estimate += work((node, node + 1), probe=True) / chance / _PROBES
                if estimate > MAX_WORK:
                    raise LimitError(
                        f"on {largest:,.0f} nodes these observables would read more than "
                        f"{MAX_WORK:.0e} entries; leave out the largest graphs that have cycles"
                    )
        affordable = memory_limit() // (2 * 12 * program.vectors * self.size) + 1
        threads = min(self.threads, len(self.jobs), affordable)
        for (start, stop), _ in zip(self.jobs, ordered_map(work, self.jobs, threads), strict=True):
            self.advance(int(self.loads[stop] - self.loads[start]))
        return out

    def _workspace(self, program: Program) -> tuple[np.ndarray, ...]:
        """In the order of `run_loops`. A support has room for one place that is not counted."""
        return (
            np.zeros((program.vectors, self.size), self.dtype),
            np.empty((program.vectors, self.size + 1), np.uint32),
            np.zeros(program.numbers, self.dtype),
            *(
                np.zeros(n, np.int64)
                for n in [program.vectors] * 2 + [self.size + 1, self.size // 64 + 1]
            ),
            *np.zeros((2, program.depth), np.int64),
        )


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
