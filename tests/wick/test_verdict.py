"""The verdict on data of known origin: where it should fire, where it should not, and why."""

import copy
import json
import pickle
import tracemalloc

import numpy as np
import pytest

import graphinv as gi
import wick
from benchmarks.wick_calibration import MILD, MODEL, outcomes, time_series, two_classes
from wick.stats.gaussian.judgement import pooled

CUBIC = ["ij,jk,ki", "ij,ij,ij", "ij,ik,il", "ij,ij,ij,ij", "ij,kj,kl,il"]
CAUSES = ["exchangeable_p", "any_gaussian_p", "explained"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def verdict_on(matrices, observables=None, **keywords):
    keywords = {"simulations": 0, "workers": 1} | keywords
    return wick.gaussianity(matrices, observables, **keywords).attrs["verdict"]


def verdicts_on(ensembles, observables=None, **keywords):
    table = wick.gaussianity(ensembles, observables, by=0, simulations=0, workers=1, **keywords)
    return [group["verdict"] for group in table.attrs["groups"]]


def unequal_gaussian(n, D=6, seed=0):
    """Gaussian, with a mean and a covariance that no relabelling keeps."""
    mixing = noise(D * D, D * D, seed=seed) * np.exp(noise(D * D, seed=seed + 1) / 2) / D
    return (noise(n, D * D, seed=seed + 2) @ mixing + noise(D * D, seed=seed + 3)).reshape(n, D, D)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("n = 30", 40),
        ("Laplacians, as text with six decimals", 12),
        ("rectangles, 12 x 5", 40),
    ],
)
def test_false_alarms(name, count):
    rows, verdicts = outcomes(name, count)
    assert 0.025 < rows < 0.08
    assert verdicts.count(True) <= 2 + 0.08 * count
    assert verdicts.count(None) <= 1


def test_power_on_mild_departures():
    random = np.random.default_rng(0)
    ensembles = np.array([case.draw(random) for case in MILD.values() for _ in range(8)])
    assert sum(bool(verdict.significant) for verdict in verdicts_on(ensembles)) >= 36


def test_a_gaussian_with_unequal_indices_is_explained():
    verdicts = verdicts_on(np.array([unequal_gaussian(100, seed=4 * s) for s in range(20)]), CUBIC)
    rejected = [verdict for verdict in verdicts if verdict.significant]
    assert len(rejected) >= 18
    assert all(verdict.exchangeable_p <= 0.01 for verdict in rejected)
    assert sum(verdict.any_gaussian_p <= 0.05 for verdict in rejected) <= 3
    assert np.median([verdict.explained for verdict in rejected]) > 0.9
    assert "not exchangeable" in rejected[0].text


def test_heavy_tails_are_not_explained():
    verdicts = verdicts_on(np.random.default_rng(0).laplace(size=(20, 64, 6, 6)), CUBIC)
    assert all(verdict.significant and verdict.any_gaussian_p <= 0.05 for verdict in verdicts)
    assert sum(verdict.exchangeable_p <= 0.05 for verdict in verdicts) <= 3
    assert np.median([verdict.explained for verdict in verdicts]) < 0.25


def test_the_size_is_in_standard_deviations_of_the_model():
    random = np.random.default_rng(0)
    table = wick.gaussianity(random.standard_t(30, (2000, 8, 8)), simulations=0)
    verdict = table.attrs["verdict"]
    assert verdict.size == "small"
    assert verdict.departure == pytest.approx(table["z"].abs().max() / 2000**0.5)
    assert verdict.outlier is None
    assert verdict_on(random.standard_cauchy((100, 8, 8))).size == "large"
    few = verdict_on(noise(3, 8, 8))
    assert few.significant is False
    assert [few[key] for key in ["size", *CAUSES]] == [None] * 4


def test_an_outlier_is_named():
    matrices = noise(500, 8, 8)
    matrices[137] *= 1000
    assert verdict_on(matrices).outlier == 137
    labels = [f"m{number}\x1b[2J" for number in range(500)]
    verdict = verdict_on(gi.Ensemble(matrices, labels), by=["a\x07\n", "b\x07\n"] * 250)
    assert (verdict.size, verdict.outlier) == ("large", labels[137])
    assert r"'m137\x1b[2J'" in verdict.text
    assert r"group b\x07\n" in verdict.text
    assert verdict.text.replace("\n", "").isprintable()


def test_chosen_observables_are_all_that_the_verdict_covers():
    symmetric_tails = np.random.default_rng(1).uniform(-1, 1, (30, 8, 8))
    assert verdict_on(symmetric_tails).significant
    assert verdict_on(symmetric_tails, ["ij,jk,ki", "ij,ij,ij"]).significant is False


