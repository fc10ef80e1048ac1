"""Exact entries: Python's integers and fractions, and SymPy's numbers and expressions."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

import numpy as np

from graphinv.contraction.array_api.operations import Library, Routine
from graphinv.contraction.planning.steps import Sizes
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import Observable, array_name

_OBJECTS = Library(np, object)


def evaluate_exactly(
    routine: Routine,
    sizes: Sizes,
    observables: Sequence[Observable],
    stacks: Stacks,
    arrays: Sequence[np.ndarray],
) -> np.ndarray:
    """The (n, k, length) bundle of values, as objects of the entries' kind."""
    arrays = [np.asarray(array).astype(object) for array in arrays]
    kinds = {kind for array in arrays for kind in map(type, array.flat)}
    sympy = sys.modules.get("sympy")
    expressions = (sympy.Expr,) if sympy else ()
    if not all(issubclass(kind, Rational) for kind in kinds):
        return _OBJECTS.run(routine, sizes, *[_checked(a, stacks, expressions) for a in arrays])
    # Integers multiply tens of times faster than fractions, which take a gcd at every step.
    numerators, denominators = zip(*map(_over_one_denominator, arrays), strict=True)
    values = _OBJECTS.run(routine, sizes, *numerators)
    quotient: Callable[[int, int], Any] = Fraction
    if sympy and any(issubclass(kind, expressions) for kind in kinds):
        quotient = sympy.Rational
    elif not any(issubclass(kind, Fraction) for kind in kinds) and np.equal(denominators, 1).all():
        return values
    factors = [Counter(array_name(colour) for *_, colour in o.edges) for o in observables]
    degrees = np.array([[each[name] for each in factors] for name in stacks.names], dtype=object)
    scales = np.prod(np.array(denominators)[:, :, None] ** degrees[:, None, :], axis=0)
    return np.frompyfunc(quotient, 2, 1)(values, scales[..., None])


def _over_one_denominator(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integer matrices, and what each must be divided by."""
    above = np.frompyfunc(lambda entry: int(entry.numerator), 1, 1)(stack)
    below = np.frompyfunc(lambda entry: int(entry.denominator), 1, 1)(stack)
    common = np.array([math.lcm(*matrix.flat) for matrix in below], dtype=object)
    return above * (common // below.T).T, common


def _checked(stack: np.ndarray, stacks: Stacks, expressions: tuple[type, ...]) -> np.ndarray:
    """Refuse what only looks like a number, and free NumPy's scalars of their fixed width."""
    for (index, *place), entry in np.ndenumerate(stack):
        if isinstance(entry, np.generic):
            stack[index, *place] = entry = entry.item()
        if not _is_usable(entry, expressions):
            raise InputError(
                f"{stacks.describe(index)} has {entry!r:.40} at {place}; "
                "expected finite real numbers or SymPy expressions"
            )
    return stack


def _is_usable(entry: Any, expressions: tuple[Any, ...]) -> bool:
    if isinstance(entry, expressions):
        return not entry.is_Number or bool(entry.is_finite)
    return isinstance(entry, Real) and entry == entry and abs(entry) != math.inf
