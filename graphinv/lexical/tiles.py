"""Products of small float32 matrices inside Numba, a register tile at a time.

BLAS spends as long packing such small operands as it does multiplying them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from graphinv.contraction.cpu import simd

ROWS, LANES = 6, 16

_WIDE = 4 * simd.LANES  # Two registers of float32 for each row keep the multipliers busy.


@njit
def padded_zeros(rows: int, columns: int) -> np.ndarray:
    """A float32 array of whole tiles, at least this large, whose rows start on cache lines."""
    rows, columns = -(-rows // ROWS) * ROWS, -(-columns // LANES) * LANES
    memory = np.zeros(rows * columns + LANES, np.float32)
    start = -(np.intp(memory.ctypes.data) // memory.itemsize) % LANES
    return memory[start : start + rows * columns].reshape(rows, columns)


@njit
def add_product(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, rows: int, depth: int
) -> None:
    """``out[:rows] += left[:rows, :depth] @ right[:depth]``, with `rows` rounded up to a tile."""
    for column in range(0, out.shape[1], _WIDE):
        for row in range(0, rows, ROWS):
            if column + _WIDE <= out.shape[1]:
                _add_wide_tile(out, left, right, row, column, depth)
            else:
                _add_narrow_tile(out, left, right, row, column, depth)


def _tile_adder(width: int) -> Any:
    """`add_product` for the `ROWS` x `width` entries of `out` that start at (row, column)."""
    vector = ir.VectorType(ir.FloatType(), width)
    first_lane = ir.VectorType(ir.IntType(32), width)(None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row, column, depth = values[3:]
        rows = [builder.add(row, row.type(offset)) for offset in range(ROWS)]

        def entry(operand: int, i: Any, j: Any) -> Any:
            kind = signature.args[operand]
            array = context.make_array(kind)(context, builder, values[operand])
            return cgutils.get_item_pointer(context, builder, kind, array, [i, j])

        def strip(operand: int, i: Any) -> Any:
            return builder.bitcast(entry(operand, i, column), vector.as_pointer())

        def spread(number: Any) -> Any:
            single = builder.insert_element(vector(None), number, cgutils.int32_t(0))
            return builder.shuffle_vector(single, single, first_lane)

        sums = [
            cgutils.alloca_once_value(builder, builder.load(strip(0, i), align=4)) for i in rows
        ]
        with cgutils.for_range(builder, depth) as loop:
            shared = builder.load(strip(2, loop.index), align=4)
            for i, total in zip(rows, sums, strict=True):
                factor = spread(builder.load(entry(1, i, loop.index)))
                term = builder.fmul(factor, shared, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for i, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), strip(0, i), align=4)

    def typed(_: Any, out: Any, left: Any, right: Any, row: Any, column: Any, depth: Any) -> Any:
        return types.none(out, left, right, types.intp, types.intp, types.intp), generate

    return intrinsic(typed)


_add_wide_tile, _add_narrow_tile = _tile_adder(_WIDE), _tile_adder(LANES)
