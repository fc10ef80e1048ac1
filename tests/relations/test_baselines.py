import numpy as np
import pytest

import graphinv as gi
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import LimitError
from graphinv.lexical.relations import matrix_baselines, vector_baselines


def synonym_mean(rows):
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return np.mean(np.sum(units[::2] * units[1::2], axis=1))


def standardised(rows):
    return (rows - rows.mean(axis=0)) / rows.std(axis=0)


def test_there_are_p_of_n_invariants_and_they_are_products_of_power_sums(words, pairs):
    rows = np.asarray(words)[:, 0]
    a, b, c, d = (np.sum(rows**power, axis=1) for power in range(1, 5))
    products = np.column_stack([c, a * b, a**3, d, a * c, b * b, a * a * b, a**4])
    reports = vector_baselines(Vectors(rows, words.labels), pairs)
    assert [reports[f"vector invariants {each}"].geometry.k for each in ("1-2", "1-4")] == [3, 11]
    mean = reports["vector invariants 3-4"].means.at["SYNONYMS", "mean"]
    assert mean == pytest.approx(synonym_mean(standardised(products)))


def test_flattened_matrices(words, pairs):
    rows = np.asarray(words).reshape(60, 36)
    means = {k: r.means.at["SYNONYMS", "mean"] for k, r in matrix_baselines(words, pairs).items()}
    assert means == pytest.approx(
        {
            "matrices, plain": synonym_mean(rows),
            "matrices, deviations": synonym_mean(standardised(rows)),
        }
    )


def test_word_vectors_take_the_population_asked_for(words, pairs):
    rows = np.asarray(words)[:, 0]
    vectors = Vectors(np.vstack([rows, np.full(6, 50)]), [*words.labels, "stranger"])
    reports = vector_baselines(vectors, pairs, words=words.labels)
    low = np.column_stack([rows.sum(axis=1), (rows**2).sum(axis=1), rows.sum(axis=1) ** 2])
    for name, points in {
        "vectors, plain": rows,
        "vectors, deviations": standardised(rows),
        "vector invariants 1-2": standardised(low),
    }.items():
        assert reports[name].means.at["SYNONYMS", "mean"] == pytest.approx(synonym_mean(points))


def test_the_length_of_unit_vectors_is_not_a_feature(words, pairs):
    rows = np.random.default_rng(0).normal(size=(60, 100))
    units = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).round(6)
    reports = vector_baselines(Vectors(units, words.labels), pairs)
    assert reports["vector invariants 1-2"].geometry.constant == 1


def test_too_many_entries_are_refused_at_once(words, pairs):
    huge = gi.Ensemble(np.broadcast_to(0.0, (60, 5000, 5000)), words.labels)
    with pytest.raises(LimitError, match="entries"):
        matrix_baselines(huge, pairs)


def test_word_vectors_serve_labels_in_another_letter_case():
    points = np.random.default_rng(0).normal(size=(4, 5))
    words, pairs = ["Go", "Run", "Sit", "Stay"], [("Go", "Run", "NONE"), ("Sit", "Stay", "NONE")]
    lower, same = (Vectors(points, labels) for labels in (map(str.lower, words), words))
    found, expected = (vector_baselines(v, pairs, words=words) for v in (lower, same))
    assert found["vectors, plain"].to_dict() == expected["vectors, plain"].to_dict()
