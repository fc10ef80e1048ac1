"""The general model and the special ones, each a list of parameters with the tensor of each.

The mean and the covariance are the sums of parameter times tensor. Within a family the tensors are
orthogonal, so substituting into the general model and fitting by moments are both projections.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from flint import fmpz_poly

from graphinv.errors import InputError
from graphinv.graphs.notation import DEFAULT_NAME, check_name
from graphinv.graphs.partitions import block_count, join
from wick.engine.recursion import Coupling
from wick.model import tensors
from wick.model.tensors import E1, E2, P2, P3, T1, T2, T3, Scale, Tensor, delta

Names = tuple[str, ...]
Channels = Mapping[str, Tensor]


@dataclass(frozen=True, eq=False)
class Parameter:
    """One unit of it adds scale(D) * couplings[key](D) to each coupling.

    It is the entry `position` of the vector or matrix called `block`.
    """

    name: str
    couplings: dict[Coupling, fmpz_poly]
    scale: Scale
    block: str
    position: tuple[int, ...]

    @property
    def degree(self) -> int:
        """1 for a parameter of the mean, 2 for one of the covariance."""
        return len(self.position)

    @property
    def matrices(self) -> Names:
        """The matrix whose mean it describes, or the two whose covariance."""
        return next(iter(self.couplings))[0]


@dataclass(frozen=True, eq=False)
class Family:
    """The tensors of the mean, and for each block of the covariance its rows and their product."""

    name: str
    means: Channels
    blocks: Mapping[str, tuple[Channels, Callable[[Tensor, Tensor], Tensor]]]
    symmetric: bool = False
    zero_diagonal: bool = False

    @property
    def saturated(self) -> bool:
        """Whether it fits every linear and quadratic moment of the matrices that it admits."""
        return "X0" in self.blocks

    @property
    def filters(self) -> dict[str, Any]:
        """The keywords of `graphinv.observables` that list those that differ in this family."""
        return {"symmetric": self.symmetric, "zero_diagonal": self.zero_diagonal}


def _alone(tensor: Tensor) -> tuple[Channels, Callable[[Tensor, Tensor], Tensor]]:
    return {"": tensor}, lambda first, _: first


_MEANS = {"mu1": E1, "mu2": E2}
_V0 = ({"1": E1, "2": E2}, tensors.in_V0)
_SAME, _CROSSED, _DIAGONAL = delta("ik jl"), delta("il jk"), delta("ij jk kl")

FAMILIES = {
    family.name: family
    for family in [
        Family(
            "general",
            _MEANS,
            {
                "X0": _V0,
                "XH": ({"1": T1, "2": T2, "3": T3}, tensors.in_VH),
                "X2": _alone(P2),
                "X3": _alone(P3),
            },
        ),
        Family(
            "symmetric",
            _MEANS,
            {"X0": _V0, "XH": ({"1": T1 + T2, "3": T3}, tensors.in_VH), "X2": _alone(P2)},
            symmetric=True,
        ),
        Family(
            "correlation",
            {"mu1": tensors.E_HOLLOW},
            {
                "X0": ({"1": tensors.E_HOLLOW}, tensors.in_V0),
                "XH": ({"1": tensors.T_HOLLOW}, tensors.in_VH),
                "X2": _alone(P2),
            },
            symmetric=True,
            zero_diagonal=True,
        ),
        Family(
            "five",
            {"mean_diagonal": delta("ij"), "mean_offdiagonal": delta() - delta("ij")},
            {
                "variance_diagonal": _alone(_DIAGONAL),
                "variance_symmetric": _alone(_SAME + _CROSSED - _DIAGONAL * 2),
                "variance_antisymmetric": _alone(_SAME - _CROSSED),
            },
        ),
        Family("iid", {"mean": delta()}, {"variance": _alone(_SAME)}),
    ]
}
GENERAL = FAMILIES["general"]
_ALIASES = {"5": "five", "5-parameter": "five", "five-parameter": "five", "independent": "iid"}


def family_named(name: str | None) -> Family:
    key = "general" if name is None else str(name).lower()
    if (family := FAMILIES.get(_ALIASES.get(key, key))) is None:
        raise InputError(f"there is no family {name!r}; choose one of {', '.join(FAMILIES)}")
    return family


def sorted_names(names: Iterable[str]) -> Names:
    """Matrix names in the order that the parameters follow."""
    return tuple(sorted({check_name(n) for n in ([names] if isinstance(names, str) else names)}))


def suffix(matrices: Names, names: Names) -> str:
    """What a parameter's name says of its matrices, which is nothing for M alone."""
    return "" if names == (DEFAULT_NAME,) else "".join(f"_{name}" for name in matrices)


@cache
def parameters(family: Family, names: Names) -> tuple[Parameter, ...]:
    """A family's parameters for some matrices: the means, then each block's upper triangle."""
    found = []
    for row, (matrix, (label, tensor)) in enumerate(product(names, family.means.items())):
        terms, scale = tensor.collect("ij")
        couplings: dict[Coupling, fmpz_poly] = {((matrix,), p): c for p, c in terms.items()}
        found.append(Parameter(label + suffix((matrix,), names), couplings, scale, "mean", (row,)))
    for block in family.blocks:
        found += _block_parameters(family, block, names)
    return tuple(found)


def _block_parameters(family: Family, block: str, names: Names) -> Iterator[Parameter]:
    channels, multiply = family.blocks[block]
    products = {
        (a, b): multiply(channels[a], channels[b]).collect("ijkl")
        for a, b in product(channels, repeat=2)
    }
    rows = list(enumerate(product(names, channels)))
    for (row, (x, a)), (column, (y, b)) in combinations_with_replacement(rows, 2):
        terms, scale = products[a, b]
        couplings: dict[Coupling, fmpz_poly] = {((x, y), p): c for p, c in terms.items()}
        if row != column:
            for p, c in products[b, a][0].items():
                couplings[(y, x), p] = couplings.get(((y, x), p), 0) + c
        name = (f"{block}_{a}{b}" if a else block) + suffix((x, y), names)
        yield Parameter(name, couplings, scale, block, (row, column))


def inner(first: Mapping[Coupling, Any], second: Mapping[Coupling, Any], D: Any) -> Any:
    """The sum over all indices of the product of two sums of deltas."""
    return sum(
        a * b * D ** block_count(join(p, q))
        for (x, p), a in first.items()
        for (y, q), b in second.items()
        if x == y
    )


@lru_cache(maxsize=64)
def evaluated(family: Family, names: Names, D: int) -> tuple[list[dict[Coupling, int]], np.ndarray]:
    """Each parameter's integer couplings and its scale, which is 0 if it is absent at this D."""
    listed = parameters(family, names)
    couplings = [{key: int(c(D)) for key, c in p.couplings.items()} for p in listed]
    scales = [p.scale(D) if inner(c, c, D) else 0.0 for p, c in zip(listed, couplings, strict=True)]
    return couplings, np.array(scales)


@lru_cache(maxsize=64)
def projection(onto: Family, source: Family, names: Names, D: int) -> np.ndarray:
    """The matrix that takes parameters of `source` to those of the nearest model in `onto`."""
    (rows, row_scales), (columns, scales) = evaluated(onto, names, D), evaluated(source, names, D)
    if onto is source:
        return np.diag((scales != 0).astype(float))
    matrix = np.zeros((len(rows), len(columns)))
    for r in np.flatnonzero(row_scales):
        norm = inner(rows[r], rows[r], D)
        matrix[r] = [inner(rows[r], column, D) / norm for column in columns]
        matrix[r] *= scales / row_scales[r]
    return matrix
