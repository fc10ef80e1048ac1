import logging
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphinv.errors import InputError
from graphinv.lexical import analogy, compare_offsets, offset_agreement, offset_test


def err(x, y):
    return np.sum(((x - y) - (x - y).mean(axis=-2, keepdims=True)) ** 2, axis=(-1, -2))


def one_class(x, y, **settings):
    vectors = {f"x{i}": v for i, v in enumerate(x)} | {f"y{i}": v for i, v in enumerate(y)}
    pairs = {"c": [(f"x{i}", f"y{i}") for i in range(len(x))]}
    return offset_test(vectors, pairs, **settings).loc["c"]


def points(k, d, seed=0):
    return np.random.default_rng(seed).normal(size=(2, k, d)) * [[[1]], [[2]]] + [[[5]], [[4]]]


@pytest.mark.parametrize(("k", "d"), [(3, 1), (4, 9), (6, 2)])
def test_permuting_the_ys_matches_full_enumeration(k, d):
    x, y = points(k, d)
    errors = err(x, y[list(permutations(range(k)))])
    row = one_class(x, y)
    assert [row.err, row.null_mean, row.null_sd] == pytest.approx(
        [errors[0], errors.mean(), errors.std()]
    )
    assert row.signed_r == pytest.approx((errors.mean() - errors[0]) / errors.std())
    assert row.r == abs(row.signed_r)
    np.testing.assert_allclose(row.offset, x.mean(axis=0) - y.mean(axis=0))


@pytest.mark.parametrize(("k", "d"), [(3, 1), (3, 9), (4, 3)])
def test_shuffling_all_words_matches_full_enumeration(k, d):
    x, y = points(k, d)
    shuffled = np.vstack([x, y])[list(permutations(range(2 * k)))]
    errors = err(shuffled[:, :k], shuffled[:, k:])
    row = one_class(x, y, pairing="all")
    assert [row.null_mean, row.null_sd] == pytest.approx([errors.mean(), errors.std()])


@pytest.mark.parametrize("pairing", ["y", "all"])
def test_drawn_pairings_approach_the_exact_moments(pairing):
    x, y = points(12, 4)
    exact, drawn = (one_class(x, y, pairing=pairing, draws=draws) for draws in (None, 3000))
    assert drawn.null_mean != exact.null_mean
    assert abs(drawn.null_mean - exact.null_mean) < 4 * exact.null_sd / 3000**0.5
    assert drawn.null_sd == pytest.approx(exact.null_sd, rel=0.06)


@given(st.integers(3, 8), st.integers(1, 10), st.integers(0, 99))
def test_the_flip_test_and_the_explained_share_match_their_definitions(k, d, seed):
    x, y = points(k, d, seed)
    differences, row = x - y, one_class(x, y)
    errors = err(np.array(list(product([1, -1], repeat=k)))[..., None] * differences, 0)
    assert row.p == np.mean(errors <= errors[0] * (1 + 1e-12))
    misses = [differences[i] - np.delete(differences, i, 0).mean(axis=0) for i in range(k)]
    assert row.explained == pytest.approx(1 - np.sum(np.square(misses)) / np.sum(differences**2))
    assert (row.verdict == "too few pairs") == (k < 6)


def test_drawn_flips_match_the_binomial_law():
    from scipy.stats import binomtest

    differences = np.array([[1.0]] * 19 + [[-1.0]] * 11)
    assert one_class(differences, 0 * differences).p == pytest.approx(
        binomtest(19, 30).pvalue, abs=0.015
    )


def test_similar_words_with_no_offset_fool_r_but_not_the_verdict():
    random = np.random.default_rng(0)
    vectors, pairs = {}, []
    for trial, pair in product(range(300), range(12)):
        meaning = random.normal(size=10)
        words = [f"{trial} {pair} {side}" for side in "xy"]
        vectors |= {word: meaning + 0.3 * random.normal(size=10) for word in words}
        pairs.append((str(trial), *words))
    table = offset_test(vectors, pairs)
    assert (table["r"] > 3).all()
    assert 0.02 < (table["verdict"] == "shared offset").mean() < 0.09


