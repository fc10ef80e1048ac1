import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphinv as gi
import wick
from tests.wick.isserlis import FAMILY_PARAMETERS, dense, family_model, isserlis, random_model
from tests.wick.orbits import random_arrays

RELEASED = Path(__file__).parents[1] / "released"
FAMILIES = ["general", *FAMILY_PARAMETERS]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@settings(max_examples=30)
@given(st.integers(2, 7), st.integers(1, 5), st.sampled_from([("M",), ("M", "N")]))
def test_a_fit_reproduces_the_linear_and_quadratic_moments(D, n, names):
    stacks = {name: np.exp(noise(n, D, D, seed=seed)) for seed, name in enumerate(names)}
    model, low = wick.fit(stacks), gi.observables(max_degree=2, names=names)
    assert len(model.parameters) == len(low) == {1: 13, 2: 41}[len(names)]
    assert model.expect(low) == pytest.approx(gi.evaluate(low, stacks).mean(axis=0), rel=1e-10)


def test_the_small_families_fit_the_textbook_estimates():
    matrices = np.exp(noise(20, 5, 5)) + np.eye(5)
    off, transposed = ~np.eye(5, dtype=bool), matrices.swapaxes(1, 2)
    iid = {"mean": matrices.mean(), "variance": matrices.var()}
    assert wick.fit(matrices, family="iid").parameters == pytest.approx(iid)
    assert wick.fit(matrices, family="five").parameters == pytest.approx(
        {
            "mean_diagonal": matrices[:, ~off].mean(),
            "mean_offdiagonal": matrices[:, off].mean(),
            "variance_diagonal": matrices[:, ~off].var(),
            "variance_symmetric": ((matrices + transposed) / 2)[:, off].var(),
            "variance_antisymmetric": ((matrices - transposed) / 2)[:, off].var(),
        }
    )


@pytest.mark.parametrize("D", [2, 3, 6])
@pytest.mark.parametrize(("family", "count"), [("symmetric", 9), ("correlation", 4)])
def test_symmetric_families_agree_with_the_general_fit(family, count, D):
    matrices = np.exp(noise(9, D, D))
    matrices += matrices.swapaxes(1, 2)
    if family == "correlation":
        matrices *= 1 - np.eye(D)
    model = wick.fit(matrices, family=family)
    assert len(model.parameters) == count
    assert model.general().parameters == pytest.approx(wick.fit(matrices).parameters, abs=1e-12)


def test_the_diagonal_of_correlations_is_removed_even_after_fishers_transform():
    correlations = np.array([np.corrcoef(series) for series in noise(30, 6, 20)])
    hollow = correlations * (1 - np.eye(6))
    with np.errstate(divide="ignore"):
        transformed = np.arctanh(correlations)
    assert len(np.unique(transformed[:, range(6), range(6)])) > 1
    for given_, expected in [(correlations, hollow), (transformed, np.arctanh(hollow))]:
        found = wick.fit(given_, family="correlation").parameters
        assert found == pytest.approx(wick.fit(expected, family="correlation").parameters)


def test_families_refuse_what_they_do_not_describe():
    matrices = noise(4, 5, 5)
    with pytest.raises(gi.InputError, match="matrix 0 is not symmetric"):
        wick.fit(matrices, family="symmetric")
    with pytest.raises(gi.InputError, match="constant diagonal"):
        wick.fit(matrices + matrices.swapaxes(1, 2) + 30 * np.eye(5), family="correlation")
    with pytest.raises(gi.InputError, match="constant diagonal, but matrix 1"):
        wick.fit([np.eye(5), 2 * np.eye(5)], family="correlation")


@pytest.mark.parametrize("D", [2, 3, 4])
@pytest.mark.parametrize("family", [*FAMILIES, "two matrices"])
def test_samples_have_the_models_mean_and_covariance(family, D):
    two = family == "two matrices"
    model = random_model(D, names=("M", "N")) if two else family_model(family, D)
    drawn = model.sample(40_000, seed=1)
    entries = (np.stack(list(drawn.values()), axis=1) if two else drawn).reshape(40_000, -1)
    mean, covariance = dense(model)
    assert entries.mean(axis=0) == pytest.approx(mean.ravel(), abs=0.03)
    assert np.cov(entries.T).ravel() == pytest.approx(covariance.ravel(), abs=0.05)


