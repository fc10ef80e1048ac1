"""A recursion that was built once, run on polynomials, exact integers or arrays of floats."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from graphinv._support.progress import track
from wick.engine.deltas import Coupling


class Step(NamedTuple):
    """``values[targets] += coupling * sum(count * sizes of freed vertices * values[sources])``.

    The sum for ``targets[t]`` runs from ``starts[t]`` to ``starts[t + 1]``. Each term's count, and
    the spaces of its freed vertices, are ``factors[kinds]``. The coupling None is 1.
    """

    coupling: Coupling | None
    targets: np.ndarray
    starts: np.ndarray
    sources: np.ndarray
    kinds: np.ndarray
    factors: list[tuple[int, tuple[str, ...]]]


@dataclass(frozen=True, eq=False)
class Recursion:
    """A linear computation on `size` values, of which the `inputs` start at 1 and the rest at 0."""

    size: int
    inputs: np.ndarray
    steps: list[Step]
    outputs: np.ndarray

    def run(self, couplings: Mapping[Coupling, object], sizes: Mapping[str, Any]) -> np.ndarray:
        """The outputs in the ring of the couplings, of which a missing one is 0.

        Couplings that are arrays (models,) of floats give (outputs, models). Others give objects.
        """
        shape = max(map(_shape, couplings.values()), default=())
        values = np.zeros((self.size, *shape), float if shape else object)
        values[self.inputs] = 1
        weights = dict([(None, np.ones(shape) if shape else 1), *couplings.items()])
        steps = [step for step in self.steps if step.coupling in weights]
        add, listed = _add_floats if shape else _add_objects, None
        with track("Summing contractions", sum(len(step.sources) for step in steps)) as advance:
            for step in steps:
                if step.factors is not listed:  # The steps of a layer share their factors.
                    listed = step.factors
                    products = (n * prod(sizes[s] for s in freed) for n, freed in listed)
                    factors = np.fromiter(products, values.dtype)
                add(values, weights[step.coupling], step, factors)
                advance(len(step.sources))
        return values[self.outputs]


def _shape(coupling: object) -> tuple[int, ...]:
    return coupling.shape if isinstance(coupling, np.ndarray) else ()


def _add_objects(values: np.ndarray, weight: object, step: Step, factors: np.ndarray) -> None:
    box = np.empty(1, object)  # Keeps NumPy from looking inside a polynomial, or narrowing an int.
    box[0] = weight
    terms = values[step.sources]
    np.multiply(terms, factors[step.kinds], out=terms, where=(factors != 1)[step.kinds])
    values[step.targets] += np.add.reduceat(terms, step.starts[:-1]) * box


def _add_floats(values: np.ndarray, weight: object, step: Step, factors: np.ndarray) -> None:
    from wick.engine.floats import add_step

    add_step(values, weight, step.targets, step.starts, step.sources, step.kinds, factors)
