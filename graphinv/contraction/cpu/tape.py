"""Giving every value of a program a place in one small workspace."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphinv.contraction.cpu.instructions import (
    ARGUMENT,
    COLUMNS,
    OP,
    TARGET,
    Borrowed,
    Instruction,
    Op,
)


class Space(IntEnum):
    """The kinds of slot, in their order in the workspace."""

    VECTOR = 0
    STRIP = 1
    COPY = 2
    """A strip for each borrowed input, for the rows that cannot be read where they lie."""
    MATRIX = 3
    SCALAR = 4


_TARGET_SPACES = {
    Op.DOT: Space.SCALAR,
    Op.SCALAR_PRODUCT: Space.SCALAR,
    Op.MATMUL: Space.MATRIX,
    Op.LOAD: Space.STRIP,
    Op.TRANSPOSE: Space.STRIP,
    Op.HADAMARD: Space.STRIP,
}


class Layout(NamedTuple):
    """The workspace for one size of matrix. Lengths and offsets count float64 numbers.

    It starts with a panel two vectors wide, where a matrix product packs its right operand.
    """

    D: int
    width: int
    """D rounded up to whole SIMD vectors. The extra rows and columns hold zeros."""
    stride: int
    first_copy: int
    first_matrix: int
    size: int


@dataclass(frozen=True)
class Tape:
    """A program whose values are (space, slot) pairs, valid for every D."""

    slots: NDArray[np.int64]
    spaces: NDArray[np.int64]
    result_slots: NDArray[np.int64]
    slot_counts: NDArray[np.int64]

    def bind(self, D: int, lanes: int) -> tuple[NDArray[np.int64], NDArray[np.int64], Layout]:
        """The instructions and the results with offsets in place of slots, and the layout.

        The borrowed input at position p has the offset ~p.
        """
        width = -(-D // lanes) * lanes
        # Rows that lie a power of two apart would compete for the same cache sets.
        stride = width | lanes
        sizes = np.array([width, lanes * stride, lanes * stride, width * stride, 1, 0])
        starts = 2 * lanes * width + np.cumsum([0, *(sizes[:-1] * self.slot_counts)])
        code = np.where(
            self.spaces < 0, self.slots, starts[self.spaces] + self.slots * sizes[self.spaces]
        )
        code = np.where(self.spaces == Space.COPY, ~self.slots, code)
        layout = Layout(D, width, stride, *starts[[Space.COPY, Space.MATRIX, -1]].tolist())
        return code, starts[Space.SCALAR] + self.result_slots, layout


def assemble(program: Sequence[Instruction], results: Sequence[Hashable]) -> Tape:
    """Assign slots. A slot is used again as soon as its value has been read for the last time."""
    operands, latest = _lifetimes(program)
    counts = [0] * len(Space)
    starting, ending = defaultdict(list), defaultdict(list)
    for life in (lives[0] for lives in operands if lives):
        if life.space == Space.COPY:
            counts[Space.COPY] = max(counts[Space.COPY], life.slot + 1)
            continue
        starting[life.first].append(life)
        if life.space != Space.SCALAR:  # Results are collected at the end.
            ending[life.last].append(life)
    free: list[list[int]] = [[] for _ in Space]
    for position in range(len(program)):
        for life in starting.get(position, ()):
            if free[life.space]:
                life.slot = free[life.space].pop()
            else:
                life.slot = counts[life.space]
                counts[life.space] += 1
        for life in ending.get(position, ()):
            free[life.space].append(life.slot)

    slots = np.zeros((len(program), COLUMNS), np.int64)
    spaces = np.full_like(slots, -1)
    for position, (op, _, _, argument) in enumerate(program):
        slots[position, OP], slots[position, ARGUMENT] = op, argument
        for column, life in enumerate(operands[position], TARGET):
            spaces[position, column], slots[position, column] = life.space, life.slot
    result_slots = np.array([latest[result].slot for result in results], np.int64)
    return Tape(slots, spaces, result_slots, np.array(counts))


@dataclass(slots=True)
class _Life:
    space: Space
    first: int
    last: int
    blocks: tuple[range, ...]
    slot: int = 0


def _lifetimes(program: Sequence[Instruction]) -> tuple[list[list[_Life]], dict[Hashable, _Life]]:
    """The lives of each instruction's target and sources, and the last life of each value.

    A value that crosses the border of a sweep or loop lives through the whole of it.
    """
    operands: list[list[_Life]] = []
    repeats = {p - i.argument: p for p, i in enumerate(program) if i.op == Op.REPEAT}
    lives: dict[Hashable, _Life] = {}
    blocks: tuple[range, ...] = ()
    for position, (op, target, sources, argument) in enumerate(program):
        while blocks and position not in blocks[-1]:
            blocks = blocks[:-1]
        if op in (Op.SWEEP, Op.LOOP):
            blocks += (range(position, repeats.get(position, position + argument) + 1),)
        for life in map(lives.__getitem__, sources):
            entered = [block for block in blocks if block not in life.blocks]
            left = [block for block in life.blocks if block not in blocks]
            life.last = max(life.last, entered[0][-1] if entered else position)
            if left:
                life.first = min(life.first, left[0][0])
                life.space = Space.MATRIX if life.space == Space.STRIP else life.space
        if isinstance(target, Borrowed):
            lives[target] = _Life(Space.COPY, position, position, blocks, target.position)
        elif target:
            last = len(program) if op == Op.ONES else position
            lives[target] = _Life(_TARGET_SPACES.get(op, Space.VECTOR), position, last, blocks)
        operands.append([lives[value] for value in (target, *sources) if value])
    return operands, lives
