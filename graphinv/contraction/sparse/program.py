"""From the steps inside loops to instructions, with a register for each sparse vector."""

from collections.abc import Iterable, Sequence

import numpy as np

from graphinv.contraction.planning.steps import (
    Dot,
    Loop,
    ScalarProduct,
    Step,
    View,
    operands_first,
    outer_operands,
)
from graphinv.contraction.sparse.steps import Op, Over, Sparse


class Program:
    """Outermost loops, run as one. Each turn stores one number for each of them.

    A line of `code` is (op, target, a, b, level, argument, below). An operand ~k is the dense
    vector `weights[k]`, and the argument of a vector's instruction is a place in `views`.
    """

    def __init__(self, loops: Sequence[Loop]) -> None:
        self.loops = loops
        self.views: dict[View, int] = {}
        self.weights: dict[Step, int] = {}
        self.numbers = self.vectors = 0
        self.depth = 1
        self._lines: list[list[int]] = []
        self._last_reads: dict[int, int] = {}
        known: dict[Step, int] = {}
        self._write([loop.body for loop in loops], 0, known)
        for row, loop in enumerate(loops):
            self._line(Op.STORE, row, known[loop.body])
        self.code = self._with_registers()

    def _line(self, op: Op, target: int, *rest: int) -> int:
        self._lines.append([op, target, *rest, *[0] * (5 - len(rest))])
        return len(self._lines) - 1

    def _number(self) -> int:
        self.numbers += 1
        return self.numbers - 1

    def _read(self, vector: Step, known: dict[Step, int]) -> int:
        """An operand of the next line. Until it has a register, it is the line that made it."""
        if not vector.levels:
            return ~self.weights.setdefault(vector, len(self.weights))
        self._last_reads[known[vector]] = len(self._lines)
        return known[vector]

    def _write(self, results: Iterable[Step], level: int, known: dict[Step, int]) -> None:
        """Write the steps behind `results` that change with the loop at `level`."""
        ordered = operands_first(results, lambda s: () if s in known else outer_operands(s))
        steps = [step for step in ordered if step.levels >> level and not isinstance(step, Loop)]
        for step in steps:
            if step in known:
                continue
            if isinstance(step, Over):
                alike = [s for s in steps if isinstance(s, Over) and s.weight is step.weight]
                self._write_loop(alike, level + 1, known)
            elif isinstance(step, Sparse):
                source, mask = self._read(step.source, known), self._read(step.mask, known)
                view = self.views.setdefault(step.view, len(self.views)) if step.view else 0
                line = len(self._lines)
                known[step] = self._line(step.op, line, source, mask, step.level, view, step.below)
            else:
                known[step] = self._number()
                if isinstance(step, Dot):
                    self._line(Op.DOT, known[step], *[self._read(s, known) for s in step.operands])
                else:
                    op = Op.MULTIPLY if isinstance(step, ScalarProduct) else Op.ADD
                    self._line(op, known[step], *[known[s] for s in step.operands])

    def _write_loop(self, sums: Sequence[Over], level: int, known: dict[Step, int]) -> None:
        """Write one loop for all the sums that run through the same weight."""
        self.depth = max(self.depth, level + 1)
        outside = [s for total in sums for s in (total.weight, *outer_operands(total.loop))]
        self._write(outside, level - 1, known)
        weight, inside = known[sums[0].weight], dict(known)
        known |= {total: self._number() for total in sums}
        start = self._line(Op.LOOP, known[sums[0]], weight, len(sums), level)
        self._write([total.loop.body for total in sums], level, inside)
        for total in sums:
            self._line(
                Op.ADD_TURN, known[total], weight, inside[total.loop.body], level, total.times
            )
        for vector in outside:
            if isinstance(vector, Sparse):
                self._read(vector, known)
        self._lines[start][5] = self._line(Op.NEXT, 0, weight, 0, level, start + 1) + 1

    def _with_registers(self) -> np.ndarray:
        """Give each vector a register that is free from its making to its last reading."""
        registers: dict[int, int] = {}
        busy_until: list[int] = []
        for place, line in enumerate(self._lines):
            if line[0] <= Op.TIMES:
                spare = [register for register, end in enumerate(busy_until) if end < place]
                line[1] = registers[place] = spare[0] if spare else len(busy_until)
                busy_until[line[1] : line[1] + 1] = [self._last_reads[place]]
            reads = 2 if line[0] <= Op.DOT else line[0] in (Op.ADD_TURN, Op.LOOP, Op.NEXT)
            line[2 : 2 + reads] = [registers.get(made, made) for made in line[2 : 2 + reads]]
        self.vectors = len(busy_until)
        return np.array(self._lines, np.int64)
