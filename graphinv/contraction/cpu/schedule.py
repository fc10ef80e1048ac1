"""Ordering steps into instructions, so that each matrix is read as few times as possible.

All the O(D^2) steps that are ready run in one sweep, which takes a band of rows of every matrix
through all of them while those rows are in the fastest cache. Elementwise products, transposes and
copies of the caller's matrices exist only for that band, unless another step needs them whole.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from graphinv.contraction.cpu.instructions import Flag, Op
from graphinv.contraction.planning import steps
from graphinv.contraction.planning.contraction import Contraction, remembered
from graphinv.contraction.planning.steps import Matrix, Step, View, operands_first, outer_operands

# Products start in batches, so that one batch's memory serves the next.
_PRODUCTS_PER_BATCH = 4
_TICKS_PER_BATCH = 1 << 40

Factors = tuple[View, ...]


class Band(Step):
    """A matrix of which a sweep holds only the rows that it is working on."""


class Zeros(Step):
    """The vector of zeros."""


class Instruction(NamedTuple):
    """An instruction whose values have no place in memory yet.

    A value must be kept from the first instruction that names it to the last. So the start of a
    sweep or loop names its results, and the end names all that must last through every turn.
    """

    op: Op
    values: Sequence[Step]
    """The target, and then the sources."""
    axes: tuple[int, ...]
    """Those of the vectors, loop or matrices that it works on, and a product's inner one."""
    argument: int = 0


class _Phase(IntEnum):
    """The order of work in one round."""

    PRODUCTS = 0
    SWEEP = 1
    LOOP = 2
    VECTORS = 3


_PHASES: dict[type[Step], _Phase] = {
    steps.MatMul: _Phase.PRODUCTS,
    steps.Input: _Phase.SWEEP,
    steps.Hadamard: _Phase.SWEEP,
    steps.Diagonal: _Phase.SWEEP,
    steps.MatVec: _Phase.SWEEP,
    steps.Loop: _Phase.LOOP,
}
_PLAIN_OPS: dict[type[Step], Op] = {
    steps.Dot: Op.DOT,
    steps.ScalarProduct: Op.SCALAR_PRODUCT,
    steps.VectorProduct: Op.VECTOR_PRODUCT,
    steps.Scale: Op.SCALE,
}


@remembered
def schedule(contraction: Contraction, results: Sequence[Step]) -> list[Instruction]:
    """The instructions for `results`."""
    return _Scheduler(contraction.names, set(operands_first(results, _needs))).write(results)


@remembered
def checks(contraction: Contraction, results: Sequence[Step]) -> list[Step]:
    """sum_ij 0 M_ij, for each input of which only the diagonal is read.

    NaN or infinity in an entry that is read reaches a result by itself. These catch the others.
    """
    parts = {part for observable in contraction.observables for part in observable.parts}
    read = {name for part in parts for row, column, name in part if row != column}
    totals: list[Step] = []
    for matrix in operands_first(results):
        if isinstance(matrix, steps.Input) and matrix.name not in read:
            zeros = Zeros(axes=matrix.axes[:1])
            sums = steps.MatVec(View(matrix), zeros, axes=zeros.axes, operands=(matrix, zeros))
            totals.append(steps.Dot(sums, zeros, operands=(sums, zeros)))
    return totals


def _factors(matrix: Matrix) -> Factors:
    return matrix.factors if isinstance(matrix, steps.Hadamard) else (View(matrix),)


def _swept(step: Step) -> Matrix:
    """The matrix whose rows a step of a sweep reads or writes."""
    matrix = step if isinstance(step, Matrix) else step.operands[0]
    assert isinstance(matrix, Matrix)
    return matrix


def _needs(step: Step) -> Iterable[Step]:
    """The values that must be whole in memory before a step runs."""
    if _PHASES.get(type(step)) != _Phase.SWEEP:
        return outer_operands(step)
    # A sweep can use the rows of an input as it loads them, but not its columns.
    factors = _factors(_swept(step))
    matrices = [f.matrix for f in factors if f.transposed or not isinstance(f.matrix, steps.Input)]
    return [*matrices, step.vector] if isinstance(step, steps.MatVec) else matrices


