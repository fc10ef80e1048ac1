"""Other descriptions of a model: its action, the couplings in that, and the variables of a basis.

The action is S = x^T Lambda x / 2 - J^T x, where Lambda inverts the covariance and J = Lambda mu.
Both are invariant, so they have the blocks and the tensors of the covariance and the mean.
"""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from graphinv.errors import InputError
from graphinv.graphs import Observable, Polynomial, Quantity
from wick.engine.deltas import Coupling, coupling_of, graph_of
from wick.model.bases import basis_named
from wick.model.blocks import (
    EPSILON,
    ROUNDING,
    Blocks,
    require_distribution,
    support,
    whitening,
    without_rounding,
)
from wick.model.families import GENERAL, Family, blocks_of, rows_of
from wick.model.layout import Layout
from wick.model.parameters import (
    evaluated,
    finite,
    in_order,
    inner,
    parameters,
    projection,
    squared_lengths,
)

_AGREEMENT = 1e-6
"""Numbers that a family ties together may differ by this share, as printed ones do."""


def coupling_names(layout: Layout) -> list[str]:
    """J1 for mu1, LambdaH_12 for XH_12, and so on."""
    listed = parameters(GENERAL, layout.spaces)
    return ["J" + p.name[2:] if p.degree == 1 else "Lambda" + p.name[1:] for p in listed]


def couplings_of(blocks: Blocks) -> Blocks:
    """J and Lambda. A singular block is inverted on its range."""
    factors = {name: whitening(c) @ support(c) for name, c in blocks.covariances.items()}
    inverses = {name: factor.T @ factor for name, factor in factors.items()}
    return Blocks(inverses["X0"] @ blocks.mean, inverses)


def action_of(blocks: Blocks, family: Family, layout: Layout) -> Polynomial:
    """S, from the family's own tensors, so that it has no terms that only cancel."""
    tensors, scales = evaluated(family, layout)
    weights = scales * (projection(family, GENERAL, layout) @ couplings_of(blocks).vector())
    terms: dict[Observable, Fraction] = defaultdict(Fraction)
    for tensor, weight in zip(tensors, weights.tolist(), strict=True):
        for key, count in tensor.items():
            terms[graph_of(key)] += count * Fraction(weight / 2 if len(key[0]) == 2 else -weight)
    return Polynomial({graph: float(c) for graph, c in terms.items() if c})


def values_of_action(action: Quantity, family: Family, layout: Layout) -> np.ndarray:
    """The family's parameters for the density exp(-action)."""
    if action.free or action.degree > 2:
        raise InputError(
            "the action of a Gaussian model has closed observables of degree 2 at most; give "
            "other terms to GaussianModel.series as an interaction"
        )
    layout.spaces.check([action])
    couplings = {}
    for graph, coefficient in action.terms.items():
        if graph.degree:
            number = Fraction(finite(coefficient, f"the coefficient of {graph}"))
            couplings[coupling_of(graph)] = number * (2 if graph.degree == 2 else -1)
    return values_of_couplings(*_projected(couplings, GENERAL, layout), family, layout)


def values_of_couplings(
    couplings: np.ndarray, errors: np.ndarray, family: Family, layout: Layout
) -> np.ndarray:
    """The family's parameters for these J and Lambda, on the arrays that the family admits."""
    spaces, covariances = layout.spaces, {}
    # A model whose own blocks are identities varies in every direction that its family allows.
    identities = {name: np.eye(len(b.rows)) for name, b in blocks_of(family, spaces).items()}
    no_mean = np.zeros(len(rows_of(family.means, spaces)))
    widest = projection(GENERAL, family, layout) @ Blocks(no_mean, identities).vector()
    given, floors, admitted = (Blocks.from_vector(v, spaces) for v in (couplings, errors, widest))
    for name, block in given.covariances.items():
        within, directions = np.linalg.eigh(support(admitted.covariances[name]))
        basis = directions[:, within > 0.5]
        margin = np.diag(floors.variances()[name] + ROUNDING * given.variances()[name])
        if not _positive(basis.T @ (block - margin) @ basis):
            raise InputError(
                f"this action cannot be normalised: its couplings in the block {name} are not "
                "positive definite, so exp(-S) does not fall in every direction"
            )
        covariances[name] = basis @ np.linalg.solve(basis.T @ block @ basis, basis.T)
    return _in_family(Blocks(covariances["X0"] @ given.mean, covariances).vector(), family, layout)


def values_of_variables(
    variables: Mapping[str, float], basis: str, family: Family, layout: Layout
) -> np.ndarray:
    """The family's parameters, for the variables of the basis "delta" or "moments"."""
    chosen, spaces = basis_named(basis, family, layout.spaces), layout.spaces
    numbers = in_order(variables, [v.name for v in chosen.variables], f"the {basis} basis")
    given = {key: Fraction(numbers[place]) for key, place in chosen.numbers.items()}
    values, errors = _projected(given, family, layout, summed=basis == "moments")
    if basis == "moments":
        general = Blocks.from_vector(projection(GENERAL, family, layout) @ values, spaces)
        blocks = {name: 0 * block for name, block in general.covariances.items()}
        square = Blocks(0 * general.mean, blocks | {"X0": np.outer(general.mean, general.mean)})
        values -= projection(family, GENERAL, layout) @ square.vector()
    else:  # The correlation family has more of these variables than it has parameters.
        _in_family(_projected(given, GENERAL, layout)[0], family, layout)
    found = Blocks.from_vector(values, spaces, family)
    floors = Blocks.from_vector(errors, spaces, family).variances()
    require_distribution(found, floors)
    return without_rounding(found, floors).vector()


def _positive(matrix: np.ndarray) -> bool:
    """By Cholesky's method, to which the scales of the rows do not matter."""
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def _in_family(vector: np.ndarray, family: Family, layout: Layout) -> np.ndarray:
    """The family's parameters for a general model that must belong to it."""
    values = projection(family, GENERAL, layout) @ vector
    powers = np.array([parameter.degree for parameter in parameters(GENERAL, layout.spaces)])
    scale = np.where(powers == 1, max(abs(vector) ** (1 / powers)), max(abs(vector[powers == 2])))
    if (abs(vector - projection(GENERAL, family, layout) @ values) > _AGREEMENT * scale).any():
        raise InputError(f"these numbers give no model of the {family.name} family; try general")
    return values


def _projected(
    given: Mapping[Coupling, Fraction], family: Family, layout: Layout, summed: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The parameters nearest to a sum of deltas, and what rounding in that could do to each.

    If `summed`, what is given is the tensor's sum against each product of deltas.
    """
    tensors, scales = evaluated(family, layout)
    values, errors = np.zeros((2, len(tensors)))
    for place in np.flatnonzero(scales):
        tensor, length = tensors[place], squared_lengths(family, layout)[place]
        if not summed:
            tensor = {key: inner({key: 1}, tensor, layout.spaces, layout.sizes) for key in given}
        terms = [number * tensor.get(key, 0) for key, number in given.items()]
        values[place] = sum(terms) / length / scales[place]
        errors[place] = 16 * EPSILON * sum(map(abs, terms)) / length / scales[place]
    return values, errors
