"""The one entrance for graphs: named sparse matrices and node vectors, checked and aligned."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.nodes import order
from graphinv.ensemble.sparse import SparseEnsemble, as_sparse, is_graph, is_sparse, spans
from graphinv.ensemble.stacks import Matrices, Stacks, as_stacks
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.graphs import Spaces, SpacesLike, Usage


@dataclass(eq=False)
class SparseStacks(Mapping[str, SparseEnsemble]):
    """An ensemble for each name, with graphs and nodes that correspond.

    A vector, whose rank is 1, is held as a diagonal matrix. `single` says that one graph came.
    """

    arrays: dict[str, SparseEnsemble]
    ranks: dict[str, int]
    single: bool

    def __getitem__(self, name: str) -> SparseEnsemble:
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    @property
    def n(self) -> int:
        return len(next(iter(self.values())))

    @property
    def labels(self) -> list[str] | None:
        return next((array.labels for array in self.values() if array.labels), None)

    @property
    def nodes(self) -> list[Sequence[Hashable] | None] | None:
        return next((array.nodes for array in self.values() if array.nodes), None)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The longest axis of each graph's arrays, and at least 1."""
        return np.max([array.shapes.max(axis=1, initial=1) for array in self.values()], axis=0)

    @property
    def starts(self) -> np.ndarray:
        return np.concatenate([[0], self.sizes.cumsum()])

    def describe(self, index: int) -> str:
        """How a message names one graph."""
        return "the matrix" if self.single else f"matrix {(self.labels or range(self.n))[index]!r}"

    def take(self, indices: np.ndarray) -> SparseStacks:
        return replace(self, arrays={name: array.take(indices) for name, array in self.items()})

    def squared(self) -> SparseStacks:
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
    """The entrance for work that can leave graphs sparse. It keeps the arrays in `usage`."""
    if not is_sparse(matrices):
        return as_stacks(matrices, usage and list(usage.ranks), observables=usage, spaces=spaces)
    if usage and spaces is not None:
        Spaces(spaces).check(usage)
    return as_sparse_stacks(matrices, usage)


def as_sparse_stacks(matrices: Any, usage: Usage | None = None) -> SparseStacks:
    """Check what `is_sparse` accepts, and keep the arrays in `usage` (by default, all).

    Matrices without a name are M, and an ensemble's own vectors come with it. A list of mappings
    has one for each graph. Labels and named nodes are put in the order of the first that has any.
    """
    if isinstance(matrices, SparseStacks):
        graphs = matrices
    else:
        given = _by_name(matrices)
        if usage and usage.ranks:  # Graphs stay, since they say what order the nodes are in.
            given = {n: value for n, value in given.items() if n in usage.ranks or is_sparse(value)}
        single = any(map(is_graph, given.values()))
        arrays, ranks = {}, {}
        for name, value in given.items():
            try:
                arrays[name], ranks[name] = _read(value, single, usage and usage.ranks.get(name))
            except InputError as error:
                raise InputError(f"{name}: {error}" if len(given) > 1 else error) from None
        for owner in list(arrays.values()):
            for name in sorted(owner.vectors.keys() - arrays.keys()):
                if usage is None or name in usage.ranks:
                    vector = _diagonal(owner.vectors[name], owner.shapes[:, 0], owner.nodes)
                    arrays[name], ranks[name] = owner.holding(vector.blocks, vector.shapes), 1
        graphs = SparseStacks(arrays and _aligned(arrays, ranks), ranks, single)
    if usage is not None and usage.ranks:
        graphs = _fitted(graphs, usage)
    for name, array in graphs.items():
        if not (finite := np.isfinite(array.blocks.data)).all():
            row = array.blocks.indptr.searchsorted(finite.argmin(), "right") - 1
            index = array.starts[:, 0].searchsorted(row, "right") - 1
            raise InputError(
                f"{graphs.describe(index)}{f' of {name}' * (len(graphs) > 1)} has NaN or infinity "
                f"in row {row - array.starts[index, 0]}; expected finite numbers"
            )
    return graphs


def _by_name(matrices: Any) -> Mapping[str, Any]:
    if isinstance(matrices, SparseEnsemble) or is_graph(matrices):
        return {"M": matrices}
    if isinstance(matrices, Mapping):
        return matrices
    samples = list(matrices)
    names = [set(s) if isinstance(s, Mapping) and not is_graph(s) else None for s in samples]
    if any(each != names[0] for each in names):
        raise InputError("got a list of mappings with different names; expected the same in each")
    return {n: [s[n] for s in samples] for n in samples[0]} if any(names) else {"M": samples}


