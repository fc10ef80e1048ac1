"""The one entrance for matrices: their ranks, shapes, labels and node names are settled here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from graphinv._support.messages import listing
from graphinv.ensemble.devices import DeviceArray
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.nodes import common_order, is_numbering
from graphinv.ensemble.sources import EXPECTED, reordered
from graphinv.ensemble.sparse import SparseEnsemble, as_sparse, is_graph, is_sparse
from graphinv.ensemble.stacks import Stacks
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.graphs.notation import DEFAULT_NAME
from graphinv.graphs.observable import Quantity
from graphinv.graphs.spaces import Axis, Shape, SpacesLike, Usage, as_spaces, how_to_declare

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
    usage = observables
    if not (usage is None or isinstance(usage, Usage)):
        usage = Usage.of(usage)
    ranks = usage.ranks if usage else {}
    declared = None if spaces is None else as_spaces(spaces, ranks)
    if declared:
        declared.check(usage or ())
        ranks = {name: len(sides) for name, sides in declared.items()}
    if isinstance(matrices, Stacks):
        stacks = _only(matrices, names or matrices.names)
    else:
        if type(matrices) is np.ndarray or not isinstance(matrices, Mapping) or is_graph(matrices):
            is_named = len(ranks) == 1 and (declared or 1 in ranks.values())
            matrices = {next(iter(ranks)) if is_named else DEFAULT_NAME: matrices}
        stacks = _joined(matrices, names or tuple(matrices), ranks, bool(declared))
    if declared:
        stacks = replace(stacks, declared=declared.only(stacks.names))
        declared.sizes(stacks.named_shapes)
    if usage:
        shapes = stacks.named_shapes
        _require_names(usage.ranks, shapes)
        for name, rank in usage.ranks.items():
            if len(shapes[name]) != rank:
                held, used = ("vectors", "matrix") if rank == 2 else ("matrices", "vector")
                raise InputError(f"the observables use {name} as a {used}, but it holds {held}")
        usage.check_lengths(shapes)
    return _nodes_matched(stacks, usage) if any(map(any, stacks.nodes)) else stacks


def _require_names(wanted: Iterable[str], present: Iterable[str]) -> None:
    if missing := [name for name in wanted if name not in present]:
        raise InputError(
            f"got matrices named {listing(present)}, but the observables also use "
            f"{listing(missing)}; name each stack, as in {{'M': a, 'N': b}} or M=a.npz N=b.npz"
        )


def _only(stacks: Stacks, names: Sequence[str]) -> Stacks:
    if tuple(names) == stacks.names:
        return stacks
    _require_names(names, stacks.names)
    places = [stacks.names.index(name) for name in names]
    fields = ("sources", "names", "shapes", "resolutions", "nodes", "hints")
    kept: dict[str, Any] = {f: tuple(getattr(stacks, f)[p] for p in places) for f in fields}
    return replace(stacks, **kept, declared=stacks.declared and stacks.declared.only(names))


def _joined(
    given: Mapping[str, Stack], names: Sequence[str], ranks: dict[str, int], declared: bool
) -> Stacks:
    if not given:
        raise InputError(f"got an empty mapping; {EXPECTED} for each matrix name")
    _require_names(names, given)
    parts, results = {}, {}
    for name in given:
        if name in names:
            try:
                parts[name], results[name] = _opened(given[name], ranks.get(name), declared)
            except InputError as error:
                raise type(error)(f"{name}: " * (tuple(given) != ("M",)) + str(error)) from None
    leading_shapes = [part.leading_shape for part in parts.values()]
    for name, part in parts.items():
        if ranks.get(name) == 1 and len(part.shape) == 3:
            parts[name] = _as_vectors(part, leading_shapes)
            results[name] = (len(parts[name]),)
    for earlier, name in combinations(parts, 2):
        sides = f"the leading axes of {name}", f"those of {earlier}"
        parts[name] = parts[name].stacked_like(parts[earlier], sides)
    leader = next((name for name in parts if parts[name].labels), next(iter(parts)))
    first = parts[leader]
    for name, part in parts.items():
        if first.labels and part.labels:
            parts[name] = part = part.aligned(first.labels, (leader, name))
        # An ensemble's results have one axis, whatever it flattened.
        same = results[name] == results[leader] or part.leading_shape == first.leading_shape
        if not same:
            raise _mismatch({n: (*results[n], *parts[n].shape[1:]) for n in (leader, name)}, ranks)
    listed = [parts[name] for name in names]
    return Stacks(
        tuple([part.source for part in listed]),
        tuple(names),
        len(first),
        tuple([part.shape[1:] for part in listed]),
        first.labels,
        first.leading_shape,
        max(results.values(), key=lambda shape: (len(shape) == 1, len(shape))),
        max([part.epsilon for part in listed]),
        tuple([part.resolution for part in listed]),
        tuple([part.nodes for part in listed]),
        tuple([part.spaces for part in listed]),
    )


def _opened(value: Stack, rank: int | None, declared: bool) -> tuple[Ensemble, Shape]:
    """One name's input as an ensemble, and the leading axes of a result on it."""
    if type(value) is not np.ndarray and is_sparse(value):
        ensemble = as_sparse(value).densified()
        return ensemble, () if is_graph(value) else (len(ensemble),)
    if isinstance(value, Vectors) and rank == 2:
        ensemble = Ensemble(value.array, nodes=(value.labels, None), **_precision(value))
    elif isinstance(value, Vectors):
        ensemble = Ensemble(value.array, value.labels, rank=1, **_precision(value))
    else:
        ensemble = value if isinstance(value, Ensemble) else Ensemble(value, rank=rank)
    *_, rows, columns = shape = ensemble.shape
    if len(shape) == 3 and rows != columns and not (ensemble.spaces or declared or rank == 1):
        raise InputError(
            f"got an array of shape {shape}, which may be square matrices with the stack axis "
            "last: np.moveaxis(array, -1, 0) puts it first. If they are rectangles, declare that "
            "with spaces= or --spaces, as in 'M(row,column)'"
        )
    if isinstance(value, Ensemble):
        return ensemble, shape[:1]
    return ensemble, () if ensemble.came_alone else ensemble.leading_shape