def _ticks(results: Sequence[Step], inside: int | None) -> dict[Step, int]:
    """When each step runs: in the first turn of its phase after what it needs."""
    ticks: dict[Step, int] = {}
    products = 0
    for step in operands_first(results, _needs, inside):
        phase = _PHASES.get(type(step), _Phase.VECTORS)
        earliest = max([ticks.get(need, -1) for need in _needs(step)], default=-1)
        if isinstance(step, steps.MatMul | steps.Hadamard | steps.Loop):
            earliest = max(earliest, products // _PRODUCTS_PER_BATCH * _TICKS_PER_BATCH)
            products += isinstance(step, steps.MatMul)
        if phase in (_Phase.SWEEP, _Phase.LOOP):  # Steps that run together cannot feed each other.
            earliest += 1
        ticks[step] = earliest + (phase - earliest) % len(_Phase)
    return ticks


class _Scheduler(NamedTuple):
    names: Sequence[str]
    whole: set[Step]
    """The steps whose values the workspace holds. Any other input is loaded by each sweep."""

    def write(self, results: Sequence[Step], inside: int | None = None) -> list[Instruction]:
        """The instructions for `results`, or for one turn of the loop at level `inside`."""
        ticks = _ticks(results, inside)
        program: list[Instruction] = []
        for tick, due in groupby(sorted(ticks, key=ticks.__getitem__), key=ticks.__getitem__):
            # Loops of one level and axis run as one, and so does a sweep over the same rows.
            loops, sweeps = defaultdict(list), defaultdict(list)
            for step in due:
                if isinstance(step, steps.Loop):
                    loops[step.level, step.axes].append(step)
                elif tick % len(_Phase) == _Phase.SWEEP:
                    sweeps[_swept(step).axes[:1]].append(step)
                else:
                    program.append(self._instruction(step))
            for fused in loops.values():
                program += self._loop(fused)
            for axes, swept in sweeps.items():
                program += _Sweep(self, swept).write(axes)
        return program

    def _instruction(self, step: Step) -> Instruction:
        values = step, *step.operands
        match step:
            case steps.MatMul():
                flags = (
                    Flag.LEFT_TRANSPOSED * step.left.transposed
                    | Flag.RIGHT_TRANSPOSED * step.right.transposed
                    | Flag.SYMMETRIC * step.symmetric
                    | Flag.WEIGHTED * (not isinstance(step.weight, steps.Ones))
                )
                return Instruction(Op.MATMUL, values, step.axes + step.weight.axes, flags)
            case steps.Row():
                op = Op.COLUMN if step.view.transposed else Op.ROW
                return Instruction(op, values, step.view.matrix.axes, step.level)
            case steps.Ones() | Zeros():
                return Instruction(Op.FILL, values, step.axes, isinstance(step, steps.Ones))
            case steps.InputVector():
                return Instruction(Op.LOAD_VECTOR, values, step.axes, self.names.index(step.name))
        return Instruction(_PLAIN_OPS[type(step)], values, step.axes or step.operands[0].axes)

    def _loop(self, loops: list[steps.Loop]) -> list[Instruction]:
        level, axes = loops[0].level, loops[0].axes
        body = self.write([loop.body for loop in loops], level)
        body += [Instruction(Op.PUT, (loop, loop.body), axes, level) for loop in loops]
        lasting = [value for value in _not_bands(body) if not value.levels >> level]
        end = Instruction(Op.REPEAT, lasting, axes, level)
        return [Instruction(Op.LOOP, loops, axes, level), *body, end]


def _not_bands(body: list[Instruction]) -> list[Step]:
    return [*{value: None for each in body for value in each.values if not isinstance(value, Band)}]


def _halves(factors: Factors) -> tuple[Factors, Factors]:
    """Two products that a sum can multiply as it reads them."""
    if factors[::2] == factors[1::2]:
        return factors[::2], factors[::2]
    return factors[:-1], factors[-1:]


class _Sweep:
    """Writes the instructions of one sweep, sharing the leading factors of products."""

    def __init__(self, scheduler: _Scheduler, due: list[Step]) -> None:
        self._scheduler, self._due = scheduler, due
        self._stored = {_factors(step): step for step in due if isinstance(step, Matrix)}
        self._formed: dict[Factors, Step] = {}
        self._body: list[Instruction] = []

    def write(self, rows: tuple[int, ...]) -> list[Instruction]:
        readers: dict[Factors, list[steps.MatVec]] = {factors: [] for factors in self._stored}
        for step in self._due:
            if isinstance(step, steps.Diagonal):
                values = step, self._factor(View(step.matrix))
                self._body.append(Instruction(Op.DIAGONAL, values, step.matrix.axes))
            elif isinstance(step, steps.MatVec):
                readers.setdefault(_factors(step.view.matrix), []).append(step)
        leading = {_halves(factors)[0] for factors in readers}
        # In this order a product comes just before those that extend it.
        for factors in sorted(readers, key=lambda factors: [factor.key for factor in factors]):
            if len(factors) == 1 or factors in self._stored or factors in leading:
                self._sums(readers[factors], [self._product(factors)])
            else:
                self._sums(readers[factors], [self._product(half) for half in _halves(factors)])
        columns = {each.axes[1] for each in self._body}
        start = Instruction(Op.SWEEP, self._due, (*rows, *columns))
        return [start, *self._body, Instruction(Op.END, _not_bands(self._body), ())]

    def _sums(self, readers: list[steps.MatVec], matrices: list[Step]) -> None:
        """Each two sums take one pass. Row sums come first."""
        for number, step in enumerate(sorted(readers, key=lambda s: s.view.transposed), 1):
            op = Op.COLUMN_SUMS if step.view.transposed else Op.ROW_SUMS
            flags = Flag.PAIRED if len(matrices) == 2 else 0
            if number % 2 and number < len(readers):
                flags |= Flag.WITH_NEXT
            values = step, step.vector, *matrices
            self._body.append(Instruction(op, values, step.view.matrix.axes, flags))

    def _product(self, factors: Factors) -> Step:
        product = self._factor(factors[0])
        for count, factor in enumerate(factors[1:], 2):
            product = self._form(factors[:count], Op.HADAMARD, [product, self._factor(factor)])
        return product

    def _factor(self, view: View) -> Step:
        matrix = view.matrix
        if view.transposed:
            return self._form((view,), Op.TRANSPOSE, [matrix])
        is_ready = matrix in self._scheduler.whole and (view,) not in self._stored
        if isinstance(matrix, steps.Input) and not is_ready:
            return self._form((view,), Op.LOAD, [], self._scheduler.names.index(matrix.name))
        return matrix

    def _form(self, factors: Factors, op: Op, sources: list[Step], argument: int = 0) -> Step:
        """The product of `factors`, by this instruction unless the sweep has formed it already."""
        if factors not in self._formed:
            axes = factors[0].axes
            target = self._formed[factors] = self._stored.get(factors) or Band(axes=axes)
            self._body.append(Instruction(op, (target, *sources), axes, argument))
        return self._formed[factors]
