"""One thread's means to run a tape: a workspace, the compiled interpreter and BLAS."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphinv.contraction.instructions import (
    LEFT_TRANSPOSED,
    RIGHT_TRANSPOSED,
    WEIGHTED,
)
from graphinv.contraction.interpreter import (
    FINISHED,
    INDICES,
    MATRIX,
    NEEDS_PRODUCT,
    NOT_FINITE,
    POSITION,
    run_tape,
)
from graphinv.contraction.planner import MAX_NESTED_LOOPS
from graphinv.contraction.simd import LANES
from graphinv.contraction.tape import Layout, Tape

# Up to here the operands of a product stay in cache, and BLAS's copying is not repaid.
LARGEST_OWN_PRODUCT = 512
_CACHE_LINE = 64
_FLOPS_BETWEEN_PAUSES = 2 * 10**9


class Program(NamedTuple):
    """A tape for one size of matrix."""

    code: NDArray[np.int64]
    results: NDArray[np.int64]
    layout: Layout
    flops: int

    @classmethod
    def bind(cls, tape: Tape, D: int, flops: int) -> "Program":
        return cls(*tape.bind(D, LANES), flops)

    @property
    def uses_blas(self) -> bool:
        return self.layout.D > LARGEST_OWN_PRODUCT

    @property
    def workspace_bytes(self) -> int:
        return 8 * self.layout.size


class Machine:
    """Runs a program on matrices, one after another in the same memory."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._memory = np.empty(program.layout.size + _CACHE_LINE // 8)
        address = self._memory.ctypes.data
        self._padding = -address % _CACHE_LINE
        self._address = address + self._padding

    def run(
        self, arrays: Sequence[np.ndarray], values: NDArray[np.float64], stopped: Callable[[], bool]
    ) -> int | None:
        """Fill `values` from C-contiguous stacks. Returns the first row that is not finite."""
        code, results, layout, _ = self._program
        inputs = np.array([(array.ctypes.data, array.itemsize) for array in arrays], np.int64)
        state = np.zeros(INDICES + MAX_NESTED_LOOPS, np.int64)
        own_products = not self._program.uses_blas
        repeats = 1 + _FLOPS_BETWEEN_PAUSES // layout.width**3
        arguments = code, results, tuple(layout), self._address, inputs, values, state
        while (reason := run_tape(*arguments, own_products, repeats)) != FINISHED and not stopped():
            if reason == NOT_FINITE:
                return int(state[MATRIX])
            if reason == NEEDS_PRODUCT:
                self._blas_product(*code[state[POSITION] - 1, 1:].tolist())
        return None

    def _blas_product(self, target: int, a: int, b: int, weight: int, flags: int) -> None:
        layout = self._program.layout
        work = self._memory[self._padding // 8 :]

        def matrix(offset: int, transposed: int) -> NDArray[np.float64]:
            rows = work[offset : offset + layout.width * layout.stride].reshape(-1, layout.stride)
            return rows[:, : layout.width].T if transposed else rows[:, : layout.width]

        left, right = matrix(a, flags & LEFT_TRANSPOSED), matrix(b, flags & RIGHT_TRANSPOSED)
        with np.errstate(all="ignore"):  # Overflow is reported once, from the results.
            if flags & WEIGHTED:
                left = left * work[weight : weight + layout.width]
            np.matmul(left, right, out=matrix(target, False))
