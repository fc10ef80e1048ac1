"""The real data against figures that other programs computed."""

import pytest

import graphinv as gi
from graphinv.geometry import observable_vectors
from graphinv.lexical import offset_test
from graphinv.lexical.relations import relations


def test_relations_agree_with_the_authors_program(shared_data, reference):
    verbs = observable_vectors(gi.load(shared_data / "verbs-object.npz"))
    pairs, hypernyms = shared_data / "SimVerb-3500.txt", shared_data / "verb-hypernyms.tsv"
    for name, results in reference("relations")["results"].items():
        for metric, expected in results.items():
            report = relations(verbs, pairs, name, metric=metric, hypernyms=hypernyms)
            found = {
                "mean_cosine": report.means["mean"].to_dict(),
                "balanced_accuracy": report.tasks["full"].to_dict(),
                "hypernym_longer": report.hypernyms.at["all", "longer"],
            }
            for key, figures in found.items():
                assert figures == pytest.approx(expected[key], abs=1e-6)


@pytest.mark.parametrize(("pairing", "key"), [("y", "permute_y"), ("all", "shuffle_all")])
def test_exact_moments_agree_with_drawn_pairings(shared_data, reference, pairing, key):
    files = shared_data / "glove-50d-subset.txt", shared_data / "antonym-classes.tsv"
    table = offset_test(*files, pairing=pairing)
    for title, expected in reference("offsets")["classes"].items():
        row = table.loc[title]
        assert row["err"] == pytest.approx(expected["err"], rel=1e-5)
        assert row["null_mean"] == pytest.approx(expected[key]["mean"], rel=0.005)
        assert row["null_sd"] == pytest.approx(expected[key]["sd"], rel=0.025)
