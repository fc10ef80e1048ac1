"""Arrays under the linear maps that commute with the permutations.

No block is ever formed. A map is a sum of deltas, so it takes O(D^2) a matrix.

`arrays` has one array (..., n, *shape) for each name of the layout, in NumPy or on a device.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace, device

import graphinv as gi
from graphinv.ensemble.devices import DeviceArray as Array
from graphinv.ensemble.entrance import as_stacks
from graphinv.graphs import Spaces, array_name, is_vector
from wick.engine.deltas import Coupling
from wick.model.layout import Layout
from wick.model.parameters import tensor_of
from wick.model.tensors import value_at


class _Deltas(NamedTuple):
    """A product of deltas that takes one of the `_partial_sums` of `source` into `target`.

    It lands on every entry ij, or only on the `diagonal`. In a mean, the source is the target.
    """

    target: str
    diagonal: bool
    source: str
    indices: str

    @classmethod
    def of(cls, key: Coupling) -> "_Deltas":
        colours, ends = key
        (i, j), (first, second) = ends[:2], ends[-2:]
        letters = {second: "l", first: "k", j: "j", i: "i"}  # Tied ends take the last letter.
        indices = letters[first] + ("l" if is_vector(colours[-1]) else letters[second])
        diagonal = i == j and not is_vector(colours[0])
        return cls(array_name(colours[0]), diagonal, array_name(colours[-1]), indices)


_Term = tuple[_Deltas, Array]


def transform(
    layout: Layout,
    arrays: Sequence[Array],
    maps: Mapping[str, np.ndarray],
    mean: np.ndarray | None = None,
) -> list[Array]:
    """Multiply the rows of each block by its map (..., rows, rows), and add `mean`.

    These are all the linear maps that commute with the permutations. The roots of a model's blocks
    turn white noise into samples, and their inverses turn samples into white noise.
    """
    sums = {name: _partial_sums(matrix) for name, matrix in _as_matrices(layout, arrays).items()}
    entries = [maps[block].reshape(*maps[block].shape[:-2], -1) for block in layout.blocks]
    terms, whole = [] if mean is None else _weights(layout, 1, mean, arrays[0]), []
    for deltas, weight in _weights(layout, 2, np.concatenate(entries, axis=-1), arrays[0]):
        if deltas.indices in ("ij", "ji"):
            whole.append((deltas, weight))
        else:
            terms.append((deltas, weight * sums[deltas.source][deltas.indices]))
    results = dict(zip(layout.names, _assembled(layout, terms), strict=True))
    for (target, _, source, indices), weight in whole:
        results[target] = _added(results[target], weight, sums[source]["ij"], indices == "ji")
    return list(results.values())


def shifted(layout: Layout, arrays: Sequence[Array], mean: np.ndarray) -> list[Array]:
    """New arrays, with the invariant ones added whose coordinates are `mean` (..., rows of X0)."""
    own = [(_Deltas(x, False, x, "ij"), M) for x, M in _as_matrices(layout, arrays).items()]
    return _assembled(layout, _weights(layout, 1, mean, arrays[0]) + own)


@lru_cache(maxsize=16)
def low_plan(spaces: Spaces) -> gi.Plan:
    """Evaluates the linear and quadratic observables."""
    return gi.Plan(gi.observables(max_degree=2, spaces=spaces))


def values_of(plan: gi.Plan, layout: Layout, arrays: Sequence[Array], workers: int) -> np.ndarray:
    """The plan's k observables on arrays (..., *shape), as (..., k)."""
    pairs = zip(layout.names, arrays, layout.shapes, strict=True)
    named = {name: array.reshape(-1, *shape) for name, array, shape in pairs}
    values = plan(as_stacks(named, spaces=layout.spaces), workers)
    return values.reshape(*arrays[0].shape[: -len(layout.shapes[0])], -1)


def beside(array: Array, numbers: np.ndarray) -> Array:
    """The numbers in the library and on the device of `array`."""
    return array_namespace(array).asarray(numbers, device=device(array))


