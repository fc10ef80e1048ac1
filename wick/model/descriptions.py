"""A model's descriptions: its parameters by name, its action and couplings, a basis's variables.

The action is S = x^T Lambda x / 2 - J^T x, where Lambda inverts the covariance and J = Lambda mu.
Both are invariant, so they have the blocks and the tensors of the covariance and the mean.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import isfinite
from typing import Any

import numpy as np

from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.graphs import Observable, Polynomial, Quantity
from wick.engine.deltas import graph_of
from wick.model.bases import basis_named
from wick.model.blocks import (
    EPSILON,
    ROUNDING,
    Blocks,
    Spectrum,
    is_positive,
    require_distribution,
    without_rounding,
)
from wick.model.couplings import rational, rounded
from wick.model.families import GENERAL
from wick.model.layout import Layout
from wick.model.parametrisation import Parametrisation, parametrisation

_AGREEMENT = 1e-6
"""Numbers that a family ties together may differ by this share, as printed ones do."""


def in_order(
    given: Mapping[str, Any], names: Sequence[str], owner: str, present: np.ndarray | bool = True
) -> np.ndarray:
    """The numbers that a user gave by name. Those that are not `present` are 0, given or not."""
    needed = dict(zip(names, np.broadcast_to(present, len(names)), strict=True))
    if unknown := [name for name in given if name not in needed]:
        raise InputError(
            f"{owner} has no parameter {listing(unknown)}; it has {listing(names, 13)}"
        )
    if missing := [name for name in names if needed[name] and name not in given]:
        raise InputError(f"{owner} also needs {listing(missing, 13)}")
    return np.where(present, [_finite(given.get(name, 0), name) for name in names], 0.0)


def _finite(value: Any, name: str) -> float:
    """Any real number, SymPy's too, as a float."""
    with suppress(TypeError, OverflowError):
        if isfinite(value):
            return float(value)
    raise InputError(f"{name} must be a finite number, not {value!r:.60}")


def coupling_names(layout: Layout) -> list[str]:
    """J1 for mu1, LambdaH_12 for XH_12, and so on."""
    names = parametrisation(GENERAL, layout).names
    return ["J" + name[2:] if name.startswith("mu") else "Lambda" + name[1:] for name in names]


def couplings_of(blocks: Blocks) -> np.ndarray:
    """J and Lambda. A singular block is inverted on its range."""
    inverses = {name: Spectrum(block).inverse() for name, block in blocks.covariances.items()}
    return Blocks(inverses["X0"] @ blocks.mean, inverses).vector()


def action_of(blocks: Blocks, own: Parametrisation) -> Polynomial:
    """S, from the family's own tensors, so that it has no terms that only cancel."""
    factors = np.where(own.degrees == 2, 0.5, -1) * own.scales
    weights = factors * (own.from_general @ couplings_of(blocks))
    coefficients = rounded(np.array(list(map(rational, weights))) @ own.terms)
    return Polynomial(dict(zip(own.layout.low, coefficients.tolist(), strict=True)))


def values_of_action(action: Quantity, own: Parametrisation) -> np.ndarray:
    """The family's parameters for the density exp(-action)."""
    if action.free or action.degree > 2:
        raise InputError(
            "the action of a Gaussian model has closed observables of degree 2 at most; give "
            "other terms to GaussianModel.series as an interaction"
        )
    own.layout.spaces.check([action])
    general = parametrisation(GENERAL, own.layout)
    terms = (
        (graph, _finite(c, f"the coefficient of {graph}"))
        for graph, c in action.terms.items()
        if graph.degree
    )
    couplings, errors = _applied(general.from_deltas, terms, own.layout)
    return _inverted(np.where(general.degrees == 2, 2, -1) * couplings, own, 2 * errors)


def values_of_couplings(given: Mapping[str, float], own: Parametrisation) -> np.ndarray:
    present = parametrisation(GENERAL, own.layout).present
    couplings = in_order(given, coupling_names(own.layout), "the action", present)
    return _inverted(couplings, own, 0 * couplings)


def _inverted(couplings: np.ndarray, own: Parametrisation, errors: np.ndarray) -> np.ndarray:
    """The family's parameters for these J and Lambda, on the arrays that the family admits."""
    spaces, covariances = own.layout.spaces, {}
    given, margins = Blocks.from_vector(couplings, spaces), Blocks.from_vector(errors, spaces)
    # The model nearest to white noise varies in every direction that its family allows.
    white = Blocks(0 * given.mean, {name: np.eye(len(b)) for name, b in given.covariances.items()})
    for name, admitted in own.blocks(own.fitted(white)).covariances.items():
        within, directions = np.linalg.eigh(admitted)
        basis, block = directions[:, within > 0.5], given.covariances[name]
        margin = np.diag(margins.variances()[name] + ROUNDING * given.variances()[name])
        if not is_positive(basis.T @ (block - margin) @ basis):
            raise InputError(
                f"this action cannot be normalised: its couplings in the block {name} are not "
                "positive definite, so exp(-S) does not fall in every direction"
            )
        covariances[name] = basis @ np.linalg.solve(basis.T @ block @ basis, basis.T)
    return _in_family(Blocks(covariances["X0"] @ given.mean, covariances).vector(), own)


def values_of_variables(
    variables: Mapping[str, float], basis: str, own: Parametrisation
) -> np.ndarray:
    """The family's parameters, for the variables of the basis "delta" or "moments"."""
    layout, general = own.layout, parametrisation(GENERAL, own.layout)
    chosen = basis_named(basis, own.family, layout.spaces)
    numbers = in_order(variables, [v.name for v in chosen.variables], f"the {basis} basis")
    terms = [(graph_of(key), numbers[place]) for key, place in chosen.numbers.items()]
    if basis == "moments":
        values, errors = _applied(own.estimators, dict(terms).items(), layout)
        values -= own.squared(own.blocks(values).mean)
    else:
        values, errors = _applied(own.from_deltas, terms, layout)
        # The correlation family has more of these variables than it has parameters.
        _in_family(_applied(general.from_deltas, terms, layout)[0], own)
    found, floors = (Blocks.from_vector(v, layout.spaces, own.family) for v in (values, errors))
    require_distribution(found, floors)
    return without_rounding(found, floors).vector()


def _applied(
    matrix: np.ndarray, terms: Iterable[tuple[Observable, float]], layout: Layout
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix times the sum of each low graph's terms, and what their rounding could add."""
    low = layout.low
    numbers = np.zeros(len(low))
    for graph, number in terms:
        numbers[low.index(graph)] += number
    return matrix @ numbers, 16 * EPSILON * abs(matrix) @ abs(numbers)


def _in_family(vector: np.ndarray, own: Parametrisation) -> np.ndarray:
    """The family's parameters for a general model that must belong to it."""
    values, powers = own.from_general @ vector, parametrisation(GENERAL, own.layout).degrees
    scale = np.where(powers == 1, max(abs(vector) ** (1 / powers)), max(abs(vector[powers == 2])))
    if (abs(vector - own.general(values)) > _AGREEMENT * scale).any():
        name = own.family.name
        raise InputError(f"these numbers give no model of the {name} family; try general")
    return values
