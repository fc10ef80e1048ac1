import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphinv as gi
from graphinv.errors import InputError
from graphinv.geometry import Geometry, neighbors, observable_vectors, unusual

BOTH = pytest.mark.parametrize("metric", ["diagonal", "mahalanobis"])
PRECISIONS = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def noise(n=80, D=7, dtype=np.float64):
    return np.random.default_rng(0).normal(size=(n, D, D)).astype(dtype)


def cosines(geometry, values):
    return geometry.cosine(values[:, None], values[None])


def assert_same_as_on(kept, matrices, observables, metric):
    vectors = observable_vectors(matrices, observables)
    values = gi.evaluate(kept, matrices)
    expected = cosines(Geometry(values, metric), values)
    assert_allclose(cosines(vectors.geometry(metric), vectors.values), expected, atol=1e-4)


@BOTH
def test_symmetric_matrices_count_each_undirected_graph_once(metric):
    matrices, every = noise() + noise().transpose(0, 2, 1), gi.observable_set("pimo28")
    distinct = list(dict.fromkeys(observable.undirected() for observable in every))
    assert len(distinct) < 28
    assert_same_as_on(distinct, matrices, every, metric)


@BOTH
@PRECISIONS
def test_sums_that_vanish_but_for_rounding_are_left_out(metric, dtype):
    matrices = noise(dtype=dtype) - noise(dtype=dtype).transpose(0, 2, 1)
    assert_same_as_on(["ij,ij", "ij,ik"], matrices, gi.observable_set("pimo13"), metric)


@BOTH
@PRECISIONS
@pytest.mark.parametrize("D", [7, 60])
def test_rounding_in_stochastic_matrices_is_not_a_direction(metric, dtype, D):
    matrices = np.exp(noise(D=D, dtype=dtype))
    matrices /= matrices.sum(axis=2, keepdims=True)
    kept = ["ii", "ij,ij", "ij,kj"]
    assert_same_as_on(kept, matrices, [*kept, "ij", "ij,ik", "ij,jk", "ii,ij", "ii,jk"], metric)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
def test_real_variation_survives_at_any_precision(dtype):
    geometry = observable_vectors(noise(D=60, dtype=dtype)).geometry("mahalanobis")
    assert geometry.rank == 28


def test_a_large_mean_keeps_every_observable():
    assert observable_vectors(noise() + 1e6, ["ii", "ij", "ij,ij"]).geometry().constant == 0


def test_a_relabelled_copy_is_the_nearest_neighbour():
    matrices, order = noise(), np.random.default_rng(1).permutation(7)
    matrices[50] = matrices[3][np.ix_(order, order)]
    table = neighbors(gi.Ensemble(matrices, [f"w{i}" for i in range(80)]), "w3", top=4)
    assert table.index[0] == "w50"
    assert "w3" not in table.index
    assert table.loc["w50", ["cosine", "distance"]].tolist() == pytest.approx([1, 0], abs=1e-9)
    assert table["cosine"].is_monotonic_decreasing
    assert neighbors(matrices, 3, top=1000).index[[0]].tolist() == [50]


def test_unusual_finds_a_planted_matrix_and_says_why():
    matrices = noise()
    matrices[17] -= 4 * np.eye(7)
    observables = ["ij,ji", "ii", "ij"]
    table = unusual(matrices, observables, top=None)
    values = gi.evaluate(observables, matrices)
    scores = (values - values.mean(axis=0)) / values.std(axis=0)
    assert_allclose(table["length"].sort_index(), np.linalg.norm(scores, axis=1))
    assert (table.index[0], table["observable"].iloc[0]) == (17, "ij,ji")
    assert table["deviation"].iloc[0] == pytest.approx(np.abs(scores[17]).max())
    assert table["relative"].median() == pytest.approx(1)


def test_unusual_against_another_population():
    controls, patient = noise(), noise()[0] + 2
    table = unusual(patient, "ij", population=controls)
    sums = controls.sum(axis=(1, 2))
    assert table["length"].tolist() == pytest.approx([(patient.sum() - sums.mean()) / sums.std()])
    assert table.attrs["geometry"]["population"] == 80


def test_two_matrices_are_both_used_by_default():
    first, second = noise(), noise()[::-1].copy()
    second[9] *= 5
    assert unusual({"M": first, "N": second}).index[0] == 9


def test_a_centre_is_matched_by_graph_and_low_degrees_default_to_their_means():
    vectors = observable_vectors(noise(), ["ii", "ij,jk,ki"])
    table = pd.DataFrame({"observable": ["ca,bc,ab", "ii,ii,ii"], "predicted": [2.5, 9.0]})
    expected = [vectors.values[:, 0].mean(), 2.5]
    for center in table, table.set_index("observable"), {"jk,ki,ij": 2.5}, expected:
        assert_allclose(vectors.geometry(center=center).center, expected)


@pytest.mark.parametrize(
    ("center", "cause"),
    [
        ({"ii": 1.0}, "no value for 'ij,jk,ki'"),
        ({"ij,jk,ki": 1.0, "ab,bc,ca": 2.0}, "two values"),
        ({"ij,jk,ki": np.nan}, "not a finite"),
        ({"ii": 2.5, "ij,jk,ki": "(3)"}, r"'\(3\)', not a finite"),
        ({np.nan: 1.0}, "observable"),
        (pd.DataFrame({"observed": [1.0]}), "predicted"),
    ],
)
def test_a_bad_centre_names_its_cause(center, cause):
    with pytest.raises(InputError, match=cause):
        unusual(noise(), "ij,jk,ki", center=center)


def test_an_unknown_label_gets_suggestions():
    with pytest.raises(InputError, match=r"labels include 'walk'$"):
        neighbors(gi.Ensemble(noise(3), ["walk", "eat", "sing"]), "wakl")
    with pytest.raises(InputError, match="labels include '0', '1', '2'"):
        neighbors(noise(3), "walk")


def test_a_population_of_another_size_is_refused():
    with pytest.raises(
        InputError, match=r"population has shape \(5, 5\) and the data has \(7, 7\)"
    ):
        unusual(noise(), population=noise(D=5))


def test_a_label_is_found_in_any_letter_case_and_unicode_form():
    ensemble = gi.Ensemble(noise(3), ["Cafe\N{COMBINING ACUTE ACCENT}", "b", "c"])
    assert set(neighbors(ensemble, "caf\N{LATIN SMALL LETTER E WITH ACUTE}").index) == {"b", "c"}
