"""Every kind of input reaches the geometries, and gives the values of independent formulas."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import graphinv as gi
from graphinv.cli.commands import app
from graphinv.errors import InputError
from graphinv.geometry import neighbors, observable_vectors, unusual

random = np.random.default_rng(0)
SQUARES, WIDE, BIASES = (random.normal(size=(40, *shape)) for shape in [(5, 5), (4, 7), (4,)])
LAYER = "W(out,in) b(out)"


def lengths(*columns):
    values = np.column_stack(columns)
    return np.linalg.norm((values - values.mean(axis=0)) / values.std(axis=0), axis=1)


def found(*arguments, **settings):
    return unusual(*arguments, top=None, **settings)["length"].sort_index()


def test_a_rectangle_is_nearest_to_itself_with_rows_and_columns_shuffled():
    matrices = WIDE.copy()
    matrices[9] = WIDE[2][[2, 0, 3, 1]][:, ::-1]
    table = neighbors(matrices, 2)
    assert (table.index[0], table["cosine"].iloc[0]) == (9, pytest.approx(1))
    assert table.attrs["geometry"]["observables"] == 1 + 3 + 6 + 17


def test_declared_spaces_change_the_symmetry_of_a_square():
    matrices = SQUARES.copy()
    matrices[9] = SQUARES[2][::-1]
    assert neighbors(matrices, 2, spaces="M(row,column)")["distance"].iloc[0] < 1e-9
    assert neighbors(matrices, 2)["distance"].min() > 0.1
    with pytest.raises(InputError, match="breaks the spaces"):
        neighbors(matrices, 2, "ii", spaces="M(row,column)")


def test_vectors_get_their_power_sums():
    expected = lengths(*(np.sum(BIASES**power, axis=1) for power in range(1, 5)))
    assert_allclose(found(BIASES, spaces="v(node)"), expected)
    assert_allclose(found(gi.Vectors(BIASES, [f"{i:02}" for i in range(40)])), expected)


def test_a_matrix_with_a_vector_needs_its_spaces_or_its_observables():
    layer, joined = {"W": WIDE, "b": BIASES}, np.einsum("nij,ni->n", WIDE, BIASES)
    assert_allclose(found(layer, "W_ij b_i"), lengths(joined))
    assert gi.Observable("W_ij b_i") in observable_vectors(layer, spaces=LAYER).observables
    with pytest.raises(InputError, match="spaces"):
        unusual(layer)


def test_polynomials_set_names_and_leading_axes():
    skew = np.sum((SQUARES - SQUARES.mT) ** 2, axis=(1, 2))
    assert_allclose(found(SQUARES, ["ij,ij - ij,ji", "ii"]), lengths(skew, np.trace(SQUARES.T)))
    centred = found(SQUARES, "ij,ij - ij,ji", center={"ij,ij - ij,ji": 0})
    assert_allclose(centred, skew / np.sqrt(np.mean(skew**2)))
    assert_allclose(found(SQUARES.reshape(8, 5, 5, 5), "pimo28"), found(SQUARES))
    with pytest.raises(InputError, match="free index"):
        unusual(SQUARES, "ij->i")


def test_sparse_matrices_and_lists_of_different_sizes():
    ragged = [matrix[: 3 + i % 3, : 3 + i % 3] for i, matrix in enumerate(SQUARES)]
    expected = lengths([np.trace(m) for m in ragged], [np.sum(m @ m) for m in ragged])
    assert_allclose(found(ragged, ["ii", "ij,jk"]), expected)
    assert_allclose(found(list(map(csr_array, ragged)), ["ii", "ij,jk"]), expected)
    graphs = [csr_array((m + m.T > 0) * (1 - np.eye(len(m)))) for m in ragged]
    assert unusual(graphs[0], population=graphs[1:])["p"].between(1 / 40, 1).all()


def test_tensors_keep_their_precision_and_may_need_gradients():
    torch = pytest.importorskip("torch")
    assert_allclose(found(torch.tensor(SQUARES, requires_grad=True)), found(SQUARES))
    assert_allclose(found(gi.Ensemble(WIDE).to_device("cpu")), found(WIDE))
    stochastic = torch.tensor(SQUARES).softmax(dim=-1).bfloat16()
    assert observable_vectors(stochastic, ["ij", "ii"]).geometry().constant == 1
    assert unusual(stochastic, top=1, nodes=1)["nodes"].item() in list("01234")


def test_values_may_be_tensors_too():
    torch = pytest.importorskip("torch")
    values = torch.tensor(BIASES, requires_grad=True)
    assert_allclose(gi.Geometry(values).length(values), lengths(BIASES))
    points = gi.GeometryTransformer(center=values.mean(axis=0)).fit_transform(values)
    assert_allclose(np.linalg.norm(points, axis=1), lengths(BIASES))


def test_jax_arrays():
    jax = pytest.importorskip("jax")
    assert_allclose(found(jax.numpy.asarray(WIDE)), found(WIDE), rtol=1e-4)


def test_the_command_takes_spaces_and_names_nodes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    biases = BIASES.copy()
    biases[6, 2] = 12
    np.save("W.npy", WIDE)
    gi.save("b.npz", gi.Ensemble(biases, rank=1))
    options = ["--spaces", LAYER, "--nodes", 1, "--format", "json"]
    assert app.run(["unusual", "W=W.npy", "b=b.npz", *options]) == 0
    first = json.loads(capsys.readouterr().out)["rows"][0]
    assert (first["label"], first["nodes"]) == (6, "out 2")
