"""The means to run a tape: a workspace, the compiled interpreter and BLAS."""

import ctypes
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphinv._support.threads import cancelled
from graphinv.contraction.cpu.instructions import Code, Flag, Given, Op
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
from graphinv.contraction.cpu.kernels import CACHE_LINE, Layout, extent
from graphinv.contraction.cpu.schedule import schedule
from graphinv.contraction.cpu.simd import LANES
from graphinv.contraction.cpu.tape import Integers, assemble
from graphinv.contraction.planning.contraction import Contraction, Shapes
from graphinv.contraction.planning.costs import count_flops

# Up to a square of this side the operands of a product stay in cache, and BLAS's copying is not
# repaid.
LARGEST_OWN_PRODUCT = 1024
_ROWS_PER_MEMBER = 192
_SYMMETRIC_BANDS = 8
_WEIGHTED_BAND_ENTRIES = 1 << 22
_NO_POOL = nullcontext()
_FLOPS_BETWEEN_PAUSES = 2 * 10**9


class Program(NamedTuple):
    """A tape for arrays of certain shapes."""

    code: Integers
    results: Integers
    """The offset of each number that a matrix gives, in the order of `result_shape`."""
    result_shape: tuple[int, ...]
    layout: Layout
    flops: int
    side: int
    """The side of a square with as many entries as the largest input."""
    uses_blas: bool

    @classmethod
    def of(cls, contraction: Contraction, shapes: Shapes) -> "Program":
        sizes = contraction.sizes(shapes)
        costs = contraction.dense_costs(sizes)
        steps = contraction.results(costs)
        tape = contraction.remember(
            (assemble, costs), lambda: assemble(schedule(steps, contraction.names), steps)
        )
        code, results, layout = tape.bind(sizes)
        if contraction.free_axis is not None:
            results = results[:, None] + np.arange(sizes[contraction.free_axis])
        side = math.isqrt(max(map(math.prod, shapes), default=1))
        uses_blas = any(map(_is_large_product, _read(code)))
        flops = count_flops(steps, sizes)
        return cls(code, results.ravel(), results.shape, layout, flops, side, uses_blas)

    @property
    def workspace_bytes(self) -> int:
        return 8 * self.layout.size


def _read(code: Integers) -> list[Code]:
    return list(map(Code._make, code.tolist()))


def _is_large_product(instruction: Code) -> bool:
    lengths = instruction.rows, instruction.columns, instruction.inner
    largest_operand = math.prod(lengths) // min(lengths)
    return instruction.op == Op.MATMUL and largest_operand > LARGEST_OWN_PRODUCT**2


class Machine:
    """Runs a program on matrices, one after another in the same memory.

    With several `threads`, they share each sweep and product of a large matrix.
    """

    def __init__(self, program: Program, threads: int = 1) -> None:
        self._program = program
        self._work, self._address = _aligned(program.layout.size)
        self._members = max(min(threads, program.side // _ROWS_PER_MEMBER), 1)
        self._scratches = [_aligned(program.layout.first_matrix) for _ in range(1, self._members)]

    def run(self, arrays: Sequence[np.ndarray], values: NDArray[np.float64]) -> int | None:
        """Fill `values` from C-contiguous stacks. Returns the first row that is not finite."""
        program = self._program
        inputs = [0] * INPUTS
        for array in arrays:
            inputs += Given(array.ctypes.data, array.nbytes // len(array), array.itemsize)
        state = np.array(inputs, np.int64)
        layout = tuple(program.layout)
        resume = partial(
            run_tape, program.code, program.results, layout, self._address, values, state
        )
        hand_back = self._members > 1 or program.uses_blas
        repeats = 1 + _FLOPS_BETWEEN_PAUSES // max(program.side, LANES) ** 3
        with ThreadPoolExecutor(self._members) if hand_back else _NO_POOL as pool:
            reason = PAUSED
            while reason == PAUSED:
                reason = resume((0, 1, self._address), hand_back, repeats)
                if pool and reason == HANDED_BACK:
                    reason = self._run_large(resume, state, pool)
                if reason == PAUSED and cancelled():
                    return None
        return None if reason == FINISHED else int(state[MATRIX])

    def _run_large(self, resume: Callable[..., int], state: np.ndarray, pool: Executor) -> int:
        """Run the sweep or product that the interpreter handed back, and step past it."""
        code, position = self._program.code, int(state[POSITION])
        instruction = Code._make(code[position].tolist())
        length = instruction.argument if instruction.op == Op.SWEEP else 0
        reasons = [PAUSED]
        if _is_large_product(instruction):
            self._blas_product(instruction, pool)
        else:
            members = min(self._members, extent(instruction.rows).width // LANES)
            helpers = self._scratches[: members - 1]
            others = [
                pool.submit(resume, (member, members, address), False, 0)
                for member, (_, address) in enumerate(helpers, 1)
            ]
            reasons = [resume((0, members, self._address), False, 0)]
            reasons += [future.result() for future in others]
            for scratch, _ in helpers:
                self._add_column_sums(code[position + 1 : position + 1 + length], scratch)
        state[POSITION] += 1 + length
        return NOT_FINITE if NOT_FINITE in reasons else PAUSED

    @np.errstate(all="ignore")
    def _add_column_sums(self, sweep: Integers, scratch: NDArray[np.float64]) -> None:
        for instruction in _read(sweep):
            if instruction.op == Op.COLUMN_SUMS:
                sums = slice(instruction.target, instruction.target + instruction.columns)
                self._work[sums] += scratch[sums]

    def _matrix(self, offset: int, rows: int, columns: int, transposed: int = 0) -> np.ndarray:
        if transposed:
            return self._matrix(offset, columns, rows).T
        height, (_, width, stride) = extent(rows).width, extent(columns)
        return self._work[offset : offset + height * stride].reshape(height, stride)[:, :width]

    def _blas_product(self, instruction: Code, pool: Executor) -> None:
        """The team takes bands of rows, since BLAS's own threads would spin on through sweeps."""
        _, target, a, b, weight, flags, height, width, inner = instruction
        left = self._matrix(a, height, inner, flags & Flag.LEFT_TRANSPOSED)
        right = self._matrix(b, inner, width, flags & Flag.RIGHT_TRANSPOSED)
        out, weights = self._matrix(target, height, width), self._work[weight : weight + len(right)]

        def band(start: int, stop: int) -> None:
            with np.errstate(all="ignore"):  # Overflow is reported once, from the results.
                rows = left[start:stop] * weights if flags & Flag.WEIGHTED else left[start:stop]
                if not flags & Flag.SYMMETRIC:
                    np.matmul(rows, right, out=out[start:stop])
                    return
                # NumPy sees when the square on the diagonal is a case for SYRK.
                np.matmul(rows, right[:, start:stop], out=out[start:stop, start:stop])
                np.matmul(rows, right[:, stop:], out=out[start:stop, stop:])
                out[stop:, start:stop] = out[start:stop, stop:].T

        bands = max(
            self._members,
            _SYMMETRIC_BANDS if flags & Flag.SYMMETRIC else 1,
            left.size // _WEIGHTED_BAND_ENTRIES if flags & Flag.WEIGHTED else 1,
        )
        edges = [len(out) * number // bands for number in range(bands + 1)]
        list(pool.map(band, edges, edges[1:]))


def _aligned(size: int) -> tuple[NDArray[np.float64], int]:
    """Memory that starts on a cache line, and its address."""
    memory = np.empty(size + CACHE_LINE // 8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # .ctypes.data is slower
    padding = -address % CACHE_LINE
    return memory[padding // 8 :], address + padding