@pytest.mark.parametrize(("n", "missing"), [(1, CAUSES), (4, CAUSES[1:]), (10, CAUSES[2:])])
def test_too_few_matrices_get_a_sentence(n, missing):
    verdict = verdict_on(np.random.default_rng(0).exponential(size=(n, 16, 16)), CUBIC)
    assert verdict.significant
    assert [cause for cause in CAUSES if verdict[cause] is None] == missing
    assert "too few matrices" in verdict.text


def test_a_smaller_family_is_rejected_for_its_covariances():
    verdict = verdict_on(MODEL.sample(30), family="iid")
    assert verdict.significant
    assert verdict.moments_p < 1e-3
    assert verdict.any_gaussian_p > 0.05
    assert verdict_on(noise(30, 8, 8), family="iid").p > 0.01


def test_a_fitted_model_is_not_taken_as_exact():
    listed, z = gi.observables(max_degree=2), []
    for seed in range(40):
        controls, cases = MODEL.sample(120, seed).reshape(2, 60, 8, 8)
        z.append(wick.gaussianity(cases, listed, model=wick.fit(controls), simulations=0)["z"])
    assert np.std(z) == pytest.approx(1, abs=0.15)
    assert verdict_on(cases, model=wick.fit(controls)).significant is False
    assert verdict_on(1.2 * cases, model=wick.fit(controls)).significant
    unjudged = verdict_on(cases, model=wick.fit(controls[:2]))
    assert unjudged.significant is None
    assert "too few matrices" in unjudged.text


def test_a_time_series_is_taken_in_blocks():
    random = np.random.default_rng(0)
    series = np.array([time_series(random) for _ in range(12)])
    table = wick.gaussianity(series, "pimo15", by=0, simulations=0)
    assert (table["p"] < 0.05).mean() < 0.1
    lengths = [group["verdict"].block_length for group in table.attrs["groups"]]
    assert 30 < min(lengths) <= max(lengths) < 67
    assert verdict_on(series[0]).significant is False
    assert verdict_on(np.sinh(series[0])).significant
    errors = wick.parameter_table(series[0])["standard_error"]
    assert errors["mu1"] == pytest.approx(np.sqrt(1.5 * 19 / 800), rel=0.4)


def test_each_cluster_is_relabelled_as_one():
    subjects, clusters = noise(10, 20, 1, 6, 6).repeat(4, axis=2), np.tile(np.arange(20), 4)
    ensembles = np.exp(subjects + noise(10, 20, 4, 6, 6, seed=1) / 4).swapaxes(1, 2)
    found = [verdict_on(each.reshape(80, 6, 6), CUBIC, clusters=clusters) for each in ensembles]
    assert sum((verdict.exchangeable_p or 1) <= 0.05 for verdict in found) <= 2
    # Only the later matrices of each cluster have a pattern.
    later = (
        np.exp(noise(80, 6, 6) / 2)
        + np.triu(np.ones((6, 6))) * (np.arange(80) >= 20)[:, None, None]
    )
    assert verdict_on(later, clusters=clusters).exchangeable_p <= 0.01


def test_a_matrix_that_the_fit_determines_gets_no_number():
    verdict = verdict_on(noise(3, 3), simulations=100)
    assert (verdict.significant, verdict.p) == (None, None)
    assert "too few" in verdict.text


def test_a_withheld_verdict_is_none():
    table = wick.gaussianity(noise(20, 8, 8).cumsum(axis=0), simulations=0)
    verdict = table.attrs["verdict"]
    assert (verdict.significant, verdict.p, verdict.serial) == (None, None, True)
    assert table["p"].isna().all()
    classes = two_classes(np.random.default_rng(0))
    assert verdict_on(classes).significant is not False
    assert verdict_on(np.random.default_rng(0).permutation(classes)).significant


@pytest.mark.parametrize(("D", "n"), [(10, 50), (12, 100), (20, 200)])
def test_a_constant_moment_is_no_serial_correlation(D, n):
    generator = np.random.default_rng(0)
    permutations = np.eye(D)[generator.permuted(np.tile(np.arange(D), (n, 1)), axis=1)]
    verdict = verdict_on(permutations, CUBIC, family="iid")
    assert (verdict.serial, verdict.block_length) == (False, None)


def test_copies_of_one_matrix_have_no_size_of_departure():
    verdict = verdict_on(noise(6, 6) * np.ones((9, 1, 1)))
    assert (verdict.significant, verdict.size, verdict.tests) == (True, None, 0)
    assert "departure is" not in verdict.text


