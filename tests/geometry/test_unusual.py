"""The p among controls, the precision of text, and the nodes behind a departure."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import graphinv as gi
from graphinv.errors import InputError
from graphinv.geometry import observable_vectors, unusual
from graphinv.geometry.queries import node_departures

FEW = ["ii", "ij", "ij,ij", "ij,ji"]
REGIONS = list("abcdefgh")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def named(matrices, names):
    return [pd.DataFrame(matrix, names, names) for matrix in matrices]


def test_each_control_is_measured_without_itself():
    controls, patients = np.split(noise(45, 5, 5), [25])
    theirs, ours = gi.evaluate(FEW, controls), gi.evaluate(FEW, patients)

    def length(value, others):
        deviation = value - others.mean(axis=0)
        return np.sqrt(deviation @ np.linalg.solve(np.cov(others.T, ddof=0), deviation))

    left_out = np.array([length(theirs[i], np.delete(theirs, i, 0)) for i in range(25)])
    lengths = np.array([length(value, theirs) for value in ours])
    table = unusual(patients, FEW, metric="mahalanobis", population=controls, top=None).sort_index()
    assert_allclose(table["relative"], lengths / np.median(left_out))
    assert_allclose(table["p"], (1 + np.sum(left_out >= lengths[:, None], axis=1)) / 26)


@pytest.mark.parametrize("metric", ["diagonal", "mahalanobis"])
def test_ordinary_patients_are_ordinary_and_others_are_not(metric):
    tables = [
        unusual(matrices[30:], metric=metric, population=matrices[:30], top=None)
        for matrices in noise(12, 130, 6, 6)
    ]
    assert 0.01 < np.mean([table["p"] <= 0.05 for table in tables]) < 0.07
    assert "no p can be under 0.032" in tables[0].attrs["description"]
    shifted = noise(20, 6, 6, seed=1) + 2 * np.eye(6)
    assert (unusual(shifted, metric=metric, population=noise(30, 6, 6))["p"] == 1 / 31).all()


def test_a_large_population_is_left_out_in_groups(monkeypatch):
    controls, patients = np.split(noise(500, 4, 4), [400])
    exact = unusual(patients, FEW, population=controls, top=None)["p"]
    monkeypatch.setattr("graphinv.geometry.queries._REFITTED_VALUES", 0)
    grouped = unusual(patients, FEW, population=controls, top=None)["p"]
    assert 0 < np.abs(grouped - exact).max() < 0.03


def test_too_few_controls_are_refused_and_one_odd_control_is_not():
    with pytest.raises(InputError, match="population of 2 is too small"):
        unusual(noise(5, 4, 4), population=noise(2, 4, 4))
    controls = np.array([np.eye(3)] * 9 + [2 * np.eye(3)])
    assert unusual(3 * np.eye(3), "ii", population=controls)["p"].item() == 2 / 11


@pytest.mark.parametrize("decimals", [3, 6])
def test_the_digits_of_text_are_its_precision(tmp_path, decimals):
    weights = noise(100, 7, 7) + noise(100, 7, 7).mT
    laplacians = weights - np.eye(7) * weights.sum(axis=2, keepdims=True)

    def fitted(matrices):
        geometry = observable_vectors(matrices).geometry("mahalanobis")
        return geometry.constant, geometry.repeated, geometry.rank

    for matrices in laplacians, noise(100, 7, 7), np.round(3 * noise(100, 7, 7)):
        np.savetxt(tmp_path / "a.txt", matrices.reshape(100, -1), f"%.{decimals}f")
        assert fitted(gi.load(tmp_path / "a.txt", layout="lines")) == fitted(matrices)
    assert fitted(laplacians.round(decimals)) != fitted(laplacians)


def test_entries_that_vary_by_one_digit_still_vary():
    tenths = 0.1 * (noise(50, 6, 6) > 0)
    assert observable_vectors(gi.Ensemble(tenths, resolution=0.1), FEW).geometry().constant == 0


@pytest.mark.parametrize(
    ("shape", "text"), [((5, 5), "ij,jk,ki - 2 ii,jk + 3"), ((4, 6), "ij,kj"), ((5, 5), "ii")]
)
def test_the_nodes_shares_add_up_to_the_deviation(shape, text):
    vectors = observable_vectors(noise(20, *shape), text)
    found = node_departures(vectors.observables[0], vectors.stacks, vectors.stacks, 1)
    values = vectors.values[:, 0]
    assert_allclose([shares.sum() for shares in found], values - values.mean(), atol=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_node_that_changed_is_named_and_not_the_largest(sign):
    matrices = noise(41, 8, 8)
    matrices[:, 0] += 9  # in every matrix, so it is typical of this node
    matrices[40, 5] += 4 * sign
    order = [3, 1, 7, 5, 0, 2, 6, 4]
    controls = named(matrices[:40, order][:, :, order], [REGIONS[i] for i in order])
    table = unusual(named(matrices[40:], REGIONS), ["ij", "ii"], population=controls, nodes=2)
    assert table["nodes"].item().split(", ")[0] == "f"


def test_a_population_with_other_nodes_is_refused():
    controls = named(noise(9, 8, 8), [*REGIONS[:7], "z"])
    with pytest.raises(InputError, match="'z'"):
        unusual(named(noise(2, 8, 8), REGIONS), population=controls)


def test_the_nodes_of_a_rectangle_carry_their_space():
    matrices = noise(40, 6, 9)
    matrices[7, :, 4] += 4
    table = unusual(matrices, top=1, nodes=1)
    assert (table.index[0], table["nodes"].item()) == (7, "column 4")


def test_the_hub_of_a_graph_is_named():
    nx = pytest.importorskip("networkx")
    graphs = [nx.gnm_random_graph(20 + size % 7, 30, size) for size in range(30)]
    graphs[4].add_edges_from(("hub", node) for node in range(15))
    table = unusual(graphs, ["ij,ik,il", "ij,ik"], top=1, nodes=1)
    assert (table.index[0], table["nodes"].item()) == (4, "hub")


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_in_sparse_weights_is_not_a_feature(dtype):
    weights = (noise(30, 6, 6) * (noise(30, 6, 6, seed=1) > 0)).astype(dtype)
    laplacians = [csr_array(w - np.diag(w.sum(axis=1))) for w in weights]
    assert observable_vectors(laplacians, ["ij", "ij,ik", "ij,ij"]).geometry().constant == 2
