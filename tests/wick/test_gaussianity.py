import json

import numpy as np
import pandas as pd
import pytest

import graphinv as gi
import wick
from tests.wick.isserlis import FAMILY_PARAMETERS, family_model, random_model

SOME = gi.observable_set("pimo15")
FEW = ["ii,ii,ii", "ij,jk,ki", "ij,ik,il", "ij,kl,mn", "ij,ij,ij,ij", "ij,kl,mn,op", "ii,ij,jk,kk"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def quick(matrices, observables=SOME, **keywords):
    return wick.gaussianity(matrices, observables, simulations=0, workers=1, **keywords)


def autoregressive(model, n, seed, correlation=0.9):
    series = model.sample(n, seed)
    for t in range(1, n):
        series[t] = correlation * series[t - 1] + np.sqrt(1 - correlation**2) * series[t]
    return series


def test_the_verb_matrices_match_the_reference(reference, shared_data):
    expected = pd.DataFrame(reference("gaussianity")["rows"]).T
    table = quick(np.load(shared_data / "verbs-object.npz")["matrices"], list(expected.index))
    assert table[expected.columns].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-9)


def test_the_default_table():
    verbs = wick.demo_ensemble()
    table = wick.gaussianity(verbs)
    listed = gi.observables(degree=3) + gi.observables(degree=4)
    values = gi.evaluate(listed, verbs)
    assert list(table.index) == list(map(str, listed))
    assert list(table) == ["observed", "predicted", "std", "normalized_difference", "z", "p"]
    assert table["observed"].to_numpy() == pytest.approx(values.mean(axis=0), rel=1e-10)
    assert table["std"].to_numpy() == pytest.approx(values.std(axis=0), rel=1e-10)
    assert table["predicted"].to_numpy() == pytest.approx(wick.fit(verbs).expect(listed))
    assert table.attrs["verdict"].significant
    assert "assume independent matrices" in str(table.attrs["verdict"])
    assert json.loads(json.dumps(table.attrs, allow_nan=False))["n"] == len(verbs)


@pytest.mark.parametrize("family", ["general", *FAMILY_PARAMETERS])
def test_z_is_the_difference_over_what_regression_on_the_fitted_moments_leaves(family):
    matrices = family_model(family, 5).sample(50)
    listed = [*FEW, "ij,jk,kl,lm,mi", "ij,jk", "ii"]
    model, table = wick.fit(matrices, family=family), quick(matrices, listed, family=family)
    low = gi.observables(max_degree=2)
    fitted = {"iid": ["ij", "ij,ij"], "five": ["ii", "ij", "ii,ii", "ij,ij", "ij,ji"]}
    covariance, k = model.covariance([*listed, *fitted.get(family, low)]), len(listed)
    c, S = covariance[:k, k:], covariance[k:, k:]
    variances = np.diag(covariance[:k, :k] - c @ np.linalg.pinv(S, rcond=1e-10) @ c.T)
    tested = variances > 1e-7
    assert list(table["p"].notna()) == list(tested)
    difference = gi.evaluate(listed, matrices).mean(axis=0) - model.expect(listed)
    expected = difference[tested] * np.sqrt(50 / variances[tested])
    assert table["z"].to_numpy()[tested] == pytest.approx(expected, rel=1e-6)


def test_z_of_a_sum_is_the_classical_skewness_and_kurtosis():
    matrices = np.exp(noise(300, 4, 4))
    sums = matrices.sum(axis=(1, 2))
    x = (sums - sums.mean()) / sums.std()
    assert quick(matrices, "ij,kl,mn")["z"].item() == pytest.approx((x**3).mean() * 50**0.5)
    centred = quick(matrices - matrices.mean(), "ij,kl,mn,op")["z"].item()
    assert centred == pytest.approx(((x**4).mean() - 3) * (300 / 24) ** 0.5)


@pytest.mark.parametrize("n", [30, 800])
def test_p_values_are_calibrated(n):
    model = random_model(5)
    table = wick.gaussianity(model.sample(100 * n).reshape(100, n, 5, 5), SOME, by=0, workers=1)
    assert 0.03 < (table["p"] < 0.05).mean() < 0.08
    assert np.mean([group["verdict"].significant for group in table.attrs["groups"]]) <= 0.08


def test_heavy_tails_and_a_random_scale_are_rejected():
    generator = np.random.default_rng(0)
    scaled = noise(100, 8, 8) * generator.lognormal(0, 0.3, (100, 1, 1))
    for matrices in (generator.standard_t(5, (100, 8, 8)), scaled):
        assert wick.gaussianity(matrices, SOME).attrs["verdict"].significant


