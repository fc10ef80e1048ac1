"""Giving every value of a program a place in one small workspace."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from graphinv.contraction.cpu.instructions import FIELDS, Borrowed, Code, Instruction, Op
from graphinv.contraction.cpu.kernels import PANEL, PANEL_ROWS, Layout, extent
from graphinv.contraction.cpu.simd import LANES
from graphinv.contraction.planning.steps import Sizes, Step

Integers = NDArray[np.int64]

_TARGET, _ARGUMENT, _ROWS = map(Code._fields.index, ["target", "argument", "rows"])
_BAND_ENTRIES = 4500  # About what the fastest cache holds.


class Region(IntEnum):
    """The parts of the workspace, in order."""

    VECTOR = 0
    STRIP = 1
    COPY = 2
    """A band for each borrowed input, for the rows that cannot be read where they lie."""
    MATRIX = 3
    SCALAR = 4


_TARGET_REGIONS = {
    Op.DOT: Region.SCALAR,
    Op.SCALAR_PRODUCT: Region.SCALAR,
    Op.MATMUL: Region.MATRIX,
    Op.LOAD: Region.STRIP,
    Op.TRANSPOSE: Region.STRIP,
    Op.HADAMARD: Region.STRIP,
}

Kind = tuple[Region, tuple[int, ...]]
"""Slots of one region and the same axes have one size."""


def _slot_size(region: Region, axes: tuple[int, ...], sizes: Sizes, band: int) -> int:
    if region == Region.SCALAR:
        return 1
    first, last = extent(sizes[axes[0]]), extent(sizes[axes[-1]])
    if region == Region.VECTOR:
        return first.width
    return (first.width if region == Region.MATRIX else band) * last.stride


@dataclass(frozen=True)
class Tape:
    """A program whose values are (kind, slot) pairs, and whose lengths are still axes."""

    slots: Integers
    kinds: Integers
    """The position in `counts` of each field's kind, or -1 where the field is not a value."""
    results: Integers
    """The kind and the slot of each."""
    counts: dict[Kind, int]

    def bind(self, sizes: Sizes) -> tuple[Integers, Integers, Layout]:
        """The instructions and the results with offsets in place of slots, and the layout.

        The borrowed input at position p has the offset ~p.
        """
        widest = extent(max(sizes, default=1)).width
        band = min(self._band(sizes), widest)
        regions = np.array([*[region for region, _ in self.counts], len(Region)])
        each = np.array([*[_slot_size(*kind, sizes, band) for kind in self.counts], 0])
        counts = np.array([*self.counts.values(), 0])
        copied = regions == Region.COPY
        copy_size = int(each[copied].max(initial=0))
        each[copied] = copy_size
        panel = PANEL * min(widest, PANEL_ROWS)
        starts = panel + np.cumsum(each * counts) - each * counts
        offsets = starts[self.kinds] + self.slots * each[self.kinds]
        code = np.select([self.kinds < 0, copied[self.kinds]], [self.slots, ~self.slots], offsets)
        code[:, _ROWS:] = np.array(sizes, np.int64)[code[:, _ROWS:]]
        marks = starts[np.searchsorted(regions, [Region.COPY, Region.MATRIX, len(Region)])]
        kinds, slots = self.results.T
        return code, starts[kinds] + slots * each[kinds], Layout(band, copy_size, *marks.tolist())

    def _band(self, sizes: Sizes) -> int:
        """Short rows are taken many at a time, to repay the reading of each instruction."""
        row = sum(
            (count if region == Region.STRIP else 2) * extent(sizes[axes[1]]).stride
            for (region, axes), count in self.counts.items()
            if len(axes) == 2
        )
        return LANES * max(_BAND_ENTRIES // (LANES * row + 1), 1)


def assemble(program: Sequence[Instruction], results: Sequence[Step]) -> Tape:
    """Assign slots. A slot is used again as soon as its value has been read for the last time."""
    *operands, collected = _lifetimes([*program, Instruction(Op.PUT, None, tuple(results))])
    counts: Counter[Kind] = Counter()
    starting, ending = defaultdict(list), defaultdict(list)
    for life in (lives[0] for lives in operands if lives):
        if life.region == Region.COPY:
            counts[life.kind] = max(counts[life.kind], life.slot + 1)
        else:
            starting[life.first].append(life)
            ending[life.last].append(life)
    free: dict[Kind, list[int]] = defaultdict(list)
    for position in range(len(program)):
        for life in starting.get(position, ()):
            if free[kind := life.kind]:
                life.slot = free[kind].pop()
            else:
                life.slot = counts[kind]
                counts[kind] += 1
        for life in ending.get(position, ()):
            free[life.kind].append(life.slot)

    numbers = {kind: number for number, kind in enumerate(sorted(counts))}
    slots = np.zeros((len(program), FIELDS), np.int64)
    kinds = np.full_like(slots, -1)
    for position, (op, _, _, argument, axes) in enumerate(program):
        slots[position, 0], slots[position, _ARGUMENT] = op, argument
        slots[position, _ROWS : _ROWS + len(axes)] = axes
        for field, life in enumerate(operands[position], _TARGET):
            kinds[position, field], slots[position, field] = numbers[life.kind], life.slot
    places = np.array([(numbers[life.kind], life.slot) for life in collected], np.int64)
    return Tape(slots, kinds, places.reshape(-1, 2), {kind: counts[kind] for kind in numbers})


@dataclass(slots=True)
class _Life:
    region: Region
    axes: tuple[int, ...]
    first: int
    last: int
    blocks: tuple[range, ...]
    slot: int = 0

    @property
    def kind(self) -> Kind:
        return self.region, self.axes


def _lifetimes(program: Sequence[Instruction]) -> list[list[_Life]]:
    """The lives of each instruction's target and sources.

    A value that crosses the border of a sweep or loop lives through the whole of it.
    """
    operands: list[list[_Life]] = []
    repeats = {p - i.argument: p for p, i in enumerate(program) if i.op == Op.REPEAT}
    lives: dict[Hashable, _Life] = {}
    blocks: tuple[range, ...] = ()
    for position, (op, target, sources, argument, axes) in enumerate(program):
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
                life.region = Region.MATRIX if life.region == Region.STRIP else life.region
        if isinstance(target, Borrowed):
            lives[target] = _Life(Region.COPY, axes, position, position, blocks, target.position)
        elif target:
            last = len(program) if op == Op.ONES else position
            axes = target.axes if isinstance(target, Step) else axes
            region = _TARGET_REGIONS.get(op, Region.VECTOR)
            lives[target] = _Life(region, axes, position, last, blocks)
        operands.append([lives[value] for value in (target, *sources) if value])
    return operands
