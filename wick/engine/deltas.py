"""The products of Kronecker deltas of which invariant means and covariances are sums."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from graphinv.graphs import Spaces, array_name, is_vector
from graphinv.graphs.partitions import Partition, partitions

Coupling = tuple[tuple[str, ...], Partition]
"""The colours of one edge or two, and which ends its deltas tie. A vector is a loop."""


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


def volume(
    colours: Sequence[str], blocks: Partition, spaces: Spaces, sizes: Mapping[str, Any]
) -> Any:
    """The sum of a product of deltas over all its indices, in the ring of the sizes."""
    space_of = dict(zip(blocks, end_spaces(colours, spaces), strict=True))
    return prod(sizes[space] for space in space_of.values())
