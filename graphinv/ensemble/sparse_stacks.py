"""The one entrance for graphs: named sparse matrices and node vectors, checked and aligned."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from graphinv._support.messages import listing
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.nodes import order
from graphinv.ensemble.sparse import Names, SparseEnsemble, is_graph, is_sparse, spans
from graphinv.ensemble.stacks import Stacks
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.graphs import SpacesLike, Usage, as_spaces
from graphinv.graphs.notation import DEFAULT_NAME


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
    def nodes(self) -> list[Names | None] | None:
        return next((array.nodes for array in self.values() if array.nodes), None)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The longest axis of each graph's arrays, and at least 1."""
        return np.max([array.shapes.max(axis=1, initial=1) for array in self.values()], axis=0)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.concatenate([[0], self.sizes.cumsum()])

    def describe(self, index: int) -> str:
        """How a message names one graph."""
        return "the matrix" if self.single else f"matrix {(self.labels or range(self.n))[index]!r}"

    def take(self, indices: np.ndarray) -> SparseStacks:
        if np.array_equal(indices, np.arange(self.n)):
            return self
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
    return as_sparse_stacks(matrices, usage, spaces)


def free_nodes(stacks: AnyStacks, usage: Usage) -> Sequence[Names | None]:
    """For each matrix, the names of the nodes that the free index runs over."""
    if isinstance(stacks, Stacks):
        return [stacks.nodes_on(usage.free[0])] * stacks.n
    return stacks.nodes or [None] * stacks.n


def as_sparse_stacks(
    matrices: Matrices, usage: Usage | None = None, spaces: SpacesLike | None = None
) -> SparseStacks:
    """Check what `is_sparse` accepts, and keep the arrays in `usage` (by default, all).

    Matrices without a name are M, and an ensemble's own vectors come with it. A list of mappings
    has one for each graph. Labels and named nodes are put in the order of the first that has any.
    """
    ranks, unnamed = usage.ranks if usage else {}, DEFAULT_NAME
    if usage and spaces is not None:
        declared = as_spaces(spaces, ranks)
        declared.check(usage)
        unnamed = next(iter(declared)) if len(declared) == 1 else unnamed
    if not isinstance(matrices, SparseStacks):
        matrices = _joined(_by_name(matrices, unnamed), ranks)
    graphs = _fitted(matrices, usage) if usage and ranks else matrices
    for name, array in graphs.items():
        if not (finite := np.isfinite(array.blocks.data)).all():
            row = array.blocks.indptr.searchsorted(finite.argmin(), "right") - 1
            index = array.owner_of(row)
            raise InputError(
                f"{graphs.describe(index)}{f' of {name}' * (len(graphs) > 1)} has NaN or infinity "
                f"in row {row - array.starts[index, 0]}; expected finite numbers"
            )
    return graphs


def _by_name(matrices: Any, unnamed: str) -> Mapping[str, Any]:
    if isinstance(matrices, SparseEnsemble) or is_graph(matrices):
        return {unnamed: matrices}
    if isinstance(matrices, Mapping):
        return matrices
    samples = list(matrices)
    names = [set(sample) if _is_mapping(sample) else None for sample in samples]
    if any(each != names[0] for each in names):
        raise InputError("got a list of mappings with different names; expected the same in each")
    return {n: [s[n] for s in samples] for n in samples[0]} if any(names) else {unnamed: samples}


def _is_mapping(value: object) -> bool:
    """SciPy's DOK format is a dict too."""
    return isinstance(value, Mapping) and not is_graph(value)


def _joined(given: Mapping[str, Any], used: Mapping[str, int]) -> SparseStacks:
    """The arrays that are used, and all graphs, since those say what order the nodes are in."""
    given = {n: value for n, value in given.items() if n in (used or given) or is_sparse(value)}
    single = any(map(is_graph, given.values()))
    arrays, ranks = {}, {}
    for name, value in given.items():
        try:
            arrays[name], ranks[name] = _read(value, single, used.get(name))
        except InputError as error:
            raise InputError(f"{name}: {error}" if len(given) > 1 else error) from None
    for owner in list(arrays.values()):
        for name in sorted(owner.vectors.keys() - arrays.keys()):
            if not used or name in used:
                vector = _diagonal(owner.vectors[name], owner.shapes[:, 0])
                arrays[name], ranks[name] = owner.holding(vector.blocks, vector.shapes), 1
    return SparseStacks(_aligned(arrays, ranks), ranks, single)


def _read(value: Any, single: bool, rank: int | None) -> tuple[SparseEnsemble, int]:
    """An array for each graph, and their rank."""
    if isinstance(value, SparseEnsemble):
        return value, 2
    if isinstance(value, Ensemble | Vectors) or (hasattr(value, "columns") and rank == 1):
        dense = as_stacks(value, observables=Usage({DEFAULT_NAME: rank} if rank else {}, {}, ()))
        stack, nodes = np.asarray(dense.sources[0][:]), [dense.nodes[0][0]] * dense.n
        if stack.ndim == 3:
            return SparseEnsemble(stack, dense.labels, nodes=nodes), 2
        return _diagonal(stack.ravel(), np.full(dense.n, stack.shape[1]), nodes, dense.labels), 1
    try:
        alone = is_graph(value) or _is_mapping(value) or np.isscalar(next(iter(value), 0))
        parts = [value] if alone or (single and not is_sparse(value)) else list(value)
        if not _is_mapping(parts[0]) and _ndim(parts[0]) != 1:
            return SparseEnsemble(parts), 2
        names, vectors = zip(*map(_vector, parts), strict=True)
        return _diagonal(np.concatenate(vectors), np.array(list(map(len, vectors))), names), 1
    except InputError:
        raise
    except (TypeError, ValueError, IndexError):
        raise InputError(
            f"got a {type(value).__name__}; expected a matrix or a vector for each graph"
        ) from None


def _ndim(value: Any) -> int:
    return getattr(value, "ndim", 2) if is_graph(value) else np.ndim(value)


def _vector(value: Any) -> tuple[Names | None, ArrayLike]:
    """One graph's names of nodes, if they came, and its numbers."""
    if _is_mapping(value):
        # Keys from 0 up are also the rows of a matrix that has no names.
        names = list(range(len(value)) if value.keys() == set(range(len(value))) else value)
        return names, [value[name] for name in names]
    if is_graph(value):
        return None, value.toarray()
    if np.ma.isMaskedArray(value):
        raise InputError("got a masked array; fill it first, with .filled(value)")
    return list(value.keys()) if hasattr(value, "keys") else None, value


def _diagonal(
    values: np.ndarray,
    sizes: np.ndarray,
    nodes: Sequence[Names | None] | None = None,
    labels: list[str] | None = None,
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
