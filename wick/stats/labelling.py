"""The ways of saying which group or cluster each matrix is in."""

from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError


def label_columns(spec: Any, stacks: Stacks, noun: str) -> dict[str, list[Any]]:
    """A label for each matrix in each named column."""
    if isinstance(spec, Integral):
        spec = (spec,)
    if isinstance(spec, str) or not isinstance(spec, Collection):
        raise InputError(
            f"expected the {noun}s as leading axes, a label for each matrix, a mapping or a "
            f"DataFrame, not {spec!r}"
        )
    axes, shape = _axes(spec, stacks), stacks.leading_shape
    if axes is None:
        return _table_columns(_table(spec, stacks, noun), stacks, noun)
    if outside := [axis for axis in axes.values() if not 0 <= axis < len(shape)]:
        raise InputError(f"there is no axis {outside[0]}: the leading axes have the shape {shape}")
    indices = np.unravel_index(np.arange(stacks.n), shape)
    return {name: indices[axis].tolist() for name, axis in axes.items()}


def _axes(spec: Any, stacks: Stacks) -> Mapping[str, int] | None:
    """The axes by name, if `spec` gives axes and not labels that happen to be numbers."""
    if isinstance(spec, Mapping):
        named = all(isinstance(k, str) and isinstance(v, Integral) for k, v in spec.items())
        return spec if named and spec.keys().isdisjoint(stacks.labels or ()) else None
    if len(spec) > len(stacks.leading_shape) or (len(spec),) == stacks.leading_shape:
        return None
    return {f"axis{a}": a for a in spec} if all(isinstance(a, Integral) for a in spec) else None


def _table_columns(table: Any, stacks: Stacks, noun: str) -> dict[str, list[Any]]:
    if table.index.dtype.kind == "i" and len(table.columns) > 1:
        table = _indexed_by_label(table, stacks, noun)
    # Whole numbers in an index may be labels, positions, or what sorting and filtering left.
    index, positions = list(table.index), list(range(stacks.n))
    if table.index.dtype.kind != "i" or (index != positions and _holds_labels(index, stacks)):
        table = _aligned(table.rename(index=str), stacks, noun)
    elif index != positions and sorted(index) == positions:
        raise InputError(
            f"the rows of the {noun}s are not in the order of their index, so either may be that "
            "of the matrices; call .sort_index() or .reset_index(drop=True) on them"
        )
    if len(table) != stacks.n:
        raise InputError(f"got {len(table):,} {noun} labels for {stacks.n:,} matrices")
    if (empty := (table.isna() | (table == "")).any(axis=1).to_numpy()).any():
        raise InputError(f"{stacks.describe(int(empty.argmax()))} has no {noun}")
    return {str(name): column.tolist() for name, column in table.items()}


def _table(spec: Any, stacks: Stacks, noun: str) -> Any:
    import pandas as pd

    if isinstance(spec, Mapping) and not any(map(np.ndim, spec.values())):
        if all(isinstance(key, Integral) for key in spec) and not _holds_labels(spec, stacks):
            spec = [spec.get(position) for position in range(stacks.n)]
        else:
            spec = pd.Series(spec).rename(str)
    if isinstance(spec, pd.Series):
        return spec.to_frame(spec.name or noun)
    if not isinstance(spec, Mapping | pd.DataFrame):
        # NumPy would turn a NaN among words into the word "nan".
        spec = {noun: np.ravel(np.array(spec, object) if isinstance(spec, list | tuple) else spec)}
    try:
        return pd.DataFrame(spec).infer_objects()
    except ValueError as error:
        raise InputError(f"cannot make a table of the {noun} labels: {error}") from None


def _holds_labels(keys: Collection[Any], stacks: Stacks) -> bool:
    return stacks.labels is not None and set(stacks.labels) <= set(map(str, keys))


def _indexed_by_label(table: Any, stacks: Stacks, noun: str) -> Any:
    """Move the column of the matrices' labels to the index, whatever its header calls it."""
    for name, column in table.astype(str).items():
        if name == "label" or 2 * len(set(column) & set(stacks.labels or ())) > stacks.n:
            return table.set_index(column).drop(columns=name)
    if unique := [name for name, column in table.items() if column.is_unique and stacks.n > 2]:
        raise InputError(
            f"the column {unique[0]!r} gives each matrix a {noun} of its own, and does not hold "
            "the matrices' labels; leave it out"
        )
    return table


def _aligned(table: Any, stacks: Stacks, noun: str) -> Any:
    if stacks.labels is None:
        raise InputError(
            f"the {noun}s are given by label, but the matrices have no labels; "
            f"give only the {noun}s, in the order of the matrices"
        )
    if table.index.has_duplicates:
        twice = listing(table.index[table.index.duplicated()])
        raise InputError(f"the table of {noun}s has {twice} twice")
    if missing := [label for label in stacks.labels if label not in table.index]:
        raise InputError(f"the table of {noun}s lacks {listing(missing)} below its header")
    return table.loc[stacks.labels]
