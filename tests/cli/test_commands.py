import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import graphinv as gi
from graphinv.cli.commands import app
from graphinv.io import load_table
from graphinv.io.render import text_table

A = np.array([[1.0, 2.0], [3.0, 4.0]])
STACK = np.stack([A, 2 * A, 3 * A])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", matrices=STACK, labels=["eat", "=1+1", "run"])
    np.savez("b.npz", matrices=-STACK[::-1], labels=["run", "=1+1", "eat"])
    np.save("bare.npy", STACK)


@pytest.fixture
def run(capsys):
    def run(line):
        assert app.run(line.split()) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def rows(run):
    return lambda line: json.loads(run(f"{line} --format json"))


def test_enumerate_lists_what_the_library_does(run, rows):
    assert run("enumerate --max-degree 3").split() == list(map(str, gi.observables(max_degree=3)))
    assert run("enumerate --set pimo13").split() == list(map(str, gi.observable_set("pimo13")))
    assert len(run("enumerate --degree 2 --max-degree 2 --degree 3").split()) == 2 + 11 + 52
    assert rows("enumerate --observable ab,cd") == [
        {"observable": "ij,kl", "degree": 2, "vertices": 4, "components": 2}
    ]
    assert r"\sum" in run("enumerate --degree 1 --format latex")


@pytest.mark.parametrize("suffix", ["csv", "json", "npz", "parquet"])
def test_enumerate_writes_every_batch(run, monkeypatch, suffix):
    monkeypatch.setattr("graphinv.cli.observables._BATCH", 26)
    run(f"enumerate --degree 3 -o all.{suffix}")
    assert list(load_table(f"all.{suffix}")["observable"]) == list(map(str, gi.observables(3)))


@pytest.mark.parametrize(
    "options", ["--connected", "--max-vertices 2", "--names M,N", "--symmetric", "--zero-diagonal"]
)
def test_count_agrees_with_enumerate(run, options):
    listed = run(f"enumerate --degree 3 {options}").splitlines()
    assert int(run(f"count --degree 3 {options}")) == len(listed) != 52


def test_count_on_a_terminal_has_a_row_for_each_degree(run, monkeypatch):
    monkeypatch.setattr("graphinv.cli.output.Output.on_terminal", True)
    *_, first, second, total = run("count --max-degree 2").splitlines()
    assert (first.split(), second.split(), total) == (["1", "2"], ["2", "11"], "Total: 13")
    assert run("count --degree 2") == "11\n"


def test_a_cut_index_of_a_checkpoint_is_named(capsys, tmp_path):
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_map"')
    assert app.run(["evaluate", ".", "-o", "a.npz"]) == 2
    assert "index.json: truncated" in capsys.readouterr().err


def test_count(run, rows):
    assert run("count --max-degree 4") == "361\n"
    assert rows("count --max-degree 2") == [{"degree": 1, "count": 2}, {"degree": 2, "count": 11}]


def test_evaluate_says_what_it_read(capsys):
    assert app.run(["evaluate", "a.npz", "--observable", "ab,ac", "--format", "csv"]) == 0
    printed = capsys.readouterr()
    assert printed.out == 'label,"ij,ik"\neat,58.0\n\'=1+1,232.0\nrun,522.0\n'
    assert "a.npz: n = 3, D = 2" in printed.err


@pytest.mark.parametrize("suffix", ["csv", "json", "npz", "parquet"])
def test_evaluate_writes_labels_and_canonical_names(run, suffix):
    assert run(f"evaluate a.npz -o values.{suffix}") == ""
    table, observables = load_table(f"values.{suffix}"), gi.observable_set("pimo28")
    assert list(table) == ["label", *map(str, observables)]
    assert list(table.pop("label")) == ["eat", "=1+1", "run"]
    assert np.array_equal(table, gi.evaluate(observables, STACK))


def test_labels_and_mixing(rows, tmp_path):
    (tmp_path / "keep.txt").write_text("run\neat\n")
    line = "evaluate a.npz --labels keep.txt --mix b.npz --observable ij,ik"
    assert rows(f"{line} --weight 1,0.75") == [
        {"label": "run", "ij,ik a=1": 522, "ij,ik a=0.75": 522 / 4},
        {"label": "eat", "ij,ik a=1": 58, "ij,ik a=0.75": 58 / 4},
    ]
    assert rows(f"{line} --weight 0 --transpose-mix")[1] == {"label": "eat", "ij,ik": 52}


def test_named_files_are_aligned_by_label(rows):
    table = rows("evaluate M=a.npz N=b.npz --degree 1")
    assert [(row["ii"], row["N_ii"]) for row in table] == [(5, -5), (10, -10), (15, -15)]


def test_several_files(run, rows):
    table = pd.read_csv(io.StringIO(run("evaluate a.npz bare.npy --observable ii --format csv")))
    assert list(table["ensemble"]) == ["a"] * 3 + ["bare"] * 3
    assert list(table["ii"]) == [5, 10, 15] * 2
    np.savetxt("x.csv", A, delimiter=",")
    np.savetxt("y.csv", 2 * A, delimiter=",")
    expected = [{"label": "x", "ii": 5}, {"label": "y", "ii": 10}]
    assert rows("evaluate x.csv y.csv --observable ii") == expected
    assert rows("evaluate *.csv --observable ii") == expected