def towns_in_states(states, shift, classes):
    """The verdicts on classes in which three towns share each state."""
    random, vectors, pairs = np.random.default_rng(0), {}, []
    for title, state in product(range(classes), range(states)):
        vectors[f"{title} {state}"] = random.normal(size=30)
        for town in "abc":
            vectors[f"{title} {state}{town}"] = random.normal(size=30) + shift
            pairs.append((f"class {title}", f"{title} {state}{town}", f"{title} {state}"))
    return offset_test(vectors, pd.DataFrame(pairs, columns=["class", "x", "y"]))


def test_pairs_that_share_words_show_no_offset_in_noise_and_still_a_true_one():
    noise = towns_in_states(10, 0, 200)
    assert (noise["groups"] == 10).all()
    assert 0.02 < (noise["verdict"] == "shared offset").mean() < 0.09
    assert (noise["explained"] < 0).mean() > 0.9
    assert (towns_in_states(10, 0.6, 20)["verdict"] == "shared offset").all()
    assert set(towns_in_states(3, 0.6, 5)["verdict"]) == {"too few groups"}


def test_a_chain_of_words_is_flipped_whole():
    vectors = dict(zip("abcdefgh", points(4, 3).reshape(8, 3), strict=True))
    row = offset_test(vectors, {"c": ["ab", "cb", "cd", "ef", "gh"]}).loc["c"]
    a, b, c, d, e, f, g, h = vectors.values()
    groups = np.array([a - b + c - b + c - d, e - f, g - h])
    lengths = np.linalg.norm(np.array(list(product([1, -1], repeat=3))) @ groups, axis=1)
    assert (row.groups, row.p) == (3, np.mean(lengths >= lengths[0] - 1e-12))


def test_a_true_offset_is_found():
    x, noise = np.random.default_rng(0).normal(size=(2, 6, 5))
    row = one_class(x, x + 1 + 0.1 * noise)
    assert (row.verdict, row.p) == ("shared offset", 1 / 32)
    assert row.explained > 0.95


@pytest.mark.parametrize("pairing", ["y", "all"])
def test_pairings_that_all_tie_give_no_r(pairing):
    row = one_class(*np.split(np.eye(8) / 3 + 0.7, 2), pairing=pairing)
    assert row.null_sd == 0
    assert np.isnan(row.r)


def test_missing_words_repeats_and_small_classes_are_reported(caplog):
    vectors = dict(zip("abcdef", points(3, 2).reshape(6, 2), strict=True))
    pairs = {"z": ["ab", "cd", "ef", "ab"], "Z": ["aq"], "small": ["ab", "cd"], "none": ["qr"]}
    with caplog.at_level(logging.INFO, "graphinv"):
        table = offset_test(vectors, pairs)
    assert table.index.tolist() == ["z", "small", "none"]
    assert table[["pairs", "missing"]].to_numpy().tolist() == [[3, 1], [2, 0], [0, 1]]
    assert table["err"].isna().tolist() == [False, True, True]
    assert "no vector for 'q', 'r'" in caplog.text
    assert "fewer than 3 pairs have vectors in 'small', 'none'" in caplog.text
    with pytest.raises(InputError, match="no class can be tested"):
        offset_test(vectors, {"small": ["ab", "cd"]})


def test_embeddings_are_compared_on_the_pairs_that_all_have():
    words = dict(zip("abcdefgh", points(4, 2).reshape(8, 2), strict=True))
    fewer = {word: np.append(2 * words[word], 0) for word in "abcdef"}
    table = compare_offsets({"all": words, "fewer": fewer}, {"c": ["ab", "cd", "ef", "gh"]})
    assert table["pairs"].tolist() == [3, 3]
    assert table.loc[("fewer", "c"), "err"] == pytest.approx(4 * table.loc[("all", "c"), "err"])


