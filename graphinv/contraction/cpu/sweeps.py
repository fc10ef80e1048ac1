"""Running the instructions of a sweep, on one band of rows after another.

A kernel takes a band LANES rows at a time, in square blocks.
"""

from typing import Any, NamedTuple

from graphinv.contraction.cpu import simd
from graphinv.contraction.cpu.instructions import Code, Extent, Flag, Op, Share, code_at, extent
from graphinv.contraction.cpu.simd import (
    LANES,
    Pointer,
    inlined,
    load,
    load_block,
    multiply,
    store,
    store_block,
)

Sum = tuple[Pointer, Pointer, bool]
"""Its result, its weights, and whether it runs down the columns."""


class Rows(NamedTuple):
    """The band that a sweep is working on."""

    work: Pointer
    scratch: Pointer
    start: int
    stop: int
    first: int
    """The row at which this thread's first band started."""


@inlined
def _row(offset: int, row: int, band: Rows, axis: Extent) -> Pointer:
    """A row of a whole matrix, or of one that has only the band."""
    if offset < 0:
        return band.work + (offset + row * axis.stride)
    return band.scratch + (offset + (row - band.start) * axis.stride)


@inlined
def _copy_rows(out: Pointer, source: Pointer, count: int, axis: Extent) -> None:
    whole = axis.length & -LANES
    for _ in range(count):
        for j in range(0, whole, LANES):
            store(out + j, load(source + j))
        if whole < axis.length:
            store(out + whole, simd.load_first(source + whole, axis.length - whole))
        out, source = out + axis.stride, source + axis.length


@inlined
def load_rows(out: Pointer, given: Pointer, first: int, count: int, axis: Extent) -> None:
    """Copy rows of a caller's stack, which is `given` by its address and the bytes of an entry."""
    address = given[0] + given[1] * first * axis.length
    if given[1] == 8:
        _copy_rows(out, simd.doubles_at(address), count, axis)
    else:
        _copy_rows(out, simd.floats_at(address), count, axis)


@inlined
def _sum(code: Code, band: Rows, down: bool) -> Sum:
    """Each member of a team has column sums of its own."""
    return (band.scratch if down else band.work) + code.target, band.work + code.a, down


@inlined
def _begin(one: Sum, row: int) -> Any:
    """The block that a sum keeps in registers: a column sum's weights, or a row sum's totals."""
    _, weights, down = one
    return simd.spread(weights + row, 1) if down else simd.zero_block()


@inlined
def _add_block(one: Sum, kept: Any, block: Any, j: int, continued: bool) -> Any:
    out, weights, down = one
    if not down:
        return simd.multiply_add(block, load_block(weights + j, 0), kept)
    so_far = load(out + j) if continued else simd.zero_lanes()
    store(out + j, simd.add_column_dots(so_far, block, kept))
    return kept


@inlined
def _end(one: Sum, kept: Any, row: int) -> None:
    out, _, down = one
    if not down:
        store(out + row, simd.row_totals(kept))


@inlined
def _pass(code: Code, band: Rows, paired: bool, down: bool, other: Sum, both: bool) -> None:
    """The band's share of one sum, or of `both` that and the `other`."""
    one, axis = _sum(code, band, down), extent(code.columns)
    for row in range(band.start, band.stop, LANES):
        b, c = _row(code.b, row, band, axis), _row(code.c, row, band, axis)
        kept, also_kept = _begin(one, row), _begin(other, row)
        for j in range(0, axis.width, LANES):
            block = load_block(b + j, axis.stride)
            if paired:
                block = multiply(block, load_block(c + j, axis.stride))
            kept = _add_block(one, kept, block, j, row > band.first)
            if both:
                also_kept = _add_block(other, also_kept, block, j, row > band.first)
        _end(one, kept, row)
        if both:
            _end(other, also_kept, row)


@inlined
def _sums(code: Code, after: Code, band: Rows, paired: bool) -> None:
    """Constant arguments give each case a loop without branches."""
    along, down = _sum(after, band, False), _sum(after, band, True)
    both = code.argument & Flag.WITH_NEXT
    if code.op == Op.COLUMN_SUMS and both:
        _pass(code, band, paired, True, down, True)
    elif code.op == Op.COLUMN_SUMS:
        _pass(code, band, paired, True, along, False)
    elif both and after.op == Op.COLUMN_SUMS:
        _pass(code, band, paired, False, down, True)
    elif both:
        _pass(code, band, paired, False, along, True)
    else:
        _pass(code, band, paired, False, along, False)


@inlined
def _form(code: Code, band: Rows, inputs: Pointer, matrix: int) -> None:
    """Run an instruction that is no sum."""
    axis = extent(code.columns)
    stride = axis.stride
    for row in range(band.start, band.stop, LANES):
        out, a = _row(code.target, row, band, axis), _row(code.a, row, band, axis)
        if code.op == Op.HADAMARD:
            b = _row(code.b, row, band, axis)
            for j in range(0, axis.width, LANES):
                block = multiply(load_block(a + j, stride), load_block(b + j, stride))
                store_block(out + j, stride, block)
        elif code.op == Op.TRANSPOSE:
            columns, down = band.work + (code.a + row), extent(code.rows).stride
            for j in range(0, axis.width, LANES):
                store_block(out + j, stride, simd.transpose(load_block(columns + j * down, down)))
        elif code.op == Op.DIAGONAL:
            for r in range(LANES):
                band.work[code.target + row + r] = a[r * stride + row + r]
        else:
            count = min(code.rows - row, LANES)
            if count < LANES:
                for j in range(0, axis.width, LANES):
                    store_block(out + j, stride, simd.zero_block())
            load_rows(out, inputs + 2 * code.argument, matrix * code.rows + row, count, axis)


@simd.called
def sweep(
    tape: Pointer, position: int, work: Pointer, inputs: Pointer, matrix: int, share: Share
) -> int:
    """Run a share of the sweep whose body is at `position`, and give the position after it."""
    header, body = code_at(tape, position - 1), position
    first, end = 0, extent(header.rows).width
    if share.members > 1:
        first = end // LANES * share.member // share.members * LANES
        end = end // LANES * (share.member + 1) // share.members * LANES
    start, scratch = first, simd.doubles_at(share.scratch)
    while start < end:
        band, position = Rows(work, scratch, start, min(start + header.argument, end), first), body
        while code_at(tape, position).op != Op.END:
            code, after = code_at(tape, position), code_at(tape, position + 1)
            position += 1
            if code.op < Op.ROW_SUMS:
                _form(code, band, inputs, matrix)
                continue
            if code.argument & Flag.PAIRED:
                _sums(code, after, band, True)
            else:
                _sums(code, after, band, False)
            if code.argument & Flag.WITH_NEXT:
                position += 1
        start = band.stop
    return position + 1
