"""Ordering steps into instructions, so that each matrix is read as few times as possible.

All the O(D^2) steps that are ready run in one sweep, which takes a few rows of every matrix through
all of them while those rows are in the fastest cache. Elementwise products and transposes exist
only for those rows, unless a matrix product reads them.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import IntEnum
from itertools import groupby
from typing import Any

from graphinv.contraction.cpu.instructions import Borrowed, Flag, Instruction, Op
from graphinv.contraction.planning.steps import (
    Diagonal,
    Dot,
    Hadamard,
    Input,
    InputVector,
    Loop,
    MatMul,
    Matrix,
    MatVec,
    Ones,
    Row,
    ScalarProduct,
    Scale,
    Step,
    VectorProduct,
    View,
    operands_first,
    outer_operands,
)

# Products start in batches, so that one batch's memory serves the next.
_PRODUCTS_PER_BATCH = 4
_TICKS_PER_BATCH = 1 << 40
# Writing a strip costs about as much as forming its entries again for this many readers.
_FUSED_READERS = 4


class _Phase(IntEnum):
    """The order of work in one round."""

    PRODUCTS = 0
    SWEEP = 1
    LOOP = 2
    VECTORS = 3


_PHASES: dict[type[Step], _Phase] = {
    MatMul: _Phase.PRODUCTS,
    Input: _Phase.SWEEP,
    Hadamard: _Phase.SWEEP,
    Diagonal: _Phase.SWEEP,
    MatVec: _Phase.SWEEP,
    Loop: _Phase.LOOP,
}
_PLAIN_OPS: dict[type[Step], Op] = {
    Dot: Op.DOT,
    ScalarProduct: Op.SCALAR_PRODUCT,
    VectorProduct: Op.VECTOR_PRODUCT,
    Scale: Op.SCALE,
    Ones: Op.ONES,
}


def schedule(results: Sequence[Step], names: Sequence[str], inside: int = 0) -> list[Instruction]:
    """The instructions for `results`. In a loop, `inside` is the bit of its level."""
    borrowed = set() if inside else _borrowed_inputs(results)
    ticks = _ticks(results, inside, borrowed)
    program: list[Instruction] = []
    ordered = sorted(ticks, key=lambda step: (ticks[step], not isinstance(step, Ones)))
    for tick, steps in groupby(ordered, key=ticks.__getitem__):
        phase = tick % len(_Phase)
        if phase == _Phase.SWEEP:
            for axis, group in groupby(sorted(steps, key=_swept_axis), key=_swept_axis):
                program += _Sweep(names, borrowed).instructions(list(group), axis)
        elif phase == _Phase.LOOP:
            program += _loops([step for step in steps if isinstance(step, Loop)], names)
        else:
            program += [_instruction(step, names) for step in steps]
    return program


def _swept_axis(step: Step) -> int:
    return (step.view.matrix if isinstance(step, MatVec) else step).axes[0]


def _needs(step: Step) -> Iterable[Step]:
    """The values that must be complete in memory before a step runs."""
    if isinstance(step, Diagonal):
        return ()
    if isinstance(step, Hadamard):
        return _stored_factors(step)
    if isinstance(step, MatVec):
        return *_stored_factors(step.view.matrix), step.vector
    return outer_operands(step)


def _stored_factors(matrix: Matrix) -> list[Step]:
    # The first sweep can use the rows of an input as it loads them, but not its columns.
    factors = View(matrix).factors()
    return [f.matrix for f in factors if f.transposed or not isinstance(f.matrix, Input)]


def _borrowed_inputs(results: Sequence[Step]) -> set[Matrix]:
    """The inputs that need no copy, because sweeps only sum along their rows and columns.

    Copying is also what checks entries, but NaN or infinity in a sum reaches a result by itself.
    """
    steps = list(operands_first(results))
    if any(isinstance(step, MatMul | Loop) for step in steps):
        return set()
    factors = [f for s in steps if isinstance(s, MatVec) for f in View(s.view.matrix).factors()]
    return {f.matrix for f in factors} - {f.matrix for f in factors if f.transposed}


def _ticks(results: Sequence[Step], inside: int, borrowed: set[Matrix]) -> dict[Step, int]:
    """When each step runs: in the first turn of its phase after what it needs."""

    def here(steps: Iterable[Step]) -> Iterable[Step]:
        return [step for step in steps if step.levels & inside] if inside else steps

    inputs = [s for s in operands_first(results) if isinstance(s, Input) and s not in borrowed]
    ticks: dict[Step, int] = {}
    products = 0
    for step in operands_first(here([*inputs, *results]), lambda step: here(_needs(step))):
        phase = _PHASES.get(type(step), _Phase.VECTORS)
        earliest = max([ticks[need] for need in here(_needs(step))], default=-1)
        if isinstance(step, MatMul | Hadamard | Loop):
            earliest = max(earliest, products // _PRODUCTS_PER_BATCH * _TICKS_PER_BATCH)
            products += isinstance(step, MatMul)
        if phase in (_Phase.SWEEP, _Phase.LOOP):  # Steps that run together cannot feed each other.
            earliest += 1
        ticks[step] = earliest + (phase - earliest) % len(_Phase)
    return ticks


def _instruction(step: Step, names: Sequence[str]) -> Instruction:
    if isinstance(step, MatMul):
        flags = (
            Flag.LEFT_TRANSPOSED * step.left.transposed
            | Flag.RIGHT_TRANSPOSED * step.right.transposed
            | Flag.SYMMETRIC * step.symmetric
            | Flag.WEIGHTED * (not isinstance(step.weight, Ones))
        )
        sources = step.left.matrix, step.right.matrix, step.weight
        return Instruction(Op.MATMUL, step, sources, flags, step.axes + step.weight.axes)
    if isinstance(step, Row):
        op = Op.COLUMN if step.view.transposed else Op.ROW
        return Instruction(op, step, step.operands(), step.level, step.view.matrix.axes)
    if isinstance(step, InputVector):
        return Instruction(Op.LOAD_VECTOR, step, (), names.index(step.name), step.axes)
    axes = step.left.axes if isinstance(step, Dot) else step.axes
    return Instruction(_PLAIN_OPS[type(step)], step, step.operands(), 0, axes)


def _loops(steps: list[Loop], names: Sequence[str]) -> list[Instruction]:
    """Loops of one level and axis run as one, and share the work for each value of the index."""
    program: list[Instruction] = []
    for level, axes in sorted({(step.level, step.axes) for step in steps}):
        fused = [step for step in steps if (step.level, step.axes) == (level, axes)]
        body = schedule([step.body for step in fused], names, inside=1 << level)
        body += [Instruction(Op.PUT, step, (step.body,), level, axes) for step in fused]
        repeat = Instruction(Op.REPEAT, argument=len(body) + 1, axes=axes)
        program += [Instruction(Op.LOOP, argument=level), *body, repeat]
    return program


def _halves(factors: tuple[View, ...]) -> tuple[tuple[View, ...], tuple[View, ...]]:
    """Two products that a sum can multiply as it reads them."""
    if factors[::2] == factors[1::2]:
        return factors[::2], factors[::2]
    return factors[:-1], factors[-1:]


class _Sweep:
    """Writes the instructions of one sweep, sharing the leading factors of products."""

    def __init__(self, names: Sequence[str], borrowed: set[Matrix]) -> None:
        self._names = names
        self._borrowed = borrowed
        self._body: list[Instruction] = []
        self._strips: dict[Hashable, Hashable] = {}

    def instructions(self, steps: list[Step], rows: int) -> list[Instruction]:
        readers: dict[Matrix, list[MatVec]] = defaultdict(list)
        stored = {step for step in steps if isinstance(step, Hadamard)}
        for step in steps:
            if isinstance(step, Input):
                self._write(Op.LOAD, step, (), self._names.index(step.name), step.axes)
            elif isinstance(step, Diagonal):
                strip = self._strip(View(step.matrix))
                self._write(Op.DIAGONAL, step, (strip,), 0, step.matrix.axes)
            elif isinstance(step, MatVec):
                readers[step.view.matrix].append(step)
        # In this order a product comes just before those that extend it.
        products = sorted({*readers, *stored}, key=lambda m: [f.key for f in View(m).factors()])
        leading = {_halves(View(matrix).factors())[0] for matrix in products}
        for matrix in products:
            factors = View(matrix).factors()
            written = len(readers[matrix]) > _FUSED_READERS or factors in leading
            if matrix in stored or written or len(factors) == 1:
                strips = [self._product(factors, target=matrix if matrix in stored else None)]
            else:
                strips = [self._product(half) for half in _halves(factors)]
            self._sums(readers[matrix], *strips)
        return [Instruction(Op.SWEEP, argument=len(self._body), axes=(rows,)), *self._body]

    def _write(self, *fields: Any) -> None:
        self._body.append(Instruction(*fields))

    def _sums(self, readers: list[MatVec], rows: Hashable, *last: Hashable) -> None:
        """Each two sums take one pass."""
        readers = sorted(readers, key=lambda step: step.view.transposed)
        for number, step in enumerate(readers, 1):
            flags = Flag.PAIRED * len(last)
            if number % 2 and number < len(readers):
                flags |= (
                    Flag.WITH_COLUMN_SUMS if readers[number].view.transposed else Flag.WITH_ROW_SUMS
                )
            op = Op.COLUMN_SUMS if step.view.transposed else Op.ROW_SUMS
            self._write(op, step, (rows, step.vector, *last), flags, step.view.matrix.axes)

    def _strip(self, view: View) -> Hashable:
        matrix = view.matrix
        if isinstance(matrix, Input) and matrix in self._borrowed and matrix not in self._strips:
            position = self._names.index(matrix.name)
            self._strips[matrix] = Borrowed(position)
            self._write(Op.LOAD, Borrowed(position), (), position, matrix.axes)
        if view.transposed:
            return self._once(Op.TRANSPOSE, (matrix,), view.axes)
        return self._strips.get(matrix, matrix)

    def _product(self, factors: tuple[View, ...], target: Hashable = None) -> Hashable:
        rows = self._strip(factors[0])
        for count, factor in enumerate(factors[1:], 2):
            named = target if count == len(factors) else None
            rows = self._once(Op.HADAMARD, (rows, self._strip(factor)), factor.axes, named)
        return rows

    def _once(
        self, op: Op, sources: tuple[Hashable, ...], axes: tuple[int, ...], target: Hashable = None
    ) -> Hashable:
        if target or sources not in self._strips:
            self._strips[sources] = target or object()
            self._write(op, self._strips[sources], sources, 0, axes)
        return self._strips[sources]