def test_the_posters_table_3_follows_from_its_table_2():
    """The columns r of Makrai, Nemeskey and Kornai, as above 2 (1) or not (0)."""
    judgments = {
        "original": "1111111111111110000000000",
        "scaled": "1111111111111100000000000",
        "senna": "1111111111111111111101111",
        "4lang": "1111111000101100010100000",
    }
    r = {
        name: pd.DataFrame({"r": [1.9 + 0.2 * int(yes) for yes in row]})
        for name, row in judgments.items()
    }
    agreement = offset_agreement(pd.concat(r, names=["embedding", "class"]))
    printed = [0.921, 0.25, 0.458, 0.23, 0.529, 0.196]
    np.testing.assert_allclose(agreement.to_numpy()[np.triu_indices(4, 1)], printed, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",type,word1,word2\n0,g,a,b\n1,g,c,d\n2,g,e,f\n3,s,a,c\n", {"g": 3, "s": 1}),
        ("a\tb\t1\na\tc\t0\nc\td\t1\ne\tf\t1\n", {"1": 3, "0": 1}),
        (": g\na b c d\na b e f\n: s\na c b d\n", {"g": 3, "s": 2}),
        ("g a b\ng c d\ng e f\n", {"g": 3}),
        ("x y\na b\nc d\ne f\n", {"all": 3}),
    ],
)
def test_classes_as_public_files_have_them(tmp_path, text, expected):
    (tmp_path / "pairs.txt").write_text(text)
    vectors = dict(zip("abcdef", points(3, 2).reshape(6, 2), strict=True))
    assert offset_test(vectors, tmp_path / "pairs.txt")["pairs"].to_dict() == expected


ROYALS = {
    "king": [1, 1, 0],
    "queen": [1, -1, 0],
    "male": [0, 2, 0],
    "female": [0, -3, 0],
    "well-known": [1, 1, 0.1],
    "new york": [1, 1, -0.1],
}


@pytest.mark.parametrize(
    "query",
    [
        "king - male + female",
        "King-male+female",
        "-male +female + king",
        "king \N{MINUS SIGN} male + female",
        "well-known - male + female",
        "new york - male + female",
    ],
)
def test_analogies_as_people_type_them(query):
    assert analogy(ROYALS, query).index[0] == "queen"


def test_analogies_match_gensim():
    models = pytest.importorskip("gensim.models")
    peer = models.KeyedVectors(8)
    peer.add_vectors([f"w{i}" for i in range(50)], points(25, 8).reshape(50, 8) - 4)
    words, cosines = zip(*peer.most_similar(["w1", "w3"], ["w2"]), strict=True)
    table = analogy(peer, "w1 - w2 + w3")
    assert table.index.tolist() == list(words)
    np.testing.assert_allclose(table["cosine"], cosines, atol=1e-6)
    assert analogy(peer, "w1", keep_inputs=True).index[0] == "w1"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("king - duke", "no vector for 'duke'"),
        ("king -", "expected words joined by signs"),
        ("king + - male", "expected words joined by signs"),
        ("", "expected words joined by signs"),
        ("king - king", "adds up to zero"),
    ],
)
def test_bad_queries_name_their_cause(query, message):
    with pytest.raises(InputError, match=message):
        analogy(ROYALS, query)


def test_a_candidate_with_nan_is_named():
    with pytest.raises(InputError, match="'odd' holds NaN"):
        analogy(ROYALS | {"odd": [np.nan, 0, 0]}, "king", top=1)


def test_one_pair_in_three_spellings_is_too_few():
    pairs = [("king", "queen"), ("King", "Queen"), ("KING", "queen")]
    with pytest.raises(InputError, match="fewer than 3 pairs"):
        offset_test({"king": [1, 2], "queen": [2, 1]}, pairs)


def test_a_query_in_lower_case_finds_names():
    vectors = {"Paris": [1, 1], "France": [0, 1], "Italy": [0, -1], "Rome": [1, -1], "x": [0, 2]}
    assert analogy(vectors, "paris - france + italy", top=1).index[0] == "Rome"
