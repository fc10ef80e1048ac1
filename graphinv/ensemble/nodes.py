"""Names on an axis. Two named axes that meet are matched by name or refused, never by position."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.sources import Array, Source, reordered
from graphinv.errors import InputError

Nodes = tuple[list[str] | None, ...]
"""For each axis of an array, the name of each of its positions, or None."""


class Unwrapped(NamedTuple):
    """The numbers of a pandas or xarray object, and the names on each of its axes."""

    array: Array
    names: Nodes


def order(names: Sequence[str], wanted: Sequence[str], sides: tuple[str, str]) -> np.ndarray:
    """The place in `names` of each of `wanted`. `sides` describes those two, for an error.

    Examples:
        >>> order(["b", "c", "a"], ["a", "b", "c"], ("the columns", "the rows"))
        array([2, 0, 1])
    """
    if list(names) == list(wanted):
        return np.arange(len(names))
    place, known = {name: index for index, name in enumerate(names)}, set(wanted)
    extras = [n for n in names if n not in known], [n for n in wanted if n not in place]
    faults = [f"only {s} have {listing(e, 3)}" for s, e in zip(sides, extras, strict=True) if e]
    twice = [name for axis in (names, wanted) for name, n in Counter(axis).items() if n > 1]
    if faults or twice:
        fault = "; ".join(faults) or f"{listing(dict.fromkeys(twice), 3)} came twice"
        raise InputError(f"cannot match {sides[0]} with {sides[1]} by name: {fault}")
    return np.array([place[name] for name in wanted])


def is_numbering(names: Sequence[str]) -> bool:
    """Whether these are 0, 1, 2 ..., which pandas puts on an axis that nobody has named."""
    return all(name == str(index) for index, name in enumerate(names))


def common_order(
    axes: dict[str, list[str] | None],
) -> tuple[list[str] | None, dict[str, np.ndarray]]:
    """The names of the first named one of some axes that meet, and the order for each that differs.

    The keys describe the axes. A mere numbering gives way to names that it does not match.
    """
    named = {key: names for key, names in axes.items() if names is not None}
    real = [set(names) for names in named.values() if not is_numbering(names)]
    named = {k: v for k, v in named.items() if not real or set(v) in real or not is_numbering(v)}
    leader, wanted = next(iter(named.items()), ("", None))
    others = {key: names for key, names in named.items() if names != wanted}
    return wanted, {key: order(names, wanted or (), (key, leader)) for key, names in others.items()}


def with_nodes(
    source: Source, nodes: Nodes, wanted: Nodes, sides: tuple[str, str]
) -> tuple[Source, Nodes]:
    """A source with its named nodes in the wanted order, and its names. `sides` as in `order`."""
    own, leader = sides
    matched = [common_order({leader: a, own: b}) for a, b in zip(wanted, nodes, strict=True)]
    moved = reordered(source, [orders.get(own) for _, orders in matched])
    return moved, tuple(names for names, _ in matched)


def checked_nodes(nodes: Iterable[Iterable[object] | None], shape: tuple[int, ...]) -> Nodes:
    """Names as text, one for each position of each axis."""
    listed = tuple(None if names is None else list(map(str, names)) for names in nodes)
    lengths = [size if n is None else len(n) for n, size in zip(listed, shape, strict=False)]
    if len(listed) != len(shape) or tuple(lengths) != shape:
        raise InputError(
            f"nodes needs a list of names or None for each axis of the shape {shape}, "
            "as in nodes=(row_names, column_names)"
        )
    return listed


def unwrapped(value: Any) -> Unwrapped | None:
    """Open a DataFrame, Series or DataArray, or a list of them. Anything else gives None."""
    if isinstance(value, list | tuple):
        return _stacked(value) if any(map(_has_names, value)) else None
    if not _has_names(value):
        return None
    if hasattr(value, "dims"):
        indexes = [value.indexes.get(dim) for dim in value.dims]
        return Unwrapped(value.data, checked_nodes(indexes, value.shape))
    value = value.infer_objects()
    kinds = dict(value.dtypes.items()) if value.ndim == 2 else {value.name: value.dtype}
    if text := [column for column, kind in kinds.items() if kind.kind not in "fiub"]:
        raise InputError(
            f"got a {type(value).__name__} with something other than floats or integers in "
            f"{listing(text, 3)}; if those are the rows' names, use .set_index"
        )
    array = value.to_numpy()
    array = value.to_numpy(float, na_value=np.nan) if array.dtype == object else array
    return Unwrapped(array, checked_nodes(value.axes, value.shape))


def _has_names(value: object) -> bool:
    kinds = ("pandas", "DataFrame"), ("pandas", "Series"), ("xarray", "DataArray")
    return any(isinstance(value, getattr(sys.modules.get(m), kind, ())) for m, kind in kinds)


def _stacked(values: Sequence[Any]) -> Unwrapped:
    parts = [unwrapped(v) or Unwrapped(np.asarray(v), (None,) * np.ndim(v)) for v in values]
    arrays = [np.asarray(part.array) for part in parts]
    if len({array.shape for array in arrays}) > 1:
        raise InputError("got a ragged list, whose parts differ in size; expected one shape")
    names: list[list[str] | None] = [None]
    for axis in range(arrays[0].ndim):
        word = ("rows", "columns")[axis == arrays[0].ndim - 1 > 0]
        axes = {f"the {word} of item {n}": part.names[axis] for n, part in enumerate(parts)}
        wanted, orders = common_order(axes)
        names.append(wanted)
        pairs = zip(arrays, axes, strict=True)
        arrays = [array.take(orders[key], axis) if key in orders else array for array, key in pairs]
    return Unwrapped(np.stack(arrays), tuple(names))
