"""The one compiled entry point: it runs any tape, so new observables compile nothing."""

import numpy as np
from numpy.typing import NDArray

from graphinv._support.jit import kernel
from graphinv.contraction.cpu import kernels
from graphinv.contraction.cpu.instructions import FIELDS, Op
from graphinv.contraction.cpu.kernels import Layout, Share, code_at, entry_address, extent, given_at
from graphinv.contraction.cpu.products import matmul
from graphinv.contraction.cpu.simd import doubles_at, floats_at, integers_at
from graphinv.contraction.cpu.sweeps import sweep
from graphinv.contraction.cpu.tape import Integers
from graphinv.contraction.planning.planner import MAX_NESTED_LOOPS

FINISHED, NOT_FINITE, HANDED_BACK, PAUSED = range(4)
"""Why the interpreter returned."""

MATRIX, POSITION, INDICES, INPUTS = 0, 1, 2, 2 + MAX_NESTED_LOOPS
"""The state: the current matrix, the next instruction, each loop's index, and the inputs."""


@kernel("the contraction kernels", error_model="numpy")
def run_tape(
    code: Integers,
    results: Integers,
    sizes: tuple[int, ...],
    workspace: int,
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
    work, tape = doubles_at(workspace), integers_at(code.ctypes.data)
    inputs = integers_at(state.ctypes.data) + INPUTS
    first = given_at(inputs, 0)
    position, restart = state[POSITION], 0
    for matrix in range(state[MATRIX], len(values)):
        after = min(matrix + 2, len(values))
        upcoming = entry_address(first, matrix + 1, 0), entry_address(first, after, 0)
        while position < len(code):
            instruction = code_at(tape, position)
            position += 1
            op, argument = instruction.op, instruction.argument
            out, a, b = work + instruction.target, work + instruction.a, work + instruction.b
            axis = extent(instruction.rows)
            if op == Op.DOT:
                out[0] = kernels.dot(a, b, axis)
            elif op == Op.SCALAR_PRODUCT:
                out[0] = a[0] * b[0]
            elif op == Op.VECTOR_PRODUCT:
                kernels.vector_product(out, a, b, axis)
            elif op == Op.SWEEP or op == Op.MATMUL:
                if hand_back:
                    state[MATRIX], state[POSITION] = matrix, position - 1
                    return HANDED_BACK
                if op == Op.MATMUL:
                    matmul(instruction, work, share, upcoming)
                    upcoming = 0, 0
                elif sweep(tape + (position - 1) * FIELDS, work, inputs, matrix, layout, share):
                    position += argument
                else:
                    state[MATRIX] = matrix
                    return NOT_FINITE
                if repeats == 0:
                    return PAUSED
            elif op == Op.ONES:  # These come first, and keep their slots for the later matrices.
                for j in range(axis.width):
                    out[j] = j < axis.length
                restart = position
            elif op == Op.LOAD_VECTOR:
                given = given_at(inputs, argument)
                if given.entry_bytes == 8:
                    kernels.load_vector(out, doubles_at(entry_address(given, matrix, 0)), axis)
                else:
                    kernels.load_vector(out, floats_at(entry_address(given, matrix, 0)), axis)
            elif op == Op.SCALE:
                for j in range(axis.width):
                    out[j] = a[j] * b[0]
            elif op == Op.ROW or op == Op.COLUMN:
                index, columns = state[INDICES + argument], extent(instruction.columns)
                if op == Op.ROW:
                    kernels.gather(out, a + index * columns.stride, 1, columns.width)
                else:
                    kernels.gather(out, a + index, columns.stride, axis.width)
            elif op == Op.LOOP:
                state[INDICES + argument] = 0
            elif op == Op.PUT:
                out[state[INDICES + argument]] = a[0]
                if state[INDICES + argument] == axis.length - 1:
                    kernels.clear_padding(out, axis)
            else:
                counter = INDICES + code_at(tape, position - 1 - argument).argument
                state[counter] += 1
                if state[counter] < axis.length:
                    position -= argument
                repeats -= 1
                if repeats == 0:
                    state[MATRIX], state[POSITION] = matrix, position
                    return PAUSED
        position = restart
        finite = True
        for column in range(len(results)):
            values[matrix, column] = value = work[results[column]]
            finite &= np.isfinite(value)
        if not finite:
            state[MATRIX] = matrix
            return NOT_FINITE
    return FINISHED
