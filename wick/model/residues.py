"""Exact couplings as residues modulo many primes, on which compiled loops do the sums.

A residue is a float within 2^20 of 0, so products of two, and sums of 8192 of those, are exact.
The primes are on the last axis, where floats have their models.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import islice
from math import lcm, prod
from typing import Self

import numpy as np
from flint import fmpq, fmpz

from graphinv._support.progress import track
from wick.engine.deltas import Coupling
from wick.engine.floats import add_step
from wick.engine.recursion import Recursion
from wick.model.couplings import Couplings, rounded

_PRIME_BITS = 20
_MAX_VALUES = 1 << 24


@dataclass(frozen=True, kw_only=True)
class Residues(Couplings):
    """Of one model. Whatever is computed from them must be a whole number over `denominator`."""

    primes: np.ndarray
    moduli: np.ndarray
    denominator: int

    @classmethod
    def of(cls, exact: Couplings, edges: int, factors: list[np.ndarray]) -> Self:
        """With enough primes for Wick sums on so many edges, times a fraction from each factor.

        Such a sum has at most edges^edges contractions, and each has at most D^(2 edges) terms.
        """
        unit = 1 << (exact.bits or 0)
        values = {key: fmpq(int(c), unit ** len(key[0])) for key, c in exact.values.items()}
        entry = sum(map(abs, values.values()), fmpq(1))  # Above any entry's mean or deviation.
        bound = (edges * max(exact.sizes.values()) ** 2 * entry) ** edges
        denominator = unit**edges
        for fractions in factors:
            nonzero = fractions[fractions != 0]
            bound *= 1 + abs(nonzero).sum()
            denominator *= lcm(*(int(fraction.denominator) for fraction in nonzero))
        count = (int(bound.ceil()) * denominator).bit_length() // _PRIME_BITS + 1
        primes = np.array([*islice((p for p in _primes() if denominator % p), count)], float)
        moduli = np.array([primes, 1 / primes])
        empty = cls({}, exact.sizes, moduli=moduli, primes=primes, denominator=denominator)
        residues = empty.numbers(np.array([*values.values()], object))
        return replace(empty, values=dict(zip(values, residues, strict=True)))

    def numbers(self, fractions: np.ndarray) -> np.ndarray:
        residues = cache(self._residues)
        found = [residues(int(f.numerator), int(f.denominator)) for f in fractions.flat]
        return np.reshape(found, (*fractions.shape, len(self.primes)))

    def reduced(self, values: np.ndarray) -> np.ndarray:
        multiples = values / self.primes
        np.rint(multiples, out=multiples)
        multiples *= self.primes
        return np.subtract(values, multiples, out=multiples)

    def run(self, recursion: Recursion) -> np.ndarray:
        """The outputs, as (outputs, primes). A large recursion takes a few primes at a time."""
        couplings = dict([(None, 1), *self.values.items()])
        steps = [step for step in recursion.steps if step.coupling in couplings]

        @cache
        def weight(coupling: Coupling | None, freed: tuple[str, ...]) -> np.ndarray:
            size = prod(self.sizes[space] for space in freed)
            return self.reduced(couplings[coupling] * self._residues(size))

        width = max(_MAX_VALUES // recursion.size, 4)
        parts = [slice(start, start + width) for start in range(0, len(self.primes), width)]
        outputs = np.empty((len(recursion.outputs), len(self.primes)))
        terms = len(parts) * sum(len(step.sources) for step in steps)
        with track("Summing contractions", terms) as advance:
            for part in parts:
                moduli = self.moduli[:, part].copy()
                values = np.zeros((recursion.size, moduli.shape[1]))
                values[recursion.inputs] = 1
                for step in steps:
                    sums = step.targets, step.starts, step.sources, step.counts
                    add_step(values, weight(step.coupling, step.freed)[part], *sums, moduli)
                    advance(len(step.sources))
                outputs[:, part] = values[recursion.outputs]
        return outputs

    def floats(self, residues: np.ndarray) -> np.ndarray:
        """The nearest floats to the numbers (numbers, primes), by the Chinese remainder theorem."""
        modulus, limbs = _chinese_basis(tuple(self.primes.astype(int).tolist()))
        tops = self.reduced(residues * self._residues(self.denominator))
        # Long integers are slow, and many of the numbers are equal.
        _, firsts, places = np.unique(
            tops.view(f"V{tops[0].nbytes}")[:, 0], return_index=True, return_inverse=True
        )
        sums = (tops[firsts] % self.primes @ limbs).astype("<u8")
        # The sums are 16 bits apart, so every fourth is a word of one long integer.
        whole = sum(_integers(sums[:, k::4]) << 16 * k for k in range(4))
        signed = (whole + modulus // 2) % modulus - modulus // 2
        return rounded(signed, self.denominator)[places]

    def _residues(self, top: int, bottom: int = 1) -> np.ndarray:
        found = [top * pow(bottom, -1, p) % p for p in self.primes.astype(int).tolist()]
        return self.reduced(np.array(found, float))


def _integers(words: np.ndarray) -> np.ndarray:
    """The integer that each row spells, lowest word first."""
    rows = np.ascontiguousarray(words).view(f"V{words[0].nbytes}")[:, 0].tolist()
    return np.array([int.from_bytes(row, "little") for row in rows], object)


def _primes() -> Iterator[int]:
    return (p for p in range((2 << _PRIME_BITS) - 1, 1 << _PRIME_BITS, -2) if fmpz(p).is_prime())


@lru_cache(maxsize=16)
def _chinese_basis(primes: tuple[int, ...]) -> tuple[int, np.ndarray]:
    """Their product, and for each the number that is 1 modulo it and 0 modulo the others.

    Those are in limbs of 16 bits, so that a product of matrices sums them exactly.
    """
    modulus = prod(primes)
    count = modulus.bit_length() // 16 + 1
    units = (modulus // p * pow(modulus // p, -1, p) for p in primes)
    limbs = [np.frombuffer(unit.to_bytes(2 * count, "little"), "<u2") for unit in units]
    return modulus, np.array(limbs, float)
