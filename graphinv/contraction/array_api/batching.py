"""From a plan's steps to array operations.

An array library spends microseconds on each call, and a pass over a matrix on each product with
it. So steps of one kind wait for each other and run as one operation. A compiler fuses passes by
itself, and does that best on a *stepwise* routine, where a matrix meets one vector at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from graphinv.contraction.array_api import operations as ops
from graphinv.contraction.array_api.operations import Array, Operation, Routine
from graphinv.contraction.planning import steps
from graphinv.contraction.planning.contraction import Contraction, remembered
from graphinv.contraction.planning.steps import Matrix, Step, View, operands_first, outer_operands

# No vector needs these, so they wait until all of their kind are ready.
_LATE: dict[type[Step], int] = {steps.Dot: 1, steps.ScalarProduct: 2, steps.Scale: 3}
_ALONE = Matrix, steps.Ones, steps.Diagonal, steps.Row
_MOST_PRODUCTS_FOR_A_DOT = 16


@remembered
def routine_for(contraction: Contraction, results: Sequence[Step], stepwise: bool) -> Routine:
    """The routine from the arrays, in the order of their names, to the bundle of `results`."""
    given = [s for s in operands_first(results) if isinstance(s, steps.Input | steps.InputVector)]
    return _Writer([[s] for s in sorted(given, key=lambda s: s.name)], results, stepwise).routine()


def _totals(results: Sequence[Step]) -> dict[Step, Matrix]:
    """The dot products that sum a whole matrix, whose row sums nothing else needs."""
    readers = Counter([*results, *[o for step in operands_first(results) for o in step.operands]])
    totals: dict[Step, Matrix] = {}
    for step in readers:
        match step:
            case steps.Dot(left=steps.Ones(), right=steps.MatVec(vector=steps.Ones()) as sums):
                if readers[sums] == 1:
                    totals[step] = sums.view.matrix
    return totals


class _Writer:
    """Writes a routine. Each of its arguments holds one matrix, or a bundle of steps."""

    def __init__(
        self, arguments: Sequence[Sequence[Step]], results: Sequence[Step], stepwise: bool
    ) -> None:
        self._arguments = [Operation() for _ in arguments]
        self._results, self._stepwise, self._totals = results, stepwise, _totals(results)
        self._homes: dict[Step, Operation] = {}
        self._bundles: dict[Operation, Sequence[Step]] = {}
        self._written: dict[Hashable, Operation] = {}
        self._arrays: set[tuple[int, tuple[int, ...]]] = set()
        for group, argument in zip(arguments, self._arguments, strict=True):
            if isinstance(group[0], Matrix):
                self._homes[group[0]] = argument
            else:
                self._store(group, self._call(ops.spread, argument))

    def routine(self) -> Routine:
        for batch in self._batches():
            self._store(batch, self._operation(batch))
        return Routine(self._arguments, self._gather(self._results), self._arrays)

    def _kind(self, step: Step) -> object:
        """Steps of one kind can run as one operation."""
        if isinstance(step, _ALONE) or step in self._totals:
            return step
        if isinstance(step, steps.Loop):
            return step.level, step.axes
        if isinstance(step, steps.MatVec):
            return step if self._stepwise else step.view
        return type(step), step.operands[0].axes

    def _batches(self) -> Iterator[list[Step]]:
        """When a step can wait no longer, it runs with all of its kind that are ready."""
        needs: dict[Step, set[Step]] = {}

        def unknown_operands(step: Step) -> list[Step]:
            reads = [self._totals[step]] if step in self._totals else outer_operands(step)
            operands = [operand for operand in reads if operand not in self._homes]
            needs[step] = set(operands)
            return operands

        unknown = [step for step in self._results if step not in self._homes]
        ordered = list(operands_first(unknown, unknown_operands))
        readers: dict[Step, list[Step]] = defaultdict(list)
        turn: dict[Step, tuple[int, int]] = {}
        ready: dict[object, list[Step]] = defaultdict(list)
        for step in reversed(ordered):
            phase, time = min([(_LATE.get(type(step), 0), 0), *[turn[r] for r in readers[step]]])
            turn[step] = phase, time - 1
            for operand in needs[step]:
                readers[operand].append(step)
            if not needs[step]:
                ready[self._kind(step)].append(step)
        for due in sorted(ordered, key=turn.__getitem__):
            if due not in needs:
                continue
            yield (batch := ready.pop(self._kind(due)))
            for step in batch:
                del needs[step]
                for reader in readers[step]:
                    needs[reader].remove(step)
                    if not needs[reader]:
                        ready[self._kind(reader)].append(reader)

    def _store(self, group: Sequence[Step], operation: Operation) -> None:
        self._bundles[operation] = group
        self._homes.update(dict.fromkeys(group, operation))
        self._arrays.add((len(group), group[0].axes))

    def _call(
        self, function: Callable[..., Array], *sources: Operation, by: tuple = ()
    ) -> Operation:
        return self._written.setdefault(
            (function, by, sources), Operation(function, by, operands=sources)
        )

    def _joined(self, group: Sequence[Step]) -> Operation:
        """A bundle that holds these steps and others, and is their home from now on."""
        homes = list(dict.fromkeys(self._homes[step] for step in group))
        if len(homes) > 1:
            present = [step for home in homes for step in self._bundles[home]]
            self._store(present, self._call(ops.join, *homes))
        return self._homes[group[0]]

    def _gather(self, group: Sequence[Step]) -> Operation:
        """The bundle of exactly these steps."""
        home = self._joined(group)
        self._arrays.add((len(group), group[0].axes))
        if list(self._bundles[home]) == list(group):
            return home
        places = {step: place for place, step in enumerate(self._bundles[home])}
        return self._pick(home, [places[step] for step in group])

    def _pick(self, bundle: Operation, places: list[int]) -> Operation:
        if places == [*range(places[0], places[-1] + 1)]:
            return self._call(ops.cut, bundle, by=(places[0], places[-1] + 1))
        return self._call(ops.pick, bundle, by=(np.array(places, np.int32).tobytes(),))

    def _view(self, view: View) -> Operation:
        return self._transposed(self._homes[view.matrix], view.transposed)

    def _transposed(self, matrix: Operation, wanted: bool = True) -> Operation:
        return self._call(ops.transpose, matrix) if wanted else matrix

    def _product(self, left: Operation, right: Operation) -> Operation:
        return self._call(ops.multiply, left, right)

    def _sum(self, array: Operation, axes: int | tuple[int, int]) -> Operation:
        return self._call(ops.sum_along, array, by=(axes,))

    def _power(self, matrix: Operation, power: int) -> Operation:
        if power == 1:
            return matrix
        root = self._power(matrix, power // 2)
        square = self._product(root, root)
        return self._product(square, matrix) if power % 2 else square

    def _weighted(self, view: View, weight: Step) -> Operation:
        """The matrix with each row multiplied by its weight."""
        if isinstance(weight, steps.Ones):
            return self._view(view)
        return self._product(self._view(view), self._transposed(self._gather([weight])))

    def _operation(self, batch: list[Any]) -> Operation:
        match batch:
            case [step] if step in self._totals:
                return self._sum(self._homes[self._totals[step]], (-2, -1))
            case [steps.Ones(axes=axes)]:
                return self._call(ops.ones, by=axes)
            case [steps.Diagonal(matrix=matrix)]:
                return self._call(ops.diagonal, self._homes[matrix])
            case [steps.Row(view=view)]:
                return self._call(ops.rows, self._view(view))
            case [steps.Hadamard(factors=factors)]:
                powers = [self._power(self._view(v), p) for v, p in Counter(factors).items()]
                return reduce(self._product, powers)
            case [steps.MatMul(left=left, weight=weight, right=right)]:
                return self._call(ops.matmul, self._view(left), self._weighted(right, weight))
            case [steps.MatVec(view=view, vector=vector), *others]:
                if not others and (self._stepwise or isinstance(vector, steps.Ones)):
                    return self._sum(self._weighted(view.T, vector), -2)
                vectors = self._gather([step.vector for step in batch])
                return self._call(ops.matmul, vectors, self._view(view.T))
            case [steps.Loop(), *_]:
                return self._loop(batch)
            case [steps.Dot(), *_]:
                return self._dots(batch)
            case [steps.VectorProduct() | steps.ScalarProduct(), _, *_]:
                self._joined([operand for step in batch for operand in step.operands])
        return self._product(*map(self._gather, zip(*[s.operands for s in batch], strict=True)))

    def _dots(self, dots: list[steps.Dot]) -> Operation:
        """Where a few vectors meet many, one matrix product gives every pair of them."""
        uses = Counter([operand for step in dots for operand in step.operands])
        self._joined(list(uses))
        pairs = [sorted(step.operands, key=lambda s: (uses[s], s.number)) for step in dots]
        sides = [list(side) for side in zip(*pairs, strict=True)]
        many, few = (list(dict.fromkeys(side)) for side in sides)
        most = _MOST_PRODUCTS_FOR_A_DOT * len(dots)
        if self._stepwise or len(many) + len(few) > len(dots) or len(many) * len(few) > most:
            return self._sum(self._product(*map(self._gather, sides)), -1)
        products = self._call(ops.matmul, self._gather(many), self._transposed(self._gather(few)))
        self._arrays.add((len(many) * len(few), ()))
        places = {pair: place for place, pair in enumerate(product(many, few))}
        return self._pick(self._call(ops.flatten, products), [places[a, b] for a, b in pairs])

    def _loop(self, loops: list[steps.Loop]) -> Operation:
        groups: dict[Hashable, list[Step]] = defaultdict(list)
        for step in dict.fromkeys(operand for each in loops for operand in outer_operands(each)):
            groups[step if isinstance(step, Matrix) else step.axes].append(step)
        body = _Writer(list(groups.values()), [step.body for step in loops], False).routine()
        arguments = [
            self._homes[group[0]] if isinstance(group[0], Matrix) else self._gather(group)
            for group in groups.values()
        ]
        return self._call(ops.loop, *arguments, by=(body, *loops[0].axes))
