import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from graphinv.errors import InputError
from graphinv.geometry import nearest, pair_cosines


@given(st.integers(2, 30) | st.integers(100, 9000), st.integers(1, 40), st.integers(0, 1000))
def test_nearest_agrees_with_a_full_sort(n, top, seed):
    random = np.random.default_rng(seed)
    queries, candidates = np.split(random.normal(size=(5 + n, 4 + seed % 3)), [5])
    barred = random.integers(n, size=(5, 1))
    rows, cosines = nearest(queries, candidates, top, exclude=barred)
    for query, similarity in enumerate(1 - cdist(queries, candidates, "cosine")):
        expected = [row for row in np.argsort(-similarity) if row != barred[query, 0]][:top]
        assert rows[query].tolist() == expected
        assert_allclose(cosines[query], similarity[expected], atol=1e-12)


def test_nearest_over_several_blocks():
    points = np.random.default_rng(0).normal(size=(3500, 8)).astype(np.float32)
    assert nearest(points, points, top=1)[0].ravel().tolist() == list(range(3500))


def test_nearest_with_nothing_left_or_a_zero_vector():
    assert nearest([1, 0], np.array([[1, 0]]), exclude=[[0]])[0].size == 0
    assert nearest([1, 0], np.array([[-1, 0], [0, 0]]))[1].tolist() == [0, -1]


def test_nearest_needs_a_positive_number():
    with pytest.raises(InputError, match="top"):
        nearest([1, 0], np.eye(2), top=0)


def test_pair_cosines_over_several_blocks():
    random = np.random.default_rng(0)
    rows, (first, second) = random.normal(size=(50, 2000)), random.integers(50, size=(2, 90))
    expected = 1 - cdist(rows, rows, "cosine")[first, second]
    assert_allclose(pair_cosines(rows, first, second), expected, atol=1e-12)