@pytest.mark.parametrize("family", ["general", "five", "iid"])
def test_a_mean_of_a_million(family):
    matrices = noise(200, 8, 8, seed=1)
    table = wick.gaussianity(matrices + 1e6, SOME, family=family)
    assert table["z"].abs().max() < 4
    assert not table.attrs["verdict"].significant
    if family == "general":
        cubic = [observable.degree == 3 for observable in SOME]
        expected = quick(matrices)["z"].to_numpy()[cubic]
        assert table["z"].to_numpy()[cubic] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-100, 1e-78, 1e60])
def test_the_unit_does_not_matter(scale):
    matrices, columns = noise(40, 5, 5) + 0.3, ["normalized_difference", "z", "p"]
    found, expected = (wick.gaussianity(m, FEW)[columns] for m in (matrices * scale, matrices))
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-6)


def test_each_matrix_has_its_own_unit():
    M, N = noise(2, 30, 4, 4) + 0.3
    listed, unequal = ["M_ij M_jk M_kl M_li", "M_ij N_jk N_ki"], {"M": M * 1e-100, "N": N * 1e60}
    found, expected = quick(unequal, listed), quick({"M": M, "N": N}, listed)
    expected[["observed", "predicted", "std"]] *= np.array([[0], [1e20]])
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-8)
    errors = [wick.parameter_table(m)["standard_error"] for m in (unequal, {"M": M, "N": N})]
    assert errors[0]["X2_M_M"] * 1e200 == pytest.approx(errors[1]["X2_M_M"])


@pytest.mark.parametrize(
    ("scale", "fault"), [(1e-200, "underflow"), (1e-160, "underflow"), (1e100, "overflow")]
)
def test_what_float64_cannot_hold_is_refused(scale, fault):
    with pytest.raises(gi.InputError, match=fault):
        quick(noise(10, 4, 4) * scale)


def test_singular_data_with_a_large_mean_has_finite_departures():
    table = quick(structured("antisymmetric") + 1e6, None)
    assert (table["normalized_difference"].dropna() < 1).all()
    assert (table["std"][table["p"].notna()] > 0).all()


def test_a_mean_that_dwarfs_singular_data_leaves_its_rows_tested():
    matrices, listed = structured("antisymmetric"), ["ij,ij,ij,ij", "ij,ij,jk", "ij,ik,il"]
    near, far = (quick(matrices + mean, listed)["z"].to_numpy() for mean in (1e3, 1e6))
    assert far == pytest.approx(near, abs=0.02)


def structured(kind):
    matrices = noise(60, 7, 7)
    return {
        "symmetric": matrices + matrices.swapaxes(1, 2),
        "antisymmetric": matrices - matrices.swapaxes(1, 2),
        "stochastic": matrices - matrices.mean(axis=2, keepdims=True) + 1 / 7,
        "diagonal": matrices * np.eye(7),
        "unit diagonal": (matrices + matrices.swapaxes(1, 2)) * (1 - np.eye(7)) + np.eye(7),
        "constant": 0 * matrices + 0.1,
    }[kind]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("kind", "untested"),
    [
        ("symmetric", []),
        ("antisymmetric", ["ii,ii,ii", "ij,jk,ki", "ij,kl,mn", "ij,kl,mn,op", "ii,ij,jk,kk"]),
        ("stochastic", ["ij,ik,il", "ij,kl,mn", "ij,kl,mn,op"]),
        ("diagonal", []),
        ("unit diagonal", ["ii,ii,ii", "ii,ij,jk,kk"]),
        ("constant", FEW),
    ],
)
def test_singular_data_shows_no_noise(kind, untested, dtype):
    table = wick.gaussianity(structured(kind).astype(dtype), FEW)
    assert set(table.index[table["p"].isna()]) == {str(gi.Observable(o)) for o in untested}
    assert (table["normalized_difference"][table["p"].isna()].fillna(0) == 0).all()
    assert not (table["z"].abs() > 4).any()
    assert not table.attrs["verdict"].significant


def test_a_direction_with_little_variance_is_still_tested():
    matrices = noise(100, 6, 6)
    faint = matrices * (1 - (1 - 1e-4) * np.eye(6))
    rows = ["ii,ii,ii", "ii,ii,ii,ii"]
    expected = quick(matrices, rows)["z"].to_numpy()
    assert quick(faint, rows)["z"].to_numpy() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("shape", [(50, 2, 2), (50, 3, 3), (2, 400, 400), (6, 6)])
def test_extreme_sizes(shape):
    table = wick.gaussianity(noise(*shape), FEW[:4] if shape[-1] > 6 else FEW, simulations=100)
    assert table["p"].notna().sum() >= 3
    assert not table.attrs["verdict"].significant
    assert table["std"].isna().all() == (len(shape) == 2)


def test_two_matrices_have_no_skewness_to_test():
    assert wick.gaussianity(noise(2, 5, 5), "ij,kl,mn")["p"].isna().all()


