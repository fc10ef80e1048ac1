import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from graphinv.geometry import METRICS, GeometryTransformer

TRANSFORMERS = [GeometryTransformer(metric) for metric in METRICS]
TRANSFORMERS.append(GeometryTransformer("mahalanobis", shrinkage=0.2))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_the_estimator_checks_pass(transformer):
    estimator_checks.check_estimator(transformer)
    for check in (
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ):
        check("GeometryTransformer", transformer)


def test_only_the_training_data_sets_means_and_scales():
    training, test = np.random.default_rng(0).normal(size=(2, 20, 3))
    expected = StandardScaler().fit(training).transform(test + 5)
    assert_allclose(GeometryTransformer().fit(training).transform(test + 5), expected)


def test_names_follow_the_columns_that_are_kept():
    table = pd.DataFrame({"a": [1, 2, 4], "b": [5, 5, 5], "c": [2, 4, 8], "d": [0, 1, 0]})
    result = GeometryTransformer().set_output(transform="pandas").fit_transform(table)
    assert list(result.columns) == ["a", "d"]
