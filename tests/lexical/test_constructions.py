import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge as ScikitRidge

from graphinv.errors import InputError
from graphinv.lexical import kronecker, load_triples, regression, split_triples
from graphinv.lexical.ridge import Ridge, best_penalty

NOUNS = list("abcdefgh")
VECTORS = dict(zip(NOUNS, np.random.default_rng(0).normal(size=(8, 3)), strict=True))

nouns = st.sampled_from(NOUNS)
tables = st.lists(
    st.tuples(nouns, st.sampled_from(["eat", "see", "nan"]), nouns, st.integers(1, 5)),
    min_size=1,
    max_size=25,
)


@given(tables)
def test_kronecker_is_the_sum_of_outer_products(rows):
    matrices = kronecker(rows, VECTORS, min_count=1)
    transposes = kronecker(rows, VECTORS, argument="subject", min_count=1)
    assert matrices.labels == sorted({verb for _, verb, _, _ in rows})
    for verb in matrices.labels:
        total = sum(n * np.outer(VECTORS[s], VECTORS[o]) for s, v, o, n in rows if v == verb)
        np.testing.assert_allclose(matrices[verb], total, atol=1e-12)
        np.testing.assert_allclose(transposes[verb], total.T, atol=1e-12)


def test_adjectives_map_nouns_to_contexts():
    table = {"Noun": ["a"], "Adjective": ["red"], "Context": ["b"], "Count": [10]}
    expected = 10 * np.outer(VECTORS["b"], VECTORS["a"])
    np.testing.assert_allclose(kronecker(table, VECTORS)["red"], expected)
    unnamed = kronecker([("red", "a", "b", 10)], VECTORS, argument="noun")
    np.testing.assert_allclose(unnamed["red"], expected)


@given(tables)
def test_regression_maps_objects_to_their_mean_subjects(rows):
    matrices = regression(rows, VECTORS, penalty=0.3, min_count=1)
    for verb in matrices.labels:
        objects = sorted({o for _, v, o, _ in rows if v == verb})
        phrases = [
            np.mean([VECTORS[s] for s, *rest, n in rows if rest == [verb, o] for _ in range(n)], 0)
            for o in objects
        ]
        peer = ScikitRidge(0.3, fit_intercept=False).fit([VECTORS[o] for o in objects], phrases)
        np.testing.assert_allclose(matrices[verb], peer.coef_, atol=1e-10)


@pytest.mark.parametrize(
    ("columns", "argument", "phrase"),
    [
        (["verb", "object"], None, "eat {}"),
        (["verb", "subject"], "subject", "{}_eat"),
        (["adjective", "noun"], None, "eat_{}"),
    ],
)
def test_regression_recovers_the_matrix_behind_given_phrases(columns, argument, phrase):
    truth = np.arange(9.0).reshape(3, 3)
    phrases = {phrase.format(noun): truth @ vector for noun, vector in VECTORS.items()}
    table = pd.DataFrame([("eat", noun) for noun in NOUNS], columns=columns)
    matrices = regression(table, VECTORS, phrases, argument=argument, min_count=8)
    np.testing.assert_allclose(matrices["eat"], truth, atol=0.01)


@pytest.mark.parametrize("rows", [3, 12])
def test_left_out_residuals_equal_refitting(rows):
    x, y = np.random.default_rng(1).normal(size=(2, rows, 5))
    refits = [Ridge(np.delete(x, i, 0), np.delete(y, i, 0)).solve(0.7) for i in range(rows)]
    expected = [y[i] - refits[i] @ x[i] for i in range(rows)]
    np.testing.assert_allclose(Ridge(x, y).left_out_residuals(0.7), expected)
    np.testing.assert_allclose(Ridge(x, y).left_out_residuals([5, 0.7], 2)[1], expected[::2])


def test_the_chosen_penalty_follows_the_noise_and_the_unit():
    x, noise = np.random.default_rng(2).normal(size=(2, 40, 5))
    clean, noisy = (best_penalty([Ridge(x, x + level * noise)], x) for level in (0.01, 3))
    assert noisy > 100 * clean
    assert best_penalty([Ridge(10 * x, x + 3 * noise)], 10 * x) == pytest.approx(100 * noisy)


