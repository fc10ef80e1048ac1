"""Running the instructions of a sweep, on one band of rows after another.

A kernel takes a band in strips of LANES rows, and a strip in square blocks. A band of a caller's
float64 matrix is read where it lies, unless it needs rows of padding. So the place of a band opens
with a header of LANES numbers, the first of which is its address in that matrix, or else 0.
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

_MOST_COPIED_ROWS = 12  # Copying these costs less than another band would.

Strip = tuple[Pointer, int]
"""Its first entry, and the distance between its rows."""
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
def _top(offset: int, band: Rows, axis: Extent) -> Strip:
    """The band's first strip: in a whole matrix, in the caller's own, or in the band's place."""
    if offset < 0:
        return band.work + (offset + band.start * axis.stride), axis.stride
    address = simd.as_integers(band.scratch)[offset]
    if address:
        return simd.doubles_at(address), axis.length
    return band.scratch + (offset + LANES), axis.stride


@inlined
def _below(strip: Strip) -> Strip:
    first, stride = strip
    return first + LANES * stride, stride


@inlined
def _whole(a: Strip, b: Strip, axis: Extent) -> int:
    """The columns that both strips have in whole blocks. The caller's rows have no padding."""
    return min(a[1], b[1], axis.width) & -LANES


@inlined
def _block(strip: Strip, j: int, count: int) -> Any:
    """`count` columns from j on, and then zeros."""
    first, stride = strip
    if count == LANES:
        return load_block(first + j, stride)
    return simd.load_first_columns(first + j, stride, count)


@inlined
def _product(a: Strip, b: Strip, paired: bool, j: int, count: int) -> Any:
    return multiply(_block(a, j, count), _block(b, j, count)) if paired else _block(a, j, count)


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
    b = _top(code.b, band, axis)
    c = _top(code.c, band, axis) if paired else b
    whole = _whole(b, c, axis)
    for row in range(band.start, band.stop, LANES):
        kept, also_kept, continued = _begin(one, row), _begin(other, row), row > band.first
        for j in range(0, whole, LANES):
            block = _product(b, c, paired, j, LANES)
            kept = _add_block(one, kept, block, j, continued)
            if both:
                also_kept = _add_block(other, also_kept, block, j, continued)
        if whole < axis.width:
            block = _product(b, c, paired, whole, axis.length % LANES)
            kept = _add_block(one, kept, block, whole, continued)
            if both:
                also_kept = _add_block(other, also_kept, block, whole, continued)
        _end(one, kept, row)
        if both:
            _end(other, also_kept, row)
        b, c = _below(b), _below(c)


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
def _target(code: Code, band: Rows) -> Pointer:
    """Where an instruction writes the band's first row."""
    if code.target >= 0:
        simd.as_integers(band.scratch)[code.target] = 0
    return _top(code.target, band, extent(code.columns))[0]


@inlined
def _load(code: Code, band: Rows, given: Pointer, matrix: int) -> None:
    axis, first = extent(code.columns), matrix * code.rows + band.start
    if code.target >= 0 and given[1] == 8 and band.stop <= code.rows:
        simd.as_integers(band.scratch)[code.target] = given[0] + 8 * first * axis.length
        return
    out = _target(code, band)
    if band.stop > code.rows:
        last_strip = out + (band.stop - band.start - LANES) * axis.stride
        for j in range(0, axis.width, LANES):
            store_block(last_strip + j, axis.stride, simd.zero_block())
    load_rows(out, given, first, min(band.stop, code.rows) - band.start, axis)


@inlined
def _transpose(code: Code, band: Rows) -> None:
    out, axis, down = _target(code, band), extent(code.columns), extent(code.rows).stride
    for row in range(band.start, band.stop, LANES):
        columns = band.work + (code.a + row)
        for j in range(0, axis.width, LANES):
            store_block(out + j, axis.stride, simd.transpose(load_block(columns + j * down, down)))
        out = out + LANES * axis.stride


@inlined
def _hadamard(code: Code, band: Rows) -> None:
    out, axis = _target(code, band), extent(code.columns)
    a, b = _top(code.a, band, axis), _top(code.b, band, axis)
    whole = _whole(a, b, axis)
    for _ in range(band.start, band.stop, LANES):
        for j in range(0, whole, LANES):
            store_block(out + j, axis.stride, _product(a, b, True, j, LANES))
        if whole < axis.width:
            store_block(out + whole, axis.stride, _product(a, b, True, whole, axis.length % LANES))
        out, a, b = out + LANES * axis.stride, _below(a), _below(b)


@inlined
def _diagonal(code: Code, band: Rows) -> None:
    a, stride = _top(code.a, band, extent(code.columns))
    for row in range(band.start, band.stop):
        band.work[code.target + row] = a[(row - band.start) * stride + row]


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
        stop = min(start + header.argument, end)
        if stop > header.rows and stop - start > _MOST_COPIED_ROWS:  # Leave the padded strip apart.
            stop -= LANES
        band, position = Rows(work, scratch, start, stop, first), body
        while code_at(tape, position).op != Op.END:
            code, after = code_at(tape, position), code_at(tape, position + 1)
            position += 1
            if code.op >= Op.ROW_SUMS:
                if code.argument & Flag.PAIRED:
                    _sums(code, after, band, True)
                else:
                    _sums(code, after, band, False)
                if code.argument & Flag.WITH_NEXT:
                    position += 1
            elif code.op == Op.LOAD:
                _load(code, band, inputs + 2 * code.argument, matrix)
            elif code.op == Op.DIAGONAL:
                _diagonal(code, band)
            elif code.op == Op.HADAMARD:
                _hadamard(code, band)
            else:
                _transpose(code, band)
        start = band.stop
    return position + 1
