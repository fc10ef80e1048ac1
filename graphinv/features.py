"""Observables as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphinv.contraction.plan import evaluate
from graphinv.ensemble.stacks import Stacks, as_stacks
from graphinv.errors import InputError
from graphinv.graphs import SET_NAMES, ObservablesLike, as_observables, observable_set


class ObservableFeatures(TransformerMixin, BaseEstimator):
    """Map (n, D, D) matrices to the (n, k) values of k observables.

    Args:
        observables: Observables or their text, or the name of a set.
        names: For several matrices in each sample: X is then (n, m, D, D), and these are the m
            names along its second axis.
        workers: The number of threads. By default, every core.

    Examples:
        >>> ObservableFeatures(["ij,ik", "ij,kj"]).fit_transform([[[1, 2], [3, 4]]])
        array([[58., 52.]])
    """

    def __init__(
        self,
        observables: ObservablesLike = "pimo28",
        *,
        names: Sequence[str] | None = None,
        workers: int | None = None,
    ) -> None:
        self.observables = observables
        self.names = names
        self.workers = workers

    def fit(self, X: Any, y: object = None) -> Self:
        """Read the observables and note D. Nothing is learnt from the entries."""
        chosen = self.observables
        if isinstance(chosen, str) and chosen in SET_NAMES:
            chosen = observable_set(chosen)
        observables, _ = as_observables(chosen)
        self.n_features_in_ = self._stacks(X, {name for o in observables for name in o.names}).D
        self.observables_ = observables
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The values, in float64."""
        check_is_fitted(self)
        stacks = self._stacks(X)
        if self.n_features_in_ != stacks.D:
            raise InputError(
                f"X has {stacks.D} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: values at different D do not compare"
            )
        return np.asarray(evaluate(self.observables_, stacks, self.workers))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The canonical text of each observable."""
        check_is_fitted(self)
        return np.array([str(observable) for observable in self.observables_], dtype=object)

    def _stacks(self, X: Any, used: set[str] | None = None) -> Stacks:
        if self.names is not None:
            X, names = np.asarray(X), list(self.names)
            if X.ndim != 4 or not X.shape[1] == len(names) == len(set(names)):
                raise InputError(
                    f"got X of shape {X.shape} and names {names}; "
                    "expected (n, m, D, D) and m different names"
                )
            X = dict(zip(names, X.swapaxes(0, 1), strict=True))
        elif isinstance(X, np.ndarray) and X.ndim == 4:
            raise InputError(f"got X of shape {X.shape}; name its second axis: names=('M', 'N')")
        stacks = as_stacks(X, sorted(used) if used else None)
        if stacks.single:
            raise InputError(
                f"got X of shape {(stacks.D, stacks.D)}; expected (n, D, D), a matrix for each "
                "sample. Reshape your data: X[None] is a stack of one"
            )
        return stacks

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
