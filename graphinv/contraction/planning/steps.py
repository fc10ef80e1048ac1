"""The steps of a plan: records of what to compute, which know no back end and no size.

An index runs over an *axis*, which is a number: the axes of the inputs that some index joins have
the same one. `Sizes` gives the length of each.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Sizes = Sequence[int]


@dataclass(eq=False)
class Step:
    """One intermediate. Equal intermediates of a plan are the same object."""

    number: int = field(init=False, default=0)
    """The order of creation, which gives factors a reproducible order."""
    levels: int = field(init=False, default=0)
    """Bit l is set when the value depends on the index of the loop at level l."""
    loops: Mapping[int, int] = field(init=False, default_factory=dict)
    """The axis of the loop at each of those levels."""
    axes: tuple[int, ...] = field(kw_only=True, default=())
    """No axis for a number, one for a vector, and the rows and columns of a matrix."""

    def operands(self) -> tuple[Step, ...]:
        """The steps that this one reads."""
        return ()

    def flops(self, sizes: Sizes) -> int:
        """The arithmetic of one execution."""
        return 0


@dataclass(eq=False)
class Matrix(Step):
    """A step whose value has rows and columns."""

    symmetric: bool = field(default=False, kw_only=True)

    def entries(self, sizes: Sizes) -> int:
        return sizes[self.axes[0]] * sizes[self.axes[1]]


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

    def factors(self) -> tuple[View, ...]:
        """The matrices whose elementwise product this is."""
        if not isinstance(self.matrix, Hadamard):
            return (self,)
        factors = self.matrix.factors
        return tuple([factor.T for factor in factors]) if self.transposed else factors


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

    def operands(self) -> tuple[Step, ...]:
        return tuple([factor.matrix for factor in self.factors])

    def flops(self, sizes: Sizes) -> int:
        return (len(self.factors) - 1) * self.entries(sizes)


@dataclass(eq=False)
class MatMul(Matrix):
    """P_ik = sum_j left_ij weight_j right_jk, for a vertex with two neighbours."""

    left: View
    weight: Step
    right: View
    chain: Chain

    def operands(self) -> tuple[Step, ...]:
        return self.left.matrix, self.weight, self.right.matrix

    def flops(self, sizes: Sizes) -> int:
        return (1 if self.symmetric else 2) * self.entries(sizes) * sizes[self.weight.axes[0]]


class Ones(Step):
    """The vector of ones, which is the weight of a bare vertex."""


@dataclass(eq=False)
class InputVector(Step):
    """One of the caller's vectors, which is a weight on a vertex."""

    name: str


@dataclass(eq=False)
class Diagonal(Step):
    """v_i = M_ii, for a loop."""

    matrix: Input

    def operands(self) -> tuple[Step, ...]:
        return (self.matrix,)


@dataclass(eq=False)
class MatVec(Step):
    """v_i = sum_j view_ij vector_j, for a leaf."""

    view: View
    vector: Step

    def operands(self) -> tuple[Step, ...]:
        return self.view.matrix, self.vector

    def flops(self, sizes: Sizes) -> int:
        return (1 if isinstance(self.vector, Ones) else 2) * self.view.matrix.entries(sizes)


@dataclass(eq=False)
class Row(Step):
    """v_j = view_tj, where t is the index of the loop at `level`."""

    view: View
    level: int

    def operands(self) -> tuple[Step, ...]:
        return (self.view.matrix,)


@dataclass(eq=False)
class Loop(Step):
    """v_t = body, a number computed for each t, where no product can remove a vertex."""

    body: Step
    level: int

    def operands(self) -> tuple[Step, ...]:
        return (self.body,)


@dataclass(eq=False)
class Pair(Step):
    """A step on two vectors or numbers."""

    left: Step
    right: Step

    def operands(self) -> tuple[Step, ...]:
        return self.left, self.right


class VectorProduct(Pair):
    """v_i = left_i right_i."""

    def flops(self, sizes: Sizes) -> int:
        return sizes[self.axes[0]]


class Scale(Pair):
    """v_i = left_i right, for a component with a free index times the closed ones."""

    def flops(self, sizes: Sizes) -> int:
        return sizes[self.axes[0]]


class Dot(Pair):
    """sum_i left_i right_i, for the last vertex of a component."""

    def flops(self, sizes: Sizes) -> int:
        return 2 * sizes[self.left.axes[0]]


class ScalarProduct(Pair):
    """left * right, for a disconnected graph."""

    def flops(self, sizes: Sizes) -> int:
        return 1


def operands_first(
    results: Iterable[Step], operands: Callable[[Step], Iterable[Step]] = lambda s: s.operands()
) -> Iterator[Step]:
    """Every step behind `results` once, after its operands. Long graphs need no recursion."""
    seen: set[Step] = set()
    stack: list[tuple[Step | None, Iterator[Step]]] = [(None, iter(results))]
    while stack:
        for step in stack[-1][1]:
            if step not in seen:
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
        return step.operands()
    inside = 1 << step.level
    reached = operands_first([step.body], lambda s: outer_operands(s) if s.levels & inside else ())
    return tuple([s for s in reached if not s.levels & inside])
