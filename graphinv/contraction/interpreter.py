"""The one compiled entry point: it runs any tape, so new observables compile nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphinv.contraction import kernels
from graphinv.contraction.instructions import ARGUMENT, OP, TARGET, A, B, C, Op
from graphinv.contraction.kernels import Pointer, Share, called, inlined
from graphinv.contraction.simd import LANES, doubles_at, floats_at
from graphinv.contraction.tape import Layout
from graphinv.jit import kernel

Integers = NDArray[np.int64]

FINISHED, NOT_FINITE, HANDED_BACK, PAUSED = range(4)
"""Why the interpreter returned."""

MATRIX, POSITION, INDICES = range(3)
"""The state: the current matrix, the next instruction, then the index of each loop."""

_ADDRESS, _ITEM_SIZE = range(2)


@inlined
def _strip(work: Pointer, scratch: Pointer, offset: int, row: int, layout: Layout) -> Pointer:
    """The current rows of a whole matrix, or a slot that holds only those rows."""
    if offset >= layout.first_matrix:
        return work + (offset + row * layout.stride)
    return scratch + offset


@called
def _sweep(
    code: Integers,
    start: int,
    work: Pointer,
    inputs: Integers,
    matrix: int,
    layout: Layout,
    share: Share,
) -> bool:
    """Run a sweep on this share's rows, and say whether the entries it loaded were finite."""
    scratch = doubles_at(share.scratch)
    strips = layout.width // LANES
    first_row = strips * share.member // share.members * LANES
    faults = 0.0
    for row in range(first_row, strips * (share.member + 1) // share.members * LANES, LANES):
        for position in range(start + 1, start + 1 + code[start, ARGUMENT]):
            at = np.uint64(position)  # Spares the test for a negative index.
            op, target, x = code[at, OP], code[at, TARGET], work + code[at, B]
            a = _strip(work, scratch, code[at, A], row, layout)
            if op == Op.ROW_SUMS:
                kernels.row_sums(work + (target + row), a, a, False, x, layout)
            elif op == Op.COLUMN_SUMS:
                kernels.column_sums(scratch + target, a, a, False, x + row, row > first_row, layout)
            elif op == Op.PAIR_ROW_SUMS:
                c = _strip(work, scratch, code[at, C], row, layout)
                kernels.row_sums(work + (target + row), a, c, True, x, layout)
            elif op == Op.PAIR_COLUMN_SUMS:
                c = _strip(work, scratch, code[at, C], row, layout)
                kernels.column_sums(scratch + target, a, c, True, x + row, row > first_row, layout)
            elif op == Op.HADAMARD:
                b = _strip(work, scratch, code[at, B], row, layout)
                kernels.multiply_strips(_strip(work, scratch, target, row, layout), a, b, layout)
            elif op == Op.TRANSPOSE:
                kernels.transpose_strip(scratch + target, work + (code[at, A] + row), layout)
            elif op == Op.DIAGONAL:
                kernels.gather(work + (target + row), a + row, layout.stride + 1, LANES)
            else:
                out = _strip(work, scratch, target, row, layout)
                item_size = inputs[code[at, ARGUMENT], _ITEM_SIZE]
                address = inputs[code[at, ARGUMENT], _ADDRESS] + matrix * layout.D**2 * item_size
                if item_size == 8:
                    faults += kernels.load_strip(out, doubles_at(address), row, layout)
                else:
                    faults += kernels.load_strip(out, floats_at(address), row, layout)
    return faults == 0.0


def _contraction(
    code: Integers,
    results: Integers,
    sizes: tuple[int, ...],
    workspace: int,
    inputs: Integers,
    values: NDArray[np.float64],
    state: Integers,
    team: tuple[int, int, int],
    hand_back: bool,
    repeats: int,
) -> int:
    """Run the tape for each row of `values`, from where `state` stands.

    It returns early, to be called again, after so many `repeats` of a loop, and with `hand_back` at
    each sweep and matrix product. With no repeats it runs only its share of the one handed back.
    """
    layout, share = Layout(*sizes), Share(*team)
    work = doubles_at(workspace)
    position, one = np.uint64(state[POSITION]), np.uint64(1)
    for matrix in range(state[MATRIX], len(values)):
        while position < len(code):
            at, position = position, position + one
            op, argument = code[at, OP], code[at, ARGUMENT]
            out, a, b = work + code[at, TARGET], work + code[at, A], work + code[at, B]
            if op == Op.DOT:
                out[0] = kernels.dot(a, b, layout)
            elif op == Op.SCALAR_PRODUCT:
                out[0] = a[0] * b[0]
            elif op == Op.VECTOR_PRODUCT:
                kernels.vector_product(out, a, b, layout)
            elif op in (Op.SWEEP, Op.MATMUL):
                if hand_back:
                    state[MATRIX], state[POSITION] = matrix, at
                    return HANDED_BACK
                if op == Op.MATMUL:
                    kernels.matmul(out, a, b, work + code[at, C], argument, layout, share)
                elif _sweep(code, np.int64(at), work, inputs, matrix, layout, share):
                    position += np.uint64(argument)
                else:
                    state[MATRIX] = matrix
                    return NOT_FINITE
                if repeats == 0:
                    return PAUSED
            elif op == Op.ONES:
                for j in range(layout.width):
                    out[j] = j < layout.D
            elif op == Op.ROW:
                kernels.gather(out, a + state[INDICES + argument] * layout.stride, 1, layout.width)
            elif op == Op.COLUMN:
                kernels.gather(out, a + state[INDICES + argument], layout.stride, layout.width)
            elif op == Op.LOOP:
                state[INDICES + argument] = 0
            elif op == Op.PUT:
                out[state[INDICES + argument]] = a[0]
                for j in range(layout.D, layout.width):
                    out[j] = 0.0
            else:
                loop = at - np.uint64(argument)
                counter = INDICES + code[loop, ARGUMENT]
                state[counter] += 1
                if state[counter] < layout.D:
                    position = loop + one
                repeats -= 1
                if repeats == 0:
                    state[MATRIX], state[POSITION] = matrix, position
                    return PAUSED
        position = np.uint64(0)
        finite = True
        for column in range(len(results)):
            values[matrix, column] = value = work[results[column]]
            finite &= np.isfinite(value)
        if not finite:
            state[MATRIX] = matrix
            return NOT_FINITE
    return FINISHED


_contraction.__name__ = "the contraction kernels"
run_tape: Any = kernel(_contraction, error_model="numpy")
