import gzip
import json
from itertools import product

import numpy as np
import pytest

import graphinv as gi
from graphinv.cli.commands import app
from graphinv.lexical import Roles, kronecker, offset_test, regression, skipgram, word_vectors

WORDS = [f"w{i}" for i in range(16)]


def write(path, rows, separator="\t"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), "utf-8")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for name, length in ("v.txt", 4), ("u.txt", 6):
        gi.save_vectors(name, gi.Vectors(random.normal(size=(16, length)), WORDS))
    triples = [(s, v, o, 2) for s, v, o in product(WORDS[:5], WORDS[5:8], WORDS[8:])]
    triples = [row for row in triples if random.random() < 0.6] + [("w1", "w9", "w2", 1)]
    write(tmp_path / "t.tsv", [("subject", "verb", "object", "count"), *triples])
    pairs = [(f"c{i % 2}", WORDS[i], WORDS[i + 1]) for i in range(14)] + [("tiny", "w1", "w5")]
    write(tmp_path / "p.csv", [("class", "x", "y"), *pairs], ",")


@pytest.fixture
def run(capsys):
    def run(line, *more, status=0):
        actual = app.run([*line.split(), *more])
        captured = capsys.readouterr()
        assert actual == status, captured.err
        return captured

    return run


@pytest.mark.parametrize("construction", [kronecker, regression, skipgram])
def test_learnt_matrices_load_into_the_other_commands(run, construction):
    options = "t.tsv --vectors v.txt --argument subject -o m.npz --skipped s.json"
    run(f"learn {construction.__name__} {options}")
    expected = construction("t.tsv", "v.txt", argument="subject")
    assert gi.load("m.npz").labels == ["w5", "w6", "w7"]
    np.testing.assert_array_equal(gi.load("m.npz"), expected)
    assert gi.io.load_table("s.json").to_numpy().tolist() == [["w9", 1]]
    rows = json.loads(run("evaluate m.npz --observable ii --format json").out)
    assert rows[0]["ii"] == pytest.approx(np.trace(expected["w5"]), rel=1e-5)


def test_adjectives_are_known_by_their_header(run, tmp_path):
    write(
        tmp_path / "a.csv", [("Noun", "Adjective", "Context", "Freq"), ("w1", "red", "w2", 20)], ";"
    )
    assert "act on the noun" in run("learn skipgram a.csv --vectors v.txt -o m.npz").err
    assert gi.load("m.npz").labels == ["red"]


def test_the_comparison_has_every_construction(run):
    rows = json.loads(run("learn compare t.tsv --vectors v.txt --held-out 0.3 --format json").out)
    assert [row["matrices"] for row in rows] == [
        "skipgram",
        "regression",
        "kronecker",
        "centred",
        "blind",
        "frequency",
    ]


def test_vectors_from_sentences_group_topics_and_repeat(run):
    pytest.importorskip("gensim")
    random = np.random.default_rng(0)
    topics = (
        [f"Cat{i}," for i in range(50)],
        [f"\N{DEVANAGARI LETTER KA}\u093f{i}" for i in range(50)],
    )
    sentences = [" ".join(random.choice(topics[i % 2], 8)) for i in range(2000)]
    with gzip.open("s.txt.gz", "wt", encoding="utf-8") as file:
        file.write("\n".join(sentences))
    run("learn vectors s.txt.gz -o w.txt --save-contexts c.txt --dimensions 8 --seed 3")
    vectors, again = gi.load_vectors("w.txt"), word_vectors(sentences, dimensions=8, seed=3)
    assert vectors.shape == (100, 8)
    np.testing.assert_array_equal(np.asarray(vectors, np.float32), again)
    np.testing.assert_array_equal(np.asarray(gi.load_vectors("c.txt"), np.float32), again.contexts)
    nearest = json.loads(run("analogy w.txt cat1 --top 49 --format json").out)
    assert all(row["word"].startswith("cat") for row in nearest)
    assert "give more text" in run("learn vectors p.csv -o w.txt --min-count 99", status=2).err


def test_offsets_as_json_and_as_vectors(run):
    rows = json.loads(run("offsets v.txt --pairs p.csv --format json --save-offsets a.txt").out)
    expected = offset_test("v.txt", "p.csv")
    assert [(row["class"], row["pairs"]) for row in rows] == [("c0", 7), ("c1", 7), ("tiny", 1)]
    for key in "err", "null_mean", "null_sd", "r":
        assert [row[key] for row in rows] == [*expected[key][:2], None]
    assert rows[1]["offset"] == gi.load_vectors("a.txt")["c1"].tolist()


