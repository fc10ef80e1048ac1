"""The matrix product, for operands that fit in cache, where BLAS spends much on copying."""

from typing import Any

from graphinv.contraction.cpu import simd
from graphinv.contraction.cpu.instructions import Code, Flag, Share, extent
from graphinv.contraction.cpu.simd import (
    LANES,
    Pointer,
    inlined,
    load_block,
    multiply_add,
    spread,
    store_block,
)

PANEL, PANEL_ROWS = 2 * LANES, 512
"""The most columns and rows of its right operand that a product packs at a time."""

Operand = tuple[Pointer, int, int]
"""Its first entry, the distance between its rows, and that between its columns."""


@inlined
def _pack(panel: Pointer, right: Operand, weight: Pointer, count: int) -> None:
    """Lay LANES columns of diag(weight) right side by side, as a product will read them."""
    first, down, across = right
    for k in range(0, count, LANES):
        if across == 1:
            block = load_block(first + k * down, down)
        else:
            block = simd.transpose(load_block(first + k, across))
        store_block(panel + k * PANEL, PANEL, simd.multiply(block, spread(weight + k, 1)))


@inlined
def _so_far(out: Pointer, stride: int, i: int, j: int, continued: bool) -> Any:
    return load_block(out + (i * stride + j), stride) if continued else simd.zero_block()


@inlined
def _put(out: Pointer, stride: int, i: int, j: int, block: Any, reflect: bool) -> None:
    store_block(out + (i * stride + j), stride, block)
    if reflect:
        store_block(out + (j * stride + i), stride, simd.transpose(block))


@inlined
def _multiply_panel(
    code: Code, out: Pointer, left: Operand, panel: Pointer, end: int, count: int, continued: bool
) -> None:
    """Add `count` terms to the panel of columns that stops at `end`.

    Of a symmetric product, only the blocks from the diagonal up are computed, and then reflected.
    """
    first_entry, down, across = left
    stride = extent(code.columns).stride
    symmetric, j = code.argument & Flag.SYMMETRIC != 0, end - PANEL
    for i in range(0, end if symmetric else code.rows, LANES):
        strip = first_entry + i * down
        second = _so_far(out, stride, i, j + LANES, continued)
        if j >= 0 and not (symmetric and i > j):
            first = _so_far(out, stride, i, j, continued)
            for k in range(count):
                entries, row = spread(strip + k * across, down), panel + k * PANEL
                first = multiply_add(entries, load_block(row, 0), first)
                second = multiply_add(entries, load_block(row + LANES, 0), second)
            _put(out, stride, i, j, first, symmetric)
        else:
            for k in range(count):
                entries, row = spread(strip + k * across, down), panel + k * PANEL
                second = multiply_add(entries, load_block(row + LANES, 0), second)
        _put(out, stride, i, j + LANES, second, symmetric)


@simd.called
def matmul(code: Code, work: Pointer, share: Share) -> None:
    """target = a diag(b) c, a panel of c at a time."""
    rows, columns, inner = extent(code.rows), extent(code.columns), extent(code.inner)
    flags, panel = code.argument, simd.doubles_at(share.scratch)
    a_down, a_across = (1, rows.stride) if flags & Flag.LEFT_TRANSPOSED else (inner.stride, 1)
    c_down, c_across = (1, inner.stride) if flags & Flag.RIGHT_TRANSPOSED else (columns.stride, 1)
    # A narrow panel comes first, where a symmetric product has the least of it to do.
    first_end = (LANES if columns.width % PANEL else PANEL) + share.member * PANEL
    for k in range(0, inner.length, PANEL_ROWS):
        count = min(inner.length - k, PANEL_ROWS)
        left = work + (code.a + k * a_across), a_down, a_across
        for end in range(first_end, columns.width + 1, share.members * PANEL):
            for j in range(max(end - PANEL, 0), end, LANES):
                right = work + (code.c + k * c_down + j * c_across), c_down, c_across
                _pack(panel + (j - end + PANEL), right, work + (code.b + k), count)
            _multiply_panel(code, work + code.target, left, panel, end, count, k > 0)
