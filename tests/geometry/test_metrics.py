import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial import distance

from graphinv.errors import InputError
from graphinv.geometry import METRICS, Geometry

seeds = st.integers(0, 10_000)


def correlated(n=60, k=5, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(n, k)) @ random.normal(size=(k, k)) + random.normal(size=k)


def gram(geometry, values):
    return geometry.inner(values[:, None], values[None])


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_is_its_formula(metric):
    values = correlated()
    mean = values.mean(axis=0)
    center, tensor = {
        "diagonal": (mean, np.diag(1 / values.var(axis=0))),
        "mahalanobis": (mean, np.linalg.inv(np.cov(values.T, ddof=0))),
        "value": (0, np.diag(1 / (values**2).mean(axis=0))),
        "unscaled": (mean, np.eye(5)),
        "plain": (0, np.eye(5)),
    }[metric]
    expected = (values - center) @ tensor @ (values - center).T
    lengths = np.sqrt(np.diag(expected))
    geometry = Geometry(values, metric)
    assert_allclose(gram(geometry, values), expected, atol=1e-9)
    assert_allclose(geometry.length(values), lengths)
    assert_allclose(geometry.cosine(values[0], values), expected[0] / lengths[0] / lengths)


@pytest.mark.parametrize("n", [10, 300, 20_000])
def test_mahalanobis_distance_agrees_with_scipy(n):
    values = correlated(n)
    points = Geometry(values, "mahalanobis").transform(values[:9])
    inverse = np.linalg.inv(np.cov(values.T, ddof=0))
    expected = distance.pdist(values[:9], "mahalanobis", VI=inverse)
    assert_allclose(distance.pdist(points), expected)


def test_a_given_centre_also_sets_the_scales():
    values, center = correlated(), np.arange(5.0)
    deviations = values - center
    diagonal = deviations / (deviations**2).mean(axis=0) @ deviations.T
    full = deviations @ np.linalg.inv(deviations.T @ deviations / 60) @ deviations.T
    assert_allclose(gram(Geometry(values, center=center), values), diagonal)
    assert_allclose(gram(Geometry(values, "mahalanobis", center=center), values), full, atol=1e-9)


@given(seeds, st.sampled_from(["diagonal", "mahalanobis", "value"]), st.integers(-250, 250))
def test_units_and_order_of_the_columns_do_not_matter(seed, metric, exponent):
    values, random = correlated(seed=seed), np.random.default_rng(seed)
    other = (values * 10.0 ** (exponent + random.integers(-20, 20, 5)))[:, random.permutation(5)]
    expected = gram(Geometry(values, metric), values)
    assert_allclose(gram(Geometry(other, metric), other), expected, atol=1e-7)


@given(seeds, st.sampled_from(["diagonal", "mahalanobis"]), st.sampled_from([7, 60]))
def test_copies_and_constants_change_nothing(seed, metric, n):
    values = correlated(n, seed=seed)
    extra = [values[:, 0], 3 - 7 * values[:, 2], np.full(n, 0.1), np.zeros(n), values[:, 0] * 0.3]
    padded = np.column_stack([values, *extra])
    geometry = Geometry(padded, metric)
    assert (geometry.constant, geometry.repeated) == (2, 3)
    assert_allclose(gram(geometry, padded), gram(Geometry(values, metric), values), atol=1e-8)


def test_copies_are_found_under_a_large_mean():
    values = correlated() + 1e8
    assert Geometry(np.column_stack([values, values[:, 1] / 3])).repeated == 1


def test_a_dependent_column_goes_and_a_nearly_dependent_one_stays():
    values = correlated()
    total, noise = values.sum(axis=1), np.random.default_rng(1).normal(size=60)
    dependent = np.column_stack([values, total])
    assert Geometry(dependent, "mahalanobis").rank == 5
    nearly, plainly = (np.column_stack([values, last]) for last in (total + 1e-7 * noise, noise))
    expected = gram(Geometry(plainly, "mahalanobis"), plainly)
    assert_allclose(gram(Geometry(nearly, "mahalanobis"), nearly), expected, atol=1e-6)