def _read(value: Any, single: bool, rank: int | None) -> tuple[SparseEnsemble, int]:
    """An array for each graph, and their rank."""
    if isinstance(value, SparseEnsemble) or is_graph(value):
        return as_sparse(value), 2
    if isinstance(value, Ensemble | Vectors):
        dense = as_stacks(value, observables=Usage({"M": rank} if rank else {}, {}, ()))
        stack, nodes = np.asarray(dense.sources[0][:]), [dense.nodes[0][0]] * dense.n
        if stack.ndim == 3:
            return SparseEnsemble(stack, dense.labels, nodes=nodes), 2
        return _diagonal(stack.ravel(), np.full(dense.n, stack.shape[1]), nodes, dense.labels), 1
    try:
        alone = single or isinstance(value, Mapping) or np.isscalar(next(iter(value), 0))
        parts = [value] if alone else list(value)
        named = [isinstance(part, Mapping) and not is_graph(part) for part in parts]
        if is_graph(parts[0]) or (not named[0] and np.ndim(parts[0]) != 1):
            return SparseEnsemble(parts), 2
        nodes = [list(part.keys()) if hasattr(part, "keys") else None for part in parts]
        vectors = [list(p.values()) if n else p for p, n in zip(parts, named, strict=True)]
        return _diagonal(np.concatenate(vectors), np.array(list(map(len, vectors))), nodes), 1
    except InputError:
        raise
    except (TypeError, ValueError, IndexError):
        raise InputError(
            f"got a {type(value).__name__}; expected a matrix or a vector for each graph"
        ) from None


def _diagonal(
    values: np.ndarray, sizes: np.ndarray, nodes: Any, labels: list[str] | None = None
) -> SparseEnsemble:
    from scipy.sparse import coo_array

    if values.ndim != 1 or values.dtype.kind not in "fiub":
        raise InputError(f"got {values.ndim}-D {values.dtype}; expected a real number at each node")
    places = np.arange(len(values))
    matrix = coo_array((values.astype(float), (places, places)), (len(values),) * 2)
    return SparseEnsemble(matrix, labels, sizes=sizes, nodes=nodes)


def _aligned(arrays: dict[str, SparseEnsemble], ranks: dict[str, int]) -> dict[str, SparseEnsemble]:
    names = sorted(arrays, key=lambda name: -ranks[name])
    first = next((name for name in names if arrays[name].labels), names[0])
    for name in names:
        if (ours := arrays[name].labels) and (theirs := arrays[first].labels):
            sides = f"the labels of {name}", f"those of {first}"
            arrays[name] = arrays[name].take(order(ours, theirs, sides))
        if len(arrays[name]) != len(arrays[first]):
            raise InputError(
                f"{first} has {len(arrays[first]):,} graphs and {name} has {len(arrays[name]):,}; "
                "expected one of each for every graph"
            )
    first, *others = [name for name in names if arrays[name].nodes] or [first]
    for name in others:
        sides = f"the nodes of {first}", f"those of {name}"
        arrays[name] = arrays[name].ordered(arrays[first].nodes or (), sides)
    return arrays


def _fitted(graphs: SparseStacks, usage: Usage) -> SparseStacks:
    """The arrays that observables use, which must have the ranks and lengths that those need."""
    for name, rank in usage.ranks.items():
        if name not in graphs:
            raise InputError(
                f"got arrays named {listing(graphs)}, but the observables also use {name!r}; "
                "name each, as in {'M': graphs, 'v': vectors}"
            )
        if rank != graphs.ranks[name]:
            kinds = ("a vector", "a matrix")
            raise InputError(f"the observables use {name} as {kinds[rank - 1]}; got {kinds[-rank]}")
    for (name, side), (first, its_side) in usage.classes().items():
        wrong = graphs[name].shapes[:, side] != graphs[first].shapes[:, its_side]
        if wrong.any():
            index = int(wrong.argmax())
            shapes = {
                n: tuple(graphs[n].shapes[index, :r].tolist()) for n, r in usage.ranks.items()
            }
            try:
                usage.check_lengths(shapes)
            except InputError as error:
                raise InputError(f"{graphs.describe(index)}: {error}") from None
    return replace(graphs, arrays={name: graphs[name] for name in usage.ranks}, ranks=usage.ranks)
