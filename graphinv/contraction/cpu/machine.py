"""The means to run a tape: a workspace, the compiled interpreter, BLAS and a team of threads."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from graphinv._support.threads import cancelled, ordered_map
from graphinv.contraction.cpu import interpreter
from graphinv.contraction.cpu.instructions import Code, Flag, Op, extent
from graphinv.contraction.cpu.simd import LANES
from graphinv.contraction.cpu.tape import Tape

_CACHE_LINE = 64
_BANDS = 8  # These halve the work of a symmetric product, and keep a weighted one's copy small.


class Machine:
    """Runs a tape on matrices, one after another in the same memory.

    A `team` of several threads shares each sweep and product. It looks out for Ctrl-C after so many
    `repeats` of a loop.
    """

    def __init__(self, tape: Tape, team: int, repeats: int) -> None:
        self._tape, self._team, self._repeats = tape, team, repeats
        self._memory, address = _aligned(len(tape.places))
        own = self._memory[-tape.places.start :], address - 8 * tape.places.start
        self._scratches = [own, *[_aligned(tape.places.stop) for _ in range(1, team)]]

    def run(self, arrays: Sequence[np.ndarray], values: np.ndarray) -> None:
        """Fill `values` from C-contiguous stacks."""
        code, address = self._tape.code, self._scratches[0][1]
        inputs = [field for array in arrays for field in (array.ctypes.data, array.itemsize)]
        state = np.array([0] * interpreter.INPUTS + inputs, np.int64)
        resume = partial(interpreter.run_tape, code, self._tape.results, address, values, state)
        share = interpreter.LEADER if self._team > 1 else 0, 1, address
        reason = interpreter.PAUSED
        while reason != interpreter.FINISHED and not cancelled():
            reason = resume(share, self._repeats)
            if reason == interpreter.HANDED_BACK:
                state[interpreter.POSITION] += self._share(
                    resume, code[state[interpreter.POSITION] :]
                )

    def _share(self, resume: Callable[..., int], code: np.ndarray) -> int:
        """Run the sweep or product with which `code` starts, and give its length."""
        first = Code(*code[0].tolist())
        if first.op == Op.BLAS_PRODUCT:
            self._blas_product(first)
            return 1
        members = min(self._team, extent.py_func(first.rows).width // LANES)
        shares = [(member, members, self._scratches[member][1]) for member in range(members)]
        list(ordered_map(lambda share: resume(share, 0), shares, members))
        length = 1 + np.argmax(code[:, 0] == Op.END) if first.op == Op.SWEEP else 1
        (work, _), *others = self._scratches[:members]
        for each in map(Code._make, code[:length].tolist()):
            if each.op == Op.COLUMN_SUMS:
                sums = slice(each.target, each.target + each.columns)
                with np.errstate(all="ignore"):  # Overflow is reported once, from the results.
                    work[sums] += sum(scratch[sums] for scratch, _ in others)
        return int(length)

    def _matrix(self, offset: int, rows: int, columns: int, transposed: int = 0) -> np.ndarray:
        if transposed:
            return self._matrix(offset, columns, rows).T
        height, (_, width, stride) = extent.py_func(rows).width, extent.py_func(columns)
        entries = self._memory[offset - self._tape.places.start :][: height * stride]
        return entries.reshape(height, stride)[:, :width]

    def _blas_product(self, code: Code) -> None:
        """The team takes bands of rows, since BLAS's own threads would spin on through sweeps."""
        _, flags, target, a, b, c, height, width, inner = code
        left = self._matrix(a, height, inner, flags & Flag.LEFT_TRANSPOSED)
        right = self._matrix(c, inner, width, flags & Flag.RIGHT_TRANSPOSED)
        out, weights = (
            self._matrix(target, height, width),
            self._scratches[0][0][b : b + len(right)],
        )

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
        list(ordered_map(multiply, map(slice, edges, edges[1:]), self._team))


def _aligned(size: int) -> tuple[np.ndarray, int]:
    """Memory that starts on a cache line, and its address."""
    memory = np.empty(size + _CACHE_LINE // 8)
    address = memory.ctypes.data
    padding = -address % _CACHE_LINE
    return memory[padding // 8 :], address + padding
