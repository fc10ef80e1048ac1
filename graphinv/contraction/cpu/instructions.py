"""The instruction set that the scheduler writes and the kernels run."""

from collections.abc import Hashable
from enum import IntEnum
from typing import NamedTuple


class Op(IntEnum):
    """What an instruction does with its target and its sources a, b and c."""

    DOT = 0  # sum_i a_i b_i
    SCALAR_PRODUCT = 1  # a b
    VECTOR_PRODUCT = 2  # a_i b_i
    ONES = 3
    MATMUL = 4  # sum_j a_ij c_j b_jk; the argument holds flags
    ROW = 5  # a_tj, where t is the index of the loop whose level is the argument
    COLUMN = 6  # a_jt
    LOOP = 7  # Set that index to 0.
    PUT = 8  # target_t = a
    REPEAT = 9  # Advance the index of the LOOP that stands `argument` instructions back.
    SWEEP = 10  # Run the next `argument` instructions on one strip of rows after another.

    # Inside a sweep:
    LOAD = 11  # The caller's matrix whose position is the argument.
    TRANSPOSE = 12  # a_ji
    HADAMARD = 13  # a_ij b_ij
    DIAGONAL = 14  # a_ii
    ROW_SUMS = 15  # sum_j a_ij b_j; the argument holds flags
    COLUMN_SUMS = 16  # sum_i a_ij b_i; likewise


LEFT_TRANSPOSED, RIGHT_TRANSPOSED, SYMMETRIC, WEIGHTED = 1, 2, 4, 8
"""The flags of a matrix product."""

PAIRED, WITH_NEXT = 1, 2
"""The flags of a sum: c_ij is a further factor; the next sum takes the same pass."""

COLUMNS = 6
OP, TARGET, A, B, C, ARGUMENT = range(COLUMNS)
"""The columns of a tape."""


class Borrowed(NamedTuple):
    """An input that sweeps read where it lies, by its position among the inputs."""

    position: int


class Instruction(NamedTuple):
    """An instruction whose values have no place in memory yet."""

    op: Op
    target: Hashable = None
    sources: tuple[Hashable, ...] = ()
    argument: int = 0
