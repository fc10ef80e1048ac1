import gzip
import pickle
import struct

import numpy as np
import pandas as pd
import pytest

import graphinv as gi
from graphinv.ensemble.vectors import Vectors
from graphinv.io import cells, files, save, save_vectors

M = np.array([[1.5, 2.25, 3], [4, -5.125, 6], [7, 8, 1e-9]])
GRID = "1.5,2.25,3\n4,-5.125,6\n7,8,1e-9\n"
NAMED_GRID = ",a,b,c\na,1.5,2.25,3\nb,4,-5.125,6\nc,7,8,1e-9\n"
LINES = "eat,1.5,2,3,4\ncafé,0,-1.25,1e3,8\nnan,1,2,3,4.5\n"


def test_a_line_for_each_word_however_saved(write, resaved):
    path = write("words.txt", resaved(LINES))
    values = [[1.5, 2, 3, 4], [0, -1.25, 1000, 8], [1, 2, 3, 4.5]]
    for read in (gi.load(path), gi.load_vectors(path)):
        assert read.labels == ["eat", "café", "nan"]
        assert np.asarray(read).reshape(3, 4).tolist() == values


@pytest.mark.parametrize("text", [GRID, NAMED_GRID])
def test_a_grid_however_saved(write, resaved, text):
    path = write("one/m.csv", resaved(text))
    assert np.array_equal(gi.load(path), [M])
    assert np.array_equal(gi.load("one")["m"], M)


@pytest.mark.parametrize("D", [2, 3, 4, 5, 70])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_every_header_that_pandas_writes(write, D, separator):
    matrix = np.random.default_rng(D).normal(size=(D, D))
    words, codes = [f"ROI {k}" for k in range(D)], [101 + 3 * k for k in range(D)]
    forms = [
        (names, {"index": index, "header": header})
        for names in (None, words)
        for index in (False, True)
        for header in (False, True)
    ]
    forms += [(codes, {}), (codes, {"index_label": "id"}), (words, {"index_label": False})]
    for names, options in forms:
        write("all/m.csv", pd.DataFrame(matrix, names, names).to_csv(sep=separator, **options))
        assert np.array_equal(gi.load("all"), [matrix])


def test_columns_follow_the_rows_of_the_same_name(write):
    assert gi.load(write("m.csv", ",b,a\na,2,1\nb,4,3\n"))[0].tolist() == [[1, 2], [3, 4]]


def test_a_square_file_of_bare_numbers_is_one_matrix(write):
    for D in (4, 5):
        matrix = np.random.default_rng(D).normal(size=(D, D))
        np.savetxt(write("m.txt", ""), matrix, header="made by savetxt")
        assert np.array_equal(gi.load("m.txt"), [matrix])


def test_lines_with_numbers_for_labels_or_with_none(write):
    stack = np.random.default_rng(0).normal(size=(9, 4))
    np.savetxt(write("bare.txt", ""), stack)
    write("pandas.csv", pd.DataFrame(stack, range(1990, 1999)).to_csv())
    assert gi.load("pandas.csv", layout="lines").labels == [str(year) for year in range(1990, 1999)]
    for name in ("bare.txt", "pandas.csv"):
        assert np.array_equal(gi.load(name, layout="lines"), stack.reshape(9, 2, 2))


@pytest.mark.parametrize("n", [1, 5, 7])
@pytest.mark.parametrize(
    ("labels", "options"),
    [(range(1990, 1997), {"header": False}), (np.arange(7) / 2, {}), ("abcdefg", {})],
)
def test_an_index_or_header_from_pandas_is_never_data(write, n, labels, options):
    lines = np.random.default_rng(n).normal(size=(n, 4))
    path = write("m.csv", pd.DataFrame(lines, list(labels)[:n]).to_csv(**options))
    assert np.array_equal(gi.load(path, layout="lines"), lines.reshape(n, 2, 2))


def test_a_header_that_counts_is_no_matrix(write):
    lines = np.random.default_rng(0).normal(size=(8, 4))
    path = write("m.csv", pd.DataFrame(lines).to_csv(index=False))
    assert np.array_equal(gi.load(path, layout="lines"), lines.reshape(8, 2, 2))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(("layout", "shape"), [("lines", (5, 16)), ("blocks", (12, 4))])
def test_columns_that_count_beside_fractions_are_a_header(write, first, layout, shape):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=shape))
    table.columns += first
    path = write("m.csv", table.to_csv(index=False))
    assert np.array_equal(gi.load(path, layout=layout), np.reshape(table, (-1, 4, 4)))


def test_columns_that_count_after_any_word_are_a_header(write):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 12)), list("abc"), range(1, 13))
    path = write("m.csv", table.to_csv(index_label="region"))
    assert np.array_equal(gi.load(path, layout="matrix"), [table])


