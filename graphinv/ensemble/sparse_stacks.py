"""The entrance for work that leaves graphs sparse, with the checks that dense matrices pass."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from graphinv.ensemble import entrance
from graphinv.ensemble.blocks import is_graph, shape_of
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.nodes import as_nodes, has_names
from graphinv.ensemble.sparse import SparseEnsemble, is_sparse, spans
from graphinv.ensemble.stacks import Rows, Stacks
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.graphs import Spaces, SpacesLike, Usage
from graphinv.graphs.notation import DEFAULT_NAME
from graphinv.graphs.spaces import DEFAULT_SPACE, RECTANGLE, Axis, Shape, how_to_declare


@dataclass(kw_only=True, eq=False)
class SparseStacks(Rows, Mapping[str, SparseEnsemble]):
    """An ensemble for each name, with graphs and nodes that correspond."""

    arrays: dict[str, SparseEnsemble]
    resolution: float = 0.0

    def __getitem__(self, name: str) -> SparseEnsemble:
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The longest axis of each graph's arrays, and at least 1."""
        return np.max([array.shapes.max(axis=1, initial=1) for array in self.values()], axis=0)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.concatenate([[0], self.sizes.cumsum()])

    @property
    def spaces(self) -> Spaces:
        """The declared spaces, or else those of a rectangle or of graphs with vectors."""
        if self.declared:
            return self.declared
        square = not np.ptp(np.hstack([array.shapes for array in self.values()]), axis=1).any()
        if len(self) > 1 and not square:
            raise InputError(f"the arrays are not all square; {how_to_declare(self.shapes_of(0))}")
        axes = (DEFAULT_SPACE,) * 2 if square else RECTANGLE
        return Spaces({name: axes[: array.rank] for name, array in self.items()})

    def shapes_of(self, index: int) -> dict[str, Shape]:
        """The shape of each array of one graph."""
        return {name: tuple(a.shapes[index, : a.rank].tolist()) for name, a in self.items()}

    def node_names(self, axis: Axis) -> list[list[str] | None]:
        """For each graph, the names of its nodes, if they are those along this axis."""
        nodes = next((array.nodes for array in self.values() if array.nodes), [None] * self.n)
        pairs = zip(as_nodes(nodes), self[axis[0]].shapes[:, axis[1]], strict=True)
        return [names if names and len(names) == length else None for names, length in pairs]

    def aligned_with(self, other: Rows, sides: tuple[str, str]) -> Self:
        """Each graph has nodes of its own, so there is nothing to match."""
        return self

    def take(self, indices: Sequence[int] | np.ndarray) -> Self:
        rows = np.asarray(indices)
        return self.part(rows, arrays={name: array.take(rows) for name, array in self.items()})

    def squared(self) -> Self:
        """Each graph's arrays padded with zeros to its size, which changes no observable."""
        shapes = np.column_stack([self.sizes, self.sizes])
        arrays = dict(self.arrays)
        for name, array in self.items():
            if not np.array_equal(array.shapes, shapes):
                places = [spans(self.starts[:-1], lengths) for lengths in array.shapes.T]
                arrays[name] = array.moved(places, shapes)
        return replace(self, arrays=arrays)


AnyStacks = Stacks | SparseStacks


def as_any_stacks(
    matrices: Matrices, usage: Usage | None = None, spaces: SpacesLike | None = None
) -> AnyStacks:
    """Dense or sparse stacks, as the matrices are, of the arrays in `usage` (by default, all)."""
    if is_sparse(matrices):
        return as_sparse_stacks(matrices, usage, spaces)
    return as_stacks(matrices, usage and list(usage.ranks), observables=usage, spaces=spaces)


def as_sparse_stacks(
    matrices: Matrices, usage: Usage | None = None, spaces: SpacesLike | None = None
) -> SparseStacks:
    """As `as_stacks`, for what `is_sparse` accepts. An ensemble's own vectors come with it."""
    usage = usage or Usage.of(())
    declared = entrance.declaration(spaces, usage)
    if isinstance(matrices, SparseStacks):
        graphs = matrices
    else:
        unnamed = next(iter(declared)) if declared and len(declared) == 1 else DEFAULT_NAME
        graphs = _joined(entrance.by_name(matrices, unnamed), usage.ranks)
    entrance.require_ranks(usage, {name: array.rank for name, array in graphs.items()})
    for (name, side), (first, its_side) in usage.classes().items():
        wrong = graphs[name].shapes[:, side] != graphs[first].shapes[:, its_side]
        for index in np.flatnonzero(wrong).tolist():
            try:
                usage.check_lengths(graphs.shapes_of(index))
            except InputError as error:
                raise InputError(f"{graphs.describe(index)}: {error}") from None
    arrays = {name: graphs[name] for name in usage.ranks or graphs}
    return replace(graphs, arrays=arrays, names=tuple(arrays), declared=declared or graphs.declared)


def _joined(given: Mapping[str, Any], ranks: Mapping[str, int]) -> SparseStacks:
    """The arrays that are used, and all graphs, since those say what order the nodes are in."""
    names = [name for name in given if not ranks or name in ranks or is_sparse(given[name])]
    single = any(map(is_graph, given.values()))
    arrays = entrance.open_each(names, lambda name: _opened(given[name], ranks.get(name), single))
    for owner in list(arrays.values()):
        for name in sorted(owner.vectors.keys() - arrays.keys()):
            if not ranks or name in ranks:
                arrays[name] = owner.vector(name)
    matrices_first = sorted(arrays.items(), key=lambda item: -item[1].rank)
    first, arrays = entrance.labels_matched(dict(matrices_first))
    if len(set(map(len, arrays.values()))) > 1:
        counts = " and ".join(f"{name} has {len(a):,} graphs" for name, a in arrays.items())
        raise InputError(f"{counts}; expected as many for each name")
    leader = next((name for name in arrays if arrays[name].nodes), names[0])
    for name, array in arrays.items():
        sides = f"the nodes of {leader}", f"those of {name}"
        arrays[name] = array.ordered(arrays[leader].nodes, sides)
    n = len(first)
    graphs = SparseStacks(
        arrays=arrays,
        names=tuple(arrays),
        n=n,
        labels=first.labels,
        leading_shape=(n,),
        result_shape=() if single else (n,),
    )
    for name in arrays.keys() & (ranks or arrays):
        _require_finite(graphs, name)
    return graphs


def _opened(value: Any, rank: int | None, single: bool) -> SparseEnsemble:
    """A matrix or a vector for each graph. `single` says that one graph came, with no list."""
    if isinstance(value, SparseEnsemble):
        return value
    if isinstance(value, Ensemble | Vectors) or (has_names(value) and value.ndim > (rank or 2)):
        dense = entrance.opened(value, rank, declared=True)
        nodes = [dense.nodes[0]] * len(dense)
        return SparseEnsemble(np.asarray(dense), dense.labels, nodes=nodes, rank=len(dense.nodes))
    if len(shape_of(value)) < 2 or is_graph(value) or (single and not is_sparse(value)):
        value = [value]
    return SparseEnsemble(list(value), rank=1 if len(shape_of(value)) == 2 else 2)


def _require_finite(graphs: SparseStacks, name: str) -> None:
    array = graphs[name]
    if not (finite := np.isfinite(array.blocks.data)).all():
        row = array.blocks.indptr.searchsorted(finite.argmin(), "right") - 1
        index = array.owner_of(row)
        owner = f" of {name}" if len(graphs) > 1 else ""
        raise InputError(
            f"{graphs.describe(index)}{owner} has NaN or infinity in row "
            f"{row - array.starts[index, 0]}; expected finite numbers"
        )
