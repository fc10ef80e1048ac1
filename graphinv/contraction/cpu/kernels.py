"""The arithmetic of each instruction, on pointers into the workspace.

Matrices and vectors are padded with zeros to `layout.width`, and every kernel keeps those zeros.
A strip is LANES consecutive rows of a matrix. One that lies in the caller's array has other
entries for padding, which meet a vector's zeros or are cleared.
"""

from typing import Any, NamedTuple

import numba

from graphinv.contraction.cpu.instructions import (
    LEFT_TRANSPOSED,
    PAIRED,
    RIGHT_TRANSPOSED,
    SYMMETRIC,
    WITH_NEXT,
)
from graphinv.contraction.cpu.simd import (
    LANES,
    add,
    column_dots,
    doubles_at,
    keep_first,
    load,
    load_block,
    load_first,
    multiply,
    multiply_add,
    prefetch,
    row_totals,
    spread,
    store,
    store_block,
    total,
    transpose,
    zero_block,
    zero_lanes,
)
from graphinv.contraction.cpu.tape import Layout

Pointer = Any
Strip = tuple[Pointer, int]
"""Its first entry, and the distance between its rows."""
Two = tuple[Pointer, Pointer]
"""A vector of a sum, and that of the next sum, which counts only with the flag WITH_NEXT."""

_options: dict[str, Any] = {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}
inlined = numba.njit(forceinline=True, **_options)
called = numba.njit(**_options)

_PANEL = 2 * LANES
CACHE_LINE = 64


class Share(NamedTuple):
    """One thread's part in a sweep or product that a team runs on a single matrix."""

    member: int
    members: int
    scratch: int
    """The address of its own panel, strips and column sums, laid out as in the workspace."""


@inlined
def dot(a: Pointer, b: Pointer, layout: Layout) -> float:
    sums = multiply(load(a), load(b))
    for j in range(LANES, layout.width, LANES):
        sums = multiply_add(load(a + j), load(b + j), sums)
    return total(sums)


@inlined
def vector_product(out: Pointer, a: Pointer, b: Pointer, layout: Layout) -> None:
    for j in range(0, layout.width, LANES):
        store(out + j, multiply(load(a + j), load(b + j)))


@inlined
def gather(out: Pointer, source: Pointer, step: int, count: int) -> None:
    for j in range(count):
        out[j] = source[j * step]


@inlined
def clear_padding(vector: Pointer, layout: Layout) -> None:
    last = layout.width - LANES
    store(vector + last, keep_first(load(vector + last), layout.D - last))


@inlined
def load_strip(out: Pointer, matrix: Pointer, row: int, layout: Layout) -> float:
    """Copy rows of a caller's matrix. Returns 0, or NaN when an entry is not finite."""
    D, last = layout.D, layout.width - LANES
    faults = zero_lanes()
    if row + LANES <= D:
        sums = zero_block()
        for j in range(0, last, LANES):
            block = load_block(matrix + (row * D + j), D)
            store_block(out + j, layout.stride, block)
            sums = multiply_add(block, zero_block(), sums)
        faults, first = column_dots(sums, sums), last
    else:
        for j in range(0, layout.width, LANES):
            store_block(out + j, layout.stride, zero_block())
        first = 0
    for r in range(min(LANES, D - row)):
        for j in range(first, layout.width, LANES):
            entries = load_first(matrix + ((row + r) * D + j), D - j)
            store(out + (r * layout.stride + j), entries)
            faults = add(faults, multiply(entries, zero_lanes()))
    return total(faults)


@inlined
def transpose_strip(out: Pointer, columns: Pointer, layout: Layout) -> None:
    stride = layout.stride
    for j in range(0, layout.width, LANES):
        store_block(out + j, stride, transpose(load_block(columns + j * stride, stride)))


@inlined
def _block(strip: Strip, j: int) -> Any:
    return load_block(strip[0] + j, strip[1])


@inlined
def multiply_strips(out: Pointer, a: Strip, b: Strip, layout: Layout) -> None:
    for j in range(0, layout.width, LANES):
        store_block(out + j, layout.stride, multiply(_block(a, j), _block(b, j)))


@inlined
def _entries(a: Strip, c: Strip, j: int, flags: int) -> Any:
    return multiply(_block(a, j), _block(c, j)) if flags & PAIRED else _block(a, j)


