"""Layouts, names on axes and precision. The files in inputs/ each stand for a kind."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import graphinv as gi
from graphinv.io import cells, files, load_table

INPUTS = Path(__file__).parent / "inputs"
RELEASED = Path(__file__).parents[1] / "released"
EXPECTED = json.loads((RELEASED / "expected.json").read_bytes())


@pytest.mark.parametrize(
    ("name", "options", "observable", "values"),
    [
        ("r-names.csv", {}, "ii", [0.41]),
        ("blank-diagonal.tsv", {"diagonal": 1}, "ii", [5]),
        ("blocks.txt", {"layout": "blocks"}, "ii", [4, 4]),
        ("triangles.txt", {"layout": "upper"}, "ij", [32.4, 37.6]),
        ("triangles.txt", {"layout": "lower", "diagonal": 1}, "ij", [41.4, 46.6]),
        ("booleans.csv", {}, "ii", [4]),
        ("numeric-names.csv", {}, "ii", [0.41]),
        ("fill.nc", {"diagonal": 2}, "ii", [10]),
    ],
)
def test_files_of_each_kind(name, options, observable, values):
    assert gi.evaluate(observable, gi.load(INPUTS / name, **options)) == pytest.approx(values)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("other-nodes", r"s1\.csv.*'y'.*'x'"),
        ("blank-diagonal.tsv", "line 2: got an empty cell as value 1.*--diagonal"),
        ("blocks.txt", "8 rows of 4 numbers.*lines gives 8 of 2 x 2.*blocks gives 2 of 4 x 4"),
        ("triangles.txt", "lines gives 2 of 6 x 6.*upper or lower gives 2 of 9 x 9"),
        ("octave-text.mat", "Octave's text format"),
        ("half-empty.csv", "line 2: got an empty cell as value 2; expected a number$"),
        ("rolling.csv", "line 2: got 'AA' as value 1"),
        ("netcc.txt", "line 6: got '# CC' and no numbers"),
    ],
)
def test_refusals_name_the_true_cause_in_one_line(name, cause):
    with pytest.raises(gi.InputError, match=cause) as refusal:
        gi.load(INPUTS / name)
    assert "\n" not in str(refusal.value)


def test_vectors_of_each_kind(caplog):
    with pytest.raises(gi.InputError, match="line 1: got an empty cell as value 2"):
        gi.load_vectors(INPUTS / "gaps.tsv")
    assert gi.load_vectors(INPUTS / "one-dimension.txt").labels == ["7", "8"]
    assert gi.load_vectors(INPUTS / "repeated-word.txt")["|"].tolist() == [5, 6]
    assert gi.load_vectors(INPUTS / "one-bad-byte.vec").labels == ["cup", r"\x97", "mug"]
    assert "kept the first vector of '|'" in caplog.text
    assert "not UTF-8" in caplog.text


def test_nodes_are_matched_between_files(write):
    M, N = gi.load(INPUTS / "M"), gi.load(INPUTS / "N")
    assert gi.evaluate("M_ij N_ij", {"M": M, "N": N}) == pytest.approx([18.4476])
    assert np.allclose(M.mix(N, 0.5), M)
    both = gi.load([INPUTS / "M/s0.csv", INPUTS / "N/s0.csv"])
    assert np.array_equal(both, [M[0], M[0]])
    assert list(both.nodes) == [list("abcde")] * 2


@pytest.mark.parametrize("names", [[0, 1, 2], [1, 2, 3], ["V1", "V2", "V3"]])
def test_numbered_nodes_are_matched_too(write, names):
    table = pd.DataFrame(np.arange(9.0).reshape(3, 3) ** 2, names, names)
    (
        write("all/a.csv", table.to_csv()),
        write("all/b.csv", table.iloc[[2, 0, 1], [2, 0, 1]].to_csv()),
    )
    both = gi.load("all")
    assert np.array_equal(both[0], both[1])
    files = {"M": gi.load("all/a.csv"), "N": gi.load("all/b.csv")}
    assert gi.evaluate("M_ij N_ij", files) == np.square(table.to_numpy()).sum()


@pytest.mark.parametrize("in_memory_bytes", [100, 10**6])
def test_a_folder_of_rectangles_is_matched_on_both_axes(write, monkeypatch, in_memory_bytes):
    monkeypatch.setattr(files, "IN_MEMORY_BYTES", in_memory_bytes)
    table = pd.DataFrame(np.arange(6.0).reshape(2, 3), ["p", "q"], ["a", "b", "c"])
    for number, each in enumerate([table, table.iloc[::-1, [2, 0, 1]], table]):
        write(f"all/{number}.csv", each.to_csv())
    assert np.array_equal(gi.load("all"), [table] * 3)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("2 4\n7 1 2 3 4\n8 1 2 3 4\n", (2, 2, 2)),
        ("Id,a,b,c,d\n7,1,2,3,4\n8,1,2,3,4\n", (2, 2, 2)),
        ("a,1,2,3,4\nb,1,2,3,4\nc,1,2,3,4\nd,1,2,3,4\n", (4, 2, 2)),
        ("name,a,b,c,d\na,1,2,3,4\nb,1,2,3,4\nc,1,2,3,4\nd,1,2,3,4\n", (1, 4, 4)),
        (",a,b,c,d\np,1,2,3,4\nq,1,2,3,4\n", (1, 2, 4)),
        ("1 2 3 4\n5 6 7 8\n9 10 11 12\n13 14 15 16\n", (1, 4, 4)),
        ("1 2 3 4 5\n6 7 8 9 0\n", (1, 2, 5)),
        (",a,a,b,b\na,1,2,3,4\na,1,2,3,4\nb,1,2,3,4\nb,1,2,3,4\n", (1, 4, 4)),
        ("word,a,b,c,d\n" + "0.5,1,2,3,4\n" * 5, (1, 5, 5)),
        ("1 1\n0 0\n", (1, 2, 2)),
        ("2 1\n7 1\n8 3\n", (2, 1, 1)),
        ("My study\n27;40\n94;45\n", (1, 2, 2)),
        ("0.5\n0.25\n", (1, 2, 1)),
    ],
)
def test_the_default_rule(write, text, shape):
    assert gi.load(write("m.txt", text)).shape == shape


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",a,b\na,1,2\nb,3,4\na,5,6\nb,7,8\n", "blocks gives 2 of 2 x 2"),
        (",a,b,c\na,1,2,3\nb,4,5,6\n", "only one side has 'c'"),
        ("0\n0.5\n0.25\n0.75\n", "first row could be names or data"),
        ("Matrices of two verbs\neat 1 2 3 4\nrun 1 2 3 4\n", "lines gives 2 of 2 x 2"),
        ("1 2\n3 4\n# done\n", "line 3: got '#'"),
        ("(1.5+2.5j) (0.5+0.0j)\n" * 2, "line 1: got '.1.5"),
    ],
)
def test_doubts_are_refused(write, text, cause):
    with pytest.raises(gi.InputError, match=cause):
        gi.load(write("m.txt", text))


def test_a_count_never_settles_a_doubt(write):
    table = np.random.default_rng(0).normal(size=(200, 64))
    np.savetxt(write("m.txt", ""), table)
    with pytest.raises(gi.InputError, match=r"matrix gives one of 200 x 64.*lines gives 200 of 8"):
        gi.load("m.txt")
    assert np.array_equal(gi.load("m.txt", layout="matrix"), [table])
    assert np.array_equal(gi.load("m.txt", layout="vectors"), table)
    with pytest.raises(gi.InputError, match="200 rows of 64 numbers, which the layout 'upper'"):
        gi.load("m.txt", layout="upper")


@pytest.mark.parametrize("mark", ["", "NA", "inf", "-", "x"])
def test_a_diagonal_is_replaced_whatever_it_held(write, mark):
    path = write("m.csv", ",b,a,c\na,2,?,3\nb,?,4,6\nc,8,7,?\n".replace("?", mark))
    assert gi.load(path, diagonal=0)[0].tolist() == [[0, 2, 3], [4, 0, 6], [7, 8, 0]]
    path = write("m.csv", "eat,?,2,3,?\nrun,?,4,5,0\n".replace("?", mark))
    assert gi.load(path, diagonal=1)["run"].tolist() == [[1, 4], [5, 1]]
    if mark != "x":
        path = write("m.csv", "?,2,3\n2,?,6\n3,6,?\n".replace("?", mark))
        assert gi.load(path, diagonal=0)[0].tolist() == [[0, 2, 3], [2, 0, 6], [3, 6, 0]]


@pytest.mark.parametrize("layout", ["blocks", "upper"])
def test_other_layouts_stream_too(write, monkeypatch, layout):
    np.savetxt(write("m.txt", ""), np.random.default_rng(0).normal(size=(60, 6)))
    whole = np.asarray(gi.load("m.txt", layout=layout, diagonal=1))
    monkeypatch.setattr(files, "IN_MEMORY_BYTES", 500)
    monkeypatch.setattr(cells, "BLOCK_CHARACTERS", 300)
    lazy = gi.load("m.txt", layout=layout, diagonal=1)
    assert not isinstance(lazy.source, np.ndarray)
    assert np.array_equal(list(lazy), whole)
    assert np.array_equal(lazy[[7, 2]], whole[[7, 2]])


def test_a_folder_with_one_table_of_subjects_and_their_labels(write):
    write("study/train_FNC.csv", "Id,a,b,c\n7,0.1,0.2,0.3\n9,0.4,0.5,0.6\n")
    write("study/train_labels.csv", "Id,Class\n7,1\n9,0\n")
    for place in ("study", "study/train_FNC.csv"):
        assert gi.load(place, layout="upper", diagonal=1)["9"][0].tolist() == [1, 0.4, 0.5]
        with pytest.raises(gi.InputError, match="--layout upper or lower gives 2 of 3 x 3"):
            gi.load(place)


def test_columns_of_text_after_the_numbers_are_passed_over(write, caplog):
    text = "id,a,b,c,group\n7,0.1,0.2,0.3,patient\n9,0.4,0.5,0.6,control\n"
    assert gi.load(write("m.csv", text), layout="upper")["9"][0].tolist() == [0, 0.4, 0.5]
    assert "passed over the text under 'group'" in caplog.text
    with pytest.raises(gi.InputError, match="line 4: got 2 numbers; expected 3"):
        gi.load(write("m.csv", text + "5,0.1,0.2\n"), layout="upper")


def test_triangles_in_a_binary_file(write):
    np.savez(write("m.npz", ""), rows=[[1, 2, 3], [4, 5, 6]], labels=["a", "b"])
    assert gi.load("m.npz", layout="upper")["b"].tolist() == [[0, 4, 5], [4, 0, 6], [5, 6, 0]]


@pytest.mark.parametrize(
    ("format", "epsilon", "resolution"),
    [("%.6f", 0, 1e-6), ("%.4e", 1e-4, 0), ("%.6g", 1e-5, 0), ("%.18e", 0, 0), ("%d", 0, 0)],
)
def test_precision_comes_from_the_digits(write, format, epsilon, resolution):
    np.savetxt(write("m.txt", ""), np.random.default_rng(0).normal(0, 3, (20, 20)), format)
    gi.save("m.npz", gi.load("m.txt"))
    for ensemble in (gi.load("m.txt"), gi.load("m.npz"), gi.load("m.txt", diagonal=0)):
        found = ensemble.epsilon, ensemble.resolution
        assert found == pytest.approx((epsilon, resolution), abs=1e-15)


@pytest.mark.parametrize("suffix", ["npz", "h5", "txt"])
@pytest.mark.parametrize(
    "nodes", [[["a", "b c"], ["a", "b c"]], [["é", '"'], ["1", "2", "3"]], [None, list("xyz")]]
)
def test_names_and_rectangles_survive_saving(write, suffix, nodes):
    stack = np.random.default_rng(0).normal(size=(2, 2, len(nodes[1])))
    gi.save(path := write(f"m.{suffix}", ""), gi.Ensemble(stack, ["eat", "7"], nodes=nodes))
    again = gi.load(path)
    assert (again.labels, list(again.nodes)) == (["eat", "7"], nodes)
    assert np.array_equal(again, stack)


@pytest.mark.parametrize("suffix", ["npz", "h5", "txt"])
def test_vectors_survive_saving(write, suffix):
    biases = gi.load(write("b.csv", "layer,p,q\none,1,2\ntwo,3,4\n"), layout="vectors")
    gi.save(path := write(f"b.{suffix}", ""), biases)
    again = gi.load(path)
    assert (again.labels, again.shape, list(again.nodes)) == (["one", "two"], (2, 2), [["p", "q"]])
    assert gi.evaluate("b_i b_i", {"b": again}).tolist() == [5, 25]


@pytest.mark.parametrize("path", sorted(RELEASED.glob("[bl]a[rb]e*")), ids=lambda path: path.name)
def test_released_ensembles_open(path):
    ensemble = gi.load(path)
    assert np.asarray(ensemble).tolist() == EXPECTED["matrices"]
    assert path.stem == "bare" or ensemble.labels == EXPECTED["labels"]


@pytest.mark.parametrize("name", ["vectors.txt", "vectors.bin"])
def test_released_vectors_open(name):
    vectors = gi.load_vectors(RELEASED / name)
    assert vectors.labels == [label.replace(" ", "_") for label in EXPECTED["labels"]]
    np.testing.assert_allclose(vectors, np.reshape(EXPECTED["matrices"], (9, 9)), 1e-7)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "npz", "parquet"])
def test_released_tables_open(suffix):
    table = load_table(RELEASED / f"values.{suffix}")
    assert table["label"].tolist() == EXPECTED["labels"]
    assert table["ij,ij"].tolist() == pytest.approx(np.square(EXPECTED["matrices"]).sum((1, 2)))


def test_a_released_verdict_opens():
    table = load_table(RELEASED / "gaussianity.csv").set_index("observable")
    assert table.loc["ij,jk,ki", "predicted"] == -1.5503224888955947


# Words hold no digits, since between spaces "route 66 1 2 3" is anybody's guess.
WORDS = ["eat", "café", "new york", "a,b", "c;d", '"q', "it's", "#tag", "L.amyg", "-ful", "so on"]
NUMBERS = [st.integers(-3, 12).map(float), st.floats(-1e6, 1e6), st.integers(0, 999).map(np.cos)]


@st.composite
def written(draw):
    """A stack, a layout, and the text that holds the stack in that layout and some dialect."""
    layout = draw(st.sampled_from(["matrix", "lines", "blocks", "upper", "lower"]))
    n, D = draw(st.integers(1, 5)), draw(st.integers(2, 4))
    shape = (1, n, draw(st.integers(1, 5))) if layout == "matrix" else (n, D, D)
    stack = draw(arrays(float, shape, elements=draw(st.sampled_from(NUMBERS)), fill=st.nothing()))
    table = stack.reshape(n, -1) if layout == "lines" else stack.reshape(-1, shape[2])
    if layout in ("upper", "lower"):
        stack = np.triu(stack, 1) + np.triu(stack, 1).swapaxes(1, 2)
        table = stack[:, *(np.triu_indices(D, 1) if layout == "upper" else np.tril_indices(D, -1))]

    separator = draw(st.sampled_from([",", ", ", ";", "\t", " ", "   ", "|"]))
    mark = draw(st.sampled_from(".," if table.shape[1] > 1 else "."))  # 1,5 alone is two cells
    lines = [[repr(value).replace(".", mark) for value in row] for row in table.tolist()]
    words = [
        word for word in draw(st.permutations(WORDS)) if separator.strip(" ") or " " not in word
    ]
    if labelled := layout != "blocks" and draw(st.booleans()):
        lines = [[word, *line] for word, line in zip(words, lines, strict=False)]
    if draw(st.booleans()):
        corner = ["" if layout == "matrix" else "label"] * labelled
        lines.insert(
            0, corner + [f"col_{letter}" for letter in "abcdefghijklmnop"[: table.shape[1]]]
        )
    if separator[0] in ",;":
        needs_quotes = re.compile(draw(st.sampled_from([f'[{separator[0]}"]', ""]))).search
        lines = [[cells.quoted(c) if needs_quotes(c) else c for c in line] for line in lines]
    texts = ["# The second study"] * draw(st.booleans()) + list(map(separator.join, lines))
    texts.insert(draw(st.integers(0, len(texts))), "")
    return stack, layout, draw(st.sampled_from(["\n", "\r\n", "\r"])).join(texts)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(written())
def test_what_is_written_reads_back_and_is_never_something_else(tmp_path_factory, case):
    stack, layout, text = case
    (path := tmp_path_factory.getbasetemp() / "written.txt").write_bytes(text.encode())
    try:
        again = gi.load(path, layout=layout)
    except gi.InputError as refusal:
        again = refusal
    assert np.array_equal(again, stack) or "for decimals or for thousands" in str(again)


@pytest.mark.parametrize(
    ("text", "options", "matrix"),
    [
        (",0\n0,0.5\n1,0.25\n2,2.5\n", {}, [[0.5], [0.25], [2.5]]),  # pandas' Series
        ('"1" "2"\n"1" 0.5 3\n"2" 4 0.25\n', {}, [[0.5, 3], [4, 0.25]]),  # R's write.table
        (",17,53\n17,,0.5\n53,0.25,\n", {"diagonal": 1}, [[1, 0.5], [0.25, 1]]),
    ],
)
def test_numbered_names_on_the_smallest_tables(write, text, options, matrix):
    assert gi.load(write("a.csv", text), **options)[0].tolist() == matrix


def test_the_numbers_of_regions_are_no_row_of_counts(write):
    counts = np.random.default_rng(0).integers(0, 3000, (13, 12))
    table = pd.DataFrame(counts, columns=range(1001, 1037, 3))
    for square in (table[:12].to_csv(index=False), table[:12].T.to_csv(header=False)):
        with pytest.raises(gi.InputError, match="could be names or data"):
            gi.load(write("a.csv", square), layout="matrix")
    bare = write("b.csv", table.to_csv(header=False, index=False))
    np.testing.assert_array_equal(gi.load(bare)[0], counts)


def test_labels_in_the_last_column_are_refused(write):
    path = write(
        "m.csv", "d,c,b,a,Label\n1,0.5,0.25,4.5,eat\n2,1.5,1.25,0.5,run\n3,0.5,2.5,1,fly\n"
    )
    with pytest.raises(gi.InputError, match="labels are in the last column, 'Label'"):
        gi.load(path)
    with pytest.raises(gi.InputError, match="2 rows of 5 numbers"):
        gi.load(write("m.csv", "a,b,c,d,label\n1,2,3,4,0\n5,6,7,8,1\n"), layout="lines")


def test_refusals_do_not_blame_a_sound_file(write):
    write("scans/a.csv", "1,2\n3,4\n")
    with pytest.raises(gi.InputError, match="no file's name matches 'b\\*'"):
        gi.load("scans", select="b*")
    with pytest.raises(gi.InputError, match="another kind of file"):
        load_table(Path(__file__).parents[1] / "released/bare.npz")