def test_families_list_only_what_differs():
    table = quick(family_model("correlation", 6).sample(30), None, family="correlation")
    assert len(table) == 8 + 23
    assert table["p"].notna().all()


def test_named_matrices():
    drawn = random_model(4, names=("M", "N")).sample(400)
    listed = gi.observables(degree=3, names=("M", "N"))[::9]
    table = wick.gaussianity(drawn, listed, simulations=100)
    assert table["observed"].to_numpy() == pytest.approx(gi.evaluate(listed, drawn).mean(axis=0))
    assert not table.attrs["verdict"].significant
    dependent = {"M": drawn["M"], "N": drawn["M"] ** 2}
    assert quick(dependent, "M_ij M_ij N_ij").attrs["verdict"].significant


def test_against_a_given_model():
    model = wick.GaussianModel(5, {"mean": 0, "variance": 1}, "iid")
    matrices, listed = noise(200, 5, 5), ["ij", "ij,ij", "ij,jk,ki"]
    table = wick.gaussianity(matrices, listed, model=model)
    error = np.sqrt(model.covariance(listed).diagonal() / 200)
    expected = (gi.evaluate(listed, matrices).mean(axis=0) - model.expect(listed)) / error
    assert table["z"].to_numpy() == pytest.approx(expected)
    assert not table.attrs["verdict"].significant
    assert table.equals(wick.gaussianity(matrices, listed, model=table.attrs["model"]))
    wider = quick(1.1 * matrices, None, model=model)
    assert len(wider) == 361
    assert wider.loc["ij,ij", "p"] < 1e-6


def test_data_far_narrower_than_a_given_model_is_not_constant():
    matrices = noise(20, 5, 5).astype(np.float32) / 100
    table = quick(matrices, model=wick.GaussianModel(5, {"mean": 0, "variance": 1}, "iid"))
    assert table["std"].to_numpy() == pytest.approx(gi.evaluate(SOME, matrices).std(axis=0))


def test_what_a_singular_model_forbids_is_rejected():
    model = wick.fit(structured("antisymmetric"))
    assert quick(model.sample(20), "ii,ii", model=model)["p"].isna().all()
    assert quick(noise(20, 7, 7), "ii,ii", model=model).attrs["verdict"].significant


def test_groups_by_axes_and_by_labels():
    weights = noise(10, 2, 3, 4, 4) * np.array([1, 2, 3])[:, None, None]
    table = quick(weights, FEW, by={"epoch": 1, "layer": 2})
    assert table.index.names == ["epoch", "layer", "observable"]
    assert table.loc[1, 2].equals(quick(weights[:, 1, 2], FEW))
    assert wick.fit(weights, by=(1, 2))[1, 2] == wick.fit(weights[:, 1, 2])
    with pytest.raises(gi.InputError, match="pooling"):
        quick(weights)
    assert quick(weights, by=()).attrs["n"] == 60

    labelled = gi.Ensemble(weights[:, 0, 0], list("abcdefghij"))
    kinds = pd.DataFrame({"label": list("jihgfedcba"), "kind": ["late"] * 6 + ["early"] * 4})
    assert quick(labelled, FEW, by=kinds).loc["early"].equals(quick(weights[:4, 0, 0], FEW))
    assert list(wick.fit(labelled, by=[7] * 4 + [3] * 6)) == [7, 3]
    with pytest.raises(gi.InputError, match="lacks 'j'"):
        quick(labelled, by=kinds[1:])


def test_whole_numbers_that_name_matrices_are_not_taken_in_order():
    matrices, kinds = noise(6, 3, 3), dict(zip([5, 4, 3, 2, 1, 0], "bbbbaa", strict=True))
    expected = wick.fit(matrices[:2])
    assert wick.fit(matrices, by=kinds)["a"] == expected
    backwards = gi.Ensemble(matrices[::-1], list("543210"))
    for by in (dict(sorted(kinds.items())), pd.Series(kinds).iloc[[1, 5, 0, 4, 2, 3]]):
        assert wick.fit(backwards, by=by)["a"].parameters == pytest.approx(expected.parameters)
    assert list(wick.fit(matrices.reshape(3, 2, 3, 3)[:1], by=(0, 1))) == [(0, 0), (0, 1)]


@pytest.mark.parametrize(
    ("by", "message"),
    [
        (pd.Series(list("aabb"))[::-1], "sort_index"),
        (["a", np.nan, "b", "b"], "matrix 1 has no group"),
        ({0: "a", 1: "a", 3: "b"}, "matrix 2 has no group"),
        ("layer", "not 'layer'"),
    ],
)
def test_unclear_groups_are_refused(by, message):
    with pytest.raises(gi.InputError, match=message):
        wick.fit(noise(4, 3, 3), by=by)


