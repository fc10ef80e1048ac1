import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import graphinv as gi
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.lexical.relations import cross_validate, learn_weights, learners
from graphinv.lexical.relations.validation import word_disjoint_folds

OBSERVABLES = ["ii", "ij", "ij,ij", "ij,ji"]
word_pairs = st.lists(st.tuples(st.integers(0, 15), st.integers(0, 15)), min_size=1, max_size=40)


@pytest.fixture(scope="module")
def planted():
    """Synonyms share their trace and antonyms have opposite ones. All else is independent."""
    random = np.random.default_rng(0)
    matrices = random.normal(size=(160, 8, 8)) * (1 - np.eye(8))
    signs = np.repeat([-1, 1], 40)
    traces = random.choice([-0.1, 0.1], 80) * random.uniform(1, 2, 80)
    matrices += np.column_stack([traces, traces * signs]).reshape(-1, 1, 1) * np.eye(8)
    names = np.where(signs > 0, "SYNONYMS", "ANTONYMS")
    pairs = [(f"w{2 * i}", f"w{2 * i + 1}", name) for i, name in enumerate(names)]
    return gi.Ensemble(matrices, [f"w{i}" for i in range(160)]), pairs


@given(word_pairs, st.integers(2, 6), st.integers(0, 100))
def test_no_test_word_is_in_a_training_pair(pairs, folds, seed):
    ends, classes, tested = np.array(pairs), np.arange(len(pairs)) % 2, []
    for training, test in word_disjoint_folds(ends.T, classes, folds, np.random.default_rng(seed)):
        assert set(ends[training].flat).isdisjoint(ends[test].flat)
        tested += np.flatnonzero(test).tolist()
    assert len(tested) == len(set(tested))


def test_nearly_every_pair_of_a_sparse_list_is_tested():
    words = np.random.default_rng(0).permutation(600).reshape(2, 300)
    folds = word_disjoint_folds(words, np.arange(300) % 2, 10, np.random.default_rng(0))
    assert sum(test.sum() for _, test in folds) >= 290


@pytest.mark.parametrize("width", [4, 50])
def test_ridge_agrees_with_scikit_learn(width):
    features, others = np.random.default_rng(0).normal(2, 3, (2, 30, width))
    classes = np.repeat([-1.0, 1.0], [10, 20])
    weights = np.where(classes < 0, 1 / 20, 1 / 40)
    scaler = StandardScaler().fit(features, sample_weight=weights)
    scores = learners.ridge(features, classes, others)
    for column, penalty in enumerate(learners.RIDGE_PENALTIES):
        model = Ridge(penalty).fit(scaler.transform(features), classes, weights)
        assert_allclose(scores[:, column], model.predict(scaler.transform(others)), atol=1e-8)


def test_the_gradient_of_the_weights():
    random = np.random.default_rng(0)
    moments = learners.second_moments(*random.normal(size=(2, 20, 5)))
    logs, arguments = random.normal(size=5), (moments, np.repeat([-1.0, 1.0], [5, 15]), 0.3)
    numeric = approx_fprime(logs, lambda at: learners.cosine_loss(at, *arguments)[0])
    assert_allclose(learners.cosine_loss(logs, *arguments)[1], numeric, atol=1e-6)


def test_the_weights_find_the_observable_that_matters(planted):
    weights = learn_weights(*planted, OBSERVABLES)
    assert weights["ii"] > 20 * weights.drop("ii").max()
    assert weights.mean() == pytest.approx(1)


def test_a_planted_signal_is_learnt_and_noise_is_not(planted):
    words, pairs = planted
    noise = Vectors(np.random.default_rng(1).normal(size=(158, 30)), words.labels[2:])
    table = cross_validate(words, pairs, OBSERVABLES, vectors=noise, folds=5, repeats=1)
    signal, control = (table.xs(kind, level="input") for kind in ("observables", "word vectors"))
    assert signal.at["weights", "accuracy"] > signal.at["paper's rule", "accuracy"] + 0.1
    assert signal.loc[["weights", "products, differences"], "accuracy"].min() > 0.95
    assert signal.at["weights", "gain_low"] > 0.2
    assert_allclose(signal["gain"], signal["accuracy"] - control["accuracy"], atol=1e-12)
    assert (control["low"] < 0.5).all()
    assert (table["low"] < table["accuracy"]).all()


def test_remembering_words_earns_nothing():
    """Each word is in pairs of one class only, so any leak between folds would score 1."""
    random = np.random.default_rng(0)
    words = gi.Ensemble(random.normal(size=(120, 6, 6)), range(120))
    pairs = [
        (3 * group + a, 3 * group + b, ["SYNONYMS", "ANTONYMS"][group % 2])
        for group in range(40)
        for a, b in [(0, 1), (1, 2), (0, 2)] * 2
    ]
    table = cross_validate(words, pairs, learners=["products, differences, sums"], repeats=1)
    assert table["low"].item() < 0.5 < table["high"].item()
    as_if_independent = 2 * 1.96 * 0.5 / len(pairs) ** 0.5
    assert table["high"].item() - table["low"].item() > 2 * as_if_independent


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"task": "three_way"}, "cannot learn"),
        ({"task": "hyper_vs_cohyponym"}, "10 or more pairs of HYPER/HYPONYMS"),
        ({"learners": ["forest"]}, "no learner"),
        ({"folds": 1}, "2 or more folds"),
    ],
)
def test_bad_settings_name_their_cause(planted, settings, cause):
    with pytest.raises(InputError, match=cause):
        cross_validate(*planted, **settings)


def test_pairs_that_all_share_a_word_are_refused(words):
    star = [("w0", f"w{i}", ["SYNONYMS", "ANTONYMS"][i % 2]) for i in range(1, 60)]
    with pytest.raises(InputError, match="share too many words"):
        cross_validate(words, star)
