import numpy as np
import pytest
from scipy.stats import spearmanr

from graphinv.errors import InputError
from graphinv.geometry import pair_cosines
from graphinv.lexical import embed_definitions
from graphinv.lexical.inflections import base_form


def dictionary(size, prefix="w", seed=0):
    random = np.random.default_rng(seed)
    words = [f"{prefix}{i:03}" for i in range(size)]
    return {word: " ".join(random.choice(words, 8)) for word in words}


def textbook_rows(definitions, dimensions):
    """Ng, Jordan and Weiss, step by step on dense matrices."""
    graph = np.array([[b in text.split() for b in definitions] for text in definitions.values()])
    units = graph / np.linalg.norm(graph, axis=1, keepdims=True)
    affinity = units @ units.T - np.eye(len(graph))
    degrees = affinity.sum(axis=1)
    top = np.linalg.eigh(affinity / np.sqrt(np.outer(degrees, degrees)))[1][:, -dimensions:]
    return top / np.linalg.norm(top, axis=1, keepdims=True)


@pytest.mark.parametrize(
    "definitions",
    [dictionary(30), dictionary(200), dictionary(70) | dictionary(30, "x", 1)],
    ids=["dense solver", "sparse solver", "two components"],
)
def test_the_basis_is_the_spectral_embedding(definitions):
    vectors = embed_definitions(definitions, vocabulary=definitions, stop_words=0, dimensions=5)
    expected = textbook_rows(definitions, 5)
    assert vectors.labels == vectors.basis == list(definitions)
    np.testing.assert_allclose(vectors.array @ vectors.array.T, expected @ expected.T, atol=1e-5)


def test_other_words_are_sums_with_multiplicity():
    basic = dictionary(30)
    rows = [*basic.items(), ("Sum", "the W001, w001; unknown"), ("sum", "(w002s) of w003")]
    vectors = embed_definitions(rows, vocabulary=basic, stop_words=["W003"], dimensions=5)
    np.testing.assert_allclose(vectors["sum"], 2 * vectors["w001"] + vectors["w002"], atol=1e-6)
    assert vectors.inflections == {"w002s": "w002"}
    plain = embed_definitions(rows, vocabulary=basic, stop_words=0, dimensions=5, inflections=False)
    np.testing.assert_allclose(plain["sum"], 2 * plain["w001"] + plain["w003"], atol=1e-6)


def test_text_names_a_file_of_words_and_is_never_split_into_letters(tmp_path):
    (tmp_path / "stop.txt").write_text("w001\nw002\n")
    options = {"vocabulary": np.int64(20), "dimensions": 3}
    vectors = embed_definitions(dictionary(30), stop_words=str(tmp_path / "stop.txt"), **options)
    assert vectors.stop_words == ["w001", "w002"]
    assert len(vectors.basis + vectors.unconnected) == 20
    with pytest.raises(InputError, match="no such file"):
        embed_definitions(dictionary(30), stop_words="the")


def test_the_commonest_words_are_stopped_and_the_next_are_basic():
    definitions = {word: f"the {text} of the" for word, text in dictionary(30).items()}
    definitions |= {"the": "w001", "rare": "w002 w003"}
    vectors = embed_definitions(definitions, vocabulary=20, stop_words=2, dimensions=4)
    assert vectors.stop_words == ["the", "of"]
    uses = {word: " ".join(definitions.values()).split().count(word) for word in dictionary(30)}
    basic = {*vectors.basis, *vectors.unconnected}
    assert len(basic) == 20
    assert min(uses[word] for word in basic) >= max(uses[word] for word in uses.keys() - basic)


def test_what_cannot_be_placed_is_reported_and_never_zero():
    odd = {"empty": "", "none": None, "foreign": "no such words", "lone": "lone"}
    odd |= {"twin": "sibling", "sibling": "sibling", "half": "lone w001"}
    basic = [*dictionary(60), "lone", "twin", "sibling", "undefined"]
    vectors = embed_definitions(dictionary(60) | odd, vocabulary=basic, stop_words=0, dimensions=4)
    assert vectors.unconnected == ["lone", "sibling", "twin"]
    assert vectors.skipped == {
        **dict.fromkeys(["empty", "none"], "empty definition"),
        **dict.fromkeys(["foreign", "lone", "twin", "sibling"], "no basic word in its definition"),
    }
    np.testing.assert_allclose(np.linalg.norm(vectors.array, axis=1), 1, rtol=1e-6)
    assert ["empty", "no vector: empty definition"] in vectors.report().to_numpy().tolist()


def test_runs_repeat_exactly_in_any_order_of_the_rows():
    rows = list(dictionary(200).items())
    first, second = (embed_definitions(table, dimensions=8) for table in (rows, rows[::-1]))
    np.testing.assert_array_equal(second[first.basis], first[first.basis])


def test_a_small_dictionary_gets_fewer_dimensions():
    assert embed_definitions(dictionary(12), vocabulary=dictionary(12), stop_words=0).shape == (
        12,
        6,
    )
    with pytest.raises(InputError, match="no two of the 0 basic words"):
        embed_definitions({"cat": "a pet", "dog": "a pet"})
    with pytest.raises(InputError, match="every definition is empty"):
        embed_definitions({"cat": ""})


@pytest.mark.parametrize(
    ("form", "base"),
    [
        ("hoping", "hope"),
        ("hopping", "hop"),
        ("boxes", "box"),
        ("dying", "die"),
        ("knives", "knife"),
        ("women", "woman"),
        ("larger", "large"),
        ("has", "have"),
        ("his", "his"),
        ("less", "less"),
        ("building", "building"),
    ],
)
def test_inflected_forms_find_their_headwords(form, base):
    headwords = "hope hop box die knife woman large have ha hi les build building"
    assert base_form(form, headwords.split()) == base


def test_the_spectral_basis_finds_topics_that_a_random_one_misses():
    """Six words in ten of a definition are from its own topic, one of eight."""
    random, topics = np.random.default_rng(0), np.arange(400) % 8
    own = 8 * random.integers(25, size=(400, 8)) + topics[:, None]
    used = np.where(random.random(own.shape) < 0.6, own, random.integers(200, size=own.shape))
    glosses = {f"w{i}": " ".join(f"w{j}" for j in row) for i, row in enumerate(used)}
    first, second = np.triu_indices(400, 1)

    def agreement(seed):
        vectors = embed_definitions(glosses, stop_words=0, dimensions=8, random_basis=seed)
        cosines = pair_cosines(vectors[list(glosses)].array, first, second)
        return spearmanr(cosines, topics[first] == topics[second]).statistic

    assert agreement(None) > 0.45 > 0.2 > agreement(0)


def test_headwords_are_spelt_as_the_words_of_definitions_are():
    headword = "l\N{RIGHT SINGLE QUOTATION MARK}e\N{COMBINING ACUTE ACCENT}te"
    dictionary = {headword: "sun day", "sun": f"day {headword}", "day": f"sun {headword}"}
    assert len(embed_definitions(dictionary, stop_words=0).basis) == 3
