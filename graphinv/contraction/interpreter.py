"""The one compiled entry point: it runs any tape, so new observables compile nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphinv.contraction import kernels
from graphinv.contraction.instructions import ARGUMENT, OP, TARGET, A, B, C, Op
from graphinv.contraction.kernels import Pointer, called, inlined
from graphinv.contraction.simd import LANES, doubles_at, floats_at
from graphinv.contraction.tape import Layout
from graphinv.jit import kernel

Integers = NDArray[np.int64]

FINISHED, NOT_FINITE, NEEDS_PRODUCT, PAUSED = range(4)
"""Why the interpreter returned."""

MATRIX, POSITION, INDICES = range(3)
"""The state: the current matrix, the next instruction, then the index of each loop."""

ADDRESS, ITEM_SIZE = range(2)
"""The columns of the table of inputs."""


@inlined
def _strip(work: Pointer, offset: int, row: int, layout: Layout) -> Pointer:
    """The current rows of a whole matrix, or a slot that holds only those rows."""
    return work + (offset + row * layout.stride if offset >= layout.first_matrix else offset)


@called
def _sweep(
    code: Integers, start: int, work: Pointer, inputs: Integers, matrix: int, layout: Layout
) -> float:
    faults = 0.0
    for row in range(0, layout.width, LANES):
        for position in range(start + 1, start + 1 + code[start, ARGUMENT]):
            at = np.uint64(position)  # Spares the test for a negative index.
            op, b = code[at, OP], work + code[at, B]
            out = _strip(work, code[at, TARGET], row, layout)
            a = _strip(work, code[at, A], row, layout)
            if op == Op.ROW_SUMS:
                kernels.row_sums(out + row, a, a, False, b, layout)
            elif op == Op.COLUMN_SUMS:
                kernels.column_sums(out, a, a, False, b, row, layout)
            elif op == Op.PAIR_ROW_SUMS:
                c = _strip(work, code[at, C], row, layout)
                kernels.row_sums(out + row, a, c, True, b, layout)
            elif op == Op.PAIR_COLUMN_SUMS:
                c = _strip(work, code[at, C], row, layout)
                kernels.column_sums(out, a, c, True, b, row, layout)
            elif op == Op.HADAMARD:
                kernels.multiply_strips(out, a, _strip(work, code[at, B], row, layout), layout)
            elif op == Op.TRANSPOSE:
                kernels.transpose_strip(out, work + (code[at, A] + row), layout)
            elif op == Op.DIAGONAL:
                kernels.gather(out + row, a + row, layout.stride + 1, LANES)
            else:
                item_size = inputs[code[at, ARGUMENT], ITEM_SIZE]
                address = inputs[code[at, ARGUMENT], ADDRESS] + matrix * layout.D**2 * item_size
                if item_size == 8:
                    faults += kernels.load_strip(out, doubles_at(address), row, layout)
                else:
                    faults += kernels.load_strip(out, floats_at(address), row, layout)
    return faults


def _contraction(
    code: Integers,
    results: Integers,
    sizes: tuple[int, ...],
    workspace: int,
    inputs: Integers,
    values: NDArray[np.float64],
    state: Integers,
    own_products: bool,
    repeats: int,
) -> int:
    """Run the tape for each row of `values`, from where `state` stands.

    It returns early, to be called again, after so many `repeats` of a loop, and at each matrix
    product unless it does its `own_products`.
    """
    layout = Layout(*sizes)
    work = doubles_at(workspace)
    position = np.uint64(state[POSITION])
    for matrix in range(state[MATRIX], len(values)):
        state[MATRIX] = matrix
        while position < len(code):
            at, position = position, position + np.uint64(1)
            op, out, a, b = (
                code[at, OP],
                work + code[at, TARGET],
                work + code[at, A],
                work + code[at, B],
            )
            if op == Op.DOT:
                out[0] = kernels.dot(a, b, layout)
            elif op == Op.SCALAR_PRODUCT:
                out[0] = a[0] * b[0]
            elif op == Op.VECTOR_PRODUCT:
                kernels.vector_product(out, a, b, layout)
            elif op == Op.SWEEP:
                if np.isnan(_sweep(code, np.int64(at), work, inputs, matrix, layout)):
                    return NOT_FINITE
                position += np.uint64(code[at, ARGUMENT])
            elif op == Op.MATMUL:
                if not own_products:
                    state[POSITION] = position
                    return NEEDS_PRODUCT
                kernels.matmul(out, a, b, work + code[at, C], code[at, ARGUMENT], work, layout)
            elif op == Op.ONES:
                for j in range(layout.width):
                    out[j] = j < layout.D
            elif op == Op.ROW:
                index = state[INDICES + code[at, ARGUMENT]]
                kernels.gather(out, a + index * layout.stride, 1, layout.width)
            elif op == Op.COLUMN:
                index = state[INDICES + code[at, ARGUMENT]]
                kernels.gather(out, a + index, layout.stride, layout.width)
            elif op == Op.LOOP:
                state[INDICES + code[at, ARGUMENT]] = 0
            elif op == Op.PUT:
                out[state[INDICES + code[at, ARGUMENT]]] = a[0]
                for j in range(layout.D, layout.width):
                    out[j] = 0.0
            else:
                loop = at - np.uint64(code[at, ARGUMENT])
                counter = INDICES + code[loop, ARGUMENT]
                state[counter] += 1
                if state[counter] < layout.D:
                    position = loop + np.uint64(1)
                repeats -= 1
                if repeats == 0:
                    state[POSITION] = position
                    return PAUSED
        position = np.uint64(0)
        finite = True
        for column in range(len(results)):
            values[matrix, column] = value = work[results[column]]
            finite &= np.isfinite(value)
        if not finite:
            return NOT_FINITE
    return FINISHED


_contraction.__name__ = "the contraction kernels"
run_tape: Any = kernel(_contraction, error_model="numpy")
