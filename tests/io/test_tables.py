import csv
import errno
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphinv as gi
from graphinv.io import (
    atomic_write,
    load_classes,
    load_groups,
    load_labels,
    load_table,
    read_table,
    save_table,
)
from graphinv.io.render import latex_table, text_table

INPUTS = Path(__file__).parent / "inputs"
PAIRS = "take,nan,V,6.81,SYNONYMS\nnull,café,V,4.5,none\ntrue,1990,V,1.49,Antonyms\n"
TRIPLE = {"subject": str, "verb": str, "object": str, "count": float}


@pytest.mark.parametrize("header", ["", "Word1,Word2,POS,Score,Relation\n"])
def test_pairs_however_saved(write, resaved, header):
    assert gi.load_pairs(write("p.txt", resaved(header + PAIRS))).to_dict("list") == {
        "first": ["take", "null", "true"],
        "second": ["nan", "café", "1990"],
        "pos": ["V", "V", "V"],
        "rating": [6.81, 4.5, 1.49],
        "relation": ["SYNONYMS", "NONE", "ANTONYMS"],
    }


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("left\tright\n", {}),
        ("noun_1,noun_2\nleft,right\n", {}),
        ("Relation,notes,y,x\nantonyms,,right,left\n", {"relation": "ANTONYMS"}),
        (",one,other,similarity\n0,left,right,2\n", {"rating": 2}),
        ("class\tx\ty\n-ful/-less\tleft\tright\n", {"class": "-ful/-less"}),
        ("left right antonyms 2\n", {"rating": 2, "relation": "ANTONYMS"}),
    ],
)
def test_layouts_of_pairs(write, text, row):
    rows = gi.load_pairs(write("p.txt", text)).to_dict("records")
    assert rows == [{"first": "left", "second": "right"} | row]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\tb\t1\n\nc\td\t2\ne\tf\n", "line 4: expected 3 cells, but got 2"),
        ("a,b,1\n \nc,d,2\ne,f,high\n", "line 4: got 'high' for 'rating'"),
        ("x,y,rating\na,b,1\nTotal,,1\n", "line 3: the column 'second' is empty"),
        ("a,b,1,2\n", "both be the rating"),
        ("x,y\n", "no rows"),
        ("one\ntwo\n", "expected two words"),
    ],
)
def test_faults_in_pairs_name_the_line(write, text, cause):
    with pytest.raises(gi.InputError, match=f"^p.csv.*{cause}"):
        gi.load_pairs(write("p.csv", text))


def test_simverb(shared_data):
    pairs = gi.load_pairs(shared_data / "SimVerb-3500.txt")
    assert len(pairs) == 3500
    assert (pairs["relation"] == "HYPER/HYPONYMS").sum() == 800


def test_named_columns(write):
    row = {"subject": "dog", "verb": "eat", "object": "bone"}
    path = write("t.csv", "Object,note,Predicate,SUBJECT\nbone,x,eat,dog\n")
    table = read_table(
        path, TRIPLE, optional=["count"], aliases={"verb": ["predicate"]}, others=True
    )
    assert table.to_dict("records") == [row | {"note": "x"}]
    table = read_table(write("t.csv", "dog,eat,bone,3\n"), [{"x": str, "y": str}, TRIPLE])
    assert table.to_dict("records") == [row | {"count": 3}]
    with pytest.raises(gi.InputError, match="expected subject, verb, object, count"):
        read_table(write("t.csv", "subject,verb,time,count\ndog,eat,now,3\n"), TRIPLE)


def test_free_text_between_tabs_is_taken_literally(write):
    text = '"\ta mark, or "two; three\n#\n1990\tone, two, three\n'
    table = read_table(write("d.tsv", text), {"word": str, "gloss": str}, blank=["gloss"])
    assert table.values.tolist() == [
        ['"', 'a mark, or "two; three'],
        ["#", ""],
        ["1990", "one, two, three"],
    ]


@pytest.mark.parametrize(
    "text",
    ["eat\r\n\r\nnew york \r\neat", "\ufeffLabel\neat\nnew york\n", "n,word\n1,eat\n2,new york\n"],
)
def test_labels(write, text):
    assert load_labels(write("l.txt", text)) == ["eat", "new york"]