@inlined
def row_sums(out: Two, a: Strip, c: Strip, x: Two, flags: int, layout: Layout) -> None:
    """out_r = sum_j a_rj x_j."""
    first, second = zero_block(), zero_block()
    for j in range(0, layout.width, LANES):
        block = _entries(a, c, j, flags)
        first = multiply_add(block, load_block(x[0] + j, 0), first)
        if flags & WITH_NEXT:
            second = multiply_add(block, load_block(x[1] + j, 0), second)
    store(out[0], row_totals(first))
    if flags & WITH_NEXT:
        store(out[1], row_totals(second))


@inlined
def _add_to(out: Pointer, lanes: Any, continued: bool) -> None:
    store(out, add(load(out) if continued else zero_lanes(), lanes))


@inlined
def column_sums(
    out: Two, a: Strip, c: Strip, x: Two, flags: int, continued: bool, layout: Layout
) -> None:
    """Add this strip's share of out_j = sum_i a_ij x_i."""
    weights = spread(x[0], 1), spread(x[1], 1)
    for j in range(0, layout.width, LANES):
        block = _entries(a, c, j, flags)
        _add_to(out[0] + j, column_dots(block, weights[0]), continued)
        if flags & WITH_NEXT:
            _add_to(out[1] + j, column_dots(block, weights[1]), continued)
    clear_padding(out[0], layout)
    if flags & WITH_NEXT:
        clear_padding(out[1], layout)


@inlined
def _pack(
    panel: Pointer, b: Pointer, weight: Pointer, column: int, transposed: bool, layout: Layout
) -> None:
    """Lay LANES columns of diag(weight) b side by side, in the order that a product reads them."""
    stride = layout.stride
    for k in range(0, layout.width, LANES):
        if transposed:
            block = transpose(load_block(b + (column * stride + k), stride))
        else:
            block = load_block(b + (k * stride + column), stride)
        store_block(panel + k * _PANEL, _PANEL, multiply(block, spread(weight + k, 1)))


@inlined
def _put(out: Pointer, i: int, j: int, block: Any, symmetric: bool, stride: int) -> None:
    store_block(out + (i * stride + j), stride, block)
    if symmetric:
        store_block(out + (j * stride + i), stride, transpose(block))


@inlined
def _multiply_panel(
    out: Pointer,
    a: Pointer,
    panel: Pointer,
    j: int,
    end: int,
    flags: int,
    layout: Layout,
    upcoming: int,
) -> None:
    """Columns j to end of a product. Of a symmetric one, the blocks below come by reflection."""
    stride, symmetric = layout.stride, flags & SYMMETRIC != 0
    down, across = (1, stride) if flags & LEFT_TRANSPOSED else (stride, 1)
    last = panel + (end - j - LANES)
    for i in range(0, end if symmetric else layout.width, LANES):
        first_entry = j * layout.D + i * (end - j)
        for byte in range(0, 8 * LANES * (end - j) if upcoming else 0, CACHE_LINE):
            prefetch(upcoming + 8 * first_entry + byte)
        rows = a + i * down
        first, second = zero_block(), zero_block()
        if end - j == _PANEL and not (symmetric and i > j):
            for k in range(layout.D):
                entries, columns = spread(rows + k * across, down), panel + k * _PANEL
                first = multiply_add(entries, load_block(columns, 0), first)
                second = multiply_add(entries, load_block(columns + LANES, 0), second)
            _put(out, i, j, first, symmetric, stride)
        else:
            for k in range(layout.D):
                entries = spread(rows + k * across, down)
                second = multiply_add(entries, load_block(last + k * _PANEL, 0), second)
        _put(out, i, end - LANES, second, symmetric, stride)


@called
def matmul(
    out: Pointer,
    a: Pointer,
    b: Pointer,
    weight: Pointer,
    flags: int,
    layout: Layout,
    share: Share,
    upcoming: int,
) -> None:
    """out = a diag(weight) b, for matrices that fit in cache, where BLAS spends much on copying.

    Memory is idle meanwhile, so the matrix at the address `upcoming`, if any, is fetched.
    """
    panel = doubles_at(share.scratch)
    # A narrow panel comes first, where a symmetric product has the least of it to do.
    first_end = (LANES if layout.width % _PANEL else _PANEL) + share.member * _PANEL
    for end in range(first_end, layout.width + 1, share.members * _PANEL):
        j = max(end - _PANEL, 0)
        for column in range(j, end, LANES):
            _pack(panel + (column - j), b, weight, column, flags & RIGHT_TRANSPOSED != 0, layout)
        _multiply_panel(out, a, panel, j, end, flags, layout, upcoming)
