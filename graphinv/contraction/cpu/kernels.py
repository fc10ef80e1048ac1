"""The arithmetic of each instruction, on pointers into the workspace.

Matrices and vectors are padded with zeros to whole SIMD vectors, and every kernel keeps the zeros.
A strip is LANES consecutive rows of a matrix. One that lies in the caller's array has other
entries for padding, which meet a vector's zeros or are cleared.
"""

from typing import Any, NamedTuple

import numba
from numba.extending import register_jitable

from graphinv.contraction.cpu.instructions import FIELDS, GIVEN_FIELDS, Code, Given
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
Sum = tuple[Pointer, Pointer, bool]
"""Its result, its weights, and whether it runs down the columns."""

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

    band: int
    """The rows that a sweep takes at a time."""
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
def code_at(tape: Pointer, position: int) -> Code:
    at = tape + position * FIELDS
    return Code(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8])


@inlined
def given_at(inputs: Pointer, position: int) -> Given:
    at = inputs + position * GIVEN_FIELDS
    return Given(at[0], at[1], at[2])


@inlined
def entry_address(given: Given, matrix: int, entry: int) -> int:
    return given.address + matrix * given.item_bytes + entry * given.entry_bytes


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
    D, whole = axis.length, axis.length & -LANES
    faults = zero_lanes()
    if count >= LANES:
        sums = zero_block()
        for j in range(0, whole, LANES):
            block = load_block(rows + j, D)
            store_block(out + j, axis.stride, block)
            sums = multiply_add(block, zero_block(), sums)
        faults, first = column_dots(sums, sums), whole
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
def _begin(one: Sum, row: int) -> Any:
    """The block that a sum keeps in registers: a column sum's weights, or a row sum's totals."""
    return spread(one[1] + row, 1) if one[2] else zero_block()


@inlined
def _add_block(one: Sum, kept: Any, block: Any, j: int, continued: bool) -> Any:
    out, weights, down = one
    if not down:
        return multiply_add(block, load_block(weights + j, 0), kept)
    store(out + j, add(load(out + j) if continued else zero_lanes(), column_dots(block, kept)))
    return kept


@inlined
def _end(one: Sum, kept: Any, row: int) -> None:
    if not one[2]:
        store(one[0] + row, row_totals(kept))


@inlined
def sums(
    first: Sum,
    second: Sum,
    both: bool,
    a: Strip,
    c: Strip,
    paired: bool,
    row: int,
    continued: bool,
    axis: Extent,
) -> None:
    """This strip's share of sum_j a_ij x_j or sum_i a_ij x_i, with c_ij too if `paired`."""
    kept, also_kept = _begin(first, row), _begin(second, row)
    for j in range(0, axis.width, LANES):
        block = multiply(_block(a, j), _block(c, j)) if paired else _block(a, j)
        kept = _add_block(first, kept, block, j, continued)
        if both:
            also_kept = _add_block(second, also_kept, block, j, continued)
    _end(first, kept, row)
    if both:
        _end(second, also_kept, row)
