"""From a plan's steps to array operations.

An array library spends microseconds on each call, and a pass over a matrix to differentiate each
product with it. So steps of one kind wait for each other and run as one operation.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import reduce
from typing import Any

from graphinv.contraction.array_api import operations as ops
from graphinv.contraction.array_api.operations import Operation, Routine
from graphinv.contraction.planning.steps import (
    Diagonal,
    Dot,
    Hadamard,
    Input,
    Loop,
    MatMul,
    Matrix,
    MatVec,
    Ones,
    Row,
    Step,
    View,
    operands_first,
    outer_operands,
)


def routine_for(results: Sequence[Step]) -> Routine:
    """The routine from the matrices, in the order of their names, to the bundle of `results`."""
    inputs = [step for step in operands_first(results) if isinstance(step, Input)]
    return _Writer(sorted(inputs, key=lambda step: step.name), []).routine(results)


def _kind(step: Step) -> object:
    """Steps of one kind can run as one operation."""
    if isinstance(step, MatVec):
        return step.view
    if isinstance(step, Loop):
        return step.level
    return step if isinstance(step, Matrix | Diagonal | Row) else type(step)


def _batches(results: Sequence[Step], known: set[Step]) -> Iterator[list[Any]]:
    """When a step can wait no longer, it runs with all of its kind that are ready."""
    needs: dict[Step, set[Step]] = {}

    def unknown_operands(step: Step) -> list[Step]:
        operands = [operand for operand in outer_operands(step) if operand not in known]
        needs[step] = set(operands)
        return operands

    steps = list(operands_first(results, unknown_operands))
    readers: dict[Step, list[Step]] = defaultdict(list)
    urgency: dict[Step, int] = {}
    ready: dict[object, list[Step]] = defaultdict(list)
    for step in reversed(steps):
        urgency[step] = 1 + max([urgency[reader] for reader in readers[step]], default=0)
        for operand in needs[step]:
            readers[operand].append(step)
        if not needs[step]:
            ready[_kind(step)].append(step)
    for due in sorted(steps, key=urgency.__getitem__, reverse=True):
        if due not in needs:
            continue
        yield (batch := ready.pop(_kind(due)))
        for step in batch:
            del needs[step]
            for reader in readers[step]:
                needs[reader].remove(step)
                if not needs[reader]:
                    ready[_kind(reader)].append(reader)


class _Writer:
    """Writes a routine whose arguments are `matrices` and, if there are any, bundled `vectors`."""

    def __init__(self, matrices: Sequence[Step], vectors: Sequence[Step]) -> None:
        self._arguments = [Operation() for _ in matrices]
        self._homes = dict(zip(matrices, self._arguments, strict=True))
        self._bundles: dict[Operation, Sequence[Step]] = {}
        self._written: dict[Hashable, Operation] = {}
        self._positions: list[int] = []
        self._width = 1
        if vectors:
            self._arguments.append(Operation())
            self._store(vectors, self._call(ops.spread, self._arguments[-1]))

    def routine(self, results: Sequence[Step]) -> Routine:
        for batch in _batches(results, set(self._homes)):
            self._store(batch, self._operation(batch))
        return Routine(self._arguments, self._gather(results), self._positions, self._width)

    def _store(self, steps: Sequence[Step], operation: Operation) -> None:
        self._bundles[operation] = steps
        self._homes.update(dict.fromkeys(steps, operation))

    def _call(self, function: Callable[..., Any], *sources: Operation, by: tuple = ()) -> Operation:
        return self._written.setdefault((function, by, sources), Operation(function, by, sources))

    def _gather(self, steps: Sequence[Step]) -> Operation:
        """The bundle of exactly these steps."""
        homes = list(dict.fromkeys(self._homes[step] for step in steps))
        joined = homes[0] if len(homes) == 1 else self._call(ops.join, *homes)
        present = [step for home in homes for step in self._bundles[home]]
        self._width = max(self._width, len(steps), len(present))
        if present == list(steps):
            return joined
        places, start = {step: place for place, step in enumerate(present)}, len(self._positions)
        self._positions += [places[step] for step in steps]
        return self._call(ops.pick, joined, by=(start, len(self._positions)))

    def _view(self, view: View) -> Operation:
        matrix = self._homes[view.matrix]
        return self._call(ops.transpose, matrix) if view.transposed else matrix

    def _product(self, left: Operation, right: Operation) -> Operation:
        return self._call(ops.multiply, left, right)

    def _power(self, matrix: Operation, power: int) -> Operation:
        if power == 1:
            return matrix
        root = self._power(matrix, power // 2)
        square = self._product(root, root)
        return self._product(square, matrix) if power % 2 else square

    def _operation(self, batch: list[Any]) -> Operation:
        match batch:
            case [Ones()]:
                return self._call(ops.ones)
            case [Diagonal(matrix=matrix)]:
                return self._call(ops.diagonal, self._homes[matrix])
            case [Row(view=view)]:
                return self._call(ops.rows, self._view(view))
            case [Hadamard(factors=factors)]:
                powers = [self._power(self._view(v), p) for v, p in Counter(factors).items()]
                return reduce(self._product, powers)
            case [MatMul() as step]:
                left = self._view(step.left)
                if not isinstance(step.weight, Ones):
                    left = self._call(ops.weigh_columns, left, self._gather([step.weight]))
                return self._call(ops.matmul, left, self._view(step.right))
            case [MatVec(view=view, vector=Ones())]:
                axis = -2 if view.transposed else -1
                return self._call(ops.sum_along, self._homes[view.matrix], by=(axis,))
            case [MatVec(view=view), *_]:
                vectors = self._gather([step.vector for step in batch])
                return self._call(ops.vectors_times, vectors, self._view(view.T))
            case [Loop(), *_]:
                return self._loop(batch)
        left, right = self._gather([s.left for s in batch]), self._gather([s.right for s in batch])
        return self._call(ops.dot if isinstance(batch[0], Dot) else ops.multiply, left, right)

    def _loop(self, loops: list[Loop]) -> Operation:
        outer = dict.fromkeys(operand for step in loops for operand in outer_operands(step))
        matrices = [step for step in outer if isinstance(step, Matrix)]
        vectors = [step for step in outer if not isinstance(step, Matrix)]
        body = _Writer(matrices, vectors).routine([step.body for step in loops])
        arguments = [self._homes[step] for step in matrices]
        if vectors:
            arguments.append(self._gather(vectors))
        return self._call(ops.loop, *arguments, by=(body,))
