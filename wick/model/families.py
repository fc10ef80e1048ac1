"""The general model and the special ones, as the rows that each kind of array has in each block.

Rows that transform in the same way share a block, and only those can be correlated. So a table of
channels and the declared spaces give every model: 13 parameters for a square matrix, 5 for a
rectangle, 21 for a matrix with a vector.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Flag, auto
from functools import cache
from typing import Any, NamedTuple

from graphinv.errors import InputError
from graphinv.graphs import Spaces
from wick.model import tensors
from wick.model.tensors import E1, E2, P2, P3, T1, T2, T3, Tensor, delta

Names = tuple[str, ...]


class Kind(Flag):
    """Kinds of array. A rectangle is turned if its two spaces are not in alphabetical order."""

    VECTOR, SQUARE, UPRIGHT, TURNED = auto(), auto(), auto(), auto()
    MATRIX = SQUARE | UPRIGHT | TURNED

    @classmethod
    def of(cls, axes: tuple[str, ...]) -> Kind:
        if len(axes) == 1:
            return cls.VECTOR
        if axes[0] == axes[1]:
            return cls.SQUARE
        return cls.UPRIGHT if axes[0] < axes[1] else cls.TURNED


class Channel(NamedTuple):
    """A row that each array of `kinds` has, in the `block` of the spaces of its `axes`.

    The covariance of two rows is `tensors.paired`, or the tensor itself if that is `whole`.
    """

    block: str
    label: str
    tensor: Tensor
    axes: tuple[int, ...] = ()
    kinds: Kind = Kind.SQUARE
    whole: bool = False


class Row(NamedTuple):
    array: str
    channel: Channel


class Block(NamedTuple):
    """Such as XH on the space "hidden", with its rows in order."""

    kind: str
    spaces: tuple[str, ...]
    rows: tuple[Row, ...]


@dataclass(frozen=True, eq=False)
class Family:
    """The channels of the mean and of the covariance, in the order of the parameters."""

    name: str
    means: tuple[Channel, ...]
    channels: tuple[Channel, ...]
    symmetric: bool = False
    zero_diagonal: bool = False

    def __reduce__(self) -> tuple[object, ...]:
        return family_named, (self.name,)

    @property
    def saturated(self) -> bool:
        """Whether it fits every linear and quadratic moment of the matrices that it admits."""
        return self.channels[0].block == "X0"

    @property
    def filters(self) -> dict[str, Any]:
        """The keywords of `graphinv.observables` that list those that differ in this family."""
        return {"symmetric": self.symmetric, "zero_diagonal": self.zero_diagonal}


def _whole(block: str, tensor: Tensor, kinds: Kind = Kind.SQUARE) -> Channel:
    return Channel(block, "", tensor, (0,) if kinds is Kind.VECTOR else (0, 1), kinds, whole=True)


def _means(trivial: Iterable[Channel]) -> tuple[Channel, ...]:
    return tuple(channel._replace(label=f"mu{channel.label}") for channel in trivial)


_V0 = (Channel("X0", "1", E1), Channel("X0", "2", E2))
_ANY_V0 = (
    Channel("X0", "1", tensors.E_VECTOR, kinds=Kind.VECTOR),
    Channel("X0", "1", E1, kinds=Kind.MATRIX),
    _V0[1],
)
_HOLLOW_V0 = Channel("X0", "1", tensors.E_HOLLOW)
_T3, _V2 = Channel("XH", "3", T3, (0,)), _whole("X2", P2)
_SAME, _CROSSED, _DIAGONAL = delta("ik jl"), delta("il jk"), delta("ij jk kl")

GENERAL = Family(
    "general",
    _means(_ANY_V0),
    (
        *_ANY_V0,
        Channel("XH", "1", tensors.T_VECTOR, (0,), Kind.VECTOR),
        Channel("XH", "1", T1, (1,), Kind.MATRIX),
        Channel("XH", "2", T2, (0,), Kind.MATRIX),
        _T3,
        _V2,
        _whole("X3", P3),
        Channel("XHH", "", delta("ip jr"), (0, 1), Kind.UPRIGHT),
        Channel("XHH", "", delta("jp ir"), (1, 0), Kind.TURNED),
    ),
)
FAMILIES = {
    family.name: family
    for family in [
        GENERAL,
        Family(
            "symmetric",
            _means(_V0),
            (*_V0, Channel("XH", "1", tensors.T_SYMMETRIC, (0,)), _T3, _V2),
            symmetric=True,
        ),
        Family(
            "correlation",
            _means([_HOLLOW_V0]),
            (_HOLLOW_V0, Channel("XH", "1", tensors.T_HOLLOW, (0,)), _V2),
            symmetric=True,
            zero_diagonal=True,
        ),
        Family(
            "five",
            (
                Channel("X0", "mean_diagonal", delta("ij")),
                Channel("X0", "mean_offdiagonal", delta() - delta("ij")),
            ),
            (
                _whole("variance_diagonal", _DIAGONAL),
                _whole("variance_symmetric", _SAME + _CROSSED - _DIAGONAL * 2),
                _whole("variance_antisymmetric", _SAME - _CROSSED),
            ),
        ),
        Family(
            "iid",
            (
                Channel("X0", "mean", delta("ij"), kinds=Kind.VECTOR),
                Channel("X0", "mean", delta(), kinds=Kind.MATRIX),
            ),
            (_whole("variance", _DIAGONAL, Kind.VECTOR), _whole("variance", _SAME, Kind.MATRIX)),
        ),
    ]
}
_ALIASES = {"5": "five", "5-parameter": "five", "five-parameter": "five", "independent": "iid"}


def family_named(name: str | None) -> Family:
    key = "general" if name is None else str(name).lower()
    if (family := FAMILIES.get(_ALIASES.get(key, key))) is None:
        raise InputError(f"there is no family {name!r}; choose one of {', '.join(FAMILIES)}")
    return family


def rows_of(channels: Iterable[Channel], spaces: Spaces) -> list[Row]:
    """Array by array, the channels that each has."""
    return [Row(x, c) for x, axes in spaces.items() for c in channels if Kind.of(axes) in c.kinds]


@cache
def blocks_of(family: Family, spaces: Spaces) -> dict[str, Block]:
    """The blocks of the covariance, by names such as XH, or XH(hidden) for declared spaces."""
    found: dict[tuple[str, tuple[str, ...]], list[Row]] = {}
    for row in rows_of(family.channels, spaces):
        axes = tuple(spaces[row.array][axis] for axis in row.channel.axes)
        found.setdefault((row.channel.block, axes), []).append(row)
    if others := spaces.keys() - {row.array for rows in found.values() for row in rows}:
        raise InputError(
            f"the {family.name} family is of matrices with both axes in one space, but got "
            f"{spaces.only(others)}; the families general and iid take any spaces"
        )
    order, blocks = [channel.block for channel in family.channels], {}
    for kind, axes in sorted(found, key=lambda key: (order.index(key[0]), key)):
        where = ",".join(space or "D" for space in axes)
        name = kind if spaces.is_default or not axes else f"{kind}({where})"
        blocks[name] = Block(kind, axes, tuple(found[kind, axes]))
    return blocks
