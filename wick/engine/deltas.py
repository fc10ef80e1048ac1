"""The products of Kronecker deltas of which invariant means and covariances are sums."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cache

from graphinv.graphs import Observable, Spaces, array_name, is_vector

Partition = tuple[int, ...]
"""A block for each index, numbered as they appear: (0, 1, 0, 1) is delta_ik delta_jl on ij,kl."""

Coupling = tuple[tuple[str, ...], Partition]
"""The colours of one edge or two, and which ends its deltas tie. A vector is a loop."""


@cache
def partitions(size: int) -> tuple[Partition, ...]:
    """Every partition of `size` indices."""
    if size == 0:
        return ((),)
    return tuple(
        (*smaller, block)
        for smaller in partitions(size - 1)
        for block in range(block_count(smaller) + 1)
    )


def block_count(partition: Partition) -> int:
    return max(partition, default=-1) + 1


def pattern(indices: Iterable[Hashable]) -> Partition:
    """The partition in which equal items share a block."""
    blocks: dict[Hashable, int] = {}
    return tuple(blocks.setdefault(index, len(blocks)) for index in indices)


@cache
def join(first: Partition, second: Partition) -> Partition:
    """The partition of the product of two products of deltas."""
    blocks = list(first)
    for index, block in enumerate(second):
        old, new = blocks[index], blocks[second.index(block)]
        blocks = [new if current == old else current for current in blocks]
    return pattern(blocks)


def allowed_deltas(colours: Sequence[str], spaces: Spaces) -> list[Partition]:
    """The products of deltas in the mean of one edge or the covariance of two.

    A delta ties only indices of one space, and the two ends of a vector are one index.
    """
    ends = end_spaces(colours, spaces)
    loops = [2 * edge for edge, colour in enumerate(colours) if is_vector(colour)]
    return [
        blocks
        for blocks in partitions(len(ends))
        if len(set(zip(blocks, ends, strict=True))) == len(set(blocks))
        and all(blocks[end] == blocks[end + 1] for end in loops)
    ]


def end_spaces(colours: Sequence[str], spaces: Spaces) -> tuple[str, ...]:
    """The space at each end of these edges."""
    return tuple(spaces[array_name(colour)][axis] for colour in colours for axis in (0, -1))


@cache
def vertex_spaces(deltas: Partition, ends: tuple[str, ...]) -> tuple[str, ...]:
    """The space of each index that the deltas leave free, given the space at each end."""
    return tuple(dict(zip(deltas, ends, strict=True)).values())


def graph_of(key: Coupling) -> Observable:
    """The sum of one edge or two against the deltas."""
    colours, ends = key
    return Observable.from_edges(zip(ends[::2], ends[1::2], colours, strict=True))


def coupling_of(graph: Observable) -> Coupling:
    """The inverse of `graph_of`, for one order of the edges."""
    ends = pattern(vertex for edge in graph.edges for vertex in edge[:2])
    return tuple(edge[2] for edge in graph.edges), ends
