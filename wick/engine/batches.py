"""Many small graphs in one array, so that a step of the recursion is a few NumPy calls."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from wick.engine.deltas import Partition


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
            columns = np.flatnonzero(np.equal(colours.T, combination).all(axis=1))
            if len(columns):
                yield combination, columns


def concatenate(batches: Sequence[Batch]) -> Batch:
    return Batch(*(np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True)))


def contract(batch: Batch, deltas: Sequence[Partition]) -> tuple[Batch, np.ndarray]:
    """Replace the first edges by each of some products of deltas on their ends.

    Gives the graphs for the first product, then those for the second and so on. With them come the
    vertices that are left with no edge, as (deltas, graphs) with a bit for one end at each.
    """
    count, copies = len(deltas[0]), len(deltas)
    ends = np.repeat(batch.ends[:, None], copies, axis=1)
    for end in range(1, count):
        tied = ends[[blocks.index(blocks[end]) for blocks in deltas], range(copies)]
        ends += (tied - ends[end]) * (ends == ends[end])  # Several times faster than np.where.
    freed = np.zeros((copies, batch.size), np.uint8)
    for end in range(count):
        freed |= (ends[end + 1 :] != ends[end]).all(axis=0).view(np.uint8) << end
    rest = ends[count:].reshape(len(ends) - count, copies * batch.size)
    colours, owners = np.tile(batch.colours[count // 2 :], copies), np.tile(batch.owners, copies)
    return Batch(rest, colours, owners), freed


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
    degree, columns = len(batch.colours), np.arange(batch.size)
    sides = (np.arange(degree) >= split).astype(np.uint64)[:, None]
    loops = batch.ends[::2] == batch.ends[1::2]
    hashes = _mix(batch.colours.astype(np.uint64) * 2 + sides + 1)
    for _ in range(min(degree - 1, 4)):
        vertices = np.zeros(batch.ends.shape, np.uint64)
        for position, vertex in enumerate(batch.ends):
            vertices[vertex, columns] += _mix(hashes[position // 2] + position % 2)
        around = np.take_along_axis(vertices, batch.ends, axis=0)
        hashes = _mix(hashes + loops + _mix(around[::2] + _mix(around[1::2])))
    order = np.argsort(hashes >> 1 | sides << 63, axis=0, kind="stable")
    ends = np.take_along_axis(batch.ends.reshape(degree, 2, batch.size), order[:, None], axis=0)
    colours = np.take_along_axis(batch.colours, order, axis=0)
    return Batch(ends.reshape(batch.ends.shape), colours, batch.owners)


def unique_columns(rows: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """One column number for each distinct column, in sorted order, and each column's rank.

    Packing non-negative integers into one key is many times faster than ``np.unique(axis=1)``.
    """
    keys, bound = np.zeros(len(rows[0]), np.int64), 1
    for row in rows:
        radix = int(row.max(initial=0)) + 1
        if bound * radix >= 2**63:
            keys, bound = np.unique(keys, return_inverse=True)[1], len(keys)
        keys *= radix
        keys += row
        bound *= radix
    found, ranks = np.unique(keys, return_inverse=True)
    examples = np.empty(len(found), np.intp)
    examples[ranks] = np.arange(len(keys))
    return examples, ranks.astype(np.int32)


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


def _mix(values: np.ndarray) -> np.ndarray:
    values = values * np.uint64(0x9E3779B97F4A7C15)
    return values ^ values >> 29