def _as_vectors(matrices: Ensemble, leading_shapes: Sequence[Shape]) -> Ensemble:
    """A file's vectors, which it holds as single rows, single columns or the rows of matrices.

    The rows of several matrices count only where another array has such `leading_shapes`.
    """
    n, rows, columns = matrices.shape
    leading, labels = matrices.leading_shape, matrices.labels
    if min(rows, columns) > 1 and n == 1:
        names = matrices.nodes[0]
        leading, labels = (rows,), None if is_numbering(names or ()) else names
    elif min(rows, columns) > 1:
        leading, labels = (*leading, rows), None
        if leading not in leading_shapes:
            return matrices
    array, nodes = np.reshape(matrices, (*leading, -1)), [matrices.nodes[columns > 1]]
    return Ensemble(array, labels, nodes=nodes, rank=1, **_precision(matrices))


def _precision(stored: Ensemble | Vectors) -> dict[str, Any]:
    return {"epsilon": stored.epsilon, "resolution": stored.resolution}


def _mismatch(shapes: dict[str, Shape], ranks: dict[str, int]) -> InputError:
    (first, a), (second, b) = shapes.items()
    message = f"{first} has shape {a} and {second} has {b}; expected the same leading axes"
    # A file holds its n vectors as one matrix of n rows.
    shapes = {
        name: shape[1:] if shape[0] == 1 < len(shape) else shape for name, shape in shapes.items()
    }
    a, b = shapes.values()
    if not ranks and len(a) != len(b) and a[0] == b[0]:
        stack_axes = max(len(a), len(b)) - 2
        inner = {name: shape[stack_axes:] for name, shape in shapes.items()}
        message += f". For vectors, {how_to_declare(inner)}" if all(inner.values()) else ""
    return InputError(message)


def _nodes_matched(stacks: Stacks, usage: Usage | None) -> Stacks:
    """Put the named axes of one space, or else those that indices join, in one order."""
    classes: Mapping[Axis, object] = usage.classes() if usage else {}
    if (spaces := stacks.known_spaces) and (stacks.declared or spaces.is_default or not usage):
        classes = {(name, side): s for name in spaces for side, s in enumerate(spaces[name])}
    usage = Usage({name: len(shape) for name, shape in stacks.named_shapes.items()}, {}, ())
    axes = [[(name, side) for side in range(usage.ranks[name])] for name in stacks.names]
    meeting: dict[object, dict[str, list[str] | None]] = defaultdict(dict)
    for axis in (axis for own in axes for axis in own):
        meeting[classes.get(axis, axis)][usage.describe(axis)] = stacks.nodes_on(axis)
    matched = {key: common_order(group) for key, group in meeting.items()}
    sources, nodes = [], []
    for source, own in zip(stacks.sources, axes, strict=True):
        found = [(usage.describe(axis), *matched[classes.get(axis, axis)]) for axis in own]
        sources.append(reordered(source, [orders.get(key) for key, _, orders in found]))
        nodes.append(tuple(names for _, names, _ in found))
    return replace(stacks, sources=tuple(sources), nodes=tuple(nodes))
