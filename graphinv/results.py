"""Values of observables as the rows of a table, each with the names that tell it apart."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sparse_stacks import AnyStacks, as_any_stacks
from graphinv.graphs import SpacesLike, Usage


def value_rows(
    function: Callable[[AnyStacks], Any],
    usage: Usage,
    matrices: Matrices,
    spaces: SpacesLike | None = None,
) -> tuple[dict[str, Any], np.ndarray]:
    """The columns that name the rows, and the (rows, k) values from a function like a plan.

    A row is a matrix, named by its label or its place. With a free index it is one of its nodes.
    """
    stacks = as_any_stacks(matrices, usage, spaces)
    values = function(replace(stacks, result_shape=(stacks.n,)))
    names: dict[str, Any] = {"label": stacks.labels} if stacks.labels else {}
    if len(stacks.leading_shape) > 1:
        places = np.unravel_index(np.arange(stacks.n), stacks.leading_shape)
        names |= {f"axis{axis}": place for axis, place in enumerate(places)}
    names = names or {"label": np.arange(stacks.n)}
    if not usage.free:
        return names, np.asarray(values)
    lengths = [block.shape[-1] for block in values]
    names = {name: np.repeat(np.asarray(column, object), lengths) for name, column in names.items()}
    pairs = zip(stacks.node_names(usage.free[0]), lengths, strict=True)
    names["node"] = [node for own, length in pairs for node in own or range(length)]
    return names, np.concatenate(list(values), axis=-1).T
