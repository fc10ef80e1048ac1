"""From the steps inside loops to instructions, with a register for each sparse vector."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from graphinv.contraction.planning import steps
from graphinv.contraction.planning.steps import Loop, Step, View, operands_first, outer_operands
from graphinv.contraction.sparse.steps import Op, Over, Plus, Sparse

_OPS: dict[type[Step], Op] = {steps.Dot: Op.DOT, steps.ScalarProduct: Op.MULTIPLY, Plus: Op.ADD}


class _Line(NamedTuple):
    """An instruction. A vector must be kept from the first line that names it to the last."""

    op: Op
    values: tuple[Step, ...]
    level: int = 0
    argument: int | View = 0
    below: int = 0


class Program:
    """Outermost loops, run as one. Each turn stores one number for each of them.

    A line of `code` is (op, target, a, b, level, argument, below). An operand ~k is the dense
    vector `weights[k]`, and the argument of a vector's instruction is a place in `views`.
    """

    def __init__(self, loops: Sequence[Loop]) -> None:
        lines = _lines([loop.body for loop in loops], 0, set())
        lines += [_Line(Op.STORE, (loop.body,), 0, row) for row, loop in enumerate(loops)]
        self.loops, self.depth = loops, 1 + max(line.level for line in lines)
        self.views: dict[View, int] = {}
        self.weights: dict[Step, int] = {}
        self.numbers: dict[Step, int] = {}
        self._registers: dict[Step, int] = {}
        self._free: list[int] = []
        last = {value: line for line in lines for value in line.values}
        code = []
        for line in lines:
            op, values, level, argument, below = line
            if isinstance(argument, View):
                argument = self.views.setdefault(argument, len(self.views))
            code.append([op, *[*map(self._place, values), 0, 0][:3], level, argument, below])
            for value in values:
                if last[value] is line and value in self._registers:
                    self._free.append(self._registers.pop(value))
        self.code, self.vectors = np.array(code, np.int64), len(self._free)

    def _place(self, value: Step) -> int:
        if not value.axes:
            return self.numbers.setdefault(value, len(self.numbers))
        if not value.levels:
            return ~self.weights.setdefault(value, len(self.weights))
        if value not in self._registers:
            self._registers[value] = self._free.pop() if self._free else len(self._registers)
        return self._registers[value]


def _lines(results: Iterable[Step], level: int, known: set[Step]) -> list[_Line]:
    """The lines for the steps behind `results` that change with the loop at `level`."""
    ordered = operands_first(results, lambda s: () if s in known else outer_operands(s))
    due = [step for step in ordered if step.levels >> level and not isinstance(step, Loop)]
    lines = []
    for step in due:
        if step in known:
            continue
        if isinstance(step, Over):
            alike = [s for s in due if isinstance(s, Over) and s.weight is step.weight]
            lines += _loop([total for total in alike if total not in known], level + 1, known)
        elif isinstance(step, Sparse):
            values = step, step.source, step.mask
            lines.append(_Line(step.op, values, step.level, step.view or 0, step.below))
        else:
            lines.append(_Line(_OPS[type(step)], (step, *step.operands)))
        known.add(step)
    return lines


def _loop(sums: Sequence[Over], level: int, known: set[Step]) -> list[_Line]:
    """One loop for all the sums that run through the same weight."""
    weight = sums[0].weight
    outside = weight, *[step for total in sums for step in outer_operands(total.loop)]
    before = _lines(outside, level - 1, known) + [_Line(Op.ZERO, (total,)) for total in sums]
    body = _lines([total.loop.body for total in sums], level, set(known))
    body += [_Line(Op.ADD_TURN, (s, weight, s.loop.body), level, s.times) for s in sums]
    known.update(sums)
    kept = tuple(step for step in outside if isinstance(step, Sparse))
    start, end = _Line(Op.LOOP, (weight,), level, len(body)), _Line(Op.NEXT, kept, level, len(body))
    return [*before, start, *body, end]