def test_leading_axes_become_columns(rows):
    np.save("runs.npy", np.stack([STACK, -STACK]))
    assert rows("evaluate runs.npy --observable ii")[4] == {"axis0": 1, "axis1": 1, "ii": -10}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate", "expected a file"),
        ("evaluate missing.npz", "missing.npz: no such file"),
        ("evaluate a.npz --observable print(1)", "print(1)"),
        ("evaluate a.npz --observable N_ii", "also use 'N'"),
        ("evaluate a.npz --set pimo28 --connected", "--connected applies to"),
        ("evaluate a.npz --weight 0.5", "need --mix"),
        ("evaluate a.npz --mix b.npz", "needs numbers in --weight"),
        ("evaluate a.npz --mix b.npz --weight 0,5", "from 0 to 1"),
        ("evaluate a.npz --mix bare.npy --weight 0.5", "by label"),
        ("evaluate M=a.npz b.npz", "its own name"),
        ("evaluate a.npz -o nowhere/x.csv", "no folder nowhere"),
        ("evaluate a.npz -o x.xlsx", "cannot tell a format"),
        ("evaluate a.npz -o a.npz", "is also an input"),
        ("evaluate a.npz --format xml", "expected one of"),
        ("evaluate a.npz --workers 0", "--workers"),
        ("enumerate --degree 12 --format json", "2,188,063,401"),
        ("enumerate", "choose observables"),
        ("count --degree three", "valid integer"),
        ("counts", "counts"),
        ("enumerate --degree 1 --vertices 2", "applies to --patterns"),
        ("evaluate a.npz --vertices 2", "applies to --patterns"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(capsys, line, cause):
    assert app.run(line.split()) == 2
    printed = capsys.readouterr()
    (message,) = [line for line in printed.err.splitlines() if not line.startswith("Read ")]
    assert message.startswith("graphinv: error: ")
    assert cause in message
    assert printed.out == ""


def test_a_terminal_table_says_what_it_leaves_out_and_shows_control_codes():
    table = {"label": ["\x1b[31m[bold]", "字", "c"], "one": [1.0, 2.5, 3], "two": [1, 2, 3]}
    assert text_table(table, rows=2, width=20).splitlines() == [
        "label           one",
        "--------------  ---",
        r"\x1b[31m[bold]    1",
        "字              2.5",
        "Showing 2 of 3 rows and 2 of 3 columns; --format csv or -o FILE gives all.",
    ]


@pytest.mark.parametrize("line", ["--help", "count --degree 5 --format csv"])
def test_light_commands_load_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", "-m", "graphinv", *line.split()]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "sympy", "pandas", "pyarrow", "scipy", "matplotlib"}


def test_a_reader_that_leaves_ends_the_command_quietly():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "graphinv", "enumerate", "--degree", "4"]
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, check=False)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_write_that_finds_no_room_keeps_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "all.csv").write_text("old")
    before = set(os.listdir())
    result = subprocess.run(
        [sys.executable, "-B", "-m", "graphinv", "enumerate", "--degree", "4", "-o", "all.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (2, "graphinv: error: all.csv: File too large\n")
    assert ((tmp_path / "all.csv").read_text(), set(os.listdir())) == ("old", before)


@pytest.mark.parametrize("data", ["days", "days/*.csv"])
def test_no_file_of_a_folder_or_glob_is_overwritten(capsys, data):
    os.mkdir("days")
    np.savetxt("days/one.csv", A, delimiter=",")
    assert app.run(["evaluate", data, "-o", "days/one.csv"]) == 2
    assert "also an input" in capsys.readouterr().err
    assert np.array_equal(gi.load("days"), [A])


def test_close_weights_keep_their_own_columns(rows):
    row = rows("evaluate a.npz --mix b.npz --weight 0.5000001,0.5000002 --observable ii -o -")[0]
    assert list(row) == ["label", "ii a=0.5000001", "ii a=0.5000002"]


def test_values_at_each_node_have_a_row_each(rows, tmp_path):
    (tmp_path / "named.csv").write_text(",b,a\na,2,1\nb,4,3\n")
    assert rows("evaluate named.csv --observable ij->i --observable 2ii->i") == [
        {"label": 0, "node": "a", "ij->i": 3, "2 ii->i": 2},
        {"label": 0, "node": "b", "ij->i": 7, "2 ii->i": 8},
    ]
    assert len(rows("evaluate a.npz --degree 1 --free")) == 6


def test_degrees_follow_the_spaces_of_the_data(run, rows):
    np.save("wide.npy", np.ones((4, 2, 3)))
    np.save("bias.npy", np.ones((4, 2)))
    assert list(rows("evaluate wide.npy --degree 1")[0]) == ["label", "ij"]
    spaces = "--spaces A(out,in)b(out)"
    assert rows(f"evaluate A=wide.npy b=bias.npy --degree 1 {spaces}")[0] == {
        "label": 0,
        "A_ij": 6,
        "b_i": 2,
    }
    assert run(f"count --max-degree 2 {spaces}") == "10\n"
    assert len(run("enumerate --patterns trees --max-vertices 6").split()) == 13


def test_too_large_a_sheet_is_refused_before_it_is_listed(monkeypatch):
    monkeypatch.setattr(gi, "observables", None)
    assert app.run(["draw", "--degree", "9", "-o", "sheet.png"]) == 2


def test_a_refused_file_gets_one_line_and_a_read_one_its_notes(tmp_path, capsys):
    (tmp_path / "scan.csv").write_text("First scan\n\n1.5,2,1\n3,four,1\n5,6,1\n")
    assert app.run(["evaluate", "scan.csv"]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    (tmp_path / "scan.csv").write_text("First scan\n\n1.5,2,1\n3,4,1\n5,6,1\n")
    assert app.run(["evaluate", "scan.csv"]) == 0
    assert "passed over as a heading: 'First scan'" in capsys.readouterr().err
