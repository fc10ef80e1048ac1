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


class Flag(IntEnum):
    """The bits of an argument."""

    # Of a sum: c_ij is a further factor; the next instruction takes the same pass.
    PAIRED, WITH_ROW_SUMS, WITH_COLUMN_SUMS = 1, 2, 4
    # Of a matrix product:
    LEFT_TRANSPOSED, RIGHT_TRANSPOSED, SYMMETRIC, WEIGHTED = 8, 16, 32, 64


class Code(NamedTuple):
    """An instruction as it stands on a tape, with offsets for values and lengths for axes."""

    op: int
    target: int
    a: int
    b: int
    c: int
    argument: int
    rows: int
    columns: int
    inner: int


class Given(NamedTuple):
    """A stack of the caller's: where it starts, and the size of a matrix and of an entry."""

    address: int
    item_bytes: int
    entry_bytes: int


FIELDS, GIVEN_FIELDS = len(Code._fields), len(Given._fields)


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
