"""The errors and the p of the lexical tasks, on data of known origin."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphinv as gi
from graphinv.cli.commands import app
from graphinv.errors import InputError
from graphinv.lexical.relations import relations, vector_relations
from graphinv.lexical.relations.jackknife import WordJackknife

LABELS = [f"w{i}" for i in range(240)]


@given(st.integers(0, 1000))
def test_the_jackknife_leaves_out_each_word_and_each_pair(seed):
    random = np.random.default_rng(seed)
    ends = np.array([random.choice(14, 2, replace=False) for _ in range(40)])
    values, is_high = random.normal(size=40) + ends.min(axis=1), np.arange(40) >= 15

    def rise(kept):
        return values[kept & is_high].mean() - values[kept & ~is_high].mean()

    def spread(units):
        moves = [rise(~np.array([unit <= set(e) for e in ends])) - whole for unit in units]
        return np.sum(np.square(moves))

    whole = rise(np.ones(40, bool))
    by_word, by_pair = spread([{w} for w in range(14)]), spread(set(map(frozenset, ends)))
    classes = np.flatnonzero(~is_high), np.flatnonzero(is_high)
    value, error, _ = WordJackknife(ends.T).contrast(values, classes, [-1, 1])
    assert (value, error**2) == pytest.approx((whole, max(by_word - by_pair, by_pair)))


def reports(count, pulls):
    """Each relation has 80 words of its own, in 160 pairs, which are drawn together by `pulls`."""
    random = np.random.default_rng(0)
    pairs = [
        (LABELS[80 * c + i % 80], LABELS[80 * c + (i + 1 + i // 80) % 80], name)
        for c, name in enumerate(["ANTONYMS", "NONE", "SYNONYMS"])
        for i in range(160)
    ]
    for _ in range(count):
        likeness = random.exponential(np.repeat(pulls, 80))[:, None]
        yield vector_relations(gi.Vectors(random.normal(size=(240, 8)) + likeness, LABELS), pairs)


def test_errors_match_the_spread_and_chance_orders_nothing():
    drawn = list(reports(100, [1, 1, 1]))
    accuracy, error, papers = np.array(
        [r.tasks.loc["syn_vs_ant", ["split_mean", "error", "split_sem"]] for r in drawn], float
    ).T
    assert 0.75 < error.mean() / accuracy.std() < 1.3
    assert papers.mean() / accuracy.std() < 0.4
    mean, error, _ = np.array([r.means.loc["NONE", ["mean", "error", "sem"]] for r in drawn]).T
    assert 0.8 < error.mean() / mean.std() < 1.25
    by_luck = [report for report in drawn if report.ordered]
    assert len(by_luck) > 8
    assert sum(report.ordered_p <= 0.05 for report in drawn) <= 2
    assert "SYNONYMS: unproven (p = " in str(by_luck[0])


def test_a_true_order_is_found_and_one_step_is_not_enough():
    assert all("SYNONYMS: yes (p = " in str(report) for report in reports(5, [0.1, 0.8, 3]))
    assert sum(report.verdict == "yes" for report in reports(40, [0.5, 0.5, 3])) <= 5


def test_one_word_in_every_pair_allows_no_error(words, pairs):
    star = pairs.assign(first=pairs["first"].mask(pairs["relation"] == "NONE", "w0"))
    result = relations(words, star).to_dict()
    assert result["means"]["NONE"]["error"] is result["ordered_p"] is None
    assert result["means"]["SYNONYMS"]["error"] > 0


@pytest.mark.parametrize("cause", ["frequency", "generality"])
def test_the_frequency_baseline_tells_why_hypernyms_are_longer(cause):
    random = np.random.default_rng(0)
    is_above = np.arange(240) % 2
    counts = np.exp(5 + random.normal(size=240) + 0.7 * is_above).round()
    lengths = counts if cause == "frequency" else 1.0 + is_above
    vectors = gi.Vectors(lengths[:, None], LABELS)
    directed = list(zip(LABELS[::2], LABELS[1::2], strict=True))
    pairs, given = [(*p, "hyper") for p in directed], dict(zip(LABELS, counts, strict=True))
    shares = vector_relations(vectors, pairs, hypernyms=directed, counts=given).hypernyms["longer"]
    assert shares["frequency"] == np.mean((1 + np.sign(counts[1::2] - counts[::2])) / 2) > 0.6
    assert shares["beyond frequency"] == (0.5 if cause == "frequency" else 1)


def test_counts_come_as_a_table_or_as_triples(words, pairs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gi.save("m.npz", words)
    pairs.to_csv("p.csv", index=False)
    (tmp_path / "h.csv").write_text("hyponym,hypernym\nw1,w2\nw3,w4\nw5,w6\nw7,w8\n")
    (tmp_path / "c.txt").write_text("w1 3\nw2 4\nw3 9\nw4 2\nw5 1\nw6 2\n")
    rows = ["a w1 b 3", "a w2 b 2", "c w2 b 2", "a w3 b 9", "a w4 b 2", "a w5 b 1", "a w6 b 2"]
    (tmp_path / "t.txt").write_text("\n".join(["subject verb object count", *rows]))
    for file in "c.txt", "t.txt":
        line = f"relations m.npz --pairs p.csv --hypernyms h.csv --counts {file} --format json"
        assert app.run(line.split()) == 0
        row = json.loads(capsys.readouterr().out)["hypernyms"]["frequency"]
        assert (row["longer"], row["pairs"]) == (pytest.approx(2 / 3), 3)
    with pytest.raises(InputError, match="counts have none of the labels"):
        relations(words, pairs, hypernyms="h.csv", counts={"other": 3})
