"""Giving every value a place in one small workspace, which is reused once the value is spent."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphinv.contraction.cpu.instructions import FIELDS, Extent, Op, extent
from graphinv.contraction.cpu.products import PANEL, PANEL_ROWS
from graphinv.contraction.cpu.schedule import checks, schedule
from graphinv.contraction.cpu.simd import LANES
from graphinv.contraction.planning.contraction import Contraction, DensePlan, remembered
from graphinv.contraction.planning.steps import Matrix, Step

LARGEST_OWN_OPERAND = 1024**2
"""Up to this size the operands of a product stay in cache, and BLAS's copying is not repaid."""
_COST_PER_INSTRUCTION, _COST_PER_ENTRY = 200, 20
_BAND_ENTRIES = 1024  # The fastest cache holds this much of each of a sweep's matrices.


class Tape(NamedTuple):
    """Instructions for arrays of certain shapes."""

    code: np.ndarray
    results: np.ndarray
    """The offset of each number that a matrix gives, and then of each check."""
    places: range
    """The offsets that the workspace spans."""
    side: int
    """The side of a square with as many entries as the largest input."""
    cost: int
    """The time for one matrix, in flops."""
    uses_blas: bool

    @property
    def workspace_bytes(self) -> int:
        return 8 * len(self.places)


class _Workspace:
    """Hands out places, and takes them back for later values of the same size."""

    def __init__(self, extents: Sequence[Extent]) -> None:
        self._extents = extents
        widest = max([axis.width for axis in extents], default=0)
        self.start, self.stop = 0, PANEL * min(widest, PANEL_ROWS)
        self.offsets: dict[Step, int] = {}
        self._homes: dict[Step, list[int]] = {}
        self._free: dict[tuple[bool, int], list[int]] = defaultdict(list)

    def place(self, value: Step, band: int) -> None:
        extents = [self._extents[axis] for axis in value.axes]
        is_whole = isinstance(value, Matrix)
        if is_whole:
            size = extents[0].width * extents[1].stride
        elif len(extents) == 2:
            size = LANES + band * extents[1].stride  # A band has a header.
        else:
            size = extents[0].width if extents else 1
        free = self._homes[value] = self._free[is_whole, size]
        if free:
            self.offsets[value] = free.pop()
        elif is_whole:
            self.offsets[value] = self.start = self.start - size
        else:
            self.offsets[value] = self.stop + (-self.stop % LANES if value.axes else 0)
            self.stop = self.offsets[value] + size

    def release(self, value: Step) -> None:
        self._homes[value].append(self.offsets.pop(value))


@remembered
def tape_for(contraction: Contraction, plan: DensePlan) -> Tape:
    """The tape that computes a plan's results."""
    totals = checks(contraction, plan.results)
    program = schedule(contraction, (*plan.results, *totals))
    kept = {*plan.results, *totals}
    last = {value: each for each in program for value in each.values if value not in kept}
    extents = [extent.py_func(size) for size in plan.sizes]
    workspace, code, band = _Workspace(extents), [], 0
    for instruction in program:
        op, values, axes, argument = instruction
        lengths = [plan.sizes[axis] for axis in axes]
        if op == Op.SWEEP:
            argument = band = _band(*[extents[axis] for axis in axes])
        elif op == Op.MATMUL and math.prod(lengths) // min(lengths) > LARGEST_OWN_OPERAND:
            op = Op.BLAS_PRODUCT
        for value in values:
            if value not in workspace.offsets:
                workspace.place(value, band)
        offsets = [workspace.offsets[value] for value in values]
        code += [op, argument, *[*offsets, 0, 0, 0, 0][:4], *[*lengths, 0, 0, 0][:3]]
        for value in dict.fromkeys(values):
            if last.get(value) is instruction:
                workspace.release(value)
    results = np.array([workspace.offsets[result] for result in plan.results], np.int64)
    outputs = np.add.outer(results, np.arange(math.prod(plan.result_shape[1:]))).ravel()
    side = math.isqrt(max(map(math.prod, plan.shapes), default=1))
    overhead = _COST_PER_INSTRUCTION * len(program) + _COST_PER_ENTRY * side**2 + outputs.size
    return Tape(
        np.array(code, np.int64).reshape(-1, FIELDS),
        np.append(outputs, np.array([workspace.offsets[total] for total in totals], np.int64)),
        range(workspace.start, workspace.stop),
        side,
        plan.flops + overhead,
        Op.BLAS_PRODUCT in code[::FIELDS],
    )


def _band(rows: Extent, *columns: Extent) -> int:
    """Short rows are taken many at a time, to repay the reading of each instruction."""
    strips = _BAND_ENTRIES // (LANES * max(axis.stride for axis in columns))
    return min(LANES * max(strips, 1), rows.width)
