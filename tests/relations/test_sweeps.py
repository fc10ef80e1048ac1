import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import graphinv as gi
from graphinv.cli.commands import app
from graphinv.errors import InputError
from graphinv.lexical.relations import (
    cross_validate,
    learn_weights,
    plot_angles,
    plot_cosines,
    relations,
    sweep,
)

HOSTILE = r"$\BAD{ & 50%"


@pytest.fixture(scope="module")
def others(words):
    return gi.Ensemble(np.random.default_rng(5).normal(size=words.shape), words.labels[::-1])


@pytest.fixture
def run(words, others, pairs, tmp_path, monkeypatch, capsys):
    """Run the command in a folder with a.npz, b.npz and pairs.tsv, and give its output."""
    monkeypatch.chdir(tmp_path)
    for name, ensemble in ("a", words), ("b", others):
        np.savez(name, matrices=np.asarray(ensemble), labels=ensemble.labels)
    pairs.to_csv("pairs.tsv", sep="\t", index=False)
    lines = zip(words.labels, np.asarray(words)[:, 0], strict=True)
    (tmp_path / "vectors.txt").write_text(
        "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in lines)
    )

    def run(options, status=0):
        assert app.run(["relations", "a.npz", "--pairs", "pairs.tsv", *options.split()]) == status
        captured = capsys.readouterr()
        return captured.err.splitlines()[-1] if status else captured.out

    return run


def test_every_cell_of_a_sweep_is_the_single_run(words, others, pairs):
    ensembles, metrics = {"x": words, "y": others}, ["diagonal", "mahalanobis"]
    result = sweep(
        ensembles, pairs, ["pimo13", "pimo15"], metrics=metrics, random_subsets=2, seed=3
    )
    assert len(result.runs) == 2 * 4 * 2
    for cell in result.runs:
        metric = cell.report.geometry.metric
        alone = relations(ensembles[cell.ensemble], pairs, cell.observables, metric=metric, seed=3)
        pd.testing.assert_frame_equal(cell.report.means, alone.means)
        pd.testing.assert_frame_equal(cell.report.tasks, alone.tasks)
    values = result.table().set_index(["ensemble", "set", "metric", "subject", "quantity"])["value"]
    last = values["y", "random subset 2", "mahalanobis", "NONE", "mean"]
    assert last == result.runs[-1].report.means.at["NONE", "mean"]


def test_random_subsets_follow_the_seed(words, pairs):
    def subsets(seed):
        runs = sweep({1: words}, pairs, ["pimo28"], random_subsets=2, subset_size=5, seed=seed).runs
        return [cell.observables for cell in runs if cell.random]

    assert subsets(0) == subsets(0) != subsets(1)
    assert [len(set(subset)) for subset in subsets(0)] == [5, 5]
    with pytest.raises(InputError, match="cannot have 29"):
        sweep({1: words}, pairs, random_subsets=1, subset_size=29)


def test_json_of_one_run(run, words, pairs):
    pairs[["second", "first"]].to_csv("up.csv", header=["Hypernym", "Hyponym"], index=False)
    result = json.loads(run("--set pimo13 --metric mahalanobis --hypernyms up.csv --format json"))
    chosen, directed = gi.observable_set("pimo13"), pairs[["first", "second"]].to_numpy()
    expected = relations(words, pairs, chosen, metric="mahalanobis", hypernyms=directed).to_dict()
    assert {key: result[key] for key in expected} == expected
    assert set(result["means"]["NONE"]) == {"mean", "sem", "pairs", "error"}
    assert list(result["tasks"]) == ["syn_vs_ant", "three_way", "syn_vs_rest", "hyper_vs_cohyponym"]
    assert set(result["tasks"]["three_way"]) >= {"full", "split_mean", "split_sem"}


def test_the_whole_sweep_has_the_papers_layout(run, words, others, pairs, tmp_path):
    text = run("--mix b.npz --sweep --random-subsets 2 --vectors vectors.txt --plots figures")
    table = text.split("synonym / antonym, diagonal metric: full set\n")[1].split("\n\n")[0]
    header, _, *rows = (line.split() for line in table.splitlines())
    assert header == ["set", "a=1", "a=0.8", "a=0.5", "a=0.2", "a=0"]
    assert [row[0] for row in rows] == ["pimo13", "pimo10", "pimo15", "pimo23", "pimo28"]
    alone = relations(words.mix(others, 0.8), pairs, gi.observable_set("pimo15"))
    task = alone.tasks.loc["syn_vs_ant"]
    assert rows[2][4:7] == [f"{task.full:.3f}", "±", f"{task.error:.3f}"]
    assert f"{task.split_mean:.3f} ± {task.split_sem:.3f}" in text
    for part in "unscaled metric", "Random subsets of 14", "matrices, plain", "vector invariants":
        assert part in text
    assert "\na=0.8: matrices, plain " in text
    assert (tmp_path / "figures" / "cosines-mahalanobis.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_outlives_baselines_that_are_too_large(run, monkeypatch):
    monkeypatch.setattr("graphinv.lexical.relations.sweeps.MOST_FLATTENED_ENTRIES", 100)
    assert "Mean cosine, diagonal" in run("--sweep --set pimo13 --metric diagonal")
    assert "the limit is 100" in run("--baselines", status=2)


def test_each_weight_takes_its_own_centre(run, words, others, pairs):
    rows = {"observable": ["ii,ii,ii"], "predicted a=0.5": 3.0, "predicted a=1": -2.0}
    pd.DataFrame(rows).to_csv("center.csv", index=False)
    options = "--mix b.npz --observable ii,ii,ii --observable ij --center center.csv --format json"
    last = json.loads(run(f"{options} --weight 1,0.5"))["runs"][-1]
    alone = relations(words.mix(others, 0.5), pairs, ["ii,ii,ii", "ij"], center={"ii,ii,ii": 3})
    assert last["means"] == alone.to_dict()["means"]
    assert json.loads(run(f"{options} --weight 0.5"))["means"] == last["means"]
    assert "observable, predicted a=0.2" in run(f"{options} --weight 0.2", status=2)


def test_learners_and_baselines_reach_the_table(run):
    run("--observable ii --observable ij,ij --learn --baselines --vectors vectors.txt -o all.csv")
    table = pd.read_csv("all.csv")
    assert {"all 2", "matrices, plain", "vectors, plain", "word vectors"} <= set(table["set"])
    assert table.query("quantity == 'weight'")["value"].sum() == pytest.approx(2)
    assert table.query("quantity == 'accuracy'")["value"].between(0, 1).sum() == 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--metric l1", "unknown metric"),
        ("--shrinkage 0.5", "belongs to the mahalanobis"),
        ("--center pairs.tsv", "observable, predicted"),
        ("--counts pairs.tsv", "give hypernyms too"),
        ("--plots a.npz", "is a file"),
        ("--hypernyms .", "data.verb"),
        ("--subset-size 3", "--random-subsets"),
    ],
)
def test_mistakes_get_one_line(run, options, cause):
    assert cause in run(options, status=2)


