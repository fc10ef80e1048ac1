"""The instruction set that the scheduler writes and the kernels run."""

from collections.abc import Hashable
from enum import IntEnum
from typing import NamedTuple


class Op(IntEnum):
    """What an instruction does with its target and its sources a, b and c."""

    DOT = 0  # sum_i a_i b_i
    SCALAR_PRODUCT = 1  # a b
    VECTOR_PRODUCT = 2  # a_i b_i
    SCALE = 3  # a_i b
    ONES = 4
    LOAD_VECTOR = 5  # The caller's vector whose position is the argument.
    MATMUL = 6  # sum_j a_ij c_j b_jk; the argument holds flags
    ROW = 7  # a_tj, where t is the index of the loop whose level is the argument
    COLUMN = 8  # a_jt
    LOOP = 9  # Set that index to 0.
    PUT = 10  # target_t = a
    REPEAT = 11  # Advance the index of the LOOP that stands `argument` instructions back.
    SWEEP = 12  # Run the next `argument` instructions on one band of rows after another.

    # Inside a sweep:
    LOAD = 13  # The caller's matrix whose position is the argument.
    TRANSPOSE = 14  # a_ji
    HADAMARD = 15  # a_ij b_ij
    DIAGONAL = 16  # a_ii
    ROW_SUMS = 17  # sum_j a_ij b_j; the argument holds flags
    COLUMN_SUMS = 18  # sum_i a_ij b_i; likewise


LEFT_TRANSPOSED, RIGHT_TRANSPOSED, SYMMETRIC, WEIGHTED = 1, 2, 4, 8
"""The flags of a matrix product."""

PAIRED, WITH_ROW_SUMS, WITH_COLUMN_SUMS = 1, 2, 4
"""The flags of a sum: c_ij is a further factor; the next instruction takes the same pass."""

FIELDS = 9
OP, TARGET, A, B, C, ARGUMENT, ROWS, COLUMNS, INNER = range(FIELDS)
"""The fields of an instruction on a tape. The last three are the lengths of its axes."""

INPUT_FIELDS = 3
ADDRESS, ITEM_BYTES, ENTRY_BYTES = range(INPUT_FIELDS)
"""The fields of an input: where its stack starts, and the size of a matrix and of an entry."""


class Borrowed(NamedTuple):
    """An input that sweeps read where it lies, by its position among the inputs."""

    position: int


class Instruction(NamedTuple):
    """An instruction whose values have no place in memory yet."""

    op: Op
    target: Hashable = None
    sources: tuple[Hashable, ...] = ()
    argument: int = 0
    axes: tuple[int, ...] = ()
    """Those of the vectors, loop or matrices that it works on, and a product's inner one."""
