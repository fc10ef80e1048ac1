"""Running the instructions of a sweep, on one strip of rows after another."""

from graphinv.contraction.cpu import kernels
from graphinv.contraction.cpu.instructions import (
    ADDRESS,
    ARGUMENT,
    COLUMNS,
    ENTRY_BYTES,
    FIELDS,
    INPUT_FIELDS,
    ITEM_BYTES,
    OP,
    PAIRED,
    ROWS,
    TARGET,
    WITH_NEXT,
    A,
    B,
    C,
    Op,
)
from graphinv.contraction.cpu.kernels import (
    Extent,
    Layout,
    Pointer,
    Share,
    Strip,
    called,
    extent,
    inlined,
)
from graphinv.contraction.cpu.simd import LANES, doubles_at, floats_at

Place = tuple[Pointer, Pointer, Pointer, int, int, int, Layout]
"""The workspace, this thread's scratch, the inputs, the matrix, the row, and the rows from it."""


@inlined
def entry_address(given: Pointer, matrix: int, entry: int) -> int:
    return given[ADDRESS] + matrix * given[ITEM_BYTES] + entry * given[ENTRY_BYTES]


@inlined
def _in_place(given: Pointer, rows_left: int, axis: Extent) -> bool:
    # A padded row runs into the next ones, so the last rows cannot be read where they lie.
    return given[ENTRY_BYTES] == 8 and (rows_left - LANES + 1) * axis.length >= axis.width


@inlined
def _strip(offset: int, place: Place, axis: Extent) -> Strip:
    """The current rows of a whole matrix, of the caller's own, or of a slot that holds no more."""
    work, scratch, inputs, matrix, row, rows_left, layout = place
    if offset >= layout.first_matrix:
        return work + (offset + row * axis.stride), axis.stride
    if offset >= 0:
        return scratch + offset, axis.stride
    given = inputs + ~offset * INPUT_FIELDS
    if _in_place(given, rows_left, axis):
        return doubles_at(entry_address(given, matrix, row * axis.length)), axis.length
    return scratch + (layout.first_copy + ~offset * layout.copy_size), axis.stride


@inlined
def _sums(instruction: Pointer, flags: int, place: Place, continued: bool, axis: Extent) -> None:
    work, scratch, _, _, row, _, _ = place
    other = instruction + (FIELDS if flags & WITH_NEXT else 0)
    a = _strip(instruction[A], place, axis)
    c = _strip(instruction[C], place, axis) if flags & PAIRED else a
    if instruction[OP] == Op.COLUMN_SUMS:
        out = scratch + instruction[TARGET], scratch + other[TARGET]
        x = work + (instruction[B] + row), work + (other[B] + row)
        kernels.column_sums(out, a, c, x, flags, continued, axis)
    else:
        out = work + (instruction[TARGET] + row), work + (other[TARGET] + row)
        kernels.row_sums(out, a, c, (work + instruction[B], work + other[B]), flags, axis)


@called
def sweep(
    header: Pointer, work: Pointer, inputs: Pointer, matrix: int, layout: Layout, share: Share
) -> bool:
    """Run a sweep on this share's rows, and say whether the entries that it copied were finite."""
    scratch, rows = doubles_at(share.scratch), extent(header[ROWS])
    first_row, end_row = 0, rows.width
    if share.members > 1:
        first_row = rows.width // LANES * share.member // share.members * LANES
        end_row = rows.width // LANES * (share.member + 1) // share.members * LANES
    faults = 0.0
    for row in range(first_row, end_row, LANES):
        place = work, scratch, inputs, matrix, row, rows.length - row, layout
        position, continued = 1, row > first_row
        while position <= header[ARGUMENT]:
            instruction = header + position * FIELDS
            position += 1
            op, target, argument = instruction[OP], instruction[TARGET], instruction[ARGUMENT]
            axis = extent(instruction[COLUMNS])
            if op >= Op.ROW_SUMS:
                # Constant flags give each case a loop without branches.
                if argument == PAIRED | WITH_NEXT:
                    _sums(instruction, PAIRED | WITH_NEXT, place, continued, axis)
                elif argument == WITH_NEXT:
                    _sums(instruction, WITH_NEXT, place, continued, axis)
                elif argument == PAIRED:
                    _sums(instruction, PAIRED, place, continued, axis)
                else:
                    _sums(instruction, 0, place, continued, axis)
                position += argument & WITH_NEXT != 0
            elif op == Op.HADAMARD:
                a, b = _strip(instruction[A], place, axis), _strip(instruction[B], place, axis)
                kernels.multiply_strips(_strip(target, place, axis)[0], a, b, axis)
            elif op == Op.TRANSPOSE:
                columns = work + (instruction[A] + row)
                kernels.transpose_strip(scratch + target, columns, rows.stride, axis)
            elif op == Op.DIAGONAL:
                a = _strip(instruction[A], place, axis)
                kernels.gather(work + (target + row), a[0] + row, a[1] + 1, LANES)
            else:
                given, count = inputs + argument * INPUT_FIELDS, rows.length - row
                if target < 0 and _in_place(given, count, axis):
                    continue
                out = _strip(target, place, axis)[0]
                address = entry_address(given, matrix, row * axis.length)
                if given[ENTRY_BYTES] == 8:
                    faults += kernels.load_strip(out, doubles_at(address), count, axis)
                else:
                    faults += kernels.load_strip(out, floats_at(address), count, axis)
    return faults == 0.0
