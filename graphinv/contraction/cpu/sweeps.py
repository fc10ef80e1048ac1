"""Running the instructions of a sweep, on one band of rows after another."""

from typing import NamedTuple

from graphinv.contraction.cpu import kernels
from graphinv.contraction.cpu.instructions import FIELDS, Code, Flag, Given, Op
from graphinv.contraction.cpu.kernels import (
    Extent,
    Layout,
    Pointer,
    Share,
    Strip,
    Sum,
    called,
    code_at,
    entry_address,
    extent,
    given_at,
    inlined,
)
from graphinv.contraction.cpu.simd import LANES, doubles_at, floats_at


class Band(NamedTuple):
    """Rows `start` to `stop` of one sweep over one matrix, and where their values lie."""

    work: Pointer
    scratch: Pointer
    inputs: Pointer
    layout: Layout
    matrix: int
    rows: Extent
    start: int
    stop: int
    is_first: bool


@inlined
def _in_place(given: Given, band: Band, axis: Extent) -> bool:
    # A padded row runs into the next ones, so the last rows cannot be read where they lie.
    inside = (band.rows.length - band.stop + 1) * axis.length >= axis.width
    return inside and given.entry_bytes == 8


@inlined
def _rows(offset: int, band: Band, axis: Extent) -> Strip:
    """The band in a whole matrix, in the caller's own, or in a slot that holds no more."""
    if offset >= band.layout.first_matrix:
        return band.work + (offset + band.start * axis.stride), axis.stride
    if offset >= 0:
        return band.scratch + offset, axis.stride
    given = given_at(band.inputs, ~offset)
    if _in_place(given, band, axis):
        return doubles_at(entry_address(given, band.matrix, band.start * axis.length)), axis.length
    return band.scratch + (band.layout.first_copy + ~offset * band.layout.copy_size), axis.stride


@inlined
def _below(strip: Strip, rows: int) -> Strip:
    return strip[0] + rows * strip[1], strip[1]


@inlined
def _sum(instruction: Code, down: bool, band: Band) -> Sum:
    """Each member of a team has column sums of its own."""
    out = (band.scratch if down else band.work) + instruction.target
    return out, band.work + instruction.b, down


@inlined
def _pass(at: Pointer, down: bool, flags: int, band: Band) -> None:
    instruction = code_at(at, 0)
    axis = extent(instruction.columns)
    paired, both, next_down = (
        flags & Flag.PAIRED != 0,
        flags > Flag.PAIRED,
        flags & Flag.WITH_COLUMN_SUMS != 0,
    )
    first = _sum(instruction, down, band)
    second = _sum(code_at(at, 1), next_down, band) if both else first
    a = _rows(instruction.a, band, axis)
    c = _rows(instruction.c, band, axis) if paired else a
    for r in range(0, band.stop - band.start, LANES):
        left, right, continued = _below(a, r), _below(c, r), r > 0 or not band.is_first
        kernels.sums(first, second, both, left, right, paired, band.start + r, continued, axis)
    if down:
        kernels.clear_padding(first[0], axis)
    if next_down:
        kernels.clear_padding(second[0], axis)


@inlined
def _sums(at: Pointer, paired: int, band: Band) -> None:
    """Constant flags give each case a loop without branches. Row sums come before column sums."""
    flags, down = code_at(at, 0).argument, code_at(at, 0).op == Op.COLUMN_SUMS
    if down and flags & Flag.WITH_COLUMN_SUMS:
        _pass(at, True, paired | Flag.WITH_COLUMN_SUMS, band)
    elif down:
        _pass(at, True, paired, band)
    elif flags & Flag.WITH_COLUMN_SUMS:
        _pass(at, False, paired | Flag.WITH_COLUMN_SUMS, band)
    elif flags & Flag.WITH_ROW_SUMS:
        _pass(at, False, paired | Flag.WITH_ROW_SUMS, band)
    else:
        _pass(at, False, paired, band)


@inlined
def _load(instruction: Code, band: Band, axis: Extent) -> float:
    given, faults = given_at(band.inputs, instruction.argument), 0.0
    if instruction.target < 0 and _in_place(given, band, axis):
        return faults
    out, stride = _rows(instruction.target, band, axis)
    for row in range(band.start, band.stop, LANES):
        strip, count = out + (row - band.start) * stride, band.rows.length - row
        address = entry_address(given, band.matrix, row * axis.length)
        if given.entry_bytes == 8:
            faults += kernels.load_strip(strip, doubles_at(address), count, axis)
        else:
            faults += kernels.load_strip(strip, floats_at(address), count, axis)
    return faults


@inlined
def _run_band(header: Pointer, band: Band) -> float:
    """Returns 0, or NaN when an entry that it copied is not finite."""
    position, faults, height = 1, 0.0, band.stop - band.start
    while position <= code_at(header, 0).argument:
        at = header + position * FIELDS
        instruction = code_at(at, 0)
        op, target, axis = instruction.op, instruction.target, extent(instruction.columns)
        position += 1
        if op >= Op.ROW_SUMS:
            if instruction.argument & Flag.PAIRED:
                _sums(at, Flag.PAIRED.value, band)
            else:
                _sums(at, 0, band)
            position += instruction.argument > Flag.PAIRED
        elif op == Op.HADAMARD:
            a, b = _rows(instruction.a, band, axis), _rows(instruction.b, band, axis)
            out = _rows(target, band, axis)
            for r in range(0, height, LANES):
                kernels.multiply_strips(_below(out, r)[0], _below(a, r), _below(b, r), axis)
        elif op == Op.TRANSPOSE:
            out, columns = _rows(target, band, axis), band.work + (instruction.a + band.start)
            for r in range(0, height, LANES):
                kernels.transpose_strip(_below(out, r)[0], columns + r, band.rows.stride, axis)
        elif op == Op.DIAGONAL:
            first, stride = _rows(instruction.a, band, axis)
            kernels.gather(
                band.work + (target + band.start), first + band.start, stride + 1, height
            )
        else:
            faults += _load(instruction, band, axis)
    return faults


@called
def sweep(
    header: Pointer, work: Pointer, inputs: Pointer, matrix: int, layout: Layout, share: Share
) -> bool:
    """Run a sweep on this share's rows, and say whether the entries that it copied were finite."""
    scratch, rows = doubles_at(share.scratch), extent(code_at(header, 0).rows)
    first, end = 0, rows.width
    if share.members > 1:
        first = rows.width // LANES * share.member // share.members * LANES
        end = rows.width // LANES * (share.member + 1) // share.members * LANES
    # The last strip of a borrowed input may need a copy, which the others are spared.
    last = rows.width - LANES if layout.copy_size else end
    start, faults = first, 0.0
    while start < end:
        stop = min(start + layout.band, end, last if start < last else end)
        band = Band(work, scratch, inputs, layout, matrix, rows, start, stop, start == first)
        faults += _run_band(header, band)
        start = stop
    return faults == 0.0
