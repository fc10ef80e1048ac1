"""``wick expect`` with polynomials, spaces and interactions."""

import json
import shutil
import subprocess

import pytest

import graphinv as gi
import wick
from tests.wick.isserlis import TYPED, typed_case
from wick.cli import app

LAYERS = TYPED["layers"][0]
QUARTIC = ("--interaction", "ij,kj,kl,il")
CENTRED = ("--family", "iid", "--zero", "mean")


@pytest.fixture
def expect(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wick.GaussianModel(2, {"mean": 0, "variance": 1}, "iid").save("unit.json")

    def expect(*words, status=0):
        assert app.run(["expect", *words]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return expect


def test_a_polynomial_has_one_formula(expect):
    assert expect("ij,ij - ij,ji", *CENTRED) == "<ij,ij - ij,ji> = D*(D - 1)*variance\n"


def test_a_series_as_closed_forms_and_at_large_d(expect):
    assert "[g**1] <ij,ij> = -4*D**2*(2*D + 1)*variance**3" in expect("ij,ij", *QUARTIC, *CENTRED)
    words = ("ij,ij", *QUARTIC, *CENTRED, "--order", 3, "--large-d", 0, "--format", "json")
    leading = [data["terms"][0]["coefficient"] for data in json.loads(expect(*words))]
    assert leading == ["D**2", "-8*D**3", "144*D**4", "-3456*D**5"]


def test_a_scaling_may_name_an_array_of_the_interaction(expect):
    words = ("ij", "--interaction", "N_ij", "--large-d", 0, "--scaling", "X0_11_M_N=1")
    assert "[g**1] <ij> = -D**3*X0_11_M_N + O(D**2)" in expect(*words)


def test_steps_as_a_table(expect):
    assert expect("ij,jk,ki", "--steps", "--family", "iid", "--format", "tsv").splitlines() == [
        "observable\tcontraction\tmultiplicity\tformula",
        "ij,jk,ki\t<M_ij> <M_jk> <M_ki>\t1\tD**3*mean**3",
        "ij,jk,ki\t<M_ij> <M_jk M_ki>_c\t3\tD*mean*variance",
    ]


def test_a_saved_model_gives_series_and_cumulants(expect):
    given = ("--model", "unit.json", "--format", "csv")
    row = expect("ij,ij", *QUARTIC, "--order", 3, *given).splitlines()[1]
    assert list(map(float, row.split(",")[2:])) == [4, -80, 3904, -274688]
    assert float(expect(*["ij,ij"] * 3, "--cumulant", *given).split(",")[-1]) == 32


def test_distinct_sums_have_cumulants_and_series(expect):
    assert expect("ij", "ij", "--distinct", "--cumulant", *CENTRED).endswith("D*(D - 1)*variance\n")
    given = ("--distinct", "--model", "unit.json", "--format", "csv")
    assert float(expect("ij", "ij", "--cumulant", *given).split(",")[-1]) == 2
    row = expect("ij,ij", "--interaction", "ij,ij", *given).splitlines()[1]
    assert list(map(float, row.split(",")[2:])) == [2, -4]


def test_too_many_closed_forms_are_refused_unlisted(expect, monkeypatch):
    monkeypatch.setattr(gi, "observables", None)
    assert "terms" in expect("--max-degree", 7, status=2)


def test_degrees_follow_the_spaces_of_the_option_or_the_model(expect):
    listed = gi.observables(degree=2, spaces=LAYERS)
    found = json.loads(expect("--degree", 2, "--spaces", LAYERS, "--format", "json"))
    assert [data["formula"] for data in found] == [
        formula.right_side() for formula in wick.formulas(listed, spaces=LAYERS)
    ]
    _, model, _ = typed_case("layers")
    model.save("layers.json")
    rows = expect("--degree", 2, "--model", "layers.json", "--format", "csv").splitlines()[1:]
    assert [float(row.split(",")[-1]) for row in rows] == pytest.approx(model.expect(listed))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize(
    "words",
    [
        ("B_ij A_jk b_j - 1/2 b_i^2 + 1", "--spaces", LAYERS, "--steps"),
        ("A_ij b_i", "--spaces", LAYERS, "--interaction", "b_i^3", "--large-d", 1),
    ],
)
def test_latex_compiles(expect, words):
    expect(*words, "-o", "formulas.tex")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "formulas.tex"]
    assert b"Overfull" not in subprocess.run(command, check=True, capture_output=True).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("ij", "--order", 2), "--interaction"),
        (("ij", *QUARTIC, "--cumulant"), "choose one"),
        (("ij", "--model", "unit.json", "--zero", "mean"), "gives numbers"),
        (("ij,jk->i",), "free index"),
        (("ij^200", "--large-d", -1), "from 0"),
        (("ij^200", "--large-d", 0, "--scaling", "mu=1"), "no parameter 'mu'"),
        (("--degree", 8), "limit"),
        (("--max-degree", 30), "limit"),
        (("--degree", 9, "--model", "unit.json"), "limit"),
    ],
)
def test_what_cannot_be_done_is_one_line(expect, words, message):
    assert message in expect(*words, status=2)
