"""Set partitions, which say which indices a product of Kronecker deltas makes equal."""

from collections.abc import Hashable, Iterable
from functools import cache

Partition = tuple[int, ...]
"""A block for each index, numbered as they appear: (0, 1, 0, 1) is delta_ik delta_jl on ij,kl."""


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
