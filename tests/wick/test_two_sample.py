import json
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse
import scipy.stats

import graphinv as gi
import wick
from wick.cli import app

FEW = ["ii", "ij", "ij,ij", "ij,ji", "ij,jk,ki", "ij,ij,ij,ij"]


def verdict(*arguments, **settings):
    return wick.two_sample(*arguments, **{"permutations": 199} | settings).attrs["verdict"]


def rejections(make, trials=40, **settings):
    rng = np.random.default_rng(0)
    return sum(bool(verdict(*make(rng), FEW, **settings)["significant"]) for _ in range(trials))


def drifting(rng, n=400):
    series = rng.normal(size=(n, 4, 4))
    for step in range(1, n):
        series[step] = 0.9 * series[step - 1] + 0.19**0.5 * series[step]
    return series


def test_p_and_effect_size_equal_independent_answers():
    a, b = np.random.default_rng(1).normal(size=(2, 6, 3, 3))
    b += 0.3 * np.eye(3)
    row = wick.two_sample(a, b, "ii", permutations=40_000).iloc[0]
    x, y = np.trace(a, axis1=1, axis2=2), np.trace(b, axis1=1, axis2=2)
    scores = scipy.stats.norm.ppf(scipy.stats.rankdata([*x, *y]) / 13)
    sums = np.abs([scores[list(chosen)].sum() for chosen in combinations(range(12), 6)])
    assert (
        row["p"] == row["p_familywise"] == pytest.approx(np.mean(sums >= sums[0] - 1e-9), abs=0.01)
    )
    assert row["effect_size"] == pytest.approx(scipy.stats.ttest_ind(y, x).statistic / 3**0.5)
    assert (row["mean_a"], row["mean_b"]) == pytest.approx((x.mean(), y.mean()))


def test_heavy_tails_raise_no_alarm_and_differences_do():
    assert rejections(lambda rng: rng.standard_cauchy((2, 20, 4, 4))) <= 5
    assert (
        rejections(lambda rng: (rng.normal(size=(20, 6, 6)), 1.2 * rng.normal(size=(30, 6, 6))))
        > 32
    )


def test_clusters_and_time_series_raise_no_alarm():
    def subjects(rng):
        return rng.normal(size=(2, 8, 4, 4)).repeat(5, 1) + 0.3 * rng.normal(size=(2, 40, 4, 4))

    assert rejections(subjects, block_length=1) > 20
    assert rejections(subjects, 120, clusters=np.arange(80) // 5) <= 13
    assert rejections(lambda rng: (drifting(rng), drifting(rng)), 20, block_length=1) > 10
    assert rejections(lambda rng: (drifting(rng), drifting(rng)), 20) <= 3


def test_pairs_show_what_subjects_hide():
    rng = np.random.default_rng(0)
    before = rng.normal(size=(20, 4, 4))
    after = before + 0.1 * np.eye(4) + 0.05 * rng.normal(size=before.shape)
    assert verdict(before, after, FEW)["significant"] is False
    assert verdict(before, after, FEW, paired=True)["significant"] is True
    labels = [f"s{number}" for number in range(20)]
    by_label = verdict(gi.Ensemble(before, labels), gi.Ensemble(after, labels)[::-1], FEW)
    assert (by_label["pairs"], by_label["significant"]) == (20, True)


def test_entries_see_a_relabelling_that_observables_cannot():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 25, 5, 5)) + np.diag([2.0, 0, 0, 0, 0])
    found = verdict(a, b[:, ::-1, ::-1])
    assert (found["significant"], found["entries_p"]) == (False, 1 / 200)
    nodes = [list("vwxyz")] * 2
    matched = gi.Ensemble(b[:, ::-1, ::-1], nodes=[names[::-1] for names in nodes])
    assert verdict(gi.Ensemble(a, nodes=nodes), matched)["entries_p"] > 0.05


def test_a_plain_difference_shows_among_five_and_five():
    samples = np.random.default_rng(0).normal(size=(10, 2, 5, 6, 6))
    assert sum(verdict(a, 3 * b, permutations=999)["significant"] for a, b in samples) >= 8


