"""The geometries as a scikit-learn transformer."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from graphinv.ensemble.devices import library_of, to_host
from graphinv.geometry.metrics import Geometry


class GeometryTransformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Map (n, k) values to coordinates whose dot product is the chosen metric.

    The parameters are those of `Geometry`. Means, scales and the columns to keep come from the
    data given to `fit` alone, and the result is in ``geometry_``.
    """

    def __init__(
        self,
        metric: str = "diagonal",
        *,
        center: ArrayLike | None = None,
        shrinkage: float | None = None,
    ) -> None:
        self.metric = metric
        self.center = center
        self.shrinkage = shrinkage

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Take the rows of `X` as the population."""
        values = self._checked(X, reset=True)
        self.geometry_ = Geometry(values, self.metric, center=self.center, shrinkage=self.shrinkage)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The coordinates of each row of `X`."""
        check_is_fitted(self)
        return self.geometry_.transform(self._checked(X, reset=False))

    def _checked(self, X: ArrayLike, reset: bool) -> np.ndarray:
        return validate_data(self, to_host(X) if library_of(X) else X, dtype=float, reset=reset)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the columns kept, or ``mahalanobis0``, ... where columns are mixed."""
        names = super().get_feature_names_out(input_features)[self.geometry_.columns]
        if self.geometry_.rank is None:
            return names
        width = len(names) if self.geometry_.shrinkage else self.geometry_.rank
        return np.array([f"mahalanobis{axis}" for axis in range(width)], dtype=object)
