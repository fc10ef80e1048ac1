"""The means to run a tape: a workspace, the compiled interpreter and BLAS."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphinv.contraction.cpu.instructions import (
    LEFT_TRANSPOSED,
    OP,
    RIGHT_TRANSPOSED,
    SYMMETRIC,
    TARGET,
    WEIGHTED,
    Op,
)
from graphinv.contraction.cpu.interpreter import (
    FINISHED,
    HANDED_BACK,
    INPUTS,
    MATRIX,
    NOT_FINITE,
    PAUSED,
    POSITION,
    run_tape,
)
from graphinv.contraction.cpu.kernels import CACHE_LINE
from graphinv.contraction.cpu.simd import LANES
from graphinv.contraction.cpu.sweeps import ITEM_SIZE
from graphinv.contraction.cpu.tape import Layout, Tape

# Up to here the operands of a product stay in cache, and BLAS's copying is not repaid.
LARGEST_OWN_PRODUCT = 1024
_ROWS_PER_MEMBER = 192
_SYMMETRIC_BANDS = 8
_NO_POOL = nullcontext()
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
    """Runs a program on matrices, one after another in the same memory.

    With several `threads`, they share each sweep and product of a large matrix.
    """

    def __init__(self, program: Program, threads: int = 1) -> None:
        self._program = program
        self._work, self._address = _aligned(program.layout.size)
        self._members = max(min(threads, program.layout.D // _ROWS_PER_MEMBER), 1)
        self._scratches = [_aligned(program.layout.first_matrix) for _ in range(1, self._members)]

    def run(
        self, arrays: Sequence[np.ndarray], values: NDArray[np.float64], stopped: Callable[[], bool]
    ) -> int | None:
        """Fill `values` from C-contiguous stacks. Returns the first row that is not finite."""
        code, results, layout, _ = self._program
        if any(array.itemsize != arrays[0].itemsize for array in arrays[1:]):
            arrays = [np.asarray(array, np.float64) for array in arrays]
        state = np.zeros(INPUTS + 1 + len(arrays), np.int64)
        state[INPUTS + ITEM_SIZE] = arrays[0].itemsize
        for position, array in enumerate(arrays, INPUTS + 1):
            state[position] = array.ctypes.data
        resume = partial(run_tape, code, results, tuple(layout), self._address, values, state)
        hand_back = self._members > 1 or self._program.uses_blas
        repeats = 1 + _FLOPS_BETWEEN_PAUSES // layout.width**3
        with ThreadPoolExecutor(self._members) if hand_back else _NO_POOL as pool:
            while not stopped():
                reason = resume((0, 1, self._address), hand_back, repeats)
                if pool and reason == HANDED_BACK:
                    reason = self._run_large(resume, state, pool)
                if reason != PAUSED:
                    return None if reason == FINISHED else int(state[MATRIX])
        return None

    def _run_large(self, resume: Callable[..., int], state: np.ndarray, pool: Executor) -> int:
        """Run the sweep or product that the interpreter handed back, and step past it."""
        code, position = self._program.code, int(state[POSITION])
        op, target, a, b, c, argument = code[position].tolist()
        length = argument if op == Op.SWEEP else 0
        reasons = [PAUSED]
        if op == Op.MATMUL and self._program.uses_blas:
            self._blas_product(target, a, b, c, argument, pool)
        else:
            others = [
                pool.submit(resume, (member, self._members, address), False, 0)
                for member, (_, address) in enumerate(self._scratches, 1)
            ]
            reasons = [resume((0, self._members, self._address), False, 0)]
            reasons += [future.result() for future in others]
            self._add_column_sums(code[position + 1 : position + 1 + length])
        state[POSITION] += 1 + length
        return NOT_FINITE if NOT_FINITE in reasons else PAUSED

    @np.errstate(all="ignore")
    def _add_column_sums(self, sweep: NDArray[np.int64]) -> None:
        width = self._program.layout.width
        for scratch, _ in self._scratches:
            for op, target in sweep[:, [OP, TARGET]].tolist():
                if op == Op.COLUMN_SUMS:
                    self._work[target : target + width] += scratch[target : target + width]

    def _blas_product(
        self, target: int, a: int, b: int, weight: int, flags: int, pool: Executor
    ) -> None:
        """The team takes bands of rows, since BLAS's own threads would spin on through sweeps."""
        layout, work = self._program.layout, self._work

        def matrix(offset: int, transposed: int = 0) -> NDArray[np.float64]:
            rows = work[offset : offset + layout.width * layout.stride].reshape(-1, layout.stride)
            return rows[:, : layout.width].T if transposed else rows[:, : layout.width]

        left, right = matrix(a, flags & LEFT_TRANSPOSED), matrix(b, flags & RIGHT_TRANSPOSED)
        out, weights = matrix(target), work[weight : weight + layout.width]

        def band(start: int, stop: int) -> None:
            with np.errstate(all="ignore"):  # Overflow is reported once, from the results.
                rows = left[start:stop] * weights if flags & WEIGHTED else left[start:stop]
                if not flags & SYMMETRIC:
                    np.matmul(rows, right, out=out[start:stop])
                    return
                # NumPy sees when the square on the diagonal is a case for SYRK.
                np.matmul(rows, right[:, start:stop], out=out[start:stop, start:stop])
                np.matmul(rows, right[:, stop:], out=out[start:stop, stop:])
                out[stop:, start:stop] = out[start:stop, stop:].T

        bands = max(self._members, _SYMMETRIC_BANDS if flags & SYMMETRIC else 1)
        edges = [layout.width * number // bands for number in range(bands + 1)]
        list(pool.map(band, edges, edges[1:]))


def _aligned(size: int) -> tuple[NDArray[np.float64], int]:
    """Memory that starts on a cache line, and its address."""
    memory = np.empty(size + CACHE_LINE // 8)
    address = memory.ctypes.data
    padding = -address % CACHE_LINE
    return memory[padding // 8 :], address + padding
