"""The instruction set that the scheduler writes and the kernels run.

In the workspace, matrices and vectors are padded with zeros to whole SIMD vectors, and every kernel
keeps the zeros. Offsets count float64 numbers. Whole matrices have negative ones, by which kernels
tell them from bands, and a product's panel starts at 0.
"""

from enum import IntEnum
from typing import NamedTuple

from graphinv.contraction.cpu.simd import LANES, Pointer, inlined


class Op(IntEnum):
    """What an instruction does with its target and its sources a, b and c."""

    DOT = 0  # sum_i a_i b_i
    SCALAR_PRODUCT = 1  # a b
    VECTOR_PRODUCT = 2  # a_i b_i
    SCALE = 3  # a_i b
    FILL = 4  # The argument, in every entry.
    LOAD_VECTOR = 5  # The caller's vector whose position is the argument.
    MATMUL = 6  # sum_j a_ij b_j c_jk; the argument holds flags
    BLAS_PRODUCT = 7  # The same, for the interpreter to hand back.
    ROW = 8  # a_tj, where t is the index of the loop whose level is the argument
    COLUMN = 9  # a_jt
    LOOP = 10  # Set that index to 0.
    PUT = 11  # target_t = a
    REPEAT = 12  # Advance the index, and go back to the LOOP.
    SWEEP = 13  # Run the instructions up to END on `argument` rows at a time.

    # Inside a sweep:
    END = 14
    LOAD = 15  # The caller's matrix whose position is the argument.
    TRANSPOSE = 16  # a_ji
    HADAMARD = 17  # a_ij b_ij
    DIAGONAL = 18  # a_ii
    ROW_SUMS = 19  # sum_j a_j b_ij; the argument holds flags
    COLUMN_SUMS = 20  # sum_i a_i b_ij; likewise


class Flag(IntEnum):
    """The bits of an argument."""

    # Of a sum: c_ij is a further factor; the next instruction takes the same pass.
    PAIRED, WITH_NEXT = 1, 2
    # Of a matrix product:
    LEFT_TRANSPOSED, RIGHT_TRANSPOSED, SYMMETRIC, WEIGHTED = 4, 8, 16, 32


class Code(NamedTuple):
    """An instruction as it stands on a tape, with offsets for values and lengths for axes."""

    op: int
    argument: int
    target: int
    a: int
    b: int
    c: int
    rows: int
    columns: int
    inner: int


FIELDS = len(Code._fields)


@inlined
def code_at(tape: Pointer, position: int) -> Code:
    at = tape + position * FIELDS
    return Code(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8])


class Share(NamedTuple):
    """One thread's part in a sweep or product that a team runs on a single matrix."""

    member: int
    members: int
    scratch: int
    """The address of its own panel, bands and column sums, laid out as in the workspace."""


class Extent(NamedTuple):
    """An axis in the workspace."""

    length: int
    width: int
    """The length rounded up to whole SIMD vectors."""
    stride: int
    """The distance between rows that run along this axis."""


@inlined
def extent(length: int) -> Extent:
    width = (length + LANES - 1) & -LANES
    # Rows that lie a power of two apart would compete for the same cache sets.
    return Extent(length, width, width | LANES)
