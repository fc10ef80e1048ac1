"""The steps of a plan: records of what to compute, which know no back end and no size.

An index runs over an *axis*, which is a number: the axes of the inputs that some index joins have
the same one. `Sizes` gives the length of each.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

Sizes = Sequence[int]


@dataclass(eq=False, kw_only=True)
class Step:
    """One intermediate. Equal intermediates of a plan are the same object."""

    axes: tuple[int, ...] = ()
    """No axis for a number, one for a vector, and the rows and columns of a matrix."""
    operands: tuple[Step, ...] = ()
    """The steps that this one reads."""
    number: int = 0
    """The order of creation, which gives factors a reproducible order."""
    loops: Mapping[int, int] = field(default_factory=dict)
    """The level and the axis of each loop on whose index the value depends."""
    levels: int = 0
    """Those levels, as bits."""


@dataclass(eq=False, kw_only=True)
class Matrix(Step):
    """A step whose value has rows and columns."""

    symmetric: bool = False


class View(NamedTuple):
    """A matrix or its transpose."""

    matrix: Matrix
    transposed: bool = False

    @property
    def T(self) -> View:
        return self if self.matrix.symmetric else View(self.matrix, not self.transposed)

    @property
    def axes(self) -> tuple[int, ...]:
        return self.matrix.axes[::-1] if self.transposed else self.matrix.axes

    @property
    def key(self) -> int:
        return 2 * self.matrix.number + self.transposed


Chain = tuple[View | Step, ...]
"""A product as matrices and weights in turn, without brackets: equal chains have equal values."""


@dataclass(eq=False)
class Input(Matrix):
    """One of the caller's matrices."""

    name: str


@dataclass(eq=False)
class Hadamard(Matrix):
    """H_ij = A_ij B_ij ..., for parallel edges."""

    factors: tuple[View, ...]


@dataclass(eq=False)
class MatMul(Matrix):
    """P_ik = sum_j left_ij weight_j right_jk, for a vertex with two neighbours."""

    left: View
    weight: Step
    right: View
    chain: Chain


class Ones(Step):
    """The vector of ones, which is the weight of a bare vertex."""


@dataclass(eq=False)
class InputVector(Step):
    """One of the caller's vectors, which is a weight on a vertex."""

    name: str


@dataclass(eq=False)
class Diagonal(Step):
    """v_i = M_ii, for an edge from a vertex to itself."""

    matrix: Matrix


@dataclass(eq=False)
class MatVec(Step):
    """v_i = sum_j view_ij vector_j, for a leaf."""

    view: View
    vector: Step


@dataclass(eq=False)
class Row(Step):
    """v_j = view_tj, where t is the index of the loop at `level`."""

    view: View
    level: int


@dataclass(eq=False)
class Loop(Step):
    """v_t = body, a number computed for each t, where no product can remove a vertex."""

    body: Step
    level: int


@dataclass(eq=False)
class Pair(Step):
    """A step on two vectors or numbers."""

    left: Step
    right: Step


class VectorProduct(Pair):
    """v_i = left_i right_i."""


class Scale(Pair):
    """v_i = left_i right, for a component with a free index times the closed ones."""


class Dot(Pair):
    """sum_i left_i right_i, for the last vertex of a component."""


class ScalarProduct(Pair):
    """left * right, for a disconnected graph."""


Operands = Callable[[Step], Iterable[Step]]


def operands_first(
    results: Iterable[Step], operands: Operands = attrgetter("operands"), inside: int | None = None
) -> Iterator[Step]:
    """Every step behind `results` once, after its operands. Long graphs need no recursion.

    With `inside`, only those that change with the index of the loop at that level.
    """
    seen: set[Step] = set()
    stack: list[tuple[Step | None, Iterator[Step]]] = [(None, iter(results))]
    while stack:
        for step in stack[-1][1]:
            if step not in seen and (inside is None or inside in step.loops):
                seen.add(step)
                stack.append((step, iter(operands(step))))
                break
        else:
            finished, _ = stack.pop()
            if finished is not None:
                yield finished


def outer_operands(step: Step) -> tuple[Step, ...]:
    """What must be known before a step starts. For a loop, that is all that it can hoist."""
    if not isinstance(step, Loop):
        return step.operands
    level = step.level
    reached = operands_first([step.body], lambda s: outer_operands(s) if level in s.loops else ())
    return tuple([s for s in reached if level not in s.loops])