def test_numbered_rows_of_a_square_could_be_one_matrix_or_many(write):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 4)))
    with pytest.raises(gi.InputError, match=r"matrix gives one of 4 x 4.*lines gives 4 of 2 x 2"):
        gi.load(write("m.csv", table.to_csv(header=False)))


def test_a_long_count_among_whole_numbers_is_not_taken_for_data(write):
    table = pd.DataFrame(np.random.default_rng(0).integers(9, size=(30, 7)), range(1, 31))
    with pytest.raises(gi.InputError, match="first column could be names or data"):
        gi.load(write("m.csv", table.to_csv(header=False)))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("names", [None, list("abcd")])
def test_a_header_does_not_stand_in_for_a_lost_row(write, index, names):
    matrix = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 4)), names, names)
    write("all/m.csv", matrix[:3].to_csv(index=index))
    for place in ["all", "all/m.csv"] if names or not index else ["all"]:
        with pytest.raises(gi.InputError, match=r"3 rows of 4 numbers|names or data"):
            gi.load(place)


def test_two_columns_are_not_matrices_of_one_entry(write):
    with pytest.raises(gi.InputError, match="3 rows of 2 numbers"):
        gi.load(write("m.csv", "1,2\n4,5\n7,8\n"))
    save("m.txt", np.ones((3, 1, 1)))
    assert gi.load("m.txt").shape == (3, 1, 1)


@pytest.mark.parametrize(
    ("text", "labels", "values"),
    [
        ('"V1" "V2"\n"eat" 1 2\n"route 66" 3 4\n', ["eat", "route 66"], [[1, 2], [3, 4]]),
        ('the 1 2\n"a" 3 4\nof 1 2\nto 1 2\n', ["the", '"a"', "of", "to"], None),
        ('a,"1,5",2\nb,"3,25","-4,5e1"\n', ["a", "b"], [[1.5, 2], [3.25, -45]]),
        ("dose 0.5,1,2\ndose 1.5,3,4\n", ["dose 0.5", "dose 1.5"], [[1, 2], [3, 4]]),
        ("a 0.5,2\nb 1.5,4\n", ["a", "b"], [[0.5, 2], [1.5, 4]]),
        ("2 1\na 5\nb 6\n", ["a", "b"], [[5], [6]]),
    ],
)
def test_where_a_label_ends(write, text, labels, values):
    vectors = gi.load_vectors(write("v.txt", text))
    assert vectors.labels == labels
    assert values is None or vectors.array.tolist() == values


@pytest.mark.parametrize("text", ["1,5 2,5\n3,5 4\n", "1,5;2,5\n3,5;4\n", '"1,5","2,5"\n"3,5",4\n'])
def test_commas_in_a_small_matrix(write, text):
    assert gi.load(write("m.csv", text))[0].tolist() == [[1.5, 2.5], [3.5, 4]]


@pytest.mark.parametrize(
    "labels",
    [
        ['"q"', "a b"],
        ['"p"', '"q"'],
        ["a 1.5", "b 2.5"],
        ["0.1", "0.2", "0.3", "0.4"],
        ["1990", "é", "0.5"],
    ],
)
def test_awkward_labels_survive_text(write, labels):
    stack = np.random.default_rng(0).normal(size=(len(labels), 2, 2))
    save(write("m.txt", ""), gi.Ensemble(stack, labels))
    save_vectors(write("v.txt", ""), Vectors(stack.reshape(-1, 4), labels))
    for again in (gi.load("m.txt"), gi.load_vectors("v.txt")):
        assert again.labels == labels
        assert np.array_equal(np.ravel(again), stack.ravel())


def test_a_name_that_promises_another_format_is_refused(tmp_path):
    with pytest.raises(gi.InputError, match=r"\.txt or \.bin"):
        save_vectors(tmp_path / "v.npz", Vectors(M, list("abc")))
    with pytest.raises(gi.InputError, match="only text"):
        save(tmp_path / "m.npz.gz", M)


