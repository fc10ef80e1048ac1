"""An interpreter for loops over sparse vectors, so that new graphs compile nothing.

A sparse vector is a row of `values`, which is zero but at the first `count` places that its row of
`support` lists, all of them under `top`. So it is both quick to run through and to look into.
Numbers are float64, or uint64 for sums modulo 2**64.
"""

from numba import njit, uint64

from graphinv._support.jit import kernel
from graphinv.contraction.cpu.simd import prefetch
from graphinv.contraction.sparse.matrices import Array, Rows
from graphinv.contraction.sparse.steps import OVERHEAD, Op

_SEARCH_RATIO = 24
"""A row this many times longer than a vector is searched, not read."""
_CACHED_ENTRIES, _CACHED_NODES = 1 << 19, 1 << 16
_SCRAMBLE = 2654435761  # Knuth's multiplicative hash
_ONES = ~0
"""The operand for the vector of ones, which is the source of every program's first row."""

# Nothing here allocates, and counting references to shared arrays would cost more than the sums.
_helper = njit(_nrt=False, forceinline=True)  # type: ignore[call-overload]


@_helper
def _entry(rows: Rows, i: int, j: int) -> float:
    """M_ij, by bisection."""
    starts, columns, entries = rows
    low, high = starts[i], starts[i + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if columns[middle] < j else (low, middle)
    return entries[low] if low < starts[i + 1] and columns[low] == j else entries.dtype.type(0)


@_helper
def _put(values: Array, support: Array, count: int, place: int, value: float) -> int:
    """Append an entry unless it is zero. A branch here would often be mispredicted."""
    values[place], support[uint64(count)] = value, place
    return count + (value != 0)


@_helper
def _fetch_ahead(rows: Rows, node: int, limit: int, result: Array) -> None:
    """Ask memory for what the next nodes will read, which in a large graph lies far apart."""
    starts, columns, _ = rows
    for j in columns[starts[node + 2] : starts[node + 3]]:
        prefetch(starts.ctypes.data + 8 * min(j, limit))
    for j in columns[starts[node + 1] : starts[node + 2]]:
        first = columns.ctypes.data + 4 * starts[min(j, limit)]
        prefetch(result.ctypes.data + 8 * min(j, limit))
        prefetch(first)
        prefetch(first + 64)


@_helper
def _scatter(
    rows: Rows, source: Array, sources: Array, limit: int, result: Array, places: Array, seen: Array
) -> tuple[int, int]:
    """result_j = sum_i source_i M_ij for j < limit. It gives the places found, and the work."""
    starts, columns, entries = rows
    seen[-1] += 1  # Entries may cancel, so a zero does not tell that a place is new.
    stamp, found, done = seen[-1], 0, 0
    if len(entries) > _CACHED_ENTRIES:
        for i in sources:
            prefetch(entries.ctypes.data + 8 * starts[i])
            prefetch(entries.ctypes.data + 8 * starts[i] + 64)
    for i in sources:
        factor = source[i]
        for at in range(uint64(starts[i]), uint64(starts[i + 1])):
            j = columns[at]
            if j >= limit:
                break
            result[j] += factor * entries[at]
            places[uint64(found)] = j
            found += seen[j] != stamp
            seen[j] = stamp
            done += 1
    return found, done


@_helper
def _gather(
    rows: Rows,
    source: Array,
    sources: Array,
    top: int,
    wanted: Array,
    result: Array,
    places: Array,
    bits: Array,
) -> tuple[int, int]:
    """result_i = sum_j M_ij source_j for the wanted i. It gives the places found, and the work."""
    starts, columns, entries = rows
    found, done, search = 0, 0, _SEARCH_RATIO * len(sources)
    # A long vector is out of the cache, but one bit for each of its places is not.
    sifted = len(source) > _CACHED_NODES and len(sources) <= _SEARCH_RATIO * len(wanted)
    if sifted:
        for j in sources:
            bits[j >> 6] |= 1 << (j & 63)
    for i in wanted:
        total = entries.dtype.type(0)
        if starts[i + 1] - starts[i] > search:
            for j in sources:
                total += _entry(rows, i, j) * source[j]
            done += search
        else:
            for at in range(uint64(starts[i]), uint64(starts[i + 1])):
                j = columns[at]
                if j >= top:
                    break
                if not sifted or bits[j >> 6] >> (j & 63) & 1:
                    total += entries[at] * source[j]
                done += 1
        if total != 0:
            found = _put(result, places, found, i, total)
    if sifted:
        for j in sources:
            bits[j >> 6] = 0
    return found, done


@kernel("the sparse kernels", _nrt=False)
def run_loops(
    code: Array,
    matrices: Rows,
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
        done = 0
        if op in (Op.TIMES, Op.DOT) and b >= 0 and count[b] < count[a]:
            a, b = b, a
        if op <= Op.TIMES:
            limit, below = size if b < 0 else top[b], line[6]
            for outer in range(len(index)):
                if below >> outer & 1:
                    limit = min(limit, index[outer])
            result, places, found = values[target], support[target], 0
            for k in range(count[target]):
                result[places[k]] = 0
            rows, mask = (starts[argument], columns, entries), values[b] if b >= 0 else weights[~b]
            if op == Op.ROW:
                i = index[level]
                first, last = starts[argument, i], starts[argument, i + 1]
                if level == 0 and len(entries) > _CACHED_ENTRIES and i + 3 <= size:
                    _fetch_ahead(rows, i, limit, result)
                if b >= 0 and last - first > _SEARCH_RATIO * count[b]:
                    for j in support[b, : count[b]]:
                        if j < limit:
                            found = _put(result, places, found, j, _entry(rows, i, j) * mask[j])
                    done = _SEARCH_RATIO * count[b]
                else:
                    for at in range(uint64(first), uint64(last)):
                        j = columns[at]
                        if j >= limit:
                            break
                        value = entries[at] if b == _ONES else entries[at] * mask[j]
                        found = _put(result, places, found, j, value)
                        done += 1
                    limit = places[found - 1] + 1 if found else 0
            elif op == Op.SCATTER:
                sources = support[a, : count[a]]
                found, done = _scatter(rows, values[a], sources, limit, result, places, seen)
            elif op == Op.GATHER and count[a]:
                sources, wanted = support[a, : count[a]], support[b, : count[b]]
                found, done = _gather(
                    rows, values[a], sources, top[a], wanted, result, places, bits
                )
            elif op == Op.TIMES:
                limit, done = min(limit, top[a]), count[a]
                for j in support[a, : count[a]]:
                    if j < limit:
                        found = _put(result, places, found, j, values[a, j] * mask[j])
            count[target], top[target] = found, limit
        elif op == Op.DOT:
            other, total = values[b] if b >= 0 else weights[~b], number(0)
            for j in support[a, : count[a]]:
                total += values[a, j] * other[j]
            numbers[target], done = total, count[a]
        elif op == Op.MULTIPLY:
            numbers[target] = numbers[a] * numbers[b]
        elif op == Op.ADD:
            numbers[target] = numbers[a] + numbers[b]
        elif op == Op.ADD_TURN:
            numbers[target] += number(argument) * values[a, index[level]] * numbers[b]
        elif op == Op.ZERO:
            numbers[target] = 0
        elif op == Op.STORE:
            out[argument, index[0]] = numbers[target]
        elif op == Op.LOOP:
            if count[target] == 0:
                position += argument + 1
                continue
            cursor[level] = 0
            if probe:
                seen[size] += 1
                cursor[level] = ((seen[size] + index[0]) * _SCRAMBLE >> 12) % count[target]
                turns *= count[target]
            index[level] = support[target, cursor[level]]
        elif probe:  # What is left is NEXT.
            turns /= count[target]
        elif cursor[level] + 1 < count[target]:
            cursor[level] += 1
            index[level] = support[target, cursor[level]]
            position -= argument + 1
        work += turns * (OVERHEAD + done)
    cursor[0] = position
    return work
