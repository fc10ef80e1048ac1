import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import parametrize_with_checks

import graphinv as gi
from graphinv import ObservableFeatures

A = [[1, 2], [3, 4]]


class OnDiagonals(ObservableFeatures):
    """scikit-learn's checks make only tables, so each row becomes a diagonal matrix."""

    def _named(self, X):
        rows = check_array(X)
        return rows[:, :, None] * np.eye(rows.shape[1])

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


@parametrize_with_checks([OnDiagonals(("ii", "ij,ji", "ii,jj"))])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def task():
    """Two classes that differ only in the correlation of M_ij with M_ji."""
    X = np.random.default_rng(0).normal(size=(60, 8, 8))
    y = np.arange(60) % 2
    X[y == 1] = (X[y == 1] + X[y == 1].swapaxes(1, 2)) / np.sqrt(2)
    return X, y


def test_values_names_and_pandas_output():
    features = ObservableFeatures(["ab,ac", "ij,kj"]).set_output(transform="pandas")
    table = pickle.loads(pickle.dumps(clone(features).fit([A]))).transform([A])
    assert table.to_dict("records") == [{"ij,ik": 58, str(gi.Observable("ij,kj")): 52}]


def test_one_observable_keeps_its_column_and_a_set_has_a_name():
    assert ObservableFeatures("ij,ik").fit_transform([A]).tolist() == [[58]]
    assert ObservableFeatures("pimo13").fit_transform([A]).shape == (1, 13)


