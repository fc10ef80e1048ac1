"""The forms that steps take inside a loop, where vectors are sparse, and what they cost."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from graphinv.contraction.planning.steps import (
    Dot,
    Loop,
    MatVec,
    Pair,
    Step,
    View,
    operands_first,
    outer_operands,
)

OVERHEAD = 8
"""The work of starting one instruction or row. The unit of work is reading one entry."""


class Op(IntEnum):
    """The instructions. The first four give sparse vectors, and t is the index of a loop."""

    ROW = 0  # v_j = view_tj mask_j
    SCATTER = 1  # v_j = sum_i source_i view_ij
    GATHER = 2  # v_i = sum_j view_ij source_j, only where mask_i is not zero
    TIMES = 3  # v_j = source_j mask_j
    DOT = 4  # sum_j a_j b_j
    MULTIPLY = 5  # a b
    ADD = 6  # a + b
    ZERO = 7
    ADD_TURN = 8  # target += argument a_t b
    STORE = 9  # The target is the value at t of the outermost loop whose place is the argument.
    LOOP = 10  # Run the next `argument` instructions for each t in the support of the target.
    NEXT = 11


@dataclass(eq=False)
class Sparse(Step):
    """A vector that depends on loops' indices. What its `op` does not read is the vector of ones.

    Where bit l of `below` is set, it is zero from the index of the loop at level l onwards.
    """

    op: Op
    view: View | None
    source: Step
    mask: Step
    below: int
    level: int = 0


@dataclass(eq=False)
class Over(Step):
    """times * sum_t weight_t loop_t. An inner loop visits only the support of its weight."""

    weight: Step
    loop: Loop
    times: int


class Plus(Pair):
    """left + right, for the cases into which an ordering splits a sum."""


def bounds(vector: Step) -> int:
    """The levels whose indices a vector is known to end before."""
    return vector.below if isinstance(vector, Sparse) else 0


class Structure(NamedTuple):
    """What a matrix is known to be: its own transpose, only 0 and 1, and zero on its diagonal."""

    symmetric: bool
    binary: bool
    hollow: bool


class Costs(NamedTuple):
    """A rough picture of a graph, from which the work of steps follows.

    `neighbour` is the mean degree at the end of an edge, which hubs raise far above `degree`. A
    node that comes before a neighbour in the order of degree is taken to have the plain mean.
    `lengths` are always the degrees of the nodes at which the loops around a step stand.
    """

    nodes: float
    degree: float
    neighbour: float

    def length(self, vector: Step) -> float:
        """The degree of the nodes in a vector's support."""
        return self.degree if bounds(vector) else self.neighbour

    def of(self, step: Step, lengths: tuple[float, ...]) -> tuple[float, float]:
        """The work of one run of a step that is not a loop, and the size of its support."""
        if isinstance(step, Dot):
            return min(self.of(operand, lengths)[1] for operand in step.operands), 1
        if not isinstance(step, Sparse):
            return self.degree if isinstance(step, MatVec) else 0, self.nodes
        source, mask = self.of(step.source, lengths)[1], self.of(step.mask, lengths)[1]
        share = 0.5 if step.below else 1
        overlap = max(0.25, self.degree / self.nodes) if step.mask.levels else 1
        if step.op == Op.SCATTER:
            size = source * self.length(step.source) * share
            return 2 * size + source * OVERHEAD, min(size, self.nodes)
        if step.op == Op.GATHER:
            row = self.length(step.mask) * (0.5 if bounds(step.source) else 1)
            return mask * (row + OVERHEAD), mask * overlap
        if step.op == Op.ROW:
            size = lengths[step.level] * share
            return 2 * size, min(size, mask) * overlap
        return 2 * min(source, mask), min(source, mask) * overlap

    def work(
        self,
        results: Iterable[Step],
        lengths: tuple[float, ...] = (),
        free: Container[Step] = (),
    ) -> float:
        """The work of one turn of the innermost loop in `lengths`, or else for one node."""
        total, inside = 0.0, (1 << len(lengths)) >> 1
        for step in operands_first(results, outer_operands):
            if step in free or step.levels < inside or (isinstance(step, Loop) and lengths):
                continue
            if isinstance(step, Loop):
                total += self.work([step.body], (self.neighbour,), free)
            elif isinstance(step, Over) and lengths:
                turn = self.work([step.loop.body], (*lengths, self.length(step.weight)))
                total += OVERHEAD + self.of(step.weight, lengths)[1] * (turn + 2 * OVERHEAD)
            else:
                total += self.of(step, lengths)[0] + (OVERHEAD if lengths else 1)
        return total