def test_constant_groups_differ_by_a_fixed_amount():
    found = verdict(np.full((30, 3, 3), 0.1), np.full((30, 3, 3), 0.3))
    assert (found["significant"], found["block_length"], found["largest_effect"]) == (True, 1, None)


def test_several_leading_axes_are_not_pooled_unasked():
    a, b = np.random.default_rng(0).normal(size=(2, 10, 3, 4, 4))
    with pytest.raises(gi.InputError, match="clusters=0"):
        verdict(a, b)
    assert verdict(a, b, FEW, clusters=0)["assumption"] == "independent clusters"


def test_rounding_is_no_difference():
    weights = np.random.default_rng(0).random((2, 30, 5, 5))
    a, b = weights / weights.sum(axis=-1, keepdims=True)
    table = wick.two_sample(a, b.astype(np.float32), ["ij", "ij,ij"])
    assert table["p"].isna().tolist() == [True, False]


@pytest.mark.parametrize(("sizes", "paired"), [((3, 3), False), ((1, 50), False), ((5, 5), True)])
def test_too_few_get_a_sentence_and_no_number(sizes, paired):
    a, b = (np.random.default_rng(n).normal(size=(n, 3, 3)) + n for n in sizes)
    found = verdict(a, b + 1, FEW, paired=paired)
    assert (found["significant"], found["p"], found["entries_p"]) == (None, None, None)
    assert "too few" in str(found)


def test_rectangles_vectors_and_graphs():
    rng = np.random.default_rng(0)
    a, b = ({"W": rng.normal(size=(30, 5, 3)), "v": rng.normal(size=(30, 5))} for _ in range(2))
    b["v"] = b["v"] + b["W"].sum(axis=-1)
    assert verdict(a, b, spaces="W(out,in) v(out)")["significant"]
    with pytest.raises(gi.InputError, match="spaces="):
        verdict(a, b)
    graphs = [
        scipy.sparse.csr_array(rng.random((n, n)) < p) for p in (0.1, 0.5) for n in range(8, 20)
    ]
    assert verdict(gi.SparseEnsemble(graphs, classes=[0] * 12 + [1] * 12), block_length=1)[
        "significant"
    ]


def test_the_command_takes_two_files_or_a_table_of_groups(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    stack = np.random.default_rng(0).normal(size=(40, 4, 4)) * np.tile([1, 2], 20)[:, None, None]
    ensemble = gi.Ensemble(stack, [f"s{number}" for number in range(40)])
    for name, part in {"all": ensemble, "a": ensemble[::2], "b": ensemble[1::2]}.items():
        gi.save(f"{name}.npz", part)
    rows = [f"s{number},{'<b>' if number % 2 else '<a>'}" for number in reversed(range(40))]
    (tmp_path / "groups.csv").write_text("\n".join(["Id,Class", *rows]))
    results = []
    for line in ("a.npz b.npz", "all.npz --by groups.csv"):
        assert app.run(f"two-sample {line} --set pimo13 --format json".split()) == 0
        results.append(json.loads(capsys.readouterr().out))
    assert results[0]["rows"] == results[1]["rows"]
    assert results[1]["verdict"]["significant"] is True
    assert app.run(["two-sample", "all.npz", "--by", "groups.csv", "-o", "report.html"]) == 0
    assert "&lt;b&gt;, 20 matrices" in (tmp_path / "report.html").read_text("utf-8")
    assert app.run(["two-sample", "all.npz"]) == 2


def test_connectomes(shared_data):
    folder = shared_data / "connectomes"
    subjects = gi.load(folder / "train_FNC.csv", layout="upper", diagonal=1)
    classes = dict(np.loadtxt(folder / "train_labels.csv", str, delimiter=",", skiprows=1))
    found = wick.two_sample(subjects, by=classes).attrs["verdict"]
    assert found["entries_p"] < 0.05
    controls = subjects[[label for label in subjects.labels if classes[label] == "0"]]
    halves = [np.random.default_rng(seed).permutation(46) for seed in range(20)]
    assert sum(verdict(controls[h[:23]], controls[h[23:]])["significant"] for h in halves) <= 3