@pytest.mark.parametrize("construction", [kronecker, regression])
def test_words_with_too_little_data_are_listed(construction, caplog):
    rows = [("a", "eat", "b", 10), ("a", "see", "b", 9), ("a", "own", "zebra", 50)]
    with caplog.at_level(logging.INFO, "graphinv"):
        matrices = construction(rows, VECTORS)
    assert matrices.labels == ["eat"]
    assert matrices.skipped == {"own": 0, "see": 9}
    assert "no vector for 'zebra'" in caplog.text
    assert "'own', 'see'" in caplog.text


def test_a_verb_in_another_letter_case_is_the_same_verb():
    rows = [("a", "Eat", "b", 4), ("a", "eat", "b", 4), ("a", "eat", "b", 2)]
    matrices = kronecker(rows, VECTORS)
    np.testing.assert_allclose(matrices["eat"], 10 * np.outer(VECTORS["a"], VECTORS["b"]))


def test_a_word_is_found_as_spelt_before_it_is_lowered():
    vectors = {"turkey": [1, 0], "Turkey": [0, 1], "dog": [1, 1]}
    matrices = kronecker([("Dog", "see", "Turkey")], vectors, min_count=1)
    np.testing.assert_array_equal(matrices["see"], [[0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("rows", "vectors", "message"),
    [
        ([("a", "eat", "b", -1)], VECTORS, "'a eat b' has the count -1"),
        ([("a", "eat", "b", "1.200")], VECTORS, "the count 1.2; expected a whole number"),
        ([("a", "eat", "b", np.inf)], VECTORS, "'inf' for 'count'"),
        ([("a", "eat", "b", "many")], VECTORS, "'many' for 'count'"),
        ([("a", "eat", "b", 0)], VECTORS, "no row with a count above 0"),
        ([("a", "eat", "b", 3)], VECTORS, "no verb has the minimum count of 10.*'eat', has 3"),
        ([("a", "eat", "b"), ("a", "eat")], VECTORS, "row 1 .* 'object' is empty"),
        ([("a", "eat")], VECTORS, "expected subject, verb, object, count"),
        ([], VECTORS, "no rows"),
        ([("x", "eat", "y", 10)], VECTORS, "no vector for 'y', 'x'"),
        ([("a", "eat", "b", 10)], {"a": [1, 2], "b": [1]}, "mixed length"),
        ([("a", "eat", "b", 10)], {"a": [1, 2], "b": [1, np.nan]}, "'b' holds NaN"),
        ([("a", "eat", "b", 10)], np.eye(2), "got ndarray as word vectors"),
    ],
)
def test_bad_input_names_its_cause(rows, vectors, message):
    with pytest.raises(InputError, match=message):
        kronecker(rows, vectors)


def test_no_triple_is_on_both_sides_of_a_split():
    rows = [(s, "eat", o, 1) for s in NOUNS for o in NOUNS] * 2
    train, test = split_triples(rows, 0.25)
    assert (len(train), len(test)) == (48, 16)
    assert train.merge(test, on=["subject", "verb", "object"]).empty
    assert train["count"].sum() + test["count"].sum() == load_triples(rows)["count"].sum()


def test_spellings_of_one_triple_stay_on_one_side_of_a_split():
    rows = [(f"{dog}{i}", "eat", "bone") for i in range(40) for dog in ("dog", "Dog")]
    train, test = (set(part["subject"].str.lower()) for part in split_triples(rows, 0.25))
    assert (len(train), len(test)) == (30, 10)


@pytest.mark.parametrize(
    ("header", "argument"), [("adjective,noun,context", "subject"), ("subject,verb,object", "noun")]
)
def test_a_header_of_the_other_kind_is_not_read_as_words(header, argument, tmp_path):
    (tmp_path / "triples.csv").write_text(f"{header}\na,b,a\n")
    with pytest.raises(InputError, match=f"have no {argument}"):
        kronecker(tmp_path / "triples.csv", VECTORS, argument=argument, min_count=1)
