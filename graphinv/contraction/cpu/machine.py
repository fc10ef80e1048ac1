"""The means to run a tape: a workspace, the compiled interpreter, BLAS and a team of threads."""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import numpy as np

from graphinv._support.threads import cancelled
from graphinv.contraction.cpu.instructions import Code, Flag, Op, extent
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
from graphinv.contraction.cpu.simd import LANES
from graphinv.contraction.cpu.tape import Tape

_FLOPS_BETWEEN_PAUSES = 2 * 10**9
_CACHE_LINE = 64
_NO_POOL = nullcontext()
_BANDS = 8  # These halve the work of a symmetric product, and keep a weighted one's copy small.


class Machine:
    """Runs a tape on matrices, one after another in the same memory.

    A `team` of several threads shares each sweep and product.
    """

    def __init__(self, tape: Tape, team: int) -> None:
        self._tape, self._team = tape, team
        self._repeats = 1 + _FLOPS_BETWEEN_PAUSES // max(tape.side, LANES) ** 3
        self._memory, address = _aligned(len(tape.places))
        self._address = address - 8 * tape.places.start
        self._scratches = [_aligned(tape.places.stop) for _ in range(1, team)]

    @property
    def _work(self) -> np.ndarray:
        return self._memory[-self._tape.places.start :]

    def run(self, arrays: Sequence[np.ndarray], values: np.ndarray) -> int | None:
        """Fill `values` from C-contiguous stacks. Returns the first row that is not finite."""
        fields = [0] * INPUTS
        for array in arrays:
            fields += array.ctypes.data, array.itemsize
        code, state = self._tape.code, np.array(fields, np.int64)
        resume = partial(run_tape, code, self._tape.results, self._address, values, state)
        needs_pool, reason = self._team > 1 or self._tape.uses_blas, PAUSED
        with ThreadPoolExecutor(self._team) if needs_pool else _NO_POOL as pool:
            while reason in (PAUSED, HANDED_BACK):
                reason = resume((0, self._team, self._address), self._repeats)
                if reason != FINISHED and cancelled():
                    return None
                if reason == HANDED_BACK and pool:
                    state[POSITION] += self._share(resume, code[state[POSITION] :], pool)
        return int(state[MATRIX]) if reason == NOT_FINITE else None

    def _share(self, resume: Callable[..., int], code: np.ndarray, pool: Executor) -> int:
        """Run the sweep or product with which `code` starts, and give its length."""
        first = Code(*code[0].tolist())
        if first.op == Op.BLAS_PRODUCT:
            self._blas_product(first, pool)
            return 1
        members = min(self._team, extent.py_func(first.rows).width // LANES)
        helpers = self._scratches[: members - 1]
        jobs = [pool.submit(resume, (m, members, at), 0) for m, (_, at) in enumerate(helpers, 1)]
        resume((0, members, self._address), 0)
        length = 1 + int(np.argmax(code[:, 0] == Op.END)) if first.op == Op.SWEEP else 1
        for job, (scratch, _) in zip(jobs, helpers, strict=True):
            job.result()
            self._add_column_sums(code[:length], scratch)
        return length

    @np.errstate(all="ignore")  # Overflow is reported once, from the results.
    def _add_column_sums(self, sweep: np.ndarray, scratch: np.ndarray) -> None:
        for code in map(Code._make, sweep.tolist()):
            if code.op == Op.COLUMN_SUMS:
                sums = slice(code.target, code.target + code.columns)
                self._work[sums] += scratch[sums]

    def _matrix(self, offset: int, rows: int, columns: int, transposed: int = 0) -> np.ndarray:
        if transposed:
            return self._matrix(offset, columns, rows).T
        height, (_, width, stride) = extent.py_func(rows).width, extent.py_func(columns)
        entries = self._memory[offset - self._tape.places.start :][: height * stride]
        return entries.reshape(height, stride)[:, :width]

    def _blas_product(self, code: Code, pool: Executor) -> None:
        """The team takes bands of rows, since BLAS's own threads would spin on through sweeps."""
        _, flags, target, a, b, c, height, width, inner = code
        left = self._matrix(a, height, inner, flags & Flag.LEFT_TRANSPOSED)
        right = self._matrix(c, inner, width, flags & Flag.RIGHT_TRANSPOSED)
        out, weights = self._matrix(target, height, width), self._work[b : b + len(right)]

        def multiply(band: slice) -> None:
            with np.errstate(all="ignore"):
                rows = left[band] * weights if flags & Flag.WEIGHTED else left[band]
                if not flags & Flag.SYMMETRIC:
                    np.matmul(rows, right, out=out[band])
                    return
                # NumPy sees when the square on the diagonal is a case for SYRK.
                np.matmul(rows, right[:, band], out=out[band, band])
                np.matmul(rows, right[:, band.stop :], out=out[band, band.stop :])
                out[band.stop :, band] = out[band, band.stop :].T

        count = max(self._team, _BANDS if flags & (Flag.SYMMETRIC | Flag.WEIGHTED) else 1)
        edges = [len(out) * number // count for number in range(count + 1)]
        list(pool.map(multiply, map(slice, edges, edges[1:])))


def _aligned(size: int) -> tuple[np.ndarray, int]:
    """Memory that starts on a cache line, and its address."""
    memory = np.empty(size + _CACHE_LINE // 8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # .ctypes.data is slower
    padding = -address % _CACHE_LINE
    return memory[padding // 8 :], address + padding