def test_folders_and_globs_label_by_file_name_in_natural_order(write, caplog):
    for name in ("day10.csv", "day2.CSV", ".hidden.csv"):
        write(f"days/{name}", GRID)
    write("days/day1.tsv.gz", gzip.compress(GRID.replace(",", "\t").encode()))
    write("days/plot.png", b"\x89PNG")
    write("days/README.txt", "One file for each day")
    assert gi.load("days").labels == ["day1", "day2", "day10"]
    assert "passed over 'README.txt', 'plot.png'" in caplog.text
    assert (
        gi.load("days/day1*").labels == gi.load("days", select="day1*").labels == ["day1", "day10"]
    )
    write("s1/fc.csv", GRID), write("s2/fc.csv", GRID)
    assert gi.load("s*/fc.csv").labels == ["s1/fc", "s2/fc"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("b.csv", "1,2\n3,4\n", r"b.csv: the matrices have mixed sizes.* 2 x 2.*a.csv is 3 x 3"),
        ("a.txt", GRID, "'a' came twice"),
        ("b.csv", "1,2,3\n4,5\n7,8,9\n", "b.csv, line 2: got 2 numbers; expected 3"),
        ("b.csv", "1,2,3\n4,5,6\n", "2 rows of 3 numbers"),
        ("b.csv", "NA,2,3\n2,NA,6\n3,6,NA\n", "line 1: got 'NA' as value 1"),
        ("b.csv", ",0.2,3\n0.4,,6\n3,6,\n", "line 1: got an empty cell"),
        ("b.csv", ",0.2,3\n0.4,1,6\n3,6,1\n", "line 1: got an empty cell"),
        ("b.csv", "x,2,3\n4,5,6\n7,8,9\n", "line 1: got 'x'"),
        ("b.csv", "1,234\t2\t3\n4\t5\t6\n7\t8\t9,000\n", "decimals or for thousands"),
        ("b.csv", GRID.encode("utf-16"), "UTF-8"),
        ("b.csv", "", "empty"),
    ],
)
def test_a_bad_file_in_a_folder_is_named(write, name, text, cause):
    write("all/a.csv", GRID), write(f"all/{name}", text)
    with pytest.raises(gi.InputError, match=cause):
        gi.load("all")


@pytest.mark.parametrize("read", [gi.load, gi.load_vectors])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a 1 2 3 4\n\nb 1 2 3\n", "line 3: got 3 numbers; expected 4"),
        ("a 1 2 3 4\nb 1 2 3 4 5\n", "line 2: got 5 numbers; expected 4"),
        ("a 1 2 3 4\nb 1 2 3 4 5\nc 1 2 3\nd 1 2 3 4\n", "line 2: got 5"),
        ("a 1 2\nb 1 2 3 4\nc 1 2 3 4\n", "line 1: got 2 numbers; expected 4"),
        ("a 1 2 3 4\nb 1 x 3 4\n", "line 2: got 'x' as value 2"),
        ("a 1 2 3 4\nb\n", "line 2: got 'b' and no numbers"),
        ("3 4\na 1 2 3 4\nb 1 2 3 4\n", "the count line says 3 rows, but the file has 2"),
        (f"{10**15} 4\na 1 2 3 4\n", "count line says"),
        (f"1 {10**14}\na 1 2 3 4\n", "line 2: got 4 numbers"),
        ("a 1 2 3 4\nb 1 2 3 4\nTotal 2 4 6 8\n", "line 3: this row is the sum"),
        ("a 1.0D+00 2.0D+00 3.0D+00 4.0D+00\nb 1 2 3 4\nc 1 2 3 4\n", "line 1"),
        ("a,1.5%,2.5%,3.5%,4.5%\nb,1,2,3,4\nc,1,2,3,4\n", "line 1: got '1.5%'"),
        ('a,"1,234.5",2,3\nb,1,2,"1,234.5"\n', "got '1,234.5'"),
        ('a,"1,234",2,3,4\nb,1,2,3,4\n', "decimals or for thousands"),
    ],
)
def test_no_row_is_skipped(write, read, text, cause):
    with pytest.raises(gi.InputError, match=f"^bad.txt.*{cause}"):
        read(write("bad.txt", text))


def test_labels_of_matrices_are_distinct_and_utf8(write):
    with pytest.raises(gi.InputError, match="lines 1 and 3: the label 'a' came twice"):
        gi.load(write("m.txt", "a 1 2 3 4\nb 1 2 3 4\na 1 2 3 4\n"))
    with pytest.raises(gi.InputError, match="not UTF-8"):
        gi.load(write("m.txt", b"caf\xe9 1 2 3 4\n"))


