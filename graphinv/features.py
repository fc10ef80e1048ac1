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
from graphinv.ensemble.sparse_stacks import AnyStacks, as_any_stacks, free_nodes
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import ObservablesLike, Quantity, Spaces, SpacesLike, Usage, as_observables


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
        observables, _ = as_observables(
            default_observables(X, self.spaces) if chosen is None else chosen
        )
        samples = _samples(X, observables, self.spaces)
        self._shapes = self._nodes = None
        self.__dict__.pop("n_features_in_", None)
        if isinstance(samples, Stacks):
            self._shapes, self.n_features_in_ = samples.named_shapes, samples.shapes[0][0]
        if free := [observable for observable in observables if observable.free]:
            count = self._values(samples, free[:1]).shape[-1]
            self._nodes = _node_names(samples, free)[0] or list(map(str, range(count)))
        self.observables_ = observables
        return self

    def transform(self, X: Matrices) -> np.ndarray:
        """The values, in float64. Named nodes are put in the order that they had in `fit`."""
        check_is_fitted(self)
        spaces, shapes = self.spaces, self._shapes or {}
        if spaces is None and any(shape[0] != shape[-1] for shape in shapes.values()):
            spaces = Spaces.by_length(shapes)  # Then (5, 5, 3) is five rectangles, with no doubt.
        samples = _samples(self._named(X), self.observables_, spaces)
        if isinstance(samples, Stacks) and hasattr(self, "n_features_in_"):
            self._require_fitted_size(samples.shapes[0][0], self.n_features_in_)
            self._require_fitted_size(samples.named_shapes, self._shapes)
        values = self._values(samples, self.observables_)
        if self._nodes:
            self._require_fitted_size(values.shape[-1], len(self._nodes))
            for sample, nodes in zip(values, _node_names(samples, self.observables_), strict=True):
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

    def _values(self, samples: AnyStacks, observables: Sequence[Quantity]) -> np.ndarray:
        values = evaluate(observables, samples, self.workers)
        if isinstance(values, list):
            raise InputError(
                "values at the nodes of graphs of different sizes make no table; "
                "close the free index, or use graphinv.evaluate"
            )
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def _samples(X: Matrices, observables: Sequence[Quantity], spaces: SpacesLike | None) -> AnyStacks:
    samples = as_any_stacks(X, Usage.of(observables), spaces)
    if samples.single:
        got = f"X of shape {samples.shapes[0]}" if isinstance(samples, Stacks) else "one graph as X"
        raise InputError(
            f"got {got}; expected (n, D, D), (n, rows, columns) or a list, with a matrix for each "
            "sample. Reshape your data: [X] is a list of one"
        )
    if isinstance(samples, Stacks) and len(samples.result_shape) > 1:
        shape = (*samples.result_shape, *samples.shapes[0])
        raise InputError(f"got X of shape {shape}; name its second axis: names=('M', 'N')")
    return samples


def _node_names(samples: AnyStacks, observables: Sequence[Quantity]) -> list[list[str] | None]:
    """`free_nodes` as text, since the nodes of a NetworkX graph may be anything."""
    nodes = free_nodes(samples, Usage.of(observables))
    return [None if names is None else list(map(str, names)) for names in nodes]
