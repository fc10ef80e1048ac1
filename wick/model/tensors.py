"""The invariant tensors of the model, as sums of Kronecker deltas with coefficients in D.

With F_ij = delta_ij - 1/D, the matrices split into the irreducible representations of S_D by

    E1_ij = 1/D                    E2_ij = F_ij / sqrt(D-1)
    T1_ij,p = delta_jp / sqrt(D)   T2_ij,p = delta_ip / sqrt(D)   T3_ij,p = sqrt(D/(D-2)) F_ip F_jp
    P3_ij,kl = (F_ik F_jl - F_il F_jk) / 2
    P2_ij,kl = (F_ik F_jl + F_il F_jk) / 2 - E2_ij E2_kl - sum_pq T3_ij,p F_pq T3_kl,q
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from math import sqrt

from flint import fmpz_poly

from graphinv.graphs.partitions import Partition, block_count, join, pattern

D = fmpz_poly([0, 1])
ONE = fmpz_poly([1])


@dataclass(frozen=True)
class Scale:
    """sqrt(numerator / denominator) of polynomials in D, for all that is not polynomial."""

    numerator: fmpz_poly = field(default_factory=lambda: ONE)
    denominator: fmpz_poly = field(default_factory=lambda: ONE)

    def __mul__(self, other: Scale) -> Scale:
        return Scale(self.numerator * other.numerator, self.denominator * other.denominator)

    def __call__(self, dimension: int) -> float:
        """The value, or 0 in a dimension too small for the tensor to exist."""
        denominator = int(self.denominator(dimension))
        return sqrt(Fraction(int(self.numerator(dimension)), denominator)) if denominator else 0.0


def over(denominator: fmpz_poly) -> Scale:
    return Scale(ONE, denominator**2)


def over_root(denominator: fmpz_poly) -> Scale:
    return Scale(ONE, denominator)


@dataclass(frozen=True)
class Tensor:
    """scale * sum of coefficient * deltas, where "ik jl" stands for delta_ik delta_jl."""

    terms: tuple[tuple[fmpz_poly, str], ...]
    scale: Scale = Scale()

    def __add__(self, other: Tensor) -> Tensor:
        assert self.scale == other.scale
        return Tensor(self.terms + other.terms, self.scale)

    def __sub__(self, other: Tensor) -> Tensor:
        return self + other * -1

    def __mul__(self, other: Tensor | Scale | fmpz_poly | int) -> Tensor:
        if isinstance(other, Scale):
            return Tensor(self.terms, self.scale * other)
        if not isinstance(other, Tensor):
            other = Tensor(((ONE * other, ""),))
        terms = tuple((a * b, f"{x} {y}") for a, x in self.terms for b, y in other.terms)
        return Tensor(terms, self.scale * other.scale)

    def primed(self) -> Tensor:
        """The same tensor on the indices kl,q in place of ij,p."""
        renaming = str.maketrans("ijp", "klq")
        return Tensor(
            tuple((c, deltas.translate(renaming)) for c, deltas in self.terms), self.scale
        )

    def summed(self, indices: str) -> Tensor:
        """Sum over some indices. One that no delta ties to the others gives a factor D."""
        free = [index for index in "ijkl" if index not in indices]
        terms = []
        for coefficient, deltas in self.terms:
            blocks = _partition(deltas, "".join(free) + indices)
            tied = blocks[: len(free)]
            ties = " ".join(free[tied.index(b)] + i for i, b in zip(free, tied, strict=True))
            terms.append((coefficient * D ** (block_count(blocks) - block_count(tied)), ties))
        return Tensor(tuple(terms), self.scale)

    def collect(self, indices: str) -> tuple[dict[Partition, fmpz_poly], Scale]:
        """The coefficient of each partition of `indices`, with their common factor in the scale."""
        sums: dict[Partition, fmpz_poly] = defaultdict(fmpz_poly)
        for coefficient, deltas in self.terms:
            sums[_partition(deltas, indices)] += coefficient
        common = reduce(fmpz_poly.gcd, sums.values(), fmpz_poly())
        scale = self.scale * Scale(common**2)
        shared = scale.numerator.gcd(scale.denominator)
        coefficients = {key: value // common for key, value in sums.items() if value != 0}
        return coefficients, Scale(scale.numerator // shared, scale.denominator // shared)


def _partition(deltas: str, indices: str) -> Partition:
    ties = (pattern(d[0] if i in d else i for i in indices) for d in deltas.split())
    return reduce(join, ties, pattern(indices))


def delta(deltas: str = "") -> Tensor:
    return Tensor(((ONE, deltas),))


def _DF(pair: str) -> Tensor:
    """D times F, which has no denominator."""
    return delta(pair) * D - delta()


def in_VH(first: Tensor, second: Tensor) -> Tensor:
    """H_ij,kl = sum_pq first_ij,p F_pq second_kl,q."""
    return (first * _DF("pq") * second.primed()).summed("pq") * over(D)


def in_V0(first: Tensor, second: Tensor) -> Tensor:
    return first * second.primed()


E1 = delta() * over(D)
E2 = _DF("ij") * over(D) * over_root(D - 1)
T1 = delta("jp") * over_root(D)
T2 = delta("ip") * over_root(D)
T3 = _DF("ip") * _DF("jp") * over_root(D**3 * (D - 2))
P3 = (_DF("ik") * _DF("jl") - _DF("il") * _DF("jk")) * over(2 * D**2)
P2 = (
    (_DF("ik") * _DF("jl") + _DF("il") * _DF("jk")) * (D**2 * (D - 1) * (D - 2))
    - _DF("ij") * _DF("kl") * (2 * D**2 * (D - 2))
    - (_DF("ip") * _DF("jp") * _DF("pq") * _DF("kq") * _DF("lq")).summed("pq") * (2 * (D - 1))
) * over(2 * D**4 * (D - 1) * (D - 2))

# What is left of V0 and VH in symmetric matrices with no diagonal:
# E1 - E2 / sqrt(D-1) and T1 + T2 - 2 T3 / sqrt(D-2).
E_HOLLOW = (delta() - delta("ij")) * over(D - 1)
T_HOLLOW = ((delta("ip") + delta("jp")) * (D * (D - 2)) - _DF("ip") * _DF("jp") * 2) * over_root(
    D**3 * (D - 2) ** 2
)
