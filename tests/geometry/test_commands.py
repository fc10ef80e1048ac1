import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from graphinv.cli.commands import app


@pytest.fixture
def matrices():
    matrices = np.random.default_rng(0).normal(size=(40, 5, 5))
    matrices[7] *= 4
    matrices[30] = matrices[2][::-1, ::-1]
    return matrices


@pytest.fixture
def data(tmp_path, matrices):
    np.savez(tmp_path / "days.npz", matrices=matrices, labels=[f"day{i}" for i in range(40)])
    return tmp_path / "days.npz"


def test_neighbors_names_the_population(data, capsys):
    assert app.run(["neighbors", data, "day2", "--top", 3]) == 0
    heading, _, _, _, first, *rest = capsys.readouterr().out.splitlines()
    assert heading == "days: diagonal metric on 28 observables, from a population of 40"
    assert first.startswith("day30")
    assert len(rest) == 2


def test_unusual_says_that_it_shrank(data, capsys):
    assert app.run(["unusual", data, "--metric", "Mahalanobis", "--format", "csv"]) == 0
    captured = capsys.readouterr()
    assert "shrunk" in captured.err
    assert captured.out.splitlines()[1].startswith("day7,")


@pytest.mark.parametrize("table", ["observable,predicted\nii,3", "Predicted;Observable\n3,0;aa"])
def test_a_centre_from_a_file(data, matrices, tmp_path, capsys, table):
    (tmp_path / "center.csv").write_text(table)
    options = ["--observable", "ii", "--center", tmp_path / "center.csv", "--format", "json"]
    assert app.run(["unusual", data, *options]) == 0
    result = json.loads(capsys.readouterr().out)
    deviations = np.trace(matrices, axis1=1, axis2=2) - 3
    expected = np.abs(deviations).max() / np.sqrt(np.mean(deviations**2))
    assert result["rows"][0]["length"] == pytest.approx(expected)
    assert result["geometry"]["center"] == "given"


def test_another_population(data, matrices, tmp_path, capsys):
    np.save(tmp_path / "calm.npy", matrices[10:])
    options = ["--population", tmp_path / "calm.npy", "-o", tmp_path / "out.csv"]
    assert app.run(["unusual", data, *options]) == 0
    assert "calm: diagonal metric on 28 observables, from a population of 30" in (
        capsys.readouterr().err
    )
    assert pd.read_csv(tmp_path / "out.csv")["label"][0] == "day7"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "and then a label"), (["night"], "'night'"), (["day1", "--metric", "l1"], "'l1'")],
)
def test_mistakes_get_one_line(data, capsys, arguments, cause):
    assert app.run(["neighbors", data, *arguments]) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_a_geometry_loads_no_heavy_library():
    code = (
        "import sys; from graphinv.geometry import Geometry, nearest; Geometry([[1], [2]]);"
        "print({'sklearn', 'scipy', 'pandas', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_mixed_matrices_are_not_measured_against_an_unmixed_population(data, capsys):
    assert app.run(["unusual", data, "--mix", data, "--weight", 0.5, "--population", data]) == 2
    assert "not --population" in capsys.readouterr().err


def test_a_population_has_named_matrices_too(data, capsys):
    named = [f"M={data}", f"N={data}"]
    assert app.run(["unusual", *named]) == 0
    alone = capsys.readouterr().out
    assert app.run(["unusual", *named, *(f"--population={file}" for file in named)]) == 0
    heading, _, _, columns, *_ = capsys.readouterr().out.splitlines()
    assert heading.startswith(alone.splitlines()[0])
    assert columns.split()[-1] == "p"
