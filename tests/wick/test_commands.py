import io
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import graphinv as gi
import wick
from wick.cli import app

QUICK = ("--set", "pimo10", "--simulations", 0)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder with a.npz and b.npz, whose labels come in opposite orders."""
    monkeypatch.chdir(tmp_path)
    first, second = np.exp(np.random.default_rng(0).standard_normal((2, 24, 5, 5)))
    labels = np.array([f"word{number}" for number in range(24)])
    np.savez("a.npz", matrices=first, labels=labels)
    np.savez("b.npz", matrices=second[::-1], labels=labels[::-1])

    def run(*words, status=0):
        assert app.run(words) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    run.first, run.second = first, second
    run.table = lambda *words: pd.read_csv(io.StringIO(run(*words, "--format", "csv")))
    return run


def quick(matrices, **keywords):
    return wick.gaussianity(matrices, gi.observable_set("pimo10"), simulations=0, **keywords)


def test_the_demo_is_a_summary(run):
    text = run("demo")
    assert "Largest departures" in text
    assert "assume independent matrices" in " ".join(text.split())
    for sentence in ("is rejected", "is large", "not exchangeable", "explains 97%"):
        assert sentence in text
    assert set(re.findall(r"e-\d\d", text)) == {"e-16"}
    assert len(text.splitlines()) < 40


def test_formulas_as_text_and_json(run):
    assert run("expect", "ii") == "<ii> = mu1 + sqrt(D - 1)*mu2\n"
    (data,) = json.loads(run("expect", "ij,jk,ki", "--steps", "--format", "json"))
    assert [step["multiplicity"] for step in data["steps"]] == [1, 3]
    assert {"coefficient": "3*(D - 1)", "powers": {"mu1": 1, "XH_12": 1}} in data["terms"]
    assert "3 contractions like <M_ij> <M_jk M_ki>_c =" in run("expect", "ij,jk,ki", "--steps")
    assert run("expect", "ij", "ij", "--cumulant") == "<ij; ij>_c = D**2*X0_11\n"
    assert "X2 -> X2/D" in run("expect", "ij,ij", "--large-d", 0, "--scaling", "X2=-1")
    assert len(run.table("expect", "--degree", 3, "--family", "correlation")) == 8


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize(
    "words",
    [
        ("--degree", 3),
        ("M_ij N_jk Wq_ki M_ii", "--steps"),
        ("M_ij N_ji", "--basis", "delta", "--distinct"),
        ("ij,jk,kl,lm,mi", "M_ij N_ii", "--basis", "moments"),
        ("ij,ij", "M_ij N_ji", "--cumulant", "--large-d", 2, "--family", "five"),
    ],
)
def test_latex_compiles_and_fits_the_page(run, words):
    run("expect", *words, "-o", "formulas.tex")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "formulas.tex"]
    assert b"Overfull" not in subprocess.run(command, check=True, capture_output=True).stdout


def test_fit_save_sample_and_test_against(run):
    run("fit", "a.npz", "-o", "model.json")
    model = wick.GaussianModel.load("model.json")
    assert model == wick.fit(run.first)
    run("sample", "model.json", "-n", 30, "--seed", 5, "-o", "drawn.npz")
    assert np.array_equal(gi.load("drawn.npz"), model.sample(30, seed=5))
    table = run.table("gaussianity", "drawn.npz", "--against", "model.json", "--simulations", 0)
    assert table["predicted"].to_numpy() == pytest.approx(
        model.expect(gi.observables(max_degree=4))
    )
    assert run.table("expect", "ij,ij", "--model", "model.json")["predicted"][0] == pytest.approx(
        model.expect("ij,ij")
    )
    run("fit", "b.npz", "-o", "other.json")
    expected = model.wasserstein(wick.fit(run.second))
    assert float(run("distance", "model.json", "other.json")) == pytest.approx(expected)


def test_files_and_weights_give_a_column_each(run):
    table = run.table("gaussianity", "a.npz", "--mix", "b.npz", "--weight", "1,0.5", *QUICK)
    mixed = quick((run.first + run.second) / 2)
    assert table["a=0.5"].to_numpy() == pytest.approx(mixed["normalized_difference"].to_numpy())
    assert table["predicted a=0.5"].to_numpy() == pytest.approx(mixed["predicted"].to_numpy())
    files = run.table("gaussianity", "a.npz", "b.npz", *QUICK)
    assert list(files)[:3] == ["observable", "a", "b"]
    assert files["a"].equals(table["a=1"])
    assert r"\sum_{i} M_{ii}^{3}" in run(
        "gaussianity", "a.npz", "b.npz", *QUICK, "--format", "latex"
    )


def test_named_files_are_matched_by_label(run):
    table = run.table("fit", "M=a.npz", "N=b.npz").set_index("parameter")
    expected = wick.fit({"M": run.first, "N": run.second}).parameters
    assert table["value"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("header", ["label", "Lemma", "Kinds of verbs\n\nVerb"])
def test_groups_from_a_table(run, tmp_path, header):
    rows = [f"word{number},{'odd' if number % 2 else 'even'}" for number in range(23, -1, -1)]
    (tmp_path / "kinds.csv").write_text("\n".join([f"{header},kind", *rows]))
    table = run.table("gaussianity", "a.npz", "--by", "kinds.csv", "--parameters", "p.csv", *QUICK)
    odd = table[table["kind"] == "odd"]
    assert odd["z"].to_numpy() == pytest.approx(quick(run.first[1::2])["z"].to_numpy())
    assert list(pd.read_csv("p.csv")) == ["kind", "parameter", "value", "standard_error"]


def test_the_parameters_never_overwrite_an_input(run, tmp_path):
    before = (tmp_path / "a.npz").read_bytes()
    assert "also an input" in run("gaussianity", "a.npz", "--parameters", "a.npz", status=2)
    assert (tmp_path / "a.npz").read_bytes() == before


def test_groups_that_differ_only_in_case_are_refused(run, tmp_path):
    (tmp_path / "kinds.csv").write_text("\n".join(["kind", "Odd", *["even", "odd"] * 11, "even"]))
    assert "letter case" in run("fit", "a.npz", "--by", "kinds.csv", status=2)


def test_a_table_with_ages_needs_its_groupings_named(run, tmp_path):
    rows = [f"word{number},{'ab'[number % 2]},{20 + number % 17}" for number in range(24)]
    (tmp_path / "subjects.csv").write_text("\n".join(["label,kind,age", *rows]))
    words = ["gaussianity", "a.npz", "--by", "subjects.csv", *QUICK]
    assert "--by-column" in run(*words, status=2)
    assert set(run.table(*words, "--by-column", "kind")["kind"]) == {"a", "b"}


def test_control_characters_never_reach_the_terminal(run):
    run.first[3] *= 100
    for name in ("c\x1b[2J", "d"):
        np.savez(name, matrices=run.first, labels=[f"\x1b[{number}m" for number in range(24)])
    text = run("gaussianity", "c\x1b[2J.npz", "d.npz", *QUICK)
    assert "\x1b" not in text
    assert r"'\x1b[3m'" in text


def test_rectangles_and_polynomials(run):
    np.save("wide.npy", run.first[:, :3])
    np.save("bias.npy", run.second[:, :1, :3])
    words = ["gaussianity", "A=wide.npy", "b=bias.npy", "--simulations", 0]
    assert "--spaces" in run(*words, status=2)
    words += ["--spaces", "A(out,in) b(out)", "--observable", "A_ij^2 b_i - 2 b_i^3"]
    table = run.table(*words, "--degree", 3)
    assert len(table) == 1 + gi.count(3, spaces="A(out,in) b(out)")
    A, b = run.first[:, :3], run.second[:, 0, :3]
    assert table["observed"][0] == pytest.approx(((A**2).sum(2) * b - 2 * b**3).sum(1).mean())
    assert "in = 5, out = 3" in run(*words)
    run(*words, "--degree", 3, "-o", "report.html")


def test_groups_from_axes(run):
    np.save("weights.npy", run.first.reshape(4, 2, 3, 5, 5))
    table = run.table("fit", "weights.npy", "--by", "layer=2", "--clusters", "0")
    assert len(table) == 3 * 13
    expected = wick.fit(run.first[2::3]).parameters
    assert list(table[table["layer"] == 2]["value"]) == pytest.approx(list(expected.values()))
    assert "each of 6 groups" in run("gaussianity", "weights.npy", "--by", "1,2", *QUICK)
    run("fit", "weights.npy", "--by", "1", "-o", "models.json")
    assert "several groups" in run("sample", "models.json", "-o", "drawn.npz", status=2)
    assert "--by" in run("gaussianity", "weights.npy", status=2)


def test_json_has_the_verdict_and_the_model(run):
    data = json.loads(run("gaussianity", "a.npz", *QUICK, "--format", "json"))
    assert data["verdict"]["significant"]
    assert len(data["rows"]) == 10
    assert wick.GaussianModel.from_dict(data["model"]) == wick.fit(run.first)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("expect",), "choose observables"),
        (("expect", "print(1)"), "expected"),
        (("expect", "ij", "--scaling", "mu1=1"), "--large-d"),
        (("expect", "ij", "--steps", "--distinct"), "choose one"),
        (("fit", "a.npz", "--family", "symmetric"), "'word0' is not symmetric"),
        (("fit", "a.npz", "--by", "3"), "no axis 3"),
        (("fit", "a.npz", "--by", "missing.csv"), "no file missing.csv"),
        (("fit", "a.npz", "--block-length", "24"), "one block"),
        (("gaussianity", "a.npz", "--max-degree", 8), "at most 100,000"),
        (("gaussianity", "a.npz", "--observable", "ij,ij,ij->i"), "free index"),
        (("gaussianity", "a.npz", "--against", "a.npz"), "not a model"),
        (("gaussianity", "a.npz", "--observable", "M_ij N_ij"), "'N'"),
        (("sample", "missing.json", "-o", "x.npz"), "missing.json"),
    ],
)
def test_mistakes_get_one_line(run, words, message):
    last = run(*words, status=2).splitlines()[-1]
    assert last.startswith("wick: error:")
    assert message in last


def test_starting_up_loads_nothing_heavy():
    heavy = {"sympy", "numba", "pandas", "scipy", "flint"}
    script = f"import sys, wick.cli; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
