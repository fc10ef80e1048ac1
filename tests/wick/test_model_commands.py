import json

import numpy as np
import pytest

import wick
from tests.wick.orbits import random_arrays
from wick.cli import app

SPACES = "A(hidden,in) b(hidden)"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert app.run(words) == status, capsys.readouterr().err
        return capsys.readouterr()[status > 0]

    return run


@pytest.mark.parametrize("suffix", ["npz", "npy", "txt"])
def test_a_layer_is_fitted_sampled_and_fitted_again(run, suffix):
    arrays = random_arrays(SPACES, (4, 3))
    for name, array in arrays.items():
        np.save(name, array)
    run("fit", "A=A.npy", "b=b.npy", "--spaces", SPACES, "-o", "first.json")
    first = wick.GaussianModel.load("first.json")
    assert (first, first.n) == (wick.fit(arrays, spaces=SPACES), 60)

    run("sample", "first.json", "-n", 40, "--seed", 2, "-o", f"s.{suffix}")
    run("fit", f"A=s_A.{suffix}", f"b=s_b.{suffix}", "--spaces", SPACES, "-o", "second.json")
    second = wick.fit(first.sample(40, seed=2), spaces=SPACES)
    distance = run("distance", "first.json", "second.json")
    assert float(distance) == pytest.approx(first.wasserstein(second))
    (row,) = json.loads(run("distance", "first.json", "second.json", "--kl", "--format", "json"))
    assert row == {"kl": pytest.approx(first.kl(second))}


def test_columns_of_a_table_of_groups_are_chosen_by_name(run, tmp_path):
    labels = [f"s{number}" for number in range(12)]
    np.savez("a.npz", matrices=random_arrays("M(D,D)", (4,), n=12)["M"], labels=labels)
    rows = (f"{label},{'ab'[k % 2]},{20.5 + k}\n" for k, label in enumerate(labels))
    (tmp_path / "people.csv").write_text("label,arm,age\n" + "".join(rows))
    table = run("fit", "a.npz", "--by", "people.csv", "--by-column", "arm", "--format", "csv")
    assert [line[0] for line in table.splitlines()[1:]] == ["a"] * 13 + ["b"] * 13
    assert "no column 'sex'" in run(
        "fit", "a.npz", "--by", "people.csv", "--by-column", "sex", status=2
    )
    assert "--by FILE" in run("fit", "a.npz", "--by-column", "arm", status=2)
