"""The one compiled entry point: it runs any tape, so new observables compile nothing."""

import numpy as np
from numpy.typing import NDArray

from graphinv._support.jit import kernel
from graphinv.contraction.cpu import kernels
from graphinv.contraction.cpu.instructions import ARGUMENT, COLUMNS, OP, TARGET, A, B, C, Op
from graphinv.contraction.cpu.kernels import Share
from graphinv.contraction.cpu.simd import doubles_at, integers_at
from graphinv.contraction.cpu.sweeps import entry_address, sweep
from graphinv.contraction.cpu.tape import Layout
from graphinv.contraction.planning.planner import MAX_NESTED_LOOPS

Integers = NDArray[np.int64]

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
    position, restart = state[POSITION], 0
    for matrix in range(state[MATRIX], len(values)):
        upcoming = entry_address(inputs, 0, (matrix + 1) * layout.D**2) * (matrix + 1 < len(values))
        while position < len(code):
            instruction = tape + position * COLUMNS
            position += 1
            op, argument = instruction[OP], instruction[ARGUMENT]
            out, a, b = work + instruction[TARGET], work + instruction[A], work + instruction[B]
            if op == Op.DOT:
                out[0] = kernels.dot(a, b, layout)
            elif op == Op.SCALAR_PRODUCT:
                out[0] = a[0] * b[0]
            elif op == Op.VECTOR_PRODUCT:
                kernels.vector_product(out, a, b, layout)
            elif op == Op.SWEEP or op == Op.MATMUL:
                if hand_back:
                    state[MATRIX], state[POSITION] = matrix, position - 1
                    return HANDED_BACK
                if op == Op.MATMUL:
                    kernels.matmul(
                        out, a, b, work + instruction[C], argument, layout, share, upcoming
                    )
                    upcoming = 0
                elif sweep(instruction, work, inputs, matrix, layout, share):
                    position += argument
                else:
                    state[MATRIX] = matrix
                    return NOT_FINITE
                if repeats == 0:
                    return PAUSED
            elif op == Op.ONES:  # It comes first, and keeps its slot for the later matrices.
                for j in range(layout.width):
                    out[j] = j < layout.D
                restart = position
            elif op == Op.ROW:
                kernels.gather(out, a + state[INDICES + argument] * layout.stride, 1, layout.width)
            elif op == Op.COLUMN:
                kernels.gather(out, a + state[INDICES + argument], layout.stride, layout.width)
            elif op == Op.LOOP:
                state[INDICES + argument] = 0
            elif op == Op.PUT:
                out[state[INDICES + argument]] = a[0]
                if state[INDICES + argument] == layout.D - 1:
                    kernels.clear_padding(out, layout)
            else:
                counter = INDICES + code[position - 1 - argument, ARGUMENT]
                state[counter] += 1
                if state[counter] < layout.D:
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
