"""The arithmetic of each instruction, on pointers into the workspace.

Matrices and vectors are padded with zeros to whole SIMD vectors, and every kernel keeps the zeros.
A strip is LANES consecutive rows of a matrix. One that lies in the caller's array has other
entries for padding, which meet a vector's zeros or are cleared.
"""

from typing import Any, NamedTuple

import numba
from numba.extending import register_jitable

from graphinv.contraction.cpu.instructions import PAIRED, WITH_NEXT
from graphinv.contraction.cpu.simd import (
    LANES,
    add,
    column_dots,
    keep_first,
    load,
    load_block,
    load_first,
    multiply,
    multiply_add,
    row_totals,
    spread,
    store,
    store_block,
    total,
    transpose,
    zero_block,
    zero_lanes,
)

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

PANEL, PANEL_ROWS = 2 * LANES, 512
"""The most columns and rows of its right operand that a product packs at a time."""
CACHE_LINE = 64


class Extent(NamedTuple):
    """An axis in the workspace."""

    length: int
    width: int
    """The length rounded up to whole SIMD vectors."""
    stride: int
    """The distance between rows that run along this axis."""


@register_jitable(forceinline=True, **_options)
def extent(length: int) -> Extent:
    width = (length + LANES - 1) & -LANES
    # Rows that lie a power of two apart would compete for the same cache sets.
    return Extent(length, width, width | LANES)


class Layout(NamedTuple):
    """The workspace, which starts with a product's panel. Sizes count float64 numbers."""

    copy_size: int
    first_copy: int
    first_matrix: int
    size: int


class Share(NamedTuple):
    """One thread's part in a sweep or product that a team runs on a single matrix."""

    member: int
    members: int
    scratch: int
    """The address of its own panel, strips and column sums, laid out as in the workspace."""


@inlined
def dot(a: Pointer, b: Pointer, axis: Extent) -> float:
    sums = multiply(load(a), load(b))
    for j in range(LANES, axis.width, LANES):
        sums = multiply_add(load(a + j), load(b + j), sums)
    return total(sums)


@inlined
def vector_product(out: Pointer, a: Pointer, b: Pointer, axis: Extent) -> None:
    for j in range(0, axis.width, LANES):
        store(out + j, multiply(load(a + j), load(b + j)))


@inlined
def gather(out: Pointer, source: Pointer, step: int, count: int) -> None:
    for j in range(count):
        out[j] = source[j * step]


@inlined
def clear_padding(vector: Pointer, axis: Extent) -> None:
    last = axis.width - LANES
    store(vector + last, keep_first(load(vector + last), axis.length - last))


@inlined
def load_vector(out: Pointer, vector: Pointer, axis: Extent) -> None:
    for j in range(0, axis.width, LANES):
        store(out + j, load_first(vector + j, axis.length - j))


@inlined
def load_strip(out: Pointer, rows: Pointer, count: int, axis: Extent) -> float:
    """Copy up to `count` rows of a caller's matrix. Returns 0, or NaN if an entry is not finite."""
    D, last = axis.length, axis.width - LANES
    faults = zero_lanes()
    if count >= LANES:
        sums = zero_block()
        for j in range(0, last, LANES):
            block = load_block(rows + j, D)
            store_block(out + j, axis.stride, block)
            sums = multiply_add(block, zero_block(), sums)
        faults, first = column_dots(sums, sums), last
    else:
        for j in range(0, axis.width, LANES):
            store_block(out + j, axis.stride, zero_block())
        first = 0
    for r in range(min(LANES, count)):
        for j in range(first, axis.width, LANES):
            entries = load_first(rows + (r * D + j), D - j)
            store(out + (r * axis.stride + j), entries)
            faults = add(faults, multiply(entries, zero_lanes()))
    return total(faults)


@inlined
def transpose_strip(out: Pointer, columns: Pointer, stride: int, axis: Extent) -> None:
    for j in range(0, axis.width, LANES):
        store_block(out + j, axis.stride, transpose(load_block(columns + j * stride, stride)))


@inlined
def _block(strip: Strip, j: int) -> Any:
    return load_block(strip[0] + j, strip[1])


@inlined
def multiply_strips(out: Pointer, a: Strip, b: Strip, axis: Extent) -> None:
    for j in range(0, axis.width, LANES):
        store_block(out + j, axis.stride, multiply(_block(a, j), _block(b, j)))


@inlined
def _entries(a: Strip, c: Strip, j: int, flags: int) -> Any:
    return multiply(_block(a, j), _block(c, j)) if flags & PAIRED else _block(a, j)


@inlined
def row_sums(out: Two, a: Strip, c: Strip, x: Two, flags: int, axis: Extent) -> None:
    """out_r = sum_j a_rj x_j."""
    first, second = zero_block(), zero_block()
    for j in range(0, axis.width, LANES):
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
    out: Two, a: Strip, c: Strip, x: Two, flags: int, continued: bool, axis: Extent
) -> None:
    """Add this strip's share of out_j = sum_i a_ij x_i."""
    weights = spread(x[0], 1), spread(x[1], 1)
    for j in range(0, axis.width, LANES):
        block = _entries(a, c, j, flags)
        _add_to(out[0] + j, column_dots(block, weights[0]), continued)
        if flags & WITH_NEXT:
            _add_to(out[1] + j, column_dots(block, weights[1]), continued)
    clear_padding(out[0], axis)
    if flags & WITH_NEXT:
        clear_padding(out[1], axis)
