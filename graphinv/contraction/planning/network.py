"""The graph that both planners take apart."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from graphinv.contraction.planning.steps import View
from graphinv.graphs.canonical import split_components


@dataclass
class Network:
    """A connected graph on its way to a number: vectors on vertices, matrices between them."""

    weights: dict[int, tuple[Any, ...]]
    links: dict[int, dict[int, tuple[View, ...]]]
    """links[i][j] holds the factors with row index i and column index j."""
    free: int | None = None
    """The vertex that is never summed. The vector that is left on it is the result."""

    def add(self, row: int, column: int, factor: Any) -> None:
        """Put a weight on a vertex, or a matrix between two."""
        if row == column:
            self.weights[row] += (factor,)
        else:
            self.links[row][column] = (*self.links[row].get(column, ()), factor)
            self.links[column][row] = (*self.links[column].get(row, ()), factor.T)

    def remove(self, vertex: int) -> tuple[tuple[Any, ...], dict[int, tuple[View, ...]]]:
        """Take a vertex out, and give its weights and links."""
        for neighbour in self.links[vertex]:
            del self.links[neighbour][vertex]
        return self.weights.pop(vertex), self.links.pop(vertex)

    def copy(self) -> Self:
        links = {vertex: dict(around) for vertex, around in self.links.items()}
        return replace(self, weights=dict(self.weights), links=links)

    def only(self, members: Collection[int]) -> Self:
        """The network on some of the vertices, with none of them free."""
        links = {i: {j: link for j, link in self.links[i].items() if j in members} for i in members}
        return replace(self, weights={i: self.weights[i] for i in members}, links=links, free=None)

    def pieces(self) -> list[Self]:
        """The connected components, once a vertex is gone."""
        # The vertex rides along as the edge's name, because components come back renumbered.
        edges = [(v, other, v) for v, around in self.links.items() for other in (v, *around)]
        components = split_components(edges)
        return [self.only(sorted({int(vertex) for *_, vertex in each})) for each in components]

    def leaves(self, keep: int | None, fewest: int) -> Iterator[int]:
        """The leaves for the caller to remove, while more than the `fewest` vertices are left.

        They come a layer at a time, which keeps chains short.
        """
        leaves = [vertex for vertex, around in self.links.items() if len(around) == 1]
        for leaf in leaves:
            if leaf != keep and len(self.links) > fewest:
                (parent,) = self.links[leaf]
                yield leaf
                if len(self.links[parent]) == 1:
                    leaves.append(parent)
