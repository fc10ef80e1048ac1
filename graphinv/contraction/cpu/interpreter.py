"""The one compiled entry point: it runs any tape, so new observables compile nothing."""

import numpy as np

from graphinv._support.jit import kernel
from graphinv.contraction.cpu import simd
from graphinv.contraction.cpu.instructions import Op, Share, code_at, extent
from graphinv.contraction.cpu.products import matmul
from graphinv.contraction.cpu.simd import LANES, load, multiply, store
from graphinv.contraction.cpu.sweeps import load_rows, sweep
from graphinv.contraction.planning.builder import MAX_NESTED_LOOPS

FINISHED, NOT_FINITE, HANDED_BACK, PAUSED = range(4)
"""Why the interpreter returned."""

MATRIX, POSITION, LOOPS, INPUTS = 0, 1, 2, 2 + 2 * MAX_NESTED_LOOPS
"""The state: the current matrix, the next instruction, each loop's index and first instruction,
and each input's address and bytes for an entry."""


@kernel("the contraction kernels", error_model="numpy")
def run_tape(
    instructions: np.ndarray,
    results: np.ndarray,
    workspace: int,
    values: np.ndarray,
    state: np.ndarray,
    team: tuple[int, int, int],
    repeats: int,
) -> int:
    """Run the tape for each row of `values`, from where `state` stands.

    It pauses, to be called again, after so many `repeats` of a loop. It also hands back the
    products for BLAS, and in a team every sweep and product. With no repeats it runs only its
    share of the one handed back.
    """
    work, tape = simd.doubles_at(workspace), simd.integers_at(instructions.ctypes.data)
    inputs = simd.integers_at(state.ctypes.data) + INPUTS
    position, share = state[POSITION], Share(*team)
    for matrix in range(state[MATRIX], len(values)):
        while position < len(instructions):
            code = code_at(tape, position)
            position += 1
            op, axis, index = code.op, extent(code.rows), LOOPS + 2 * code.argument
            out, a, b = work + code.target, work + code.a, work + code.b
            if op == Op.DOT:
                sums = multiply(load(a), load(b))
                for j in range(LANES, axis.width, LANES):
                    sums = simd.multiply_add(load(a + j), load(b + j), sums)
                out[0] = simd.total(sums)
            elif op == Op.SCALAR_PRODUCT:
                out[0] = a[0] * b[0]
            elif op == Op.VECTOR_PRODUCT:
                for j in range(0, axis.width, LANES):
                    store(out + j, multiply(load(a + j), load(b + j)))
            elif op in (Op.SWEEP, Op.MATMUL, Op.BLAS_PRODUCT):
                if op == Op.BLAS_PRODUCT or (share.members > 1 and repeats):
                    state[MATRIX], state[POSITION] = matrix, position - 1
                    return HANDED_BACK
                if op == Op.SWEEP:
                    position = sweep(tape, position, work, inputs, matrix, share)
                else:
                    matmul(code, work, share)
                if repeats == 0:
                    return PAUSED
            elif op == Op.FILL:
                for j in range(axis.width):
                    out[j] = code.argument if j < axis.length else 0
            elif op == Op.LOAD_VECTOR:
                load_rows(out, inputs + 2 * code.argument, matrix, 1, axis)
            elif op == Op.SCALE:
                for j in range(axis.width):
                    out[j] = a[j] * b[0]
            elif op == Op.ROW:
                columns = extent(code.columns)
                for j in range(0, columns.width, LANES):
                    store(out + j, load(a + (state[index] * columns.stride + j)))
            elif op == Op.COLUMN:
                column, stride = a + state[index], extent(code.columns).stride
                for j in range(axis.width):
                    out[j] = column[j * stride]
            elif op == Op.LOOP:
                state[index], state[index + 1] = 0, position
            elif op == Op.PUT:
                if state[index] == 0:
                    store(out + (axis.width - LANES), simd.zero_lanes())
                out[state[index]] = a[0]
            else:
                state[index] += 1
                if state[index] < axis.length:
                    position = state[index + 1]
                repeats -= 1
                if repeats == 0:
                    state[MATRIX], state[POSITION] = matrix, position
                    return PAUSED
        position, finite = 0, True
        for place in range(values.shape[1]):
            values[matrix, place] = value = work[results[place]]
            finite &= np.isfinite(value)
        for place in range(values.shape[1], len(results)):
            finite &= np.isfinite(work[results[place]])
        if not finite:
            state[MATRIX] = matrix
            return NOT_FINITE
    return FINISHED