def test_embeddings_side_by_side(run):
    text = run("offsets v.txt u.txt --pairs p.csv --draws 100 --pairing all").out
    assert "Correlation between the judgments" in text
    table = run("offsets v.txt u.txt --pairs p.csv --agreement --format csv").out
    assert table.startswith("embedding,v,u\nv,")


def test_embedded_definitions_load_as_vectors(run, tmp_path):
    random = np.random.default_rng(0)
    rows = [(word, ", ".join(random.choice(WORDS, 6))) for word in WORDS]
    rows += [("ice cream", 'a "w1"; w2'), ("blank", "")]
    write(tmp_path / "d.tsv", [("word", "definition"), *rows])
    write(tmp_path / "basic.txt", [[word] for word in WORDS])
    options = "--vocabulary basic.txt --stop-words 0 --dimensions 3 --report r.csv"
    assert "empty definition (1): 'blank'" in run(f"embed d.tsv -o e.txt {options}").err
    vectors = gi.load_vectors("e.txt")
    np.testing.assert_allclose(vectors["ice cream"], vectors["w1"] + vectors["w2"], atol=1e-6)
    assert "blank,no vector: empty definition" in (tmp_path / "r.csv").read_text("utf-8")


def test_the_roles_commands(run, tmp_path):
    roles, source = Roles("t.tsv", "v.txt"), "v.txt --triples t.tsv"
    run(f"roles fit {source} -o r.npz")
    np.testing.assert_array_equal(gi.load("r.npz")["patient"], roles.transformations["patient"])
    best = roles.neighbors("w1", "w5").loc["patient"].index[0]
    assert run(f"roles neighbors {source} w1 w5 --top 1").out.split()[-3:-1] == ["patient", best]
    run(f"roles compose {source} --save s.npz", "w1 w5 w8", "w8 w5 w1")
    np.testing.assert_array_equal(gi.load("s.npz")["w8 w5 w1"], roles.sentence("w8", "w5", "w1"))
    assert json.loads(run(f"roles test {source} --format json").out)[2]["accuracy"] == 0.5
    write(tmp_path / "e.tsv", [("w0", WORDS[i], WORDS[i + 8]) for i in range(1, 6)])
    applied = run("roles apply v.txt w0 w7 --examples e.tsv --save f.npz")
    assert "each of the 5 examples" in applied.err
    assert gi.load("f.npz").labels == ["function", "argument"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learn kronecker t.tsv --vectors v.txt -o m.npy", "labels need a name"),
        ("learn kronecker p.csv --vectors v.txt -o m.npz", "no row of the table can be used"),
        ("learn regression t.tsv --vectors v.txt -o m.npz --penalty 0", "must be a positive"),
        ("learn skipgram t.tsv --vectors v.txt --contexts u.txt -o m.npz", "mixed length"),
        ("offsets v.txt --pairs p.csv --agreement", "two or more files"),
        ("offsets ragged.txt --pairs p.csv", "ragged.txt, line 3"),
        ("analogy v.txt w1 - duke", "no vector for 'duke'"),
        ("roles neighbors v.txt james w5 --triples t.tsv", "no vector for 'james'"),
        ("embed absent.tsv -o e.txt", "absent.tsv: no such file"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(run, tmp_path, line, message):
    write(tmp_path / "ragged.txt", [("a", 1, 2), ("b", 3, 4), ("c", 5), ("d", 6, 7)], " ")
    before = set(tmp_path.iterdir())
    assert message in run(line, status=2).err.splitlines()[-1]
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    "line",
    [
        "learn kronecker t.tsv --vectors v.txt -o m.npz --skipped t.tsv",
        "learn vectors v.txt -o new.txt --save-contexts v.txt",
        "embed p.csv -o new.txt --report p.csv",
        "offsets v.txt --pairs p.csv --save-offsets v.txt",
        "roles apply v.txt w1 w2 --examples p.csv --save v.txt",
    ],
)
def test_no_output_replaces_an_input(run, line):
    assert "is also an input" in run(line, status=2).err