def test_a_mistyped_option_of_compare_lists_the_right_ones():
    with pytest.raises(TypeError, match=r"'familly'; .* family, "):
        wick.compare({"a": noise(9, 4, 4)}, familly="iid")


def test_pooled_p_values_keep_their_level():
    for groups in (2, 10, 300):
        uniform = np.random.default_rng(0).uniform(size=(2000, groups))
        assert np.mean([pooled(p) < 0.05 for p in uniform]) == pytest.approx(0.05, abs=0.015)


def test_one_group_among_many_is_found():
    ensembles = noise(20, 30, 8, 8)
    assert verdict_on(ensembles, by=0).significant is False
    ensembles[7] = np.random.default_rng(0).laplace(size=(30, 8, 8))
    verdict = verdict_on(ensembles, by={"layer": 0})
    assert verdict.significant
    assert "layer 7" in verdict.text


def test_dask_and_pytorch_give_the_same_verdict():
    matrices = np.exp(unequal_gaussian(100) / 8)
    expected = verdict_on(matrices)
    assert None not in [expected[cause] for cause in CAUSES]
    lazy = pytest.importorskip("dask.array").from_array(matrices, chunks=(13, 3, 6))
    assert verdict_on(lazy) == pytest.approx(expected)
    tensor = pytest.importorskip("torch").tensor(matrices, requires_grad=True)
    assert verdict_on(tensor) == pytest.approx(expected)
    assert verdict_on(gi.Ensemble(matrices).to_device("cpu")) == pytest.approx(expected)


def test_memory_does_not_grow_with_n(monkeypatch):
    monkeypatch.setattr("graphinv.ensemble.stacks.CHUNK_MATRICES", 64)
    matrices, peaks = np.exp(noise(1800, 20, 20)), []
    for n in (100, 450, 1800):
        tracemalloc.start()
        assert verdict_on(matrices[:n], CUBIC).explained is not None
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < matrices.nbytes / 4


def test_spaces_are_tested_each_on_its_own():
    arrays, spaces = {"A": noise(40, 9, 4), "b": noise(40, 9, seed=1)}, "A(hidden,in) b(hidden)"
    listed = gi.observables(degree=3, spaces=spaces)
    table = wick.gaussianity(arrays, listed, spaces=spaces, simulations=0)
    assert table["observed"].to_numpy() == pytest.approx(gi.evaluate(listed, arrays).mean(axis=0))
    assert table["predicted"].to_numpy() == pytest.approx(
        wick.fit(arrays, spaces=spaces).expect(listed)
    )
    assert len(wick.parameter_table(arrays, spaces=spaces)) == gi.count(max_degree=2, spaces=spaces)
    arrays["A"][:, :, 0] += 1
    unequal = wick.gaussianity(arrays, spaces=spaces, simulations=0).attrs
    assert unequal["verdict"].exchangeable_p <= 0.01
    assert unequal["entries"][0]["mean"] == pytest.approx(arrays["A"].mean(axis=0))
    assert unequal["entries"][1]["std"] == pytest.approx(arrays["b"].std(axis=0))


@pytest.mark.parametrize("n", [1, 2])
def test_one_or_two_large_layers_raise_no_false_alarm(n):
    layers = {"A": noise(3, n, 200, 60), "b": noise(3, n, 200, seed=1)}
    keywords = {"spaces": "A(hidden,in) b(hidden)", "by": 0, "simulations": 100}
    assert wick.gaussianity(layers, **keywords).attrs["verdict"].p > 0.01


def test_a_polynomial_is_one_row():
    matrices = 100 * np.exp(noise(50, 5, 5) / 2)
    A, B, C = map(gi.Observable, ["ij,ij,ij", "ij,ij,ij,ij", "ij,ij"])
    table = wick.gaussianity(matrices, [A, B, 300 * A - B + 7, 2 * A + C], simulations=0)
    for column in ("observed", "predicted"):
        a, b, mixed, _ = table[column]
        assert mixed == pytest.approx(300 * a - b + 7)
    assert table["std"].iloc[2] == pytest.approx(gi.evaluate(300 * A - B, matrices).std())
    assert table["z"].iloc[3] == pytest.approx(table["z"].iloc[0])


def test_attrs_are_plain_data_that_is_never_copied():
    table = wick.gaussianity(np.exp(noise(2, 20, 4, 4)), CUBIC, by=0, simulations=0)
    assert all(copy.deepcopy(value) is value for value in table.attrs.values())
    assert json.loads(json.dumps(table.attrs, allow_nan=False)) == table.attrs
    assert pickle.loads(pickle.dumps(table)).attrs["verdict"].significant