def test_standard_errors_match_the_spread_of_fits():
    runs = random_model(4).sample(200 * 60).reshape(200, 60, 4, 4)
    table = wick.parameter_table(runs, by=0, workers=1).groupby("parameter")
    ratios = table["standard_error"].mean() / table["value"].std()
    assert ratios.to_numpy() == pytest.approx(1, abs=0.15)


def test_copies_in_clusters_count_once():
    matrices = noise(60, 5, 5)
    copied = np.repeat(matrices, 5, axis=0)
    table = quick(copied, clusters=np.repeat(range(60), 5))
    assert table["z"].to_numpy() == pytest.approx(quick(matrices)["z"].to_numpy(), rel=0.01)
    assert table.equals(quick(copied, block_length=5))
    errors = wick.parameter_table(copied, block_length=5)["standard_error"].to_numpy()
    assert errors == pytest.approx(wick.parameter_table(matrices)["standard_error"].to_numpy())


def test_blocks_allow_for_serial_correlation_if_they_outlast_it():
    model = wick.GaussianModel(5, random_model(5).parameters | {"mu1": 0, "mu2": 0})
    series = [autoregressive(model, 800, seed) for seed in range(10)]
    blocked = [quick(matrices, block_length=50) for matrices in series]
    assert np.mean([table["p"] < 0.05 for table in blocked]) < 0.08
    assert quick(np.sinh(series[0]), block_length=50).attrs["verdict"].significant
    short = quick(series[0], block_length=5).attrs["verdict"]
    assert short.significant is None
    assert "longer blocks" in short.text


@pytest.mark.parametrize("n", [6, 10])
def test_a_few_checkpoints_are_noticed(n):
    for seed in range(10):
        steps = noise(n, 10, 10, seed=seed)
        steps[1:] *= 0.1
        verdict = quick(steps.cumsum(axis=0)).attrs["verdict"]
        assert verdict.serial
        assert verdict.significant is None


def test_a_shared_pattern_is_a_departure_and_no_serial_correlation():
    assert quick(noise(10, 10, seed=1) + 0.3 * noise(30, 10, 10)).attrs["verdict"].significant


@pytest.mark.parametrize("place", [0, 15, -1])
def test_an_outlier_is_no_serial_correlation(place):
    matrices = noise(30, 6, 6)
    matrices[place] *= 5
    assert quick(matrices).attrs["verdict"].significant


def test_chunks_change_nothing(monkeypatch):
    matrices = np.exp(noise(90, 5, 5))
    whole = [quick(matrices), quick(matrices, block_length=10)]
    monkeypatch.setattr("graphinv.ensemble.stacks.CHUNK_MATRICES", 7)
    for expected, table in zip(
        whole, [quick(matrices), quick(matrices, block_length=10)], strict=True
    ):
        assert table.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-8)
        assert table.attrs["verdict"] == pytest.approx(expected.attrs["verdict"])


def test_dask_arrays_reduce_to_the_same_table():
    array = pytest.importorskip("dask.array")
    matrices = np.exp(noise(90, 5, 5))
    table = quick(array.from_array(matrices, chunks=(13, 3, 5)), block_length=10)
    assert table.to_numpy() == pytest.approx(quick(matrices, block_length=10).to_numpy(), rel=1e-8)


def test_rows_past_the_limit_on_work_are_described_but_not_tested(caplog):
    matrices, listed = np.exp(noise(20, 4, 4)), ["ij,jk,kl,lm,mn,no,op,pq,qr,ri", "ij,jk,ki"]
    table = quick(matrices, listed)
    values, predicted = gi.evaluate(listed, matrices), wick.fit(matrices).expect(listed)
    expected = abs(values.mean(axis=0) - predicted) / values.std(axis=0)
    assert table["normalized_difference"].to_numpy() == pytest.approx(expected)
    assert list(table["p"].isna()) == [True, False]
    assert "No z or p" in caplog.text
    with pytest.raises(gi.LimitError, match="100,000"):
        quick(matrices, [gi.Observable("ii")] * 100_001)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_row_that_is_constant_only_in_the_data(dtype):
    orthogonal = np.linalg.qr(noise(40, 6, 6))[0].astype(dtype)
    row = quick(orthogonal, "ij,kj,kl,il").iloc[0]
    assert (row["observed"], row["std"]) == (pytest.approx(6), 0)
    assert row[["normalized_difference", "z", "p"]].isna().all()
    beyond = quick(orthogonal, "ij,kj,kl,ml,mn,on,op,ip").iloc[0]
    assert (beyond["observed"], beyond["std"]) == (pytest.approx(6), 0)


def test_a_small_family_can_be_singular_too():
    matrices = structured("antisymmetric")
    assert wick.fit(matrices, family="five").parameters["variance_symmetric"] == 0
    assert (
        quick(matrices, None, family="five")["p"].isna().equals(quick(matrices, None)["p"].isna())
    )
