"""Many small graphs in one array, so that a step of the recursion is a few NumPy calls."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from wick.engine.deltas import join, partitions


class Batch(NamedTuple):
    """Graphs with equally many edges, one a column.

    Edge e runs from vertex ``ends[2e]`` to vertex ``ends[2e + 1]`` and is an entry of array number
    ``colours[e]``. Graphs with different `owners` are never taken for one.
    """

    ends: np.ndarray
    colours: np.ndarray
    owners: np.ndarray

    @property
    def size(self) -> int:
        return len(self.owners)

    def take(self, columns: np.ndarray) -> "Batch":
        return Batch(*(array.take(columns, axis=-1) for array in self))

    def with_edges(self, edges: Sequence[int]) -> "Batch":
        """Keep these edges, in this order."""
        rows = [2 * edge + end for edge in edges for end in (0, 1)]
        return Batch(self.ends[rows], self.colours[list(edges)], self.owners)

    def by_colours(self, edges: Sequence[int]) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        """Each combination of colours that these edges have, and the graphs that have it."""
        colours = self.colours[list(edges)]
        for combination in product(*map(np.unique, colours)):
            columns = np.flatnonzero((combination == colours.T).all(axis=1))
            if len(columns):
                yield combination, columns


def concatenate(batches: Sequence[Batch]) -> Batch:
    return Batch(*(np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True)))


def contract(batch: Batch, count: int, deltas: list[int]) -> tuple[Batch, np.ndarray]:
    """Replace the first `count` edges by products of deltas on their ends.

    `deltas` has the numbers of some partitions of those ends. Gives the graphs for the first of
    them, then those for the second and so on, and as (deltas, graphs) the vertices that are left
    with no edge, as a bit for one end at each.
    """
    ends, rest = batch.ends[: 2 * count], batch.ends[2 * count :]
    joined_firsts, freed = (table[deltas] for table in _delta_tables(len(ends)))
    equalities = len(ends) ** np.arange(len(ends)) @ _first_positions(ends)
    merged = np.repeat(rest[:, None], len(deltas), axis=1)
    still_used = np.zeros(batch.size, np.intp)
    for position, vertex in enumerate(ends):
        here = rest == vertex
        still_used |= here.any(axis=0).astype(np.intp) << position
        representative = np.take_along_axis(ends, joined_firsts[:, equalities, position], axis=0)
        merged ^= (merged ^ representative) * here[:, None].view(np.uint8)
    graphs = Batch(
        merged.reshape(len(merged), len(deltas) * batch.size),
        np.tile(batch.colours[count:], len(deltas)),
        np.tile(batch.owners, len(deltas)),
    )
    return graphs, freed[:, equalities, still_used]


def distinct(batch: Batch) -> tuple[Batch, np.ndarray]:
    """The graphs that differ by more than the names of vertices, and where each one went."""
    batch = batch._replace(ends=_first_positions(batch.ends))
    firsts, places = unique_columns([batch.owners, *batch.ends, *batch.colours])
    return batch.take(firsts), places


def sort_edges(batch: Batch, split: int) -> Batch:
    """Order the edges on each side of `split` by a hash of their surroundings.

    Most isomorphic graphs then coincide. Those that do not are worked out twice, which costs
    less than a canonical form for each and changes no result.
    """
    degree = len(batch.colours)
    sides = (np.arange(degree) >= split).astype(np.uint64)[:, None]
    hashes = _edge_hashes(batch, sides, min(degree - 1, 4))
    order = np.argsort(hashes >> 1 | sides << 63, axis=0, kind="stable")
    ends = np.take_along_axis(batch.ends.reshape(degree, 2, batch.size), order[:, None], axis=0)
    colours = np.take_along_axis(batch.colours, order, axis=0)
    return Batch(ends.reshape(batch.ends.shape), colours, batch.owners)


def sort_halves(batch: Batch) -> Batch:
    """Put first the half of the edges whose hash is the lesser."""
    half = len(batch.colours) // 2
    hashes = _edge_hashes(batch, np.zeros((1, 1), np.uint64), 2)
    swap = hashes[:half].sum(axis=0) > hashes[half:].sum(axis=0)
    swapped = batch.with_edges([*range(half, 2 * half), *range(half)])
    return Batch(*(np.where(swap, *arrays) for arrays in zip(swapped, batch, strict=True)))


def _edge_hashes(batch: Batch, marks: np.ndarray, rounds: int) -> np.ndarray:
    hashes, columns = _mix(batch.colours.astype(np.uint64) * 2 + marks + 1), np.arange(batch.size)
    for _ in range(rounds):
        vertices = np.zeros(batch.ends.shape, np.uint64)
        for position, vertex in enumerate(batch.ends):
            vertices[vertex, columns] += _mix(hashes[position // 2] + position % 2)
        around = np.take_along_axis(vertices, batch.ends, axis=0)
        loops = batch.ends[::2] == batch.ends[1::2]
        hashes = _mix(hashes + loops + _mix(around[::2] + _mix(around[1::2])))
    return hashes


def unique_columns(rows: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """One column number for each distinct column, in sorted order, and each column's rank.

    Packing non-negative integers into one key is many times faster than ``np.unique(axis=1)``.
    """
    keys, bound = np.zeros(len(rows[0]), np.int64), 1
    for row in rows:
        radix = int(row.max(initial=0)) + 1
        if bound * radix >= 2**63:
            keys, bound = np.unique(keys, return_inverse=True)[1], len(keys)
        if radix > 1:
            keys *= radix
            keys += row
            bound *= radix
    shift = len(keys).bit_length()
    if bound << shift < 2**63:  # Sorting with the column in the low bits beats argsort.
        order = np.sort(keys << shift | np.arange(len(keys))) & (1 << shift) - 1
    else:
        order = np.argsort(keys)
    bounds, ranks = run_bounds(keys[order]), np.empty(len(keys), np.int32)
    ranks[order] = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
    return order[bounds[:-1]], ranks


def run_bounds(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and where the last one ends."""
    changes = np.ones(len(values) + 1, bool)
    changes[1:-1] = values[1:] != values[:-1]
    return np.flatnonzero(changes)


def _first_positions(ends: np.ndarray) -> np.ndarray:
    """Name each vertex by the row in which it first appears."""
    firsts = np.zeros_like(ends)
    for position in range(len(ends)):  # Arithmetic is several times faster than a masked copy.
        same = (ends[position:] == ends[position]).view(np.uint8)
        np.maximum(firsts[position:], same * np.uint8(255 - position), out=firsts[position:])
    return 255 - firsts


@cache
def _delta_tables(size: int) -> tuple[np.ndarray, np.ndarray]:
    """What each product of deltas does to `size` ends, some of which are equal already.

    The first table has the first end of each end's block. The second has the first ends of the
    blocks that hold none of a set of ends. Sets are given as bits.
    """
    shape = (len(partitions(size)), size**size)
    firsts, freed = np.zeros((*shape, size), np.intp), np.zeros((*shape, 2**size), np.uint8)
    for equal in partitions(size):
        code = sum(equal.index(block) * size**end for end, block in enumerate(equal))
        for row, deltas in enumerate(partitions(size)):
            joined = join(equal, deltas)
            firsts[row, code] = heads = [joined.index(block) for block in joined]
            for used in range(2**size):
                held = {head for end, head in enumerate(heads) if used >> end & 1}
                freed[row, code, used] = sum(1 << head for head in set(heads) - held)
    return firsts, freed


def _mix(values: np.ndarray) -> np.ndarray:
    values = values * np.uint64(0x9E3779B97F4A7C15)
    return values ^ values >> 29