def test_grid_search_finds_the_observable_that_separates(task):
    pipeline = make_pipeline(ObservableFeatures(), gi.GeometryTransformer(), LogisticRegression())
    grid = {"observablefeatures__observables": [["ij"], [gi.Observable("ij,ji")]]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(*task)
    assert search.best_estimator_[:-1].get_feature_names_out().tolist() == ["ij,ji"]
    assert search.best_score_ > 0.9


def test_an_ensemble_is_split_like_an_array(task):
    X, y = task
    pipeline = make_pipeline(ObservableFeatures(), gi.GeometryTransformer(), LogisticRegression())
    expected = cross_val_score(pipeline, X, y, cv=3)
    assert cross_val_score(pipeline, gi.Ensemble(X), y, cv=3).tolist() == expected.tolist()


def test_the_geometry_sees_only_training_data(task):
    X, _ = task
    pipeline = make_pipeline(ObservableFeatures("ij,ij"), gi.GeometryTransformer()).fit(X[:40])
    squares = (X**2).sum(axis=(1, 2))
    shifted = pipeline.transform(X[40:])[:, 0] / (squares[40:] - squares[:40].mean())
    np.testing.assert_allclose(shifted, shifted[0])


def test_several_matrices_lie_on_the_second_axis():
    features = ObservableFeatures(["M_ij N_ij", "N_ii"], names=("N", "M"))
    assert features.fit_transform([[np.eye(2), A]]).tolist() == [[5, 2]]


def test_rectangles_keep_the_shape_of_fit():
    X = np.random.default_rng(0).normal(size=(6, 4, 3))
    features = ObservableFeatures().fit(X)
    assert features.transform(X)[:, 0] == pytest.approx(X.sum(axis=(1, 2)))
    with pytest.raises(gi.InputError, match="different sizes do not compare"):
        features.transform(X[:, :, :2])


def test_vectors_polynomials_and_declared_spaces():
    X = {"W": [[[1, 2, 3], [4, 5, 6]]], "b": [[1, -1]]}
    spaces = "W(out,in) b(out)"
    features = ObservableFeatures(["b_i W_ij", {"W_ij": 2, 1: 1}], spaces=spaces)
    assert clone(features).fit_transform(X).tolist() == [[-9, 43]]
    assert features.fit_transform([{name: X[name][0] for name in X}]).tolist() == [[-9, 43]]
    assert ObservableFeatures(spaces=spaces).fit_transform(X).shape == (1, 10)
    with pytest.raises(gi.InputError, match="breaks the spaces"):
        ObservableFeatures("ij,ji", spaces="M(row,column)").fit([A])


def test_a_free_index_gives_a_column_for_each_node():
    for X in ([A], [csr_array(A)]):
        features = ObservableFeatures(["ij->i", "ii->i"]).set_output(transform="pandas")
        expected = {"ij->i[0]": 3, "ij->i[1]": 7, "ii->i[0]": 1, "ii->i[1]": 4}
        assert features.fit_transform(X).to_dict("records") == [expected]


def test_graphs_of_any_sizes_get_a_useful_default():
    graphs = [kind(size) for size in range(4, 10) for kind in (nx.wheel_graph, nx.path_graph)]
    X, y = [nx.to_scipy_sparse_array(graph) for graph in graphs], [0, 1] * 6
    assert ObservableFeatures().fit_transform(X).any(axis=0).all()
    pipeline = make_pipeline(ObservableFeatures(), LogisticRegression())
    assert cross_val_score(pipeline, X, y, cv=2).mean() > 0.8
    triangles = ObservableFeatures("1/6 ij,jk,ki").fit(graphs)
    assert triangles.transform([1 - np.eye(5)]).tolist() == [[10]]


def test_tensors_that_need_gradients_give_numpy_arrays():
    torch = pytest.importorskip("torch")
    X = torch.tensor([[np.eye(2).tolist(), A]], dtype=torch.bfloat16, requires_grad=True)
    values = ObservableFeatures(["M_ij N_ij", "N_ii"], names=("N", "M")).fit_transform(X)
    assert (values.tolist(), values.dtype) == ([[5, 2]], np.float64)
    assert ObservableFeatures().fit_transform(X[0]).shape == (2, 28)


@pytest.mark.parametrize(
    ("features", "X", "message"),
    [
        (ObservableFeatures(), A, r"expected \(n, D, D\)"),
        (ObservableFeatures(), np.ones((3, 4)), "Reshape your data"),
        (ObservableFeatures(), csr_array(A), "got one matrix"),
        (ObservableFeatures("ij->i"), [A, [[1]]], "different sizes do not compare"),
        (ObservableFeatures(), np.ones((3, 2, 4, 4)), "names="),
        (ObservableFeatures(names=("M", "M")), np.ones((3, 2, 4, 4)), "different names"),
        (ObservableFeatures("N_ij"), [A], "also use 'N'"),
        (ObservableFeatures("print(1)"), [A], "cannot read"),
        (ObservableFeatures(), [A, [[1, np.nan], [0, 1]]], "matrix 1 has NaN"),
    ],
)
def test_bad_input(features, X, message):
    with pytest.raises(gi.InputError, match=message):
        features.fit_transform(X)


def test_named_nodes_keep_their_columns():
    frame = pd.DataFrame(A, ["a", "b"], ["a", "b"])
    features = ObservableFeatures("ij->i").fit([frame])
    assert features.get_feature_names_out().tolist() == ["ij->i[a]", "ij->i[b]"]
    assert features.transform([frame.iloc[::-1, ::-1]]).tolist() == [[3, 7]]
    paths = [nx.Graph([("a", "b"), ("b", "c")]), nx.Graph([("b", "c"), ("b", "a")])]
    assert features.fit_transform(paths).tolist() == [[1, 2, 1]] * 2
    with pytest.raises(gi.InputError, match="by name"):
        features.transform([nx.Graph([("a", "b"), ("b", "z")])])


def test_rectangles_are_known_after_fit_whatever_their_number():
    X = np.ones((20, 5, 3))
    assert ObservableFeatures("ij").fit(X).transform(X[:5]).tolist() == [[15]] * 5


def test_pickles_of_the_first_release_work():
    stored = pickle.loads((Path(__file__).parents[1] / "released" / "objects.pickle").read_bytes())
    assert stored["observable"] == gi.Observable("ij,jk,ki")
    assert stored["plan"](A).tolist() == [155, 58]
    features = stored["features"]
    X = np.eye(features.n_features_in_)[None]
    assert features.transform(X).tolist() == clone(features).fit_transform(X).tolist()
    assert features.get_feature_names_out().tolist() == ["ij,jk,ki", "ij,ik"]