@lru_cache(maxsize=64)
def _tensors(layout: Layout, degree: int) -> tuple[list[_Deltas], np.ndarray]:
    """The coefficient of each product of deltas in some tensors, which are the rows.

    They are those of each row of X0 for degree 1, and of each entry of each block for degree 2.
    """
    names = list(layout.blocks) if degree == 2 else ["X0"]
    entries = [
        (name, r) for name in names for r in product(layout.blocks[name].rows, repeat=degree)
    ]
    columns: dict[Coupling, np.ndarray] = defaultdict(lambda: np.zeros(len(entries)))
    for place, (name, rows) in enumerate(entries):
        couplings, scale = tensor_of(rows, layout.blocks[name].spaces, layout.spaces)
        unit = scale(layout.sizes) if layout.dimensions[name] else 0.0
        for key, coefficient in couplings.items():
            columns[key][place] = unit * value_at(coefficient, layout.sizes)
    return list(map(_Deltas.of, columns)), np.column_stack(list(columns.values()))


def _weights(layout: Layout, degree: int, factors: np.ndarray, like: Array) -> list[_Term]:
    """The sum of those tensors times `factors` (..., tensors), with weights (..., 1, 1, 1)."""
    listed, coefficients = _tensors(layout, degree)
    weights = beside(like, factors @ coefficients)
    return [(deltas, weights[..., place, None, None, None]) for place, deltas in enumerate(listed)]


def _partial_sums(M: Array) -> dict[str, Array]:
    """By M's two indices, of which k and l are summed. i runs down a result, and j across it."""
    rows, columns = _row_sums(M), beside(M, np.ones((1, M.shape[-2]))) @ M
    diagonal = array_namespace(M).linalg.diagonal(M)[..., None]
    sums = {"ij": M, "il": rows, "kj": columns, "ii": diagonal}
    turned = {indices.translate(str.maketrans("ij", "ji")): s.mT for indices, s in sums.items()}
    return sums | turned | {"kl": _row_sums(columns), "kk": _row_sums(diagonal.mT)}


def _row_sums(M: Array) -> Array:
    """As a column. One product with ones is quicker than many short sums."""
    return (M.reshape(-1, M.shape[-1]) @ beside(M, np.ones(M.shape[-1]))).reshape(*M.shape[:-1], 1)


def _assembled(layout: Layout, terms: Iterable[_Term]) -> list[Array]:
    """The sum of the terms for each array. Those of one shape are added before they are spread."""
    parts: dict[tuple[str, bool], dict[tuple[int, ...], Array]] = defaultdict(dict)
    for deltas, term in terms:
        alike, shape = parts[deltas.target, deltas.diagonal], tuple(term.shape[-2:])
        alike[shape] = alike[shape] + term if shape in alike else term
    results = []
    for name, axes in layout.spaces.items():
        total: Array = sum(term for _, term in sorted(parts[name, False].items()))
        on: Array = sum(parts[name, True].values())
        if parts[name, True] and isinstance(total, np.ndarray):
            np.einsum("...ii->...i", total)[...] += on[..., 0]
        elif parts[name, True]:
            total = total + on * beside(total, np.eye(total.shape[-1], dtype=bool))
        results.append(total if len(axes) == 2 else total[..., 0])
    return results


def _added(total: Array, weight: Array, M: Array, turned: bool) -> Array:
    """total + weight * M or its transpose. It may overwrite the total."""
    if not isinstance(total, np.ndarray):
        return total + weight * (M.mT if turned else M)
    from wick.model.kernels import add_scaled

    out, source = (np.ascontiguousarray(a, float).reshape(-1, *a.shape[-2:]) for a in (total, M))
    add_scaled(out, np.broadcast_to(weight[..., 0, 0], M.shape[:-2]).flatten(), source, turned)
    return out.reshape(total.shape)


def _as_matrices(layout: Layout, arrays: Sequence[Array]) -> dict[str, Array]:
    """A vector is a matrix of one column."""
    triples = zip(layout.names, arrays, layout.shapes, strict=True)
    return {name: array if len(shape) == 2 else array[..., None] for name, array, shape in triples}
