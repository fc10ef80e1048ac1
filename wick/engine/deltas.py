"""The products of Kronecker deltas of which invariant means and covariances are sums."""

from collections.abc import Iterable, Sequence

from graphinv.graphs import Observable, Spaces, array_name, is_vector
from graphinv.graphs.partitions import Partition, partitions, pattern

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


def vertex_spaces(key: Coupling, spaces: Spaces) -> Iterable[str]:
    """The space of each index that the deltas leave free."""
    return dict(zip(key[1], end_spaces(key[0], spaces), strict=True)).values()


def graph_of(key: Coupling) -> Observable:
    """The sum of one edge or two against the deltas."""
    colours, ends = key
    return Observable.from_edges(zip(ends[::2], ends[1::2], colours, strict=True))


def coupling_of(graph: Observable) -> Coupling:
    """The inverse of `graph_of`, for one order of the edges."""
    ends = pattern(vertex for edge in graph.edges for vertex in edge[:2])
    return tuple(edge[2] for edge in graph.edges), ends