def test_samples_are_seeded_and_keep_a_singular_model_singular():
    stochastic = np.exp(noise(50, 6, 6))
    model = wick.fit(stochastic / stochastic.sum(axis=2, keepdims=True))
    assert model.parameters["XH_22"] == model.parameters["X0_11"] == 0
    drawn = model.sample(5000, seed=3)
    assert drawn.sum(axis=2) == pytest.approx(1, abs=1e-12)
    assert np.array_equal(drawn[:7], model.sample(7, seed=3))
    assert not np.array_equal(drawn[:7], model.sample(7, seed=4))


@pytest.mark.parametrize("names", [("M",), ("M", "N")])
def test_covariance_equals_isserlis(names):
    model = random_model(3, names=names)
    listed = gi.observables(max_degree=4, names=names, max_vertices=3)
    listed = [listed[index] for index in np.linspace(0, len(listed) - 1, 7).astype(int)]
    means = np.array([isserlis(model, o) for o in listed])
    products = np.array([[isserlis(model, a * b) for a in listed] for b in listed])
    assert model.covariance(listed) == pytest.approx(products - np.outer(means, means), rel=1e-9)


def test_a_large_mean_costs_no_digits():
    centred = noise(200, 8, 8)
    model, plain = wick.fit(centred + 1e6), wick.fit(centred)
    shifted = plain.parameters | {"mu1": plain.parameters["mu1"] + 8e6}
    assert model.parameters == pytest.approx(shifted, abs=1e-8)
    assert model.covariance("ij") == pytest.approx(centred.sum(axis=(1, 2)).var())


def test_matrices_on_very_different_scales_keep_their_parameters():
    stacks = {"M": noise(50, 5, 5), "N": noise(50, 5, 5, seed=1)}
    small = wick.fit(stacks | {"N": 1e-12 * stacks["N"]}).parameters
    for name, value in wick.fit(stacks).parameters.items():
        assert small[name] / 1e-12 ** name.count("_N") == pytest.approx(value)


def test_wasserstein_equals_the_dense_formula():
    def root(matrix):
        values, vectors = np.linalg.eigh(matrix)
        return vectors * np.sqrt(values.clip(0)) @ vectors.T

    for first, second in [
        (random_model(5, 1), random_model(5, 2)),
        (random_model(4, 1), family_model("correlation", 4)),
        (random_model(3, 1, ("M", "N")), random_model(3, 2, ("M", "N"))),
    ]:
        (m, A), (n, B) = ((m, C.reshape(m.size, -1)) for m, C in map(dense, (first, second)))
        squared = ((m - n) ** 2).sum() + np.trace(A + B - 2 * root(root(A) @ B @ root(A)))
        assert first.wasserstein(second) == pytest.approx(np.sqrt(squared), rel=1e-6)
        assert first.wasserstein(first) == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_models_survive_files_and_pickles(family, tmp_path):
    model = family_model(family, 5)
    model.save(tmp_path / "model.json")
    assert wick.GaussianModel.load(tmp_path / "model.json") == model
    assert pickle.loads(pickle.dumps(model)) == model
    assert all(f"<th>{name}</th>" in model._repr_html_() for name in model.parameters)


def test_version_1_files_open_and_others_say_why_not(tmp_path):
    path = tmp_path / "model.json"
    saved = {"format": "wick-gaussian-model", "version": 1, "D": 3, "family": "iid"}
    saved |= {"names": ["M"], "parameters": {"mean": 1.0, "variance": 4.0}}
    path.write_text(json.dumps(saved), "utf-8-sig")
    assert wick.GaussianModel.load(path).expect("ij,ij") == pytest.approx(45)
    for text, message in [
        (json.dumps(saved | {"version": 3}), "format version 3"),
        (json.dumps(saved)[:-5], "not a model in JSON"),
        ("[]", "expected a model"),
    ]:
        path.write_text(text)
        with pytest.raises(gi.InputError, match=message):
            wick.GaussianModel.load(path)