@pytest.mark.parametrize("name", ["large.txt", "large.txt.gz"])
def test_a_large_file_is_parsed_as_it_is_needed(write, monkeypatch, name):
    stack = np.random.default_rng(0).normal(size=(40, 3, 3))
    labels = [f"route {index}" for index in range(40)]
    save(write(name, ""), gi.Ensemble(stack, labels))
    monkeypatch.setattr(files, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(cells, "BLOCK_CHARACTERS", 500)
    e = pickle.loads(pickle.dumps(gi.load(name)))
    assert not isinstance(e.source, np.ndarray)
    assert e.labels == labels
    for picked in (slice(None), slice(7, 23), [39, 0, 20, 21]):
        assert np.array_equal(e[picked], stack[picked])


@pytest.mark.parametrize("count_line", ["", "2 2\n"])
def test_vectors_with_and_without_a_count_line(write, count_line):
    text = count_line + "the 1 2\ncat 3 4\n"
    for path in (write("v.txt", text), write("v.vec.gz", gzip.compress(text.encode()))):
        vectors = gi.load_vectors(path)
        assert (vectors.labels, vectors.array.tolist()) == (["the", "cat"], [[1, 2], [3, 4]])


def test_spaces_in_a_word(write):
    vectors = gi.load_vectors(write("v.txt", "2 2\nnew york 1 2\n\u00a0 3 4\n"))
    assert (vectors.labels, vectors.array.tolist()) == (["new york", "\u00a0"], [[1, 2], [3, 4]])


@pytest.mark.parametrize("first", range(10))
def test_words_that_look_like_other_things(write, first):
    words = ["nan", "null", "true", "1990", '"', "#", ",", ";", ". . .", "\u2028"]
    words = words[first:] + words[:first]
    vectors = gi.load_vectors(write("v.txt", "".join(f"{word} 1 2\n" for word in words)))
    assert (vectors.labels, vectors.shape) == (words, (10, 2))


@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_binary_word2vec(write, ending):
    records = [b"the " + struct.pack("<2f", 1, 2), "café ".encode() + b"\n \n@" + b"\0\0\x80@"]
    data = b"2 2\n" + ending.join(records) + ending
    for path in (write("v.w2v", data), write("v.bin.gz", gzip.compress(data))):
        vectors = gi.load_vectors(path)
        assert vectors.labels == ["the", "café"]
        assert vectors["café"].tolist() == list(struct.unpack("<2f", records[1][-8:]))
    with pytest.raises(gi.InputError, match=r"truncated.*ends after 2"):
        gi.load_vectors(write("v.bin", b"9" * 15 + data[1:]))


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.txt.gz"])
def test_gensim_and_we_read_each_other(write, name):
    KeyedVectors = pytest.importorskip("gensim.models").KeyedVectors
    ours = Vectors(M.astype(np.float32), ["a", "café", "1990"])
    save_vectors(write(name, ""), ours)
    theirs = KeyedVectors.load_word2vec_format(name, binary=name == "v.bin")
    theirs.save_word2vec_format(name, binary=name == "v.bin")
    again = gi.load_vectors(name)
    assert theirs.index_to_key == again.labels == ours.labels
    assert np.array_equal(theirs.vectors, ours)
    assert np.array_equal(again.array.astype(np.float32), ours)


@pytest.mark.parametrize("labels", [["2", "-", "1e5"], ["0.5", "eat", "1.5"], ["1", "NA", "3"]])
def test_lines_without_a_count_line_whose_second_label_is_no_number(write, labels):
    path = write("m.txt", "".join(f"{label} 0.5 1 2 3\n" for label in labels))
    assert gi.load(path).labels == labels


def test_one_column_of_decimal_commas(write):
    path = write("m.csv", "1,5\n-0,25\n3\n12,05\n")
    assert np.ravel(gi.load(path, layout="matrix")).tolist() == [1.5, -0.25, 3, 12.05]


def test_one_column_of_vectors_is_one_vector(write):
    vector = gi.load(write("v.csv", "node,x\nb,1.5\na,2\nc,4\n"), layout="vectors")
    assert (np.asarray(vector).tolist(), list(vector.nodes)) == ([[1.5, 2, 4]], [list("bac")])


def test_a_labelled_square_that_holds_no_matrix_on_a_line_is_one_matrix(write):
    assert np.array_equal(gi.load(write("m.csv", NAMED_GRID.partition("\n")[2])), [M])


def test_a_nul_is_refused_at_the_end_of_a_block_too(write, monkeypatch):
    monkeypatch.setattr(cells, "BLOCK_CHARACTERS", 8)
    with pytest.raises(gi.InputError, match="NUL character"):
        gi.load_vectors(write("v.txt", "the 1 2\ncat 3 4\nd\0g 5 6\n"))


def test_stored_lines_open_when_they_would_make_a_square(write):
    labels = ["0.5", "eat", "1.5", "2", "3"]
    path = write("m.txt", "".join(f"{label} 0.5 1 2 3\n" for label in labels))
    assert gi.load(path).labels == labels


def test_a_gap_in_the_first_column_of_a_large_square_is_no_label(write):
    table = pd.DataFrame(np.random.default_rng(0).permutation(65**2).reshape(65, 65), dtype=object)
    table.iloc[1, 0] = "NA"
    with pytest.raises(gi.InputError, match="line 2: got 'NA' as value 1"):
        gi.load(write("m.csv", table.to_csv(header=False, index=False)))
