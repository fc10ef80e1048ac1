"""A recursion that was built once, run on polynomials, exact integers or arrays of floats."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from graphinv._support.progress import track
from wick.engine.deltas import Coupling


class Step(NamedTuple):
    """``values[targets] += coupling * sizes of the freed spaces * sum(counts * values[sources])``.

    The sum for ``targets[t]`` runs from ``starts[t]`` to ``starts[t + 1]``. The coupling None is 1.
    """

    coupling: Coupling | None
    freed: tuple[str, ...]
    targets: np.ndarray
    starts: np.ndarray
    sources: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Recursion:
    """A linear computation on `size` values, of which the `inputs` start at 1 and the rest at 0.

    `degrees` has, for each of the `outputs`, the number of edges that were contracted.
    """

    size: int
    inputs: np.ndarray
    steps: list[Step]
    outputs: np.ndarray
    degrees: np.ndarray

    def run(self, couplings: Mapping[Coupling, Any], sizes: Mapping[str, Any]) -> np.ndarray:
        """The outputs in the ring of the couplings, of which a missing one is 0.

        Couplings that are arrays (models,) of floats give (outputs, models). Others give objects.
        """
        shape = max((c.shape for c in couplings.values() if isinstance(c, np.ndarray)), default=())
        if shape:
            from wick.engine import floats

            add_step: Callable[..., None] = partial(floats.add_step, moduli=None)
        else:
            add_step = _add_objects
        values = np.zeros((self.size, *shape), float if shape else object)
        values[self.inputs] = 1
        weights = dict([(None, np.ones(shape) if shape else 1), *couplings.items()])
        steps = [step for step in self.steps if step.coupling in weights]
        with track("Summing contractions", sum(len(step.sources) for step in steps)) as advance:
            for step in steps:
                weight = weights[step.coupling] * prod(sizes[space] for space in step.freed)
                add_step(values, weight, step.targets, step.starts, step.sources, step.counts)
                advance(len(step.sources))
        return values[self.outputs]

    def negated(self) -> "Recursion":
        """With the sign of every coupling reversed."""
        steps = [s._replace(counts=-s.counts) if s.coupling else s for s in self.steps]
        return replace(self, steps=steps)


def _add_objects(values: np.ndarray, weight: object, *step: np.ndarray) -> None:
    targets, starts, sources, counts = step
    box = np.empty(1, object)  # Keeps NumPy from looking inside a polynomial, or narrowing an int.
    box[0] = weight
    terms = values[sources]
    np.multiply(terms, counts, out=terms, where=counts != 1)
    values[targets] += np.add.reduceat(terms, starts[:-1]) * box