def test_absent_parameters_are_zero():
    parameters = random_model(5).parameters
    absent = {3: {"X2"}, 2: {"X2", "X3", "XH_13", "XH_23", "XH_33"}}
    for D, names in absent.items():
        for model in (wick.GaussianModel(D, parameters), wick.fit(noise(9, D, D))):
            assert {name for name, value in model.parameters.items() if value == 0} == names


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X0_12": 50.0}, "block X0 is not positive semidefinite"),
        ({"XH_23": -50.0}, "block XH is not"),
        ({"X3": -1e-6}, "block X3 is negative"),
        ({"X2": float("nan")}, "X2 must be a finite number"),
        ({"X2": "1"}, "X2 must be a finite number"),
        ({"X4": 1.0}, "no parameter 'X4'"),
    ],
)
def test_bad_parameters(change, message):
    with pytest.raises(gi.InputError, match=message):
        wick.GaussianModel(5, random_model(5).parameters | change)


def test_bad_matrices_are_named():
    matrices = noise(3, 4, 4)
    for entry, message in [(np.nan, "'b' has NaN"), (1e200, "'b' overflow")]:
        matrices[1, 2, 3] = entry
        with pytest.raises(gi.InputError, match=message):
            wick.fit(gi.Ensemble(matrices, ["a", "b", "c"]))
    with pytest.raises(gi.InputError, match="D must be at least 2"):
        wick.fit(noise(3, 1, 1))
    with pytest.raises(gi.InputError, match="observables use 'N'"):
        random_model(4).expect("M_ij N_ij")


def test_absent_parameters_may_be_left_out():
    model = random_model(3)
    assert wick.GaussianModel(3, {k: v for k, v in model.parameters.items() if k != "X2"}) == model


@pytest.mark.parametrize("path", sorted(RELEASED.glob("model-*.json")), ids=lambda path: path.stem)
def test_released_models_open_and_are_written_as_they_were(path):
    expected = json.loads((RELEASED / "expected.json").read_text("utf-8"))["models"][path.name]
    model = wick.GaussianModel.load(path)
    assert model.expect(expected["observable"]) == pytest.approx(expected["expectation"], rel=1e-11)
    assert json.dumps(model.to_dict()) == json.dumps(json.loads(path.read_text("utf-8")))


def test_a_fit_remembers_how_many_matrices_it_had():
    models = wick.fit(noise(7, 4, 4), family="five", by=list("aabbbbb"))
    assert [model.general().n for model in models.values()] == [2, 5]
    assert wick.GaussianModel.from_dict(models["b"].to_dict()).n == 5
    assert random_model(4).n is None
    with pytest.raises(gi.InputError, match="number of matrices"):
        wick.GaussianModel.from_dict(models["b"].to_dict() | {"n": "many"})


def test_threads_change_no_digit():
    model = random_model(40, names=("M", "N"))
    one, three = (model.sample(700, seed=5, workers=workers) for workers in (1, 3))
    assert all(np.array_equal(one[name], three[name]) for name in "MN")
    assert len(np.unique(one["M"][:, 0, 1])) == 700
    assert wick.fit(one, workers=1) == wick.fit(one, workers=3)
    assert np.array_equal(model.logpdf(one, workers=1), model.logpdf(one, workers=3))
    generator = np.random.default_rng(0)
    assert not np.array_equal(*(model.sample(1, generator)["M"] for _ in range(2)))


def test_single_precision_is_summed_in_double():
    stacks = {"M": noise(3, 13, 13).astype(np.float32), "N": noise(3, 13, 13, seed=1)}
    listed = ["M_ij M_ij", "M_ij M_ji", "M_ij N_ij", "M_ij N_ji"]
    model = wick.fit(stacks)
    averages = gi.evaluate(listed, stacks | {"M": stacks["M"].astype(float)}).mean(axis=0)
    assert model.expect(listed) == pytest.approx(averages, rel=1e-12)


@pytest.mark.parametrize("mean", [0, 0.2, 3, 1e5])
def test_empty_blocks_stay_empty_whatever_the_mean(mean):
    halves = 0.1 * np.sign(noise(2, 500, 1))
    model = wick.fit(mean + halves + halves.mT)
    assert model.parameters["X2"] == model.parameters["X3"] == model.parameters["XH_33"] == 0
    assert model.parameters["XH_12"] == pytest.approx(500 * halves.var(axis=1, ddof=1).mean())


