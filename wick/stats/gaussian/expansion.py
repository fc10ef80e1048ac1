"""observed - predicted and its standard deviation, allowing for what was fitted.

Both come from the expansion about the model's mean. The fit matches some combinations of the linear
and quadratic graphs exactly, so those are dropped and never subtracted.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from wick.model.couplings import Couplings
from wick.model.families import GENERAL
from wick.model.normal_ordering import NormalOrdering
from wick.model.parametrisation import parametrisation
from wick.model.residues import Residues
from wick.stats.gaussian.hypothesis import Hypothesis


class Expansion(NamedTuple):
    """What a model says of some observables. For several models, the last axis is theirs.

    Attributes:
        predicted: <O>.
        shifts: The entries of the expansion of O in graphs of the centred matrices.
        graph_means: The expectations of those graphs.
        low: The entries of the expansion in Wick-ordered graphs, or 0 beyond the quadratic ones.
        after_fit, spreads: The standard deviation of O less its regression on the moments that the
            family fits, and of O itself. They are NaN if the expansion is not Wick-ordered.
    """

    predicted: np.ndarray
    shifts: np.ndarray
    graph_means: np.ndarray
    low: np.ndarray
    after_fit: np.ndarray
    spreads: np.ndarray

    def deviations(self, model: Hypothesis, n: float = 0) -> np.ndarray:
        """sqrt(n) times the standard error of observed - predicted, for n matrices."""
        if model.fitted:
            return self.after_fit
        of_fit = (self.spreads**2 - self.after_fit**2).clip(0)
        return np.sqrt(self.spreads**2 + of_fit * n / (model.earlier or np.inf))

    def shares(self, ordering: NormalOrdering, model: Hypothesis) -> csr_array:
        """W, where a matrix's share of observed - predicted is W (its graphs - `graph_means`)."""
        residual = parametrisation(model.family, model.layout).residual.astype(float)
        left = csr_array(residual if model.fitted else np.eye(ordering.low))
        left.resize((ordering.width - 1, ordering.width - 1))
        low = ordering.matrix(self.low)[:, 1:]
        return ordering.matrix(self.shifts - self.low)[:, 1:] + low @ left


def expand(ordering: NormalOrdering, model: Hypothesis) -> tuple[Expansion, np.ndarray]:
    """The expansion, and the standard deviation that rounding could give to each row.

    Where that is all a row has, its own standard deviations are 0.
    """
    vector = model.blocks.vector()
    if not ordering.ordered or not _nearly_singular(model):
        expansion = _accurately(ordering, model, vector)
        return expansion, expansion.deviations(model)
    # A variance that changes much when rounding is added to the model is rounding itself.
    sharp = _exactly(ordering, model, vector)
    residues, left = _residues(ordering, model, vector + model.rounding.vector())
    _, *variances = _ordered_sums(ordering, residues, left)
    after_fit, spreads = np.sqrt(np.maximum([residues.floats(v) for v in variances], 0))
    sharp.after_fit[after_fit > 1.5 * sharp.after_fit] = 0
    sharp.spreads[spreads > 1.5 * sharp.spreads] = 0
    return sharp, after_fit if model.fitted else spreads


def in_floats(ordering: NormalOrdering, model: Hypothesis, vectors: np.ndarray) -> Expansion:
    """For many models of the hypothesis's kind at once, given as rows of general parameters."""
    left = parametrisation(model.family, model.layout).residual
    sums = _sums(ordering, parametrisation(GENERAL, model.layout).couplings(vectors), left)
    with np.errstate(invalid="ignore"):
        return Expansion(*sums[:4], *np.sqrt(sums[4:]))


def with_errors(
    ordering: NormalOrdering, model: Hypothesis, vector: np.ndarray
) -> tuple[Expansion, Expansion]:
    """In floats for one model, and the errors: a nudge to the unit changes little but rounding."""
    units = np.array([[1], [1 + 1e-12], [1 - 1e-12]])
    degrees = parametrisation(GENERAL, model.layout).degrees
    nudged = in_floats(ordering, model, vector * units**degrees)
    errors = Expansion._make(np.ptp(part, axis=1) for part in nudged)
    return Expansion._make(part[:, 0] for part in nudged), errors


def _accurately(ordering: NormalOrdering, model: Hypothesis, vector: np.ndarray) -> Expansion:
    """In floats, or in exact arithmetic if their sums cancel."""
    if ordering.ordered:
        found, errors = with_errors(ordering, model, vector)
        if (np.hstack(errors) <= 1e-10 * abs(np.hstack(found))).all():
            return found
    return _exactly(ordering, model, vector)


def _exactly(ordering: NormalOrdering, model: Hypothesis, vector: np.ndarray) -> Expansion:
    residues, left = _residues(ordering, model, vector)
    sums = list(map(residues.floats, _sums(ordering, residues, left)))
    variances = sums[4:] or np.full((2, len(ordering.degrees)), np.nan)
    return Expansion(*sums[:4], *np.sqrt(np.maximum(variances, 0)))


def _residues(
    ordering: NormalOrdering, model: Hypothesis, vector: np.ndarray
) -> tuple[Residues, np.ndarray]:
    """Exact couplings for the `_sums`, and what the fit leaves of the low graphs."""
    exact = parametrisation(GENERAL, model.layout).exact_couplings(vector)
    edges = int(ordering.graph_degrees.max())
    left = parametrisation(model.family, model.layout).residual
    if ordering.ordered:  # A variance has everything twice.
        return Residues.of(exact, 2 * edges, 2 * [ordering.weights, left]), left
    return Residues.of(exact, edges, [ordering.weights]), left


def _sums(ordering: NormalOrdering, couplings: Couplings, left: np.ndarray) -> list[np.ndarray]:
    """The fields of an `Expansion` in the couplings' own arithmetic, with variances last."""
    shifts = ordering.coefficients(couplings.only(1))
    means = ordering.graph_means(couplings.only(2))
    terms = couplings.reduced(shifts * np.insert(means, 0, 1, axis=0)[ordering.columns])
    predicted = couplings.reduced(ordering.by_row(terms))
    ordered, *variances = _ordered_sums(ordering, couplings, left) if ordering.ordered else [shifts]
    low = ordered * (ordering.columns <= ordering.low)[:, None]
    return [predicted, shifts, means, low, *variances]


def _ordered_sums(
    ordering: NormalOrdering, couplings: Couplings, left: np.ndarray
) -> list[np.ndarray]:
    """The expansion in Wick-ordered graphs, and the variances after the fit and before it."""
    v, overlaps = ordering.coefficients(couplings), ordering.overlaps(couplings)
    return [v, *(ordering.variances(couplings, v, overlaps, part) for part in (left, None))]


def _nearly_singular(model: Hypothesis) -> bool:
    """Whether some direction has a variance within a thousand times its rounding."""
    covariances, floors = model.blocks.covariances, model.rounding.covariances
    present = (block for block, size in model.layout.dimensions.items() if size)
    return any(np.linalg.eigvalsh(covariances[b] - 1000 * floors[b])[0] <= 0 for b in present)
