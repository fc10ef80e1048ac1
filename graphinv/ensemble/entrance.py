"""The one entrance for matrices: their ranks, shapes, labels and node names are settled here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from graphinv._support.messages import listing
from graphinv.ensemble.blocks import is_graph, is_list, is_mapping
from graphinv.ensemble.devices import DeviceArray
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.labels import Labelled
from graphinv.ensemble.nodes import common_order, is_numbering
from graphinv.ensemble.sources import EXPECTED
from graphinv.ensemble.sparse import SparseEnsemble, is_sparse
from graphinv.ensemble.stacks import Stacks
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.graphs.notation import DEFAULT_NAME
from graphinv.graphs.observable import Quantity
from graphinv.graphs.spaces import Axis, Spaces, SpacesLike, Usage, as_spaces, how_to_declare

L = TypeVar("L", bound=Labelled)

Stack: TypeAlias = ArrayLike | Ensemble | SparseEnsemble | Vectors | DeviceArray
Matrices: TypeAlias = Stack | Mapping[str, Stack] | Stacks
"""One matrix or a stack of them, in any library, or a mapping from names to those."""


def as_stacks(
    matrices: Matrices,
    names: Sequence[str] | None = None,
    *,
    observables: Iterable[Quantity] | Usage | None = None,
    spaces: SpacesLike | None = None,
) -> Stacks:
    """Check matrices without reading them, and keep those called `names` (by default, all).

    The observables or the spaces say which arrays are vectors; any further leading axes are the
    stack. Matrices that come without a name are M. Labelled ensembles are put in the order of the
    first, and so are the names on axes that meet.
    """
    usage = observables if isinstance(observables, Usage) else Usage.of(observables or ())
    declared = declaration(spaces, usage)
    ranks = {name: len(sides) for name, sides in declared.items()} if declared else usage.ranks
    if isinstance(matrices, Stacks):
        _require_names(names or (), matrices.names)
        stacks = matrices.only(names or matrices.names)
    else:
        is_named = len(ranks) == 1 and (declared or 1 in ranks.values())
        given = by_name(matrices, next(iter(ranks)) if is_named else DEFAULT_NAME)
        stacks = _joined(given, tuple(names or given), ranks, bool(declared))
    shapes = stacks.named_shapes
    if declared:
        stacks = replace(stacks, declared=declared.only(stacks.names))
        declared.sizes(shapes)
    require_ranks(usage, {name: len(shape) for name, shape in shapes.items()})
    usage.check_lengths(shapes)
    return _nodes_matched(stacks, usage) if any(map(any, stacks.nodes)) else stacks


def declaration(spaces: SpacesLike | None, usage: Usage) -> Spaces | None:
    """The declared spaces, which the observables must respect."""
    if spaces is None:
        return None
    declared = as_spaces(spaces, usage.ranks)
    declared.check(usage)
    return declared


def by_name(matrices: Any, unnamed: str) -> Mapping[str, Any]:
    """The input for each name. A list of mappings has one for each sample."""
    if is_list(matrices) and any(map(is_mapping, matrices)):
        first, *others = matrices
        if not all(map(is_mapping, matrices)) or any(o.keys() != first.keys() for o in others):
            raise InputError("got a list of mappings with different names; expected the same")
        matrices = {name: [sample[name] for sample in matrices] for name in first}
    if not is_mapping(matrices):
        return {unnamed: matrices}
    if not matrices:
        raise InputError(f"got an empty mapping; {EXPECTED} for each matrix name")
    return matrices


def open_each(names: Iterable[str], opener: Callable[[str], L]) -> dict[str, L]:
    """An ensemble for each name. An error says which one it concerns."""
    parts, names = {}, list(names)
    for name in names:
        try:
            parts[name] = opener(name)
        except InputError as error:
            raise type(error)(error if names == [DEFAULT_NAME] else f"{name}: {error}") from None
    return parts


def labels_matched(parts: dict[str, L]) -> tuple[L, dict[str, L]]:
    """The first ensemble that has labels, or else the first, and all of them in its order."""
    leader = next((name for name in parts if parts[name].labels), next(iter(parts)))
    first = parts[leader]
    return first, {
        name: part.aligned(first.labels, (f"the labels of {name}", f"those of {leader}"))
        for name, part in parts.items()
    }


def _require_names(wanted: Iterable[str], present: Iterable[str]) -> None:
    if missing := [name for name in wanted if name not in present]:
        raise InputError(
            f"got matrices named {listing(present)}, but the observables also use "
            f"{listing(missing)}; name each stack, as in {{'M': a, 'N': b}} or M=a.npz N=b.npz"
        )


def require_ranks(usage: Usage, ranks: Mapping[str, int]) -> None:
    """Refuse arrays that are not those that the observables use."""
    _require_names(usage.ranks, ranks)
    for name, rank in usage.ranks.items():
        if ranks[name] != rank:
            held, used = ("vector", "matrix") if rank == 2 else ("matrix", "vector")
            raise InputError(f"the observables use {name} as a {used}; got a {held}")


def _joined(
    given: Mapping[str, Stack], names: tuple[str, ...], ranks: dict[str, int], declared: bool
) -> Stacks:
    _require_names(names, given)
    used = [name for name in given if name in names]
    parts = open_each(used, lambda name: opened(given[name], ranks.get(name), declared))
    first = parts[used[0]]
    flattened = [name for name in used if isinstance(given[name], Ensemble)]
    result_shape = max([part.result_shape for part in parts.values()], key=len)
    if len(parts) > 1:
        _require_one_stack(parts, flattened, ranks)
        _, orders = common_order({f"the leading axes of {n}": parts[n].places for n in parts})
        for name, part in parts.items():
            if (order := orders.get(f"the leading axes of {name}")) is not None:
                parts[name] = part.take(order)
        first, parts = labels_matched(parts)
    listed = [parts[name] for name in names]
    return Stacks(
        names=names,
        n=len(first),
        labels=first.labels,
        leading_shape=first.leading_shape,
        result_shape=(len(first),) if flattened else result_shape,
        epsilon=max([part.epsilon for part in listed]),
        sources=tuple([part.source for part in listed]),
        shapes=tuple([part.shape[1:] for part in listed]),
        resolutions=tuple([part.resolution for part in listed]),
        nodes=tuple([part.nodes for part in listed]),
        hints=tuple([part.spaces for part in listed]),
    )


def opened(value: Stack, rank: int | None, declared: bool) -> Ensemble:
    """One name's input as an ensemble, of the rank that it is used with if that can be."""
    if isinstance(value, Vectors):
        if rank == 2:
            return Ensemble(value.array, nodes=(value.labels, None), **_precision(value))
        return Ensemble(value.array, value.labels, rank=1, **_precision(value))
    if is_sparse(value):
        graphs = value if isinstance(value, SparseEnsemble) else SparseEnsemble(value)
        ensemble = graphs.densified()
        ensemble.result_shape = () if is_graph(value) else (len(ensemble),)
    else:
        ensemble = value if isinstance(value, Ensemble) else Ensemble(value, rank=rank)
    if len(shape := ensemble.shape) == 3 and rank == 1:
        return _as_vectors(ensemble)
    if len(shape) == 3 and shape[1] != shape[2] and not (ensemble.spaces or declared):
        raise InputError(
            f"got an array of shape {shape}, which may be square matrices with the stack axis "
            "last: np.moveaxis(array, -1, 0) puts it first. If they are rectangles, declare that "
            "with spaces= or --spaces, as in 'M(row,column)'"
        )
    return ensemble