def test_equal_sums_have_no_variance():
    matrices = noise(5000, 8, 8)
    matrices += 3 - matrices.mean(axis=(1, 2), keepdims=True)
    assert wick.fit(matrices).parameters["X0_11"] == 0


def test_a_nearly_symmetric_ensemble_keeps_its_small_antisymmetric_part():
    large, small = noise(30, 9, 9), noise(30, 9, 9, seed=1)
    F = np.eye(9) - 1 / 9
    even, odd = F @ (large + large.mT) @ F, F @ (small - small.mT) @ F
    expected = wick.fit(odd).parameters["X3"] * 1e-10
    assert wick.fit(even + 1e-5 * odd).parameters["X3"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("n", [2, 3, 200])
@pytest.mark.parametrize("family", ["general", "symmetric"])
def test_a_block_that_holds_only_the_rounding_of_text_is_empty(n, family):
    for seed in range(8):
        weights = noise(n, 7, 7, seed=seed)
        weights = weights + weights.mT
        laplacians = np.eye(7) * weights.sum(axis=2, keepdims=True) - weights
        text = gi.Ensemble(laplacians.round(6), resolution=1e-6)
        exact, rounded = wick.fit(laplacians, family=family), wick.fit(text, family=family)
        assert rounded.parameters["XH_11"] == rounded.parameters["X0_11"] == 0
        assert rounded.entropy() == pytest.approx(exact.entropy(), abs=1e-3)
        assert np.isfinite(rounded.logpdf(text)).all()


def test_coarse_digits_are_data():
    halves = 0.5 * (noise(50, 10, 10) > 2)
    assert wick.fit(gi.Ensemble(halves, resolution=0.1)) == wick.fit(halves)


def test_the_passes_on_a_device_give_the_same_fit_and_densities():
    pytest.importorskip("torch")
    declared = "R(s,s) S(s,s) U(s,t) V(t,s) b(s) one(u,u)"
    layer = {x: a + 1e4 for x, a in random_arrays(declared, (4, 3, 1)).items()}
    correlations = np.array([np.corrcoef(each) for each in noise(9, 4, 20)])
    for arrays, keywords in [
        (layer, {"spaces": declared}),
        ({"M": correlations}, {"family": "correlation"}),
    ]:
        moved = {x: gi.Ensemble(a, rank=a.ndim - 1).to_device("cpu") for x, a in arrays.items()}
        model = wick.fit(arrays, **keywords)
        assert wick.fit(moved, **keywords).parameters == pytest.approx(model.parameters, rel=1e-8)
        assert model.logpdf(moved) == pytest.approx(model.logpdf(arrays), rel=1e-8)
    correlations[2, 0, 1] = np.nan
    with pytest.raises(gi.InputError, match="matrix 2 has NaN"):
        wick.fit(gi.Ensemble(correlations).to_device("cpu"))


def test_bfloat16_with_a_gradient():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(noise(20, 5, 5)).bfloat16().requires_grad_()
    expected = wick.fit(tensor.detach().double().numpy()).parameters
    assert wick.fit(tensor).parameters == pytest.approx(expected)
    with pytest.raises(gi.InputError, match="matrix 0 has NaN"):
        wick.fit(tensor.log())


def test_dask_gives_the_same_fit_and_densities_from_pickled_tasks():
    dask, da, cloudpickle = map(pytest.importorskip, ["dask", "dask.array", "cloudpickle"])
    model, matrices = random_model(4), noise(30, 4, 4)

    def pickling(graph, keys, **_):
        return dask.get(pickle.loads(cloudpickle.dumps(dict(getattr(graph, "dask", graph)))), keys)

    with dask.config.set(scheduler=pickling):
        spread = da.from_array(matrices, (7, 4, 4))
        assert model.logpdf(spread) == pytest.approx(model.logpdf(matrices))
        assert wick.fit(spread).parameters == pytest.approx(wick.fit(matrices).parameters)
