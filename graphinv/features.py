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
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.nodes import common_order
from graphinv.ensemble.sources import Array
from graphinv.ensemble.sparse_stacks import AnyStacks, as_any_stacks
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import ObservablesLike, Spaces, SpacesLike, Usage, as_observables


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
    _shapes: dict[str, tuple[int, ...]] | None = None
    _nodes: list[str] | None = None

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
        """Settle the observables, and note the shape of dense matrices and the nodes' names."""
        X, chosen = self._named(X), self.observables
        chosen = default_observables(X, self.spaces) if chosen is None else chosen
        observables, _ = as_observables(chosen)
        samples = _samples(X, usage := Usage.of(observables), self.spaces)
        self._shapes = self._nodes = None
        self.__dict__.pop("n_features_in_", None)
        if isinstance(samples, Stacks):
            self._shapes, self.n_features_in_ = samples.named_shapes, samples.shapes[0][0]
        if usage.free:
            first = samples.take([0])
            numbers = map(str, range(evaluate(observables, first, self.workers).shape[-1]))
            self._nodes = first.node_names(usage.free[0])[0] or list(numbers)
        self.observables_ = observables
        return self

    def transform(self, X: Matrices) -> np.ndarray:
        """The values, in float64. Named nodes are put in the order that they had in `fit`."""
        check_is_fitted(self)
        spaces, shapes, usage = self.spaces, self._shapes or {}, Usage.of(self.observables_)
        if spaces is None and any(shape[0] != shape[-1] for shape in shapes.values()):
            spaces = Spaces.by_length(shapes)  # Then (5, 5, 3) is five rectangles, with no doubt.
        samples = _samples(self._named(X), usage, spaces)
        if isinstance(samples, Stacks) and hasattr(self, "n_features_in_"):
            self._require_fitted_size(samples.shapes[0][0], self.n_features_in_)
            self._require_fitted_size(samples.named_shapes, self._shapes)
        values = evaluate(self.observables_, samples, self.workers)
        if self._nodes is not None:
            for sample, nodes in zip(values, samples.node_names(usage.free[0]), strict=True):
                self._require_fitted_size(sample.shape[-1], len(self._nodes))
                _, orders = common_order({"those of fit": self._nodes, "the nodes of X": nodes})
                sample[:] = sample[:, orders.get("the nodes of X", slice(None))]
        return values.reshape(len(values), -1)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The canonical text of each observable, and with a free index the node's name."""
        check_is_fitted(self)
        nodes = [f"[{node}]" for node in self._nodes or ()] or [""]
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def _samples(X: Matrices, usage: Usage, spaces: SpacesLike | None) -> AnyStacks:
    samples = as_any_stacks(X, usage, spaces)
    if not (axes := samples.result_shape):
        raise InputError(
            "got one matrix as X; expected (n, D, D), (n, rows, columns) or a list, with a matrix "
            "for each sample. Reshape your data: [X] is a list of one"
        )
    if len(axes) > 1:
        raise InputError(f"got X with the leading axes {axes}; name the second: names=('M', 'N')")
    return samples
