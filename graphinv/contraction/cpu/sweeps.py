"""Running the instructions of a sweep, on one strip of rows after another."""

from graphinv.contraction.cpu import kernels
from graphinv.contraction.cpu.instructions import (
    ARGUMENT,
    COLUMNS,
    OP,
    PAIRED,
    TARGET,
    WITH_NEXT,
    A,
    B,
    C,
    Op,
)
from graphinv.contraction.cpu.kernels import Pointer, Share, Strip, called, inlined
from graphinv.contraction.cpu.simd import LANES, doubles_at, floats_at
from graphinv.contraction.cpu.tape import Layout

Place = tuple[Pointer, Pointer, Pointer, int, int, bool]
"""The workspace, this thread's scratch, the inputs, the matrix, the row, and whether in place."""

ITEM_SIZE = 0
"""The table of inputs holds the bytes of an entry, and then the address of each stack."""


@inlined
def entry_address(inputs: Pointer, position: int, entry: int) -> int:
    return inputs[1 + position] + entry * inputs[ITEM_SIZE]


@inlined
def _strip(offset: int, place: Place, layout: Layout) -> Strip:
    """The current rows of a whole matrix, of the caller's own, or of a slot that holds no more."""
    work, scratch, inputs, matrix, row, in_place = place
    if offset >= layout.first_matrix:
        return work + (offset + row * layout.stride), layout.stride
    if offset >= 0:
        return scratch + offset, layout.stride
    if in_place:
        first_entry = (matrix * layout.D + row) * layout.D
        return doubles_at(entry_address(inputs, ~offset, first_entry)), layout.D
    return scratch + (layout.first_copy + ~offset * LANES * layout.stride), layout.stride


@inlined
def _sums(instruction: Pointer, flags: int, place: Place, continued: bool, layout: Layout) -> None:
    work, scratch, _, _, row, _ = place
    other = instruction + (COLUMNS if flags & WITH_NEXT else 0)
    a = _strip(instruction[A], place, layout)
    c = _strip(instruction[C], place, layout) if flags & PAIRED else a
    if instruction[OP] == Op.COLUMN_SUMS:
        out = scratch + instruction[TARGET], scratch + other[TARGET]
        x = work + (instruction[B] + row), work + (other[B] + row)
        kernels.column_sums(out, a, c, x, flags, continued, layout)
    else:
        out = work + (instruction[TARGET] + row), work + (other[TARGET] + row)
        kernels.row_sums(out, a, c, (work + instruction[B], work + other[B]), flags, layout)


@called
def sweep(
    header: Pointer, work: Pointer, inputs: Pointer, matrix: int, layout: Layout, share: Share
) -> bool:
    """Run a sweep on this share's rows, and say whether the entries that it copied were finite."""
    scratch = doubles_at(share.scratch)
    first_row, end_row = 0, layout.width
    if share.members > 1:
        first_row = layout.width // LANES * share.member // share.members * LANES
        end_row = layout.width // LANES * (share.member + 1) // share.members * LANES
    faults = 0.0
    for row in range(first_row, end_row, LANES):
        # A padded row runs into the next one, so a last, short strip cannot be read in place.
        in_place = inputs[ITEM_SIZE] == 8 and row + LANES <= layout.D
        place = work, scratch, inputs, matrix, row, in_place
        position, continued = 1, row > first_row
        while position <= header[ARGUMENT]:
            instruction = header + position * COLUMNS
            position += 1
            op, target, argument = instruction[OP], instruction[TARGET], instruction[ARGUMENT]
            if op >= Op.ROW_SUMS:
                # Constant flags give each case a loop without branches.
                if argument == PAIRED | WITH_NEXT:
                    _sums(instruction, PAIRED | WITH_NEXT, place, continued, layout)
                elif argument == WITH_NEXT:
                    _sums(instruction, WITH_NEXT, place, continued, layout)
                elif argument == PAIRED:
                    _sums(instruction, PAIRED, place, continued, layout)
                else:
                    _sums(instruction, 0, place, continued, layout)
                position += argument & WITH_NEXT != 0
            elif op == Op.HADAMARD:
                a, b = _strip(instruction[A], place, layout), _strip(instruction[B], place, layout)
                kernels.multiply_strips(_strip(target, place, layout)[0], a, b, layout)
            elif op == Op.TRANSPOSE:
                kernels.transpose_strip(scratch + target, work + (instruction[A] + row), layout)
            elif op == Op.DIAGONAL:
                a = _strip(instruction[A], place, layout)
                kernels.gather(work + (target + row), a[0] + row, a[1] + 1, LANES)
            elif target >= 0 or not in_place:
                out = _strip(target, place, layout)[0]
                address = entry_address(inputs, argument, matrix * layout.D * layout.D)
                if inputs[ITEM_SIZE] == 8:
                    faults += kernels.load_strip(out, doubles_at(address), row, layout)
                else:
                    faults += kernels.load_strip(out, floats_at(address), row, layout)
    return faults == 0.0