def test_users_text_stays_text_in_latex(words, pairs):
    latex = sweep({HOSTILE: words}, pairs.replace("COHYPONYMS", HOSTILE), ["pimo13"]).latex()
    assert r"\BAD" not in latex
    assert r"\$\textbackslash{}BAD\{ \& 50\%" in latex
    assert r" \pm " in latex
    assert latex.isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_and_fits_the_page(run, tmp_path):
    run("--mix b.npz --sweep --set pimo28 --metric diagonal --vectors vectors.txt -o tables.tex")
    document = r"\documentclass{article}\begin{document}\input{tables}\end{document}"
    command = ["pdflatex", "-interaction=nonstopmode", document]
    assert "Overfull" not in subprocess.check_output(command, cwd=tmp_path, text=True)


def test_plots_show_the_pairs_of_each_relation(words, pairs, tmp_path):
    report = relations(words, pairs.replace("COHYPONYMS", HOSTILE + "$"))
    points = report.geometry.transform(gi.evaluate("pimo28", words))
    lengths = np.linalg.norm(points, axis=1).reshape(30, 2)
    cosines = np.sum(points[::2] * points[1::2], axis=1) / lengths.prod(axis=1)
    histograms, scatter = plot_cosines(report), plot_angles(report)
    assert histograms.axes[2].get_title() == "SYNONYMS (30)"
    density = np.histogram(cosines, 20, (-1, 1))[0] / 30 / 0.1
    assert histograms.axes[2].containers[0].datavalues == pytest.approx(density)
    ratios, angles = np.asarray(scatter.axes[2].collections[0].get_offsets()).T
    assert np.sort(np.cos(np.radians(angles))) == pytest.approx(np.sort(cosines))
    assert np.sort(ratios) == pytest.approx(np.sort(lengths.max(axis=1) / lengths.min(axis=1)))
    histograms.savefig(tmp_path / "hostile.png")


def test_a_sweep_of_rectangles_takes_their_default_observables(words, pairs):
    wide = gi.Ensemble(np.asarray(words)[:, :4], words.labels)
    (only,) = sweep({"wide": wide}, pairs).runs
    pd.testing.assert_frame_equal(only.report.means, relations(wide, pairs).means)


def test_a_sweep_of_graphs_of_many_sizes_goes_without_baselines(words, pairs):
    cut = [csr_array(m[: 4 + i % 3, : 4 + i % 3]) for i, m in enumerate(np.asarray(words))]
    graphs = {"graphs": gi.SparseEnsemble(cut, words.labels)}
    result = sweep(graphs, pairs, baselines=None)
    assert (len(result.runs), result.baselines) == (1, [])
    with pytest.raises(InputError, match="different sizes"):
        sweep(graphs, pairs, baselines=True)


def test_a_sweep_keeps_patterns_beside_a_set(run):
    options = "--sweep --set pimo13 --patterns cycles --vertices 5 --metric diagonal --format json"
    assert [each["set"] for each in json.loads(run(options))["runs"]] == ["pimo13", "all 14"]


def test_learners_take_spaces(words, pairs):
    halves = {"A": np.asarray(words)[:, :2], "B": np.asarray(words)[:, 2:]}
    named = {name: gi.Ensemble(half, words.labels) for name, half in halves.items()}
    spaces = "A(a,in) B(b,in)"
    weights = learn_weights(named, pairs, spaces=spaces)
    assert len(weights) == gi.count(max_degree=2, spaces=spaces)
    scores = cross_validate(named, pairs, spaces=spaces, learners=["paper's rule"], folds=3)
    assert scores["accuracy"].item() > 0.6


def test_ratings_alone_give_no_table_of_dashes(words, pairs):
    text = str(relations(words, pairs.drop(columns="relation")))
    assert "Spearman" in text
    assert "Balanced accuracy" not in text
    assert "no relation" not in text
