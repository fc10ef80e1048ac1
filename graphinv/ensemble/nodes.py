"""Names on an axis. Two named axes that meet are matched by name or refused, never by position."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.sources import Array, Source, as_array, is_instance, reordered
from graphinv.errors import InputError

Nodes = tuple[list[str] | None, ...]
"""For each axis of an array, the name of each of its positions, or None."""


def order(names: Sequence[str], wanted: Sequence[str], sides: tuple[str, str]) -> np.ndarray:
    """The place in `names` of each of `wanted`. `sides` describes those two, for an error.

    Examples:
        >>> order(["b", "c", "a"], ["a", "b", "c"], ("the columns", "the rows"))
        array([2, 0, 1])
    """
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


def as_nodes(axes: Iterable[Iterable[object] | None]) -> Nodes:
    """The names on each axis as text."""
    return tuple(None if names is None else list(map(str, names)) for names in axes)


def has_names(value: object) -> bool:
    """Whether this is a DataFrame, a Series or a DataArray."""
    kinds = ("pandas", "DataFrame"), ("pandas", "Series"), ("xarray", "DataArray")
    return any(is_instance(value, *kind) for kind in kinds)


def unwrapped(value: Any) -> tuple[Array, Nodes]:
    """The numbers in what `has_names`, or in a list of such, and the names on each axis.

    Anything else comes back as it is, with ().
    """
    if isinstance(value, list | tuple) and any(map(has_names, value)):
        return _stacked([unwrapped(part) for part in value])
    if not has_names(value):
        return value, ()
    if is_instance(value, "xarray", "DataArray"):
        return value.data, as_nodes(value.indexes.get(dim) for dim in value.dims)
    value = value.infer_objects()
    kinds = dict(value.dtypes.items()) if value.ndim == 2 else {value.name: value.dtype}
    if text := [column for column, kind in kinds.items() if kind.kind not in "fiub"]:
        raise InputError(
            f"got a {type(value).__name__} with something other than floats or integers in "
            f"{listing(text, 3)}; if those are the rows' names, use .set_index"
        )
    array = value.to_numpy()
    array = value.to_numpy(float, na_value=np.nan) if array.dtype == object else array
    return array, as_nodes(value.axes)


def _stacked(parts: Sequence[tuple[Array, Nodes]]) -> tuple[Array, Nodes]:
    stack = as_array([array for array, _ in parts])
    nodes: list[list[str] | None] = [None]
    for axis in range(stack.ndim - 1):
        axes = {f"the nodes of item {k}": own[axis] for k, (_, own) in enumerate(parts) if own}
        names, orders = common_order(axes)
        nodes.append(names)
        for k in range(len(stack)):
            if (found := orders.get(f"the nodes of item {k}")) is not None:
                stack[k] = stack[k].take(found, axis)
    return stack, tuple(nodes)
