from collections import Counter

import numpy as np
import pytest
from scipy.special import expit, log_expit

from graphinv.ensemble.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.lexical import compare_constructions, load_triples, ranking_accuracy, skipgram
from graphinv.lexical.negative_sampling import BATCH, Schedule, Trainer, train_matrix
from graphinv.lexical.triples import Examples

ONE_HOT = dict(zip("abc", np.eye(3), strict=True))


def problem(D, rows):
    random = np.random.default_rng(D)
    arguments, contexts = random.normal(0, D**-0.5, (2, 9, D)).astype(np.float32)
    samples = random.integers(9, size=(rows, 4))
    return random.normal(size=(D, D)).astype(np.float32), arguments, contexts, samples


def trained(matrix, arguments, contexts, samples, first_rate, last_rate):
    matrix = matrix.copy()
    train_matrix(matrix, arguments, contexts, samples, first_rate, last_rate)
    return matrix


def planted_triples(seed=0, size=6000):
    """Each verb has a matrix of its own, by which it picks a subject for an object."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(40, 6)) + 1
    verbs, objects = random.integers(5, size=size), random.integers(40, size=size)
    scores = np.einsum("nij,nj->ni", random.normal(size=(5, 6, 6))[verbs], points[objects] - 1)
    subjects = (scores @ points.T / 3 + random.gumbel(size=(size, 40))).argmax(axis=1)
    rows = [(f"n{s}", f"v{v}", f"n{o}") for s, v, o in zip(subjects, verbs, objects, strict=True)]
    return rows, {f"n{row}": point for row, point in enumerate(points)}


@pytest.mark.parametrize("D", [1, 5, 17])
def test_a_step_is_the_numerical_gradient_of_the_objective(D):
    matrix, arguments, contexts, samples = problem(D, BATCH - 5)

    def objective(M):
        return sum(
            log_expit(M @ arguments[x] @ contexts[true])
            + sum(log_expit(-(M @ arguments[x]) @ contexts[negative]) for negative in negatives)
            for x, true, *negatives in samples
        )

    nudges = 1e-5 * np.eye(D * D).reshape(-1, D, D)
    gradient = [(objective(matrix + nudge) - objective(matrix - nudge)) / 2e-5 for nudge in nudges]
    step = trained(matrix, arguments, contexts, samples, 1.0, 1.0) - matrix
    np.testing.assert_allclose(step.ravel(), gradient, atol=2e-5)


@pytest.mark.parametrize("D", [6, 16, 32, 50])
def test_many_steps_equal_plain_minibatches(D):
    matrix, arguments, contexts, samples = problem(D, 5 * BATCH + 7)
    expected = matrix.astype(float)
    for start in range(0, len(samples), BATCH):
        batch = samples[start : start + BATCH]
        x, c = arguments[batch[:, 0]], contexts[batch[:, 1:]]
        errors = [1, 0, 0] - expit(np.einsum("bki,ij,bj->bk", c, expected, x))
        expected += (0.5 - 0.4 * start / len(samples)) * np.einsum("bk,bki,bj->ij", errors, c, x)
    actual = trained(matrix, arguments, contexts, samples, 0.5, 0.1)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_an_epoch_visits_each_triple_by_its_count_and_draws_negatives_by_frequency():
    rows = [("a", "eat", "b", 81), ("b", "eat", "c", 16), ("c", "eat", "a", 1)]
    examples = Examples(load_triples(rows), ONE_HOT)
    ((samples, *rates),) = Trainer(examples, Schedule(negatives=200)).stages("eat", 2)
    first, second = np.split(samples[:, :2], 2)
    for epoch in first, second:
        assert Counter(map(tuple, epoch.tolist())) == {(1, 0): 81, (2, 1): 16, (0, 2): 1}
    assert not np.array_equal(first, second)
    assert rates == [1, 0]
    shares = np.bincount(samples[:, 2:].ravel()) / samples[:, 2:].size
    np.testing.assert_allclose(shares, np.array([27, 8, 1]) / 36, atol=0.01)


@pytest.mark.parametrize("scale", [100, 1e15, 1])
def test_training_reaches_the_known_optimum(scale):
    """With free scores, the optimum is log p(context | argument) - log (negatives * noise)."""
    counts = np.array([[12, 2, 4], [2, 6, 8], [6, 2, 2]])
    rows = [
        (s, "eat", o, scale * counts[i, j])
        for i, s in enumerate("abc")
        for j, o in enumerate("abc")
    ]
    epochs = 20 if scale > 1 else 10_000
    matrix = skipgram(rows, ONE_HOT, negatives=2, rate=0.01, epochs=epochs)["eat"]
    noise = counts.sum(axis=1, keepdims=True) ** 0.75
    expected = np.log(counts / counts.sum(axis=0) / (2 * noise / noise.sum()))
    np.testing.assert_allclose(matrix, expected, atol=0.1)


def test_the_three_objectives_differ_only_in_their_columns():
    rows, vectors = planted_triples(size=300)
    by_object = np.asarray(skipgram(rows, vectors))
    swapped = [(o, v, s) for s, v, o in rows]
    np.testing.assert_array_equal(skipgram(swapped, vectors, argument="subject"), by_object)
    adjectives = [(v, o, s) for s, v, o in rows]
    np.testing.assert_array_equal(skipgram(adjectives, vectors, argument="noun"), by_object)


def test_only_the_seed_changes_the_result():
    rows, vectors = planted_triples(size=20_000)
    first = np.asarray(skipgram(rows, vectors, workers=1))
    np.testing.assert_array_equal(skipgram(rows[::-1], vectors, workers=3), first)
    assert not np.array_equal(skipgram(rows, vectors, seed=1), first)


def test_only_a_shared_start_carries_one_word_into_another():
    rows = [("a", "eat", "b", 10), ("b", "see", "c", 10)]
    assert skipgram(rows, ONE_HOT)["eat"][:, 2].any()
    assert not skipgram(rows, ONE_HOT, shared_start=False)["eat"][:, 2].any()


def test_scores_do_not_depend_on_the_vectors_unit():
    rows, vectors = planted_triples(size=300)
    contexts = {word: vector * 1024 for word, vector in vectors.items()}
    scaled = np.asarray(skipgram(rows, vectors, contexts))
    np.testing.assert_allclose(scaled * 1024, skipgram(rows, vectors), rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 0}, "epochs must be"),
        ({"negatives": 1.5}, "negatives must be"),
        ({"rate": float("nan")}, "the rate must be"),
        ({"argument": "verb"}, "expected one of 'object', 'subject', 'noun'"),
        ({"contexts": {"a": [1, 2]}}, "mixed length: 3 for the arguments, and 2"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        skipgram([("a", "eat", "b", 10)], ONE_HOT, **settings)


def test_ranking_scores_right_wrong_and_tied_matrices():
    rows = [("a", "eat", "b"), ("b", "eat", "c"), ("c", "eat", "a"), ("a", "other", "a")]
    right = np.roll(np.eye(3), 1, axis=1)
    matrices = {
        name: Ensemble([sign * right], ["eat"])
        for name, sign in zip("+-0", (1, -1, 0), strict=True)
    }
    table = ranking_accuracy(matrices, rows, ONE_HOT)
    assert table["accuracy"].tolist() == table["uniform"].tolist() == [1, 0, 0.5]
    assert table["triples"].tolist() == [3, 3, 3]


@pytest.mark.parametrize("argument", ["object", "subject"])
def test_skipgram_wins_on_planted_triples(argument):
    accuracy = compare_constructions(*planted_triples(), argument=argument)["accuracy"]
    assert accuracy["skipgram"] > max(accuracy["kronecker"], accuracy["blind"]) + 0.03


def test_frequency_alone_wins_only_against_uniform_rivals():
    random = np.random.default_rng(0)
    subjects, objects = random.zipf(1.6, 20_000).clip(max=200), random.integers(2000, size=20_000)
    verbs = random.integers(20, size=20_000)
    vectors = {str(word): random.normal(size=3) for word in range(2000)}
    table = compare_constructions(
        {"subject": subjects, "verb": verbs, "object": objects}, vectors, held_out=0.5
    )
    assert table.at["frequency", "accuracy"] == pytest.approx(0.5, abs=0.01)
    assert table.at["frequency", "uniform"] > 0.9
