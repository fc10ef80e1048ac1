"""The invariant tensors of the model, as sums of Kronecker deltas with coefficients in the sizes.

With F_ij = delta_ij - 1/D, square matrices split into the irreducible representations of S_D by

    E1_ij = 1/D                    E2_ij = F_ij / sqrt(D-1)
    T1_ij,p = delta_jp / sqrt(D)   T2_ij,p = delta_ip / sqrt(D)   T3_ij,p = sqrt(D/(D-2)) F_ip F_jp
    P3_ij,kl = (F_ik F_jl - F_il F_jk) / 2
    P2_ij,kl = (F_ik F_jl + F_il F_jk) / 2 - E2_ij E2_kl - sum_pq T3_ij,p F_pq T3_kl,q

A rectangle has E1, T1 and T2, each normalised by its own sizes, and the remainder F_ik F_jl.
A vector is a loop, as in the graphs: v_i stands for delta_ij v_i.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from math import sqrt

from flint import fmpz_mpoly, fmpz_mpoly_ctx

from graphinv.graphs import Spaces, size_symbol
from wick.engine.deltas import Partition, block_count, join, pattern

_SIZES = fmpz_mpoly_ctx.get(("Di", "Dj", "Dk", "Dl", "Dp", "Dr"), "lex")
Di, Dj, Dk, Dl, Dp, Dr = _SIZES.gens()
D, _ONE = Di, _SIZES.constant(1)


def ring(spaces: Spaces) -> fmpz_mpoly_ctx:
    """The polynomials in the size of each space, in the order of ``spaces.spaces``."""
    return fmpz_mpoly_ctx.get(tuple(map(size_symbol, spaces.spaces)), "lex")


def value_at(polynomial: fmpz_mpoly, sizes: Mapping[str, int]) -> int:
    """For a polynomial of `ring`."""
    return int(polynomial(*(sizes[space] for space in sorted(sizes))))


@dataclass(frozen=True)
class Scale:
    """sqrt(numerator / denominator) of polynomials in the sizes, for all that is not polynomial."""

    numerator: fmpz_mpoly
    denominator: fmpz_mpoly

    def __mul__(self, other: Scale) -> Scale:
        return Scale(self.numerator * other.numerator, self.denominator * other.denominator)

    def __call__(self, sizes: Mapping[str, int]) -> float:
        """The value, or 0 in spaces too small for the tensor to exist."""
        top, bottom = value_at(self.numerator, sizes), value_at(self.denominator, sizes)
        return sqrt(Fraction(top, bottom)) if top * bottom > 0 else 0.0


def over(denominator: fmpz_mpoly) -> Scale:
    return over_root(denominator**2)


def over_root(denominator: fmpz_mpoly) -> Scale:
    return Scale(denominator.context().constant(1), denominator)


@dataclass(frozen=True, eq=False)
class Tensor:
    """scale * sum of coefficient * deltas, where "ik jl" stands for delta_ik delta_jl.

    Di is the size of the space of the index i, and so on. p and q share one, as do r and s.
    """

    terms: tuple[tuple[fmpz_mpoly, str], ...]
    scale: Scale = field(default_factory=lambda: over_root(_ONE))

    def __add__(self, other: Tensor) -> Tensor:
        assert self.scale == other.scale
        return Tensor(self.terms + other.terms, self.scale)

    def __sub__(self, other: Tensor) -> Tensor:
        return self + other * -1

    def __mul__(self, other: Tensor | Scale | fmpz_mpoly | int) -> Tensor:
        if isinstance(other, Scale):
            return Tensor(self.terms, self.scale * other)
        if not isinstance(other, Tensor):
            other = Tensor(((_ONE * other, ""),))
        terms = tuple((a * b, f"{x} {y}") for a, x in self.terms for b, y in other.terms)
        return Tensor(terms, self.scale * other.scale)

    def primed(self) -> Tensor:
        """The same tensor on the indices kl,qs in place of ij,pr."""
        renaming, renamed = str.maketrans("ijpr", "klqs"), self.with_sizes([Dk, Dl, Dk, Dl, Dp, Dr])
        return Tensor(tuple((c, d.translate(renaming)) for c, d in renamed.terms), renamed.scale)

    def with_sizes(self, sizes: Sequence[fmpz_mpoly]) -> Tensor:
        """With these polynomials, of any ring, in place of Di, Dj, Dk, Dl, Dp and Dr."""
        scale = Scale(self.scale.numerator.compose(*sizes), self.scale.denominator.compose(*sizes))
        return Tensor(tuple((c.compose(*sizes), deltas) for c, deltas in self.terms), scale)

    def summed(self, indices: str, size: fmpz_mpoly) -> Tensor:
        """Sum over some indices. One that no delta ties to the others gives a factor `size`."""
        free = [index for index in "ijklpqrs" if index not in indices]
        terms = []
        for coefficient, deltas in self.terms:
            blocks = _partition(deltas, "".join(free) + indices)
            tied = blocks[: len(free)]
            firsts = [free[tied.index(block)] for block in tied]
            ties = " ".join(a + b for a, b in zip(firsts, free, strict=True) if a != b)
            terms.append((coefficient * size ** (block_count(blocks) - block_count(tied)), ties))
        return Tensor(tuple(terms), self.scale)

    def collect(self, indices: str) -> tuple[dict[Partition, fmpz_mpoly], Scale]:
        """The coefficient of each partition of `indices`, with their common factor in the scale."""
        sums: dict[Partition, fmpz_mpoly] = defaultdict(lambda: 0 * self.scale.numerator)
        for coefficient, deltas in self.terms:
            sums[_partition(deltas, indices)] += coefficient
        common = reduce(fmpz_mpoly.gcd, sums.values(), 0 * self.scale.numerator)
        numerator, denominator = self.scale.numerator * common**2, self.scale.denominator
        shared = numerator.gcd(denominator)
        coefficients = {key: value // common for key, value in sums.items() if value != 0}
        return coefficients, Scale(numerator // shared, denominator // shared)


def _partition(deltas: str, indices: str) -> Partition:
    ties = (pattern(d[0] if i in d else i for i in indices) for d in deltas.split())
    return reduce(join, ties, pattern(indices))


def delta(deltas: str = "") -> Tensor:
    return Tensor(((_ONE, deltas),))


def _DF(pair: str, size: fmpz_mpoly = D) -> Tensor:
    """D times F, which has no denominator."""
    return delta(pair) * size - delta()


def paired(first: Tensor, second: Tensor, rank: int) -> Tensor:
    """sum first_ij,pr F_pq F_rs second_kl,qs, for tensors with the first `rank` of p and r."""
    product = first * second.primed()
    for pair, size in [("pq", Dp), ("rs", Dr)][:rank]:
        product = (product * _DF(pair, size)).summed(pair, size) * over(size)
    return product


E1 = delta() * over_root(Di * Dj)
E2 = _DF("ij") * over(D) * over_root(D - 1)
T1 = delta("jp") * over_root(Di)
T2 = delta("ip") * over_root(Dj)
T3 = _DF("ip") * _DF("jp") * over_root(D**3 * (D - 2))
P3 = (_DF("ik") * _DF("jl") - _DF("il") * _DF("jk")) * over(2 * D**2)
P2 = (
    (_DF("ik") * _DF("jl") + _DF("il") * _DF("jk")) * (D**2 * (D - 1) * (D - 2))
    - _DF("ij") * _DF("kl") * (2 * D**2 * (D - 2))
    - (_DF("ip") * _DF("jp") * _DF("pq") * _DF("kq") * _DF("lq")).summed("pq", D) * (2 * (D - 1))
) * over(2 * D**4 * (D - 1) * (D - 2))
E_VECTOR, T_VECTOR = delta("ij") * over_root(D), delta("ip jp")

# What is left of VH in symmetric matrices, T1 + T2, and of V0 and VH in those with no diagonal:
# E1 - E2 / sqrt(D-1) and T1 + T2 - 2 T3 / sqrt(D-2).
T_SYMMETRIC = (delta("ip") + delta("jp")) * over_root(D)
E_HOLLOW = (delta() - delta("ij")) * over(D - 1)
T_HOLLOW = ((delta("ip") + delta("jp")) * (D * (D - 2)) - _DF("ip") * _DF("jp") * 2) * over_root(
    D**3 * (D - 2) ** 2
)
