import math
import statistics
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance
from scipy.stats import spearmanr

import graphinv as gi
import wick
from graphinv.errors import InputError
from graphinv.lexical.relations import relations, vector_relations
from graphinv.lexical.relations.pairs import RELATIONS
from graphinv.lexical.relations.tasks import correct, divide


def by_hand(training, test):
    """The paper's rule on lists of cosines, in the order given."""
    bounds = [-math.inf]
    for low, high in pairwise(training):
        ratio = statistics.pstdev(low) / statistics.pstdev(high)
        gap = statistics.fmean(high) - statistics.fmean(low)
        bounds.append(statistics.fmean(low) + 4 / math.pi * math.atan(ratio) * gap / 2)
    bounds.append(math.inf)
    return statistics.fmean(
        statistics.fmean(bounds[place] < cosine < bounds[place + 1] for cosine in cosines)
        for place, cosines in enumerate(test)
    )


def deviations(words, observables):
    values = gi.evaluate(observables, words)
    return dict(zip(words.labels, (values - values.mean(axis=0)) / values.std(axis=0), strict=True))


@pytest.mark.parametrize("metric", ["diagonal", "mahalanobis"])
def test_the_papers_rules_on_real_matrices(metric):
    """The demo's verbs, whose observables are nearly collinear, in pairs drawn at random."""
    verbs, random = wick.demo_ensemble(), np.random.default_rng(0)
    points = gi.evaluate("pimo13", verbs)
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    points = np.linalg.qr(points)[0] if metric == "mahalanobis" else points
    ends = np.array([random.choice(len(verbs), 2, replace=False) for _ in range(150)])
    cosines = np.reshape([1 - distance.cosine(*points[pair]) for pair in ends], (5, 30))
    named = np.array(verbs.labels)[ends].tolist()
    pairs = [(*pair, list(RELATIONS)[number // 30]) for number, pair in enumerate(named)]
    report = relations(verbs, pairs, "pimo13", metric=metric, hypernyms=named)
    ant, none, syn, hyper, cohyp = cosines.tolist()
    tasks = [ant, syn], [ant, none, syn], [ant + none, syn], [hyper, cohyp]
    assert report.means["mean"].tolist() == pytest.approx(cosines.mean(axis=1), abs=1e-6)
    assert report.tasks["full"].tolist() == pytest.approx([by_hand(task, task) for task in tasks])
    below, above = np.linalg.norm(points[ends.T], axis=2)
    assert report.hypernyms.at["all", "longer"] == pytest.approx(np.mean(above > below))


def test_the_divide_leans_towards_the_narrower_class():
    assert divide(0, [0, 1, 1, 3**0.5, 0], 3, [1, 1, 0, 1, 0]).tolist() == pytest.approx(
        [0, 1.5, 3, 2, 1.5]
    )


@given(st.integers(2, 4), st.integers(0, 1000))
def test_both_orders_agree_with_the_rule_by_hand(classes, seed):
    training, test = np.random.default_rng(seed).uniform(-1, 1, (2, classes, 3, 7))
    fixed, learnt = (np.mean(correct(training, test, each), axis=(0, 2)) for each in (False, True))
    for split in range(3):
        seen, unseen = training[:, split], test[:, split]
        order = np.argsort(seen.mean(axis=1))
        assert fixed[split] == pytest.approx(by_hand(seen.tolist(), unseen.tolist()))
        assert learnt[split] == pytest.approx(by_hand(seen[order].tolist(), unseen[order].tolist()))


def test_a_report_agrees_with_loops(words, pairs):
    point = deviations(words, gi.observable_set("pimo28"))
    cosines = np.array(
        [
            point[a] @ point[b] / (np.linalg.norm(point[a]) * np.linalg.norm(point[b]))
            for a, b in zip(pairs["first"], pairs["second"], strict=True)
        ]
    )
    report = relations(words, pairs)
    assert report.cosines == pytest.approx(cosines)
    assert report.spearman == pytest.approx(spearmanr(cosines, pairs["rating"]).statistic)
    for name, row in report.means.iterrows():
        own = cosines[pairs["relation"] == name]
        expected = [own.mean(), own.std() / len(own) ** 0.5, len(own)]
        assert row[["mean", "sem", "pairs"]].tolist() == pytest.approx(expected)

    def classes(part, split):
        antonyms, none, synonyms = (
            cosines[report.pairs.splits[name][part][split]].tolist()
            for name in ("ANTONYMS", "NONE", "SYNONYMS")
        )
        return [antonyms + none, synonyms]

    scores = [by_hand(classes(0, split), classes(1, split)) for split in range(20)]
    assert report.tasks.loc["syn_vs_rest", ["split_mean", "split_sem"]].tolist() == pytest.approx(
        [np.mean(scores), np.std(scores) / 20**0.5]
    )


def test_splits_are_seeded_partitions(words, pairs):
    first, again, other = (relations(words, pairs, seed=seed) for seed in (0, 0, 1))
    assert first.tasks.equals(again.tasks)
    assert not first.tasks.equals(other.tasks)
    training, test = first.pairs.splits["NONE"]
    assert (training.shape, test.shape) == ((20, 16), (20, 9))
    assert (np.sort(np.hstack([training, test])) == first.pairs.members["NONE"]).all()


def test_the_learnt_order_recovers_from_swapped_classes():
    vectors, words = [[1, 0], [1, 0.1], [-1, 0.3], [0, 1], [0.1, 1]], list("abcde")
    near, far, between = ["ab", "de"], ["ac", "bc"], ["ad", "be"]

    def report(synonyms, antonyms):
        groups = {"synonyms": synonyms, "antonyms": antonyms, "none": between}
        rows = [(*pair, name) for name, group in groups.items() for pair in group]
        return vector_relations(gi.Vectors(vectors, words), rows)

    right, swapped = report(near, far), report(far, near)
    assert (right.ordered, swapped.ordered) == (True, False)
    assert right.tasks.loc["syn_vs_ant", ["split_mean", "learnt_split_mean"]].tolist() == [1, 1]
    assert swapped.tasks.loc["syn_vs_ant", ["split_mean", "learnt_split_mean"]].tolist() == [0, 1]


def test_hypernym_lengths_assume_no_direction(words, pairs):
    directed = list(zip(pairs["first"], pairs["second"], strict=True))
    report = relations(words, pairs, hypernyms=[*directed, ("w1", "gone")])
    assert "130 of 131 hypernym pairs used; 1 with a missing word: 'gone'" in str(report)
    shares = report.hypernyms
    turned = relations(words, pairs, hypernyms=[pair[::-1] for pair in directed]).hypernyms
    for row, name in ("all", "pimo28"), ("high-node", "high-node"), ("low-node", "low-node"):
        point = deviations(words, gi.observable_set(name))
        expected = np.mean([point[up] @ point[up] > point[at] @ point[at] for at, up in directed])
        assert shares.loc[row, ["longer", "pairs"]].tolist() == pytest.approx([expected, 130])
        assert turned.at[row, "longer"] == pytest.approx(1 - expected)


def test_spelling_of_relations_and_case_of_words_do_not_matter(words, pairs):
    spelt = {"SYNONYMS": " Synonym", "NONE": "none", "COHYPONYMS": "co-hyponyms"}
    typed = pairs.replace(spelt).assign(first=pairs["first"].str.upper())
    assert relations(words, typed).to_dict() == relations(words, pairs).to_dict()


def test_labels_that_differ_in_case_stay_apart():
    rows = [("us", "US", "NONE"), ("it", "US", "NONE")]
    report = vector_relations({"us": [1, 0], "US": [0, 1], "It": [1, 1], "IT": [1, 2]}, rows)
    assert report.means.at["NONE", "mean"] == 0
    assert report.pairs.coverage["missing_words"] == ["it"]


def test_pairs_come_as_a_file_or_as_rows_in_either_order(words, pairs, tmp_path):
    report = relations(words, pairs)
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    rows = pairs[["first", "second", "rating", "relation"]].to_numpy().tolist()
    for same in tmp_path / "pairs.csv", rows:
        assert relations(words, same).to_dict() == report.to_dict()
    rated = relations(words, [row[:3] for row in rows])
    assert rated.means.empty
    assert rated.spearman == report.spearman


@pytest.mark.parametrize("header", ["Hypernym,Hyponym", "parent,child", "general,specific"])
def test_a_header_decides_which_word_is_the_hypernym(header, tmp_path):
    (tmp_path / "directions.csv").write_text(f"{header}\nmove,walk\n")
    vectors, pairs = {"move": [2, 2], "walk": [1, 0]}, [("move", "walk", "NONE")]
    report = vector_relations(vectors, pairs, hypernyms=tmp_path / "directions.csv")
    assert report.hypernyms.at["all", "longer"] == 1


def test_missing_words_and_empty_classes_are_reported(words):
    rows = [("w0", "w1", "SYNONYMS"), ("w0", "w2", "NONE"), ("w0", "gone", "ANTONYMS")]
    report = relations(words, [*rows, ("w3", "w4", ""), ("w3", "w5", None), ("w5", "w6", "entail")])
    result = report.to_dict()
    assert list(result["means"]) == ["NONE", "SYNONYMS", "ENTAIL"]
    assert result["pairs"] == {
        "total": 6,
        "used": 5,
        "missing": 1,
        "missing_words": ["gone"],
        "without_relation": 2,
    }
    assert (result["ordered"], result["spearman"]) == (None, None)
    assert result["tasks"]["syn_vs_ant"]["full"] is None
    assert result["tasks"]["syn_vs_rest"]["full"] == 1
    for remark in "no pairs of ANTONYMS", "too few pairs to split", "missing word: 'gone'":
        assert remark in str(report)


def test_short_names_of_relations_reach_their_task(words):
    rows = [(f"w{i}", "w9", "hyper") for i in range(3)] + [
        (f"w{i}", f"w{i + 1}", "coord") for i in range(3)
    ]
    report = relations(words, rows)
    assert list(report.means.index) == ["HYPER/HYPONYMS", "COHYPONYMS"]
    assert 0 <= report.tasks.at["hyper_vs_cohyponym", "full"] <= 1


def test_ratings_alone_give_a_correlation(words, pairs):
    report = relations(words, pairs.drop(columns="relation"))
    assert report.spearman == relations(words, pairs).spearman
    assert f"{report.spearman:.3f}" in str(report)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([("a", "b", "NONE")], "none of the 1 pairs"),
        ([("w0", "w1")], "neither relations nor ratings"),
        ({"first": ["w0"], "second": ["w1"], "rating": ["high"]}, "'high' for 'rating'"),
        ([], "no rows"),
        (pd.DataFrame({"p": ["w0"], "q": ["w1"]}), "columns 'p', 'q'; expected"),
        ("absent.txt", "no such file"),
        (7, "expected a file"),
    ],
)
def test_bad_pairs_name_their_cause(words, table, cause):
    with pytest.raises(InputError, match=cause):
        relations(words, table)


def test_matrices_need_labels(words, pairs):
    with pytest.raises(InputError, match="no labels"):
        relations(np.asarray(words), pairs)
