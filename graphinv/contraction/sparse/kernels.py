"""The compiled part: an interpreter for loops over sparse vectors, so new graphs compile nothing.

A sparse vector is a row of `values`, which is zero but at the first `count` places that its row of
`support` lists, all of them under `top`. So it is both quick to run through and to look into.
Numbers are float64, or uint64 for sums modulo 2**64.
"""

import numpy as np
from numba import njit, uint64

from graphinv._support.jit import kernel
from graphinv.contraction.cpu.simd import prefetch
from graphinv.contraction.sparse.steps import OVERHEAD, Op

Array = np.ndarray

_SEARCH_RATIO = 24
_CACHED_ENTRIES, _CACHED_NODES = 1 << 19, 1 << 16

# Nothing here allocates, and counting references to shared arrays would cost more than the sums.
_helper = njit(_nrt=False, forceinline=True)  # type: ignore[call-overload]


@kernel("the sparse matrix-vector product")
def multiply_rows(starts: Array, columns: Array, entries: Array, vector: Array, out: Array) -> None:
    """out_i = sum_j M_ij vector_j, for the rows that `starts` delimits."""
    for i in range(len(out)):
        total = out.dtype.type(0)
        for k in range(uint64(starts[i]), uint64(starts[i + 1])):
            total += entries[k] * vector[columns[k]]
        out[i] = total


@_helper
def _entry(columns: Array, entries: Array, low: int, stop: int, column: int) -> float:
    """One entry of a row, by bisection."""
    high = stop
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if columns[middle] < column else (low, middle)
    return entries[low] if low < stop and columns[low] == column else entries.dtype.type(0)


@_helper
def _put(values: Array, support: Array, count: int, place: int, value: float) -> int:
    """Append an entry unless it is zero. A branch here would often be mispredicted."""
    values[place], support[uint64(count)] = value, place
    return count + (value != 0)


