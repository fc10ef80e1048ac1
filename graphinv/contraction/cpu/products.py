"""The matrix product, for operands that fit in cache, where BLAS spends much on copying."""

from typing import Any

from graphinv.contraction.cpu.instructions import Code, Flag
from graphinv.contraction.cpu.kernels import (
    CACHE_LINE,
    PANEL,
    PANEL_ROWS,
    Pointer,
    Share,
    Strip,
    called,
    extent,
    inlined,
)
from graphinv.contraction.cpu.simd import (
    LANES,
    doubles_at,
    load_block,
    multiply,
    multiply_add,
    prefetch,
    spread,
    store_block,
    transpose,
    zero_block,
)

Operand = tuple[Pointer, int, int]
"""Its first entry, the distance between its rows, and that between its columns."""
Upcoming = tuple[int, int]
"""The addresses between which the next matrix has yet to be fetched."""

_FETCHED_BYTES_PER_TERM = 12


@inlined
def _fetch(upcoming: Upcoming, count: int) -> Upcoming:
    start, end = upcoming
    stop = min(start + count, end)
    for address in range(start, stop, CACHE_LINE):
        prefetch(address)
    return stop, end


@inlined
def _pack(panel: Pointer, b: Operand, weight: Pointer, count: int, transposed: bool) -> None:
    """Lay LANES columns of diag(weight) b side by side, in the order that a product reads them."""
    first, down, across = b
    for k in range(0, count, LANES):
        if transposed:
            block = transpose(load_block(first + k, across))
        else:
            block = load_block(first + k * down, down)
        store_block(panel + k * PANEL, PANEL, multiply(block, spread(weight + k, 1)))


@inlined
def _so_far(out: Strip, i: int, j: int, continued: bool) -> Any:
    return load_block(out[0] + (i * out[1] + j), out[1]) if continued else zero_block()


@inlined
def _put(out: Strip, i: int, j: int, block: Any, reflect: bool) -> None:
    first, stride = out
    store_block(first + (i * stride + j), stride, block)
    if reflect:
        store_block(first + (j * stride + i), stride, transpose(block))


@inlined
def _multiply_panel(
    out: Strip,
    a: Operand,
    panel: Pointer,
    j: int,
    end: int,
    rows: int,
    count: int,
    symmetric: bool,
    continued: bool,
    upcoming: Upcoming,
) -> Upcoming:
    """Add `count` terms to columns j to end. Of a symmetric product, reflect the blocks above."""
    left, down, across = a
    last = panel + (end - j - LANES)
    for i in range(0, end if symmetric else rows, LANES):
        upcoming = _fetch(upcoming, count * _FETCHED_BYTES_PER_TERM)
        strip = left + i * down
        second = _so_far(out, i, end - LANES, continued)
        if end - j == PANEL and not (symmetric and i > j):
            first = _so_far(out, i, j, continued)
            for k in range(count):
                entries, columns = spread(strip + k * across, down), panel + k * PANEL
                first = multiply_add(entries, load_block(columns, 0), first)
                second = multiply_add(entries, load_block(columns + LANES, 0), second)
            _put(out, i, j, first, symmetric)
        else:
            for k in range(count):
                entries = spread(strip + k * across, down)
                second = multiply_add(entries, load_block(last + k * PANEL, 0), second)
        _put(out, i, end - LANES, second, symmetric)
    return upcoming


@called
def matmul(instruction: Code, work: Pointer, share: Share, upcoming: Upcoming) -> None:
    """target = a diag(c) b, a panel of b at a time.

    Memory is idle meanwhile, so the `upcoming` matrix is fetched.
    """
    rows, columns = extent(instruction.rows), extent(instruction.columns)
    inner, flags = extent(instruction.inner), instruction.argument
    symmetric, transposed = flags & Flag.SYMMETRIC != 0, flags & Flag.RIGHT_TRANSPOSED != 0
    a_down, a_across = (1, rows.stride) if flags & Flag.LEFT_TRANSPOSED else (inner.stride, 1)
    b_down, b_across = (1, inner.stride) if transposed else (columns.stride, 1)
    out, panel = (work + instruction.target, columns.stride), doubles_at(share.scratch)
    # A narrow panel comes first, where a symmetric product has the least of it to do.
    first_end = (LANES if columns.width % PANEL else PANEL) + share.member * PANEL
    for k in range(0, inner.length, PANEL_ROWS):
        count, weight = min(inner.length - k, PANEL_ROWS), work + (instruction.c + k)
        a = work + (instruction.a + k * a_across), a_down, a_across
        for end in range(first_end, columns.width + 1, share.members * PANEL):
            j = max(end - PANEL, 0)
            for column in range(j, end, LANES):
                b = work + (instruction.b + k * b_down + column * b_across), b_down, b_across
                _pack(panel + (column - j), b, weight, count, transposed)
            upcoming = _multiply_panel(
                out, a, panel, j, end, rows.length, count, symmetric, k > 0, upcoming
            )
