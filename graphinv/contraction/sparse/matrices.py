"""Compiled passes over a whole CSR matrix whose rows are sorted and hold no zeros."""

import numpy as np
from numba import uint64
from scipy.sparse import csr_array

from graphinv._support.jit import kernel
from graphinv.contraction.sparse.steps import Structure

Array = np.ndarray
Rows = tuple[Array, Array, Array]
"""Where each row starts, and the column and value of each entry."""


def rows_of(matrix: csr_array) -> Rows:
    """In the types for which kernels are compiled. Unsigned indices need no test for a sign."""
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.int64), columns, matrix.data


@kernel("the sparse kernels")
def multiply_rows(starts: Array, columns: Array, entries: Array, vector: Array, out: Array) -> None:
    """out_i = sum_j M_ij vector_j, for the rows that `starts` delimits."""
    for i in range(len(out)):
        total = out.dtype.type(0)
        for at in range(uint64(starts[i]), uint64(starts[i + 1])):
            total += entries[at] * vector[columns[at]]
        out[i] = total


def structure_of(matrix: csr_array) -> Structure:
    binary = bool((matrix.data == 1).all())
    return Structure(_is_symmetric(*rows_of(matrix), binary), binary, not matrix.diagonal().any())


@kernel("the sparse kernels")
def _is_symmetric(starts: Array, columns: Array, entries: Array, binary: bool) -> bool:
    """Going down the rows, each entry from the diagonal on must be the next one in its mirror."""
    unmatched = starts[:-1].copy()
    for i in range(len(unmatched)):
        for at in range(unmatched[i], starts[i + 1]):
            j = columns[at]
            mirror = unmatched[j]
            unmatched[j] += 1
            if j < i or mirror >= starts[j + 1] or columns[mirror] != i:
                return False
            if not binary and entries[mirror] != entries[at]:
                return False
    return True


def renumbered(matrix: csr_array, order: Array, structure: Structure) -> csr_array:
    """matrix[order][:, order], with its rows sorted by counting."""
    starts = np.zeros_like(matrix.indptr)
    np.diff(matrix.indptr)[order].cumsum(out=starts[1:])
    by_columns = rows_of(matrix if structure.symmetric else matrix.T.tocsr())
    columns, entries = _deal(*by_columns, order, starts.astype(np.int64), structure.binary)
    return csr_array((entries, columns, starts), matrix.shape)


@kernel("the sparse kernels")
def _deal(
    starts: Array, rows: Array, entries: Array, order: Array, ends: Array, binary: bool
) -> tuple[Array, Array]:
    """Take the columns in their new order, and put each entry at the end of its new row."""
    columns, dealt = np.empty(len(rows), np.int32), entries if binary else np.empty_like(entries)
    end_of = np.empty_like(order)
    end_of[order] = ends[:-1]
    for new, old in enumerate(order):
        for at in range(uint64(starts[old]), uint64(starts[old + 1])):
            place = end_of[rows[at]]
            end_of[rows[at]] += 1
            columns[place] = new
            if not binary:
                dealt[place] = entries[at]
    return columns, dealt