def _as_vectors(matrices: Ensemble) -> Ensemble:
    """A file's vectors, which it holds as single rows, single columns or the rows of tables."""
    n, rows, columns = matrices.shape
    if 1 in (rows, columns):
        leading, labels = matrices.leading_shape, matrices.labels
    elif n == 1:
        names = matrices.nodes[0]
        leading, labels = (rows,), None if is_numbering(names or ()) else names
    elif rows != columns:
        leading, labels = (*matrices.leading_shape, rows), None
    else:
        return matrices
    vectors, nodes = np.reshape(matrices, (*leading, -1)), matrices.nodes[1 if columns > 1 else 0]
    return Ensemble(vectors, labels, nodes=[nodes], rank=1, **_precision(matrices))


def _precision(stored: Ensemble | Vectors) -> dict[str, Any]:
    return {"epsilon": stored.epsilon, "resolution": stored.resolution}


def _require_one_stack(
    parts: Mapping[str, Ensemble], flattened: list[str], ranks: dict[str, int]
) -> None:
    """Arrays that no labels pair need the same leading axes. The `flattened` also fit one axis."""
    axes = {name: part.leading_shape for name, part in parts.items()}
    if len(set(axes.values())) == 1 or all(part.labels for part in parts.values()):
        return
    flat = axes | {name: (len(parts[name]),) for name in flattened}
    if len(set(flat.values())) == 1 and len(set(axes.values()) - set(flat.values())) == 1:
        return
    shapes = [
        f"{name} has shape {(axes[name] if part.result_shape else ()) + part.shape[1:]}"
        for name, part in parts.items()
    ]
    message = f"{' and '.join(shapes)}; expected the same leading axes"
    n = max(map(len, parts.values()))
    # Where nothing says otherwise, n vectors have been taken for the rows of a matrix.
    vectors = {name: p.shape[2:] for name, p in parts.items() if len(p) * p.shape[1] == n}
    if not ranks and vectors and all(vectors.values()):
        inner = {name: part.shape[1:] for name, part in parts.items()} | vectors
        message += f". For vectors, {how_to_declare(inner)}"
    raise InputError(message)


def _nodes_matched(stacks: Stacks, usage: Usage) -> Stacks:
    """Put the named axes of one space, or else those that indices join, in one order."""
    classes: Mapping[Axis, object] = usage.classes()
    if (spaces := stacks.known_spaces) and (stacks.declared or spaces.is_default or not classes):
        classes = {(name, side): s for name in spaces for side, s in enumerate(spaces[name])}
    usage = usage._replace(ranks={n: len(shape) for n, shape in stacks.named_shapes.items()})
    axes = [[(name, side) for side in range(rank)] for name, rank in usage.ranks.items()]
    meeting: dict[object, dict[str, list[str] | None]] = defaultdict(dict)
    for own, nodes in zip(axes, stacks.nodes, strict=True):
        for axis, names in zip(own, nodes, strict=True):
            meeting[classes.get(axis, axis)][usage.describe(axis)] = names
    wanted = {key: common_order(group)[0] for key, group in meeting.items()}
    orders = [tuple(wanted[classes.get(axis, axis)] for axis in own) for own in axes]
    return stacks.in_order(orders, ("the nodes of an array", "those of another"))