@kernel("the sparse kernels", _nrt=False)
def run_loops(
    code: Array,
    matrices: tuple[Array, Array, Array],
    weights: Array,
    out: Array,
    workspace: tuple[Array, ...],
    stop: int,
    budget: float,
    probe: bool,
) -> float:
    """Run `code` for each node up to `stop`, from where `index[0]` and `cursor[0]` stand.

    It returns the work done, early if that passes `budget`, and may then be called again. A
    `probe` takes one turn of each inner loop and counts it for all, which is Knuth's estimate.
    """
    starts, columns, entries = matrices
    values, support, numbers, count, top, seen, bits, index, cursor = workspace
    number, size = entries.dtype.type, values.shape[1]
    position, work, turns = cursor[0], 0.0, 1.0
    while index[0] < stop and work < budget:
        if position == len(code):
            position = 0
            index[0] += 1
            continue
        line = code[uint64(position)]
        op, target, a, b, level, argument = line[0], line[1], line[2], line[3], line[4], line[5]
        position += 1
        done = OVERHEAD
        if op <= Op.TIMES:
            limit, below = size, line[6]
            for outer in range(len(index)):
                if below >> outer == 0:
                    break
                if below >> outer & 1:
                    limit = min(limit, index[outer])
            result, places, found = values[target], support[target], 0
            for k in range(count[target]):
                result[places[k]] = 0
            if op == Op.TIMES and b >= 0 and count[b] < count[a]:
                a, b = b, a
            other = values[b] if b >= 0 else weights[~b]
            if b >= 0:
                limit = min(limit, top[b])

            if len(entries) > _CACHED_ENTRIES and op in (Op.SCATTER, Op.GATHER):
                # Rows lie far apart in a large graph, and memory can fetch many at once.
                rows = a if op == Op.SCATTER else b
                for i in support[rows, : count[rows]]:
                    first = starts[argument, i]
                    for line_of_eight in (first, first + 8):
                        prefetch(columns.ctypes.data + 4 * line_of_eight)
                        if op == Op.SCATTER or size <= _CACHED_NODES:
                            prefetch(entries.ctypes.data + 8 * line_of_eight)

            if op == Op.ROW:
                first, last = starts[argument, index[level]], starts[argument, index[level] + 1]
                if b >= 0 and last - first > _SEARCH_RATIO * count[b]:
                    for j in support[b, : count[b]]:
                        if j < limit:
                            value = _entry(columns, entries, first, last, j) * other[j]
                            found = _put(result, places, found, j, value)
                    done += _SEARCH_RATIO * count[b]
                else:
                    for at in range(uint64(first), uint64(last)):
                        j = columns[at]
                        if j >= limit:
                            break
                        found = _put(result, places, found, j, entries[at] * other[j])
                        done += 1
                    limit = places[found - 1] + 1 if found else 0
            elif op == Op.SCATTER:
                # Entries may cancel, so a zero does not tell that a place is new.
                seen[size] += 1
                stamp = seen[size]
                for i in support[a, : count[a]]:
                    factor = values[a, i]
                    for at in range(uint64(starts[argument, i]), uint64(starts[argument, i + 1])):
                        j = columns[at]
                        if j >= limit:
                            break
                        result[j] += factor * entries[at]
                        places[uint64(found)] = j
                        found += seen[j] != stamp
                        seen[j] = stamp
                        done += 1
            elif op == Op.GATHER:
                vector, end, length = values[a], top[a], count[a]
                # A long vector is out of the cache, but one bit for each of its places is not.
                sifted = size > _CACHED_NODES and length <= _SEARCH_RATIO * count[b]
                for j in support[a, : length if sifted else 0]:
                    bits[j >> 6] |= 1 << (j & 63)
                for i in support[b, : count[b] if length else 0]:
                    first, last, total = starts[argument, i], starts[argument, i + 1], number(0)
                    if last - first > _SEARCH_RATIO * length:
                        for j in support[a, :length]:
                            total += _entry(columns, entries, first, last, j) * vector[j]
                        done += _SEARCH_RATIO * length
                    else:
                        for at in range(uint64(first), uint64(last)):
                            j = columns[at]
                            if j >= end:
                                break
                            if not sifted or bits[j >> 6] >> (j & 63) & 1:
                                total += entries[at] * vector[j]
                            done += 1
                    if total != 0:
                        found = _put(result, places, found, i, total)
                for j in support[a, : length if sifted else 0]:
                    bits[j >> 6] = 0
            else:
                limit = min(limit, top[a])
                for j in support[a, : count[a]]:
                    if j < limit:
                        found = _put(result, places, found, j, values[a, j] * other[j])
                done += count[a]
            count[target], top[target] = found, limit
        elif op == Op.DOT:
            if b >= 0 and count[b] < count[a]:
                a, b = b, a
            other, total = values[b] if b >= 0 else weights[~b], number(0)
            for j in support[a, : count[a]]:
                total += values[a, j] * other[j]
            numbers[target] = total
            done += count[a]
        elif op == Op.MULTIPLY:
            numbers[target] = numbers[a] * numbers[b]
        elif op == Op.ADD:
            numbers[target] = numbers[a] + numbers[b]
        elif op == Op.ADD_TURN:
            numbers[target] += number(argument) * values[a, index[level]] * numbers[b]
        elif op == Op.STORE:
            out[target, index[0]] = numbers[a]
        elif op == Op.LOOP:
            for k in range(b):
                numbers[target + k] = 0
            if count[a] == 0:
                position = argument
                continue
            cursor[level] = 0
            if probe:
                seen[size] += 1
                cursor[level] = ((seen[size] + index[0]) * 2654435761 >> 12) % count[a]
                turns *= count[a]
            index[level] = support[a, cursor[level]]
        elif probe:
            turns /= count[a]
        elif cursor[level] + 1 < count[a]:
            cursor[level] += 1
            index[level], position = support[a, cursor[level]], argument
        work += turns * done
    cursor[0] = position
    return work