def test_a_known_label_is_no_header(write):
    assert load_labels(write("l.txt", "label\na,b\n"), {"label", "a,b"}) == ["label", "a,b"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json", ".npz", ".parquet"])
def test_result_tables_read_back(write, suffix):
    labels = ["=1+1", "nan", "1990", 'a,"b"', "'-x", "café"]
    table = pd.DataFrame({"label": labels, "ij,ji": [0.1, 1e300, -2, np.nan, 1 / 3, 0]})
    save_table(write("t" + suffix, ""), table.set_index("label"))
    pd.testing.assert_frame_equal(load_table("t" + suffix), table, check_exact=True)


@pytest.mark.parametrize("columns", [1, 30_000])
def test_csv_labels_never_run_as_formulas_and_numbers_keep_every_bit(write, columns):
    labels = ["=1+1", "+1", "-ful", "@x", "\t=1", "a\rb"]
    values = np.random.default_rng(0).normal(size=(6, columns))
    save_table(write("t.csv", ""), {"label": labels} | dict(enumerate(values.T)))
    with open("t.csv", newline="") as file:
        _, *rows = csv.reader(file)
    assert [row[0] for row in rows] == ["'=1+1", "'+1", "'-ful", "'@x", "'\t=1", "a\rb"]
    assert [[float(cell) for cell in row[1:]] for row in rows] == values.tolist()


def test_json_is_strict_and_latex_is_escaped(write):
    table = {"label": [r"\input{x}_1"], "value": np.array([np.inf]), "count": [10**30]}
    save_table(write("t.json", ""), table)
    assert json.loads(Path("t.json").read_text()) == [
        {"label": r"\input{x}_1", "value": None, "count": 10**30}
    ]
    assert r"\textbackslash{}input\{x\}\_1 & $\infty$" in latex_table(table)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_old_file(write, error):
    def fail():
        with atomic_write(write("t.csv", "old")) as file:
            file.write(b"new")
            raise error

    with pytest.raises(type(error)):
        fail()
    assert (os.listdir(), Path("t.csv").read_text()) == (["t.csv"], "old")


def test_a_write_keeps_links_and_permissions(write):
    os.chmod(write("t.csv", "old"), 0o600)
    os.symlink("t.csv", "link.csv")
    save_table("link.csv", {"a": [1]})
    assert (Path("t.csv").read_text(), os.stat("t.csv").st_mode & 0o777) == ("a\n1\n", 0o600)


@pytest.mark.parametrize(
    "text", ["m1\tm2\tSYN\nm3\tm4\tANT\n", "v0 v1 syn\nv1 v2 ant\n", "x,y,SYN\nc,d,SYN\n"]
)
def test_a_pair_that_resembles_a_header_is_a_row(write, text):
    assert gi.load_pairs(write("p.txt", text)).shape == (2, 3)


def test_rows_above_a_header_are_not_dropped(write):
    with pytest.raises(gi.InputError, match="line 1: this looks like a row"):
        gi.load_pairs(write("p.txt", "hot,cold\nsource,target\nup,down\n"))


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("row_name", ["", '"1"|'])
def test_pairs_as_r_writes_them(write, separator, row_name):
    text = f'"word1"|"word2"|"rating"\n{row_name}"look up"|"find"|2.5\n'.replace("|", separator)
    assert gi.load_pairs(write("p.txt", text)).to_numpy().tolist() == [["look up", "find", 2.5]]


@pytest.mark.parametrize("text", ["eat,run\n", ",0\n0,eat\n1,run\n", "eat,7\nrun,9\n"])
def test_known_labels_are_found_without_a_header(write, text):
    assert load_labels(write("l.csv", text), {"eat", "run"}) == ["eat", "run"]


@pytest.mark.parametrize(
    ("name", "ratings"),
    [("raters.csv", [8, 1, 2]), ("ragged-raters.txt", [5, 1]), ("index-only-row.csv", [8, 1, 2])],
)
def test_ratings_beside_raters_and_empty_rows(name, ratings):
    pairs = gi.load_pairs(INPUTS / name)
    assert pairs["rating"].tolist() == ratings
    assert pairs.iloc[0, :2].tolist() == ["cup", "mug"]


@pytest.mark.parametrize(
    ("source", "sizes"),
    [
        (INPUTS / "type-column.csv", {"grow": 8, "shrink": 8}),
        (INPUTS / "questions.txt", {"grow": 4, "shrink": 4}),
        (INPUTS / "flag-last.tsv", {"1": 4, "0": 2}),
        ([("up", "growa", "b"), ("up", "c", "d")], {"up": 2}),
        ([("growa", "b", "up"), ("c", "d", "up")], {"up": 2}),
    ],
)
def test_classes_of_pairs(source, sizes):
    table = load_classes(source)
    assert table["class"].value_counts().to_dict() == sizes
    assert table["x"][0] == "growa"


@pytest.mark.parametrize(
    "source",
    [
        [("dog", "eat", "bone", 0.1)],
        {"Count": [0.1], "verb": ["eat"], "OBJECT": ["bone"], "subject": ["dog"]},
        pd.DataFrame([["dog", "eat", "bone", 0.1]], index=[7]),
    ],
)
def test_tables_from_python_are_matched_like_files(source):
    assert read_table(source, TRIPLE).to_numpy().tolist() == [["dog", "eat", "bone", 0.1]]


def test_a_relation_may_come_before_its_words(write):
    text = "".join(f"{'ab'[k % 2]}\tleft{k}\tright{k}\t{k}.5\n" for k in range(30))
    assert gi.load_pairs(write("p.tsv", text)).iloc[1].tolist() == ["left1", "right1", 1.5, "B"]


def test_groups(write):
    table = load_groups(write("g.csv", "My study\n\nClass,Id,\n1,007,\n0,8,\n"))
    assert table.to_dict("list") == {"Class": ["1", "0"], "label": ["007", "8"]}
    table = load_groups(write("g.csv", "subject,day\nann,1\nann,2\n"))
    assert list(table) == ["subject", "day"]
    assert list(load_groups(write("g.csv", "id,label\nann,1\nbob,1\n"))) == ["label", "class"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_line_breaks_and_tabs_in_labels_survive(write, suffix):
    labels = [
        "two\nlines",
        "a\tb\nc",
        '"q',
        'x"',
        "\nfirst",
        "a\r\nb",
        ",\nx",
        "last\n",
        "a\n```\nb",
    ]
    save_table(write("t" + suffix, ""), {"label": labels, "ij": np.arange(9.0)})
    assert load_table("t" + suffix).to_dict("list") == {"label": labels, "ij": list(range(9))}


def test_a_stray_quotation_mark_swallows_no_row(write):
    for separator in ",\t":
        text = 'x,y\na,"\nb,c\nd,"\ne,"f\ng,h\n'.replace(",", separator)
        assert gi.load_pairs(write("p.txt", text))["second"].tolist() == ['"', "c", '"', '"f', "h"]


def test_control_characters_are_spelt_out_and_figures_aligned():
    table = {"label": ["\x1b[2J", "a\nb"], "mean": ["0.5 ± 0.1", "10.5 ± 0.1"]}
    assert text_table(table).splitlines()[2:] == [r"\x1b[2J   0.5 ± 0.1", r"a\nb     10.5 ± 0.1"]
    assert r"$0.5 \pm 0.1$" in latex_table(table)


def test_a_descriptor_is_appended_to(write):
    with (
        open(write("log.txt", "old\n"), "ab") as log,
        atomic_write(f"/dev/fd/{log.fileno()}") as file,
    ):
        file.write(b"new\n")
    assert Path("log.txt").read_text() == "old\nnew\n"


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1\n-1\n-1\n", {"group": ["1", "-1", "-1"]}),
        ("ill\nwell\nill\n", {"group": ["ill", "well", "ill"]}),
        ("state\nwell\nill\n", {"state": ["well", "ill"]}),
        ("ann,ill\nbob,ill\n", {"label": ["ann", "bob"], "group": ["ill", "ill"]}),
        (",0\n0,ill\n1,ill\n", {"0": ["ill", "ill"]}),
    ],
)
def test_groups_with_and_without_a_header(write, text, columns):
    assert load_groups(write("g.csv", text)).to_dict("list") == columns


def test_groups_whose_labels_are_missing_are_not_taken_by_position(write):
    with pytest.raises(gi.InputError, match="line 2: the column 'label' is empty"):
        load_groups(write("g.csv", "id,group\n,ill\n,well\n"))
