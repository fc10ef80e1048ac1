"""The ways of saying which group or cluster each matrix is in."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Labelling: TypeAlias = int | Collection[Any]
"""Leading axes, a label for each matrix, a mapping, a Series or a DataFrame."""
Columns: TypeAlias = dict[str, list[object]]


def members_of(columns: Columns) -> dict[tuple[object, ...], np.ndarray]:
    """The rows of each combination of labels, in order of first appearance."""
    members: dict[tuple[object, ...], list[int]] = {}
    for row, key in enumerate(zip(*columns.values(), strict=True)):
        members.setdefault(key, []).append(row)
    return {key: np.array(rows) for key, rows in members.items()}


def label_numbers(spec: Labelling, stacks: Stacks, noun: str) -> np.ndarray:
    """The number of each matrix's combination of labels, in order of first appearance."""
    numbers = np.zeros(stacks.n, int)
    for number, rows in enumerate(members_of(label_columns(spec, stacks, noun)).values()):
        numbers[rows] = number
    return numbers


def label_columns(spec: Labelling, stacks: Stacks, noun: str) -> Columns:
    """A label for each matrix in each named column. `noun` is "group" or "cluster"."""
    import pandas as pd

    if isinstance(spec, int | np.integer):
        spec = (spec,)
    if isinstance(spec, str) or not isinstance(spec, Collection):
        raise InputError(
            f"expected the {noun}s as leading axes, a label for each matrix, a mapping or a "
            f"DataFrame, not {spec!r}"
        )
    axes, shape = _axes(spec, stacks), stacks.leading_shape
    if axes is None:
        columns = _table_columns(_table(spec, stacks, noun), stacks, noun)
        if isinstance(spec, pd.DataFrame) and len(columns) > 1:
            _require_groupings(columns, stacks.n, noun)
        return columns
    if outside := [axis for axis in axes.values() if not 0 <= axis < len(shape)]:
        raise InputError(f"there is no axis {outside[0]}: the leading axes have the shape {shape}")
    indices = np.unravel_index(np.arange(stacks.n), shape)
    return {name: indices[axis].tolist() for name, axis in axes.items()}


def _require_groupings(columns: Columns, n: int, noun: str) -> None:
    """A table of subjects often has their ages too, and every column would divide them."""
    for name, column in columns.items():
        if (values := len(set(column))) > max(n**0.5, 2):
            option = "--by-column" if noun == "group" else "--cluster-column"
            raise InputError(
                f"the table of {noun}s has the columns {listing(columns, 10)}, and {name!r} takes "
                f"{values:,} values among {n:,} matrices; name those that make the {noun}s, with "
                f"{option} NAME or in a dict of columns"
            )


def _axes(spec: Collection[Any], stacks: Stacks) -> Mapping[str, int] | None:
    """The axes by name, if `spec` gives axes and not labels that happen to be numbers."""
    if isinstance(spec, Mapping):
        named = all(isinstance(k, str) and isinstance(v, Integral) for k, v in spec.items())
        return spec if named and spec.keys().isdisjoint(stacks.labels or ()) else None
    if len(spec) > len(stacks.leading_shape) or (len(spec),) == stacks.leading_shape:
        return None
    return {f"axis{a}": a for a in spec} if all(isinstance(a, Integral) for a in spec) else None


def _table_columns(table: pd.DataFrame, stacks: Stacks, noun: str) -> Columns:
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


def _table(spec: Collection[Any], stacks: Stacks, noun: str) -> pd.DataFrame:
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
        spec = {noun: np.ravel(np.array(spec, object if isinstance(spec, list | tuple) else None))}
    try:
        return pd.DataFrame(spec).infer_objects()
    except ValueError as error:
        raise InputError(f"cannot make a table of the {noun} labels: {error}") from None


def _holds_labels(keys: Collection[Any], stacks: Stacks) -> bool:
    return stacks.labels is not None and set(stacks.labels) <= set(map(str, keys))


def _indexed_by_label(table: pd.DataFrame, stacks: Stacks, noun: str) -> pd.DataFrame:
    """Move the column of the matrices' labels to the index, whatever its header calls it."""
    for name, column in table.astype(str).items():
        if name == "label" or 2 * len(set(column) & set(stacks.labels or ())) > stacks.n:
            return table.set_index(column).drop(columns=name)
    if unique := [name for name, column in table.items() if column.is_unique and stacks.n > 2]:
        raise InputError(
            f"the column {unique[0]!r} gives each matrix a {noun} of its own, and does not hold "
            "the matrices' labels; leave it out, or name the other columns"
        )
    return table


def _aligned(table: pd.DataFrame, stacks: Stacks, noun: str) -> pd.DataFrame:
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
