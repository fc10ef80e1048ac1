"""The ways of saying which group or cluster each matrix is in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.stacks import Rows
from graphinv.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Labelling: TypeAlias = int | Collection[Any]
"""Leading axes, a label for each matrix, a mapping, a Series or a DataFrame."""
Labels: TypeAlias = tuple[Hashable, ...]
Key: TypeAlias = dict[str, object]
"""A group's label in each grouping, such as {"epoch": 3, "layer": 0}."""


def members_of(by: Labelling, stacks: Rows) -> list[tuple[Key, np.ndarray]]:
    """The key and the rows of each group, in order of first appearance."""
    names, labels = labels_of(by, stacks, "group")
    members = defaultdict(list)
    for row, label in enumerate(labels):
        members[label].append(row)
    return [(dict(zip(names, k, strict=True)), np.array(rows)) for k, rows in members.items()]


def numbered(labels: Iterable[Hashable]) -> np.ndarray:
    """The labels as numbers from 0, in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def labels_of(spec: Labelling, stacks: Rows, noun: str) -> tuple[list[str], list[Labels]]:
    """The names of the groupings, and each matrix's labels in them."""
    if isinstance(spec, int | np.integer):
        spec = (spec,)
    if isinstance(spec, str) or not isinstance(spec, Collection):
        raise InputError(
            f"expected the {noun}s as leading axes, a label for each matrix, a mapping or a "
            f"DataFrame, not {spec!r}"
        )
    axes, shape = _axes(spec, stacks), stacks.leading_shape
    if axes is None:
        table = _table(spec, stacks, noun)
        return list(map(str, table)), list(table.itertuples(index=False, name=None))
    if outside := [axis for axis in axes.values() if not 0 <= axis < len(shape)]:
        raise InputError(f"there is no axis {outside[0]}: the leading axes have the shape {shape}")
    indices = np.indices(shape).reshape(-1, stacks.n)[list(axes.values())]
    return list(axes), list(map(tuple, indices.T.tolist()))


def _axes(spec: Collection[Any], stacks: Rows) -> Mapping[str, int] | None:
    """The axes by name, if `spec` gives axes and not labels that happen to be numbers."""
    if isinstance(spec, Mapping):
        named = all(isinstance(k, str) and isinstance(v, Integral) for k, v in spec.items())
        return spec if named and spec.keys().isdisjoint(stacks.labels or ()) else None
    if len(spec) > len(stacks.leading_shape) or (len(spec),) == stacks.leading_shape:
        return None
    return {f"axis{a}": a for a in spec} if all(isinstance(a, Integral) for a in spec) else None


def _table(spec: Collection[Any], stacks: Rows, noun: str) -> pd.DataFrame:
    """A row for each matrix, in their order, and a column for each grouping."""
    import pandas as pd

    is_table = isinstance(spec, pd.DataFrame)
    if isinstance(spec, pd.Series):
        spec = {spec.name or noun: spec}
    elif isinstance(spec, Mapping) and not any(map(np.ndim, spec.values())):
        if all(isinstance(key, Integral) for key in spec) and not _holds_labels(spec, stacks):
            spec = {noun: [spec.get(position) for position in range(stacks.n)]}
        else:
            spec = {noun: pd.Series(spec).rename(str)}
    elif not isinstance(spec, Mapping | pd.DataFrame):
        # NumPy would turn a NaN among words into the word "nan".
        spec = {noun: np.ravel(np.array(spec, object if isinstance(spec, list | tuple) else None))}
    try:
        table = pd.DataFrame(spec).infer_objects()
    except ValueError as error:
        raise InputError(f"cannot make a table of the {noun} labels: {error}") from None
    table = _in_order(table, stacks, noun)
    if len(table) != stacks.n:
        raise InputError(f"got {len(table):,} {noun} labels for {stacks.n:,} matrices")
    if (empty := (table.isna() | (table == "")).any(axis=1).to_numpy()).any():
        raise InputError(f"{stacks.describe(int(empty.argmax()))} has no {noun}")
    # A table of subjects often has their ages too, and every column would divide them.
    counts, most = table.nunique(), stacks.n**0.5 if is_table else stacks.n - 1
    if len(counts) > 1 and counts.max() > max(most, 2):
        raise InputError(
            f"the table of {noun}s has the columns {listing(table, 10)}, and {counts.idxmax()!r} "
            f"takes {counts.max():,} values among {stacks.n:,} matrices; name those that make the "
            f"{noun}s, with --by-column or --cluster-column, or in a dict of columns"
        )
    return table


def _in_order(table: pd.DataFrame, stacks: Rows, noun: str) -> pd.DataFrame:
    """The rows of the matrices: by label if a column or the index has those, or else by place."""
    if table.index.dtype.kind == "i" and len(table.columns) > 1:
        for name, column in table.astype(str).items():
            if name == "label" or 2 * len(set(column) & set(stacks.labels or ())) > stacks.n:
                table = table.set_index(column).drop(columns=name)
                break
    # Whole numbers in an index may be labels, positions, or what sorting and filtering left.
    index, positions = list(table.index), list(range(stacks.n))
    if table.index.dtype.kind == "i" and (index == positions or not _holds_labels(index, stacks)):
        if index != positions and sorted(index) == positions:
            raise InputError(
                f"the rows of the {noun}s are not in the order of their index, so either may be "
                "that of the matrices; call .sort_index() or .reset_index(drop=True) on them"
            )
        return table
    if stacks.labels is None:
        raise InputError(
            f"the {noun}s are given by label, but the matrices have no labels; "
            f"give only the {noun}s, in the order of the matrices"
        )
    table = table.rename(index=str)
    if len(twice := table.index[table.index.duplicated()]):
        raise InputError(f"the table of {noun}s has {listing(twice)} twice")
    if missing := [label for label in stacks.labels if label not in table.index]:
        raise InputError(f"the table of {noun}s lacks {listing(missing)} below its header")
    return table.loc[stacks.labels]


def _holds_labels(keys: Collection[Any], stacks: Rows) -> bool:
    return stacks.labels is not None and set(stacks.labels) <= set(map(str, keys))
