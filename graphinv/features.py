"""Observables as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphinv.contraction.plan import evaluate
from graphinv.defaults import default_observables
from graphinv.ensemble.sources import Array
from graphinv.ensemble.sparse import is_sparse
from graphinv.ensemble.stacks import Matrices, Stacks, as_stacks
from graphinv.errors import InputError
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike, as_observables

_EXPECTED = "expected (n, D, D), (n, rows, columns) or a list, with a matrix for each sample"


class ObservableFeatures(TransformerMixin, BaseEstimator):
    """Map n matrices or graphs to the (n, k) values of k observables.

    Args:
        observables: Observables or polynomials, their text, or the name of a set. By default
            `fit` chooses some that suit X: "pimo28" for square matrices, trees and cycles for
            graphs. With a free index there is a column for each observable at each node.
        names: For several matrices in each sample: X is then (n, m, rows, columns), and these are
            the m names along its second axis. X may instead map names to stacks.
        spaces: Which axes are permuted together, as in `evaluate`.
        workers: The number of threads. By default, every core.

    Examples:
        >>> ObservableFeatures(["ij,ik", "ij,kj"]).fit_transform([[[1, 2], [3, 4]]])
        array([[58., 52.]])
    """

    # A stored transformer may lack these.
    spaces: SpacesLike | None = None
    _shapes: tuple[tuple[int, ...], ...] | None = None
    _node_count: int | None = None

    def __init__(
        self,
        observables: ObservablesLike | None = None,
        *,
        names: Sequence[str] | None = None,
        spaces: SpacesLike | None = None,
        workers: int | None = None,
    ) -> None:
        self.observables = observables
        self.names = names
        self.spaces = spaces
        self.workers = workers

    def fit(self, X: Matrices, y: object = None) -> Self:
        """Settle the observables, and note the shape of dense matrices."""
        X, chosen = self._named(X), self.observables
        observables, _ = as_observables(
            default_observables(X, self.spaces) if chosen is None else chosen
        )
        samples = self._samples(X, observables)
        self._shapes = self._node_count = None
        self.__dict__.pop("n_features_in_", None)
        if isinstance(samples, Stacks):
            self._shapes, self.n_features_in_ = samples.shapes, samples.shapes[0][0]
        if free := [observable for observable in observables if observable.free]:
            self._node_count = self._values(samples, free[:1]).shape[-1]
        self.observables_ = observables
        return self

    def transform(self, X: Matrices) -> np.ndarray:
        """The values, in float64."""
        check_is_fitted(self)
        samples = self._samples(self._named(X), self.observables_)
        if isinstance(samples, Stacks) and hasattr(self, "n_features_in_"):
            self._require_fitted_size(samples.shapes[0][0], self.n_features_in_)
            self._require_fitted_size(samples.shapes, self._shapes)
        values = self._values(samples, self.observables_)
        self._require_fitted_size(values.shape[-1], self._node_count)
        return values.reshape(len(values), -1)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The canonical text of each observable, and with a free index the node's position."""
        check_is_fitted(self)
        nodes = [f"[{node}]" for node in range(self._node_count or 0)] or [""]
        return np.array([f"{o}{node}" for o in self.observables_ for node in nodes], dtype=object)

    def _require_fitted_size(self, size: object, fitted: object) -> None:
        if fitted not in (None, size):
            raise InputError(
                f"X has {size} features, but {type(self).__name__} is expecting {fitted} features "
                "as input: values at different sizes do not compare"
            )

    def _named(self, X: Matrices) -> Matrices:
        if self.names is None:
            return X
        array: Array = X if hasattr(X, "ndim") else np.asarray(X)
        names = list(self.names)
        if array.ndim < 3 or not array.shape[1] == len(names) == len(set(names)):
            raise InputError(
                f"got X of shape {tuple(array.shape)} and names {names}; "
                "expected (n, m, rows, columns) and m different names"
            )
        return {name: array[:, place] for place, name in enumerate(names)}

    def _samples(self, X: Matrices, observables: Sequence[Quantity]) -> Matrices:
        """Dense arrays as checked stacks. Graphs may have any sizes, and stay as they are."""
        if is_sparse(X):
            return X
        used = sorted({name for observable in observables for name in observable.names})
        stacks = as_stacks(X, used or None, observables=observables, spaces=self.spaces)
        if stacks.single:
            raise InputError(
                f"got X of shape {stacks.shapes[0]}; {_EXPECTED}. "
                "Reshape your data: X[None] is a stack of one"
            )
        if len(stacks.result_shape) > 1:
            shape = (*stacks.result_shape, *stacks.shapes[0])
            raise InputError(f"got X of shape {shape}; name its second axis: names=('M', 'N')")
        return stacks

    def _values(self, samples: Matrices, observables: Sequence[Quantity]) -> np.ndarray:
        values = evaluate(observables, samples, self.workers, spaces=self.spaces)
        if isinstance(values, list):
            raise InputError(
                "values at the nodes of graphs of different sizes make no table; "
                "close the free index, or use graphinv.evaluate"
            )
        if values.ndim < 2 + any(observable.free for observable in observables):
            raise InputError(f"got one graph as X; {_EXPECTED}. [X] is a list of one")
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