@pytest.mark.parametrize("smallest", [1e-2, 4e-3, 1e-5, 1e-9])
@pytest.mark.parametrize(("n", "k", "dependent"), [(100, 12, 0), (9000, 30, 10), (900, 150, 40)])
def test_collinear_columns_give_the_lengths_of_their_sources(smallest, n, k, dependent):
    """Lengths do not change under an invertible map, so the sources' are the right answer."""
    random = np.random.default_rng(0)
    sources = random.standard_t(3, (n, k))
    turn = np.linalg.qr(random.normal(size=(k + dependent, k)))[0].T
    values = sources * np.geomspace(1, smallest, k) @ turn
    leverage = np.sum(np.linalg.qr(sources - sources.mean(axis=0))[0] ** 2, axis=1)
    geometry = Geometry(values, "mahalanobis")
    assert geometry.rank == k
    assert_allclose(geometry.length(values) ** 2, n * leverage, rtol=1e-10 + 1e-14 / smallest)


@pytest.mark.parametrize("k", [29, 100])
def test_shrinkage_keeps_lengths_apart_at_high_rank(k):
    values = np.random.default_rng(0).normal(size=(30, k))
    values[4] *= 3
    assert np.ptp(Geometry(values, "mahalanobis", shrinkage=0).length(values)) < 1e-8
    geometry = Geometry(values, "mahalanobis")
    lengths = geometry.length(values)
    assert lengths.argmax() == 4
    assert lengths[4] > 1.25 * np.median(lengths)
    assert (1 - geometry.shrinkage) * np.mean(lengths**2) == pytest.approx(30 / 2)
    assert "shrunk" in str(geometry)


def test_shrinkage_begins_above_half_of_n():
    assert Geometry(correlated(30, 15), "mahalanobis").shrinkage == 0
    assert Geometry(correlated(30, 16), "mahalanobis").shrinkage > 0


@pytest.mark.parametrize("shrinkage", [0.01, 0.4, 1])
def test_shrinkage_is_its_formula_outside_the_population_too(shrinkage):
    values, others = correlated(8, 12), correlated(4, 12, seed=1)
    scaled = (others - values.mean(axis=0)) / values.std(axis=0)
    shrunk = (1 - shrinkage) * np.corrcoef(values.T) + shrinkage * np.eye(12)
    expected = scaled @ np.linalg.solve(shrunk, scaled.T)
    assert_allclose(gram(Geometry(values, "mahalanobis", shrinkage=shrinkage), others), expected)


def test_the_centre_itself_has_cosine_zero():
    assert Geometry([[1, 4], [2, 6], [3, 8.5]]).cosine([2, 18.5 / 3], [1, 4]) == 0


@pytest.mark.parametrize("metric", METRICS)
def test_the_input_is_left_alone(metric):
    values = correlated()
    values.flags.writeable = False
    assert not np.shares_memory(Geometry(values, metric).transform(values), values)


@pytest.mark.parametrize(
    ("values", "settings", "cause"),
    [
        (correlated(), {"metric": "taxicab"}, "unknown metric"),
        (correlated(), {"center": [1, 2]}, "centre has shape"),
        (correlated(), {"metric": "value", "center": np.zeros(5)}, "takes no centre"),
        (correlated(), {"shrinkage": 0.5}, "belongs to the mahalanobis"),
        (correlated(), {"metric": "mahalanobis", "shrinkage": np.nan}, "between 0 and 1"),
        ([[1, 2], [3, np.nan]], {}, r"NaN .* \[1, 1\]"),
        ([[1, 2]], {}, "over 1 sample"),
        ([[1, 2], [1, 2]], {}, "none of the 2 observables varies"),
        ([[0.1, 2]] * 3, {"metric": "unscaled"}, "none of the 2 observables varies"),
        (correlated() * 1e170, {"metric": "unscaled"}, "cannot be squared"),
        (correlated() * 1e-170, {"metric": "plain"}, "cannot be squared"),
        ([[1, np.inf], [3, -np.inf]], {}, r"infinity .* \[0, 1\]"),
        ([1, 2, 3], {}, "shape"),
    ],
)
def test_bad_input_names_its_cause(values, settings, cause):
    with pytest.raises(InputError, match=cause):
        Geometry(values, **settings)
