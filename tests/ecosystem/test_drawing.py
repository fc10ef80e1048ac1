import subprocess
import sys
from collections import Counter
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from matplotlib.figure import Figure
from matplotlib.image import imread

import graphinv as gi
from graphinv.cli.commands import app
from graphinv.drawing import to_svg
from graphinv.drawing.sketch import VERTEX_RADIUS, sketch
from graphinv.graphs import Spaces
from graphinv.testing import graphs

O = gi.Observable  # noqa: E741
SVG = "{http://www.w3.org/2000/svg}"
LARGE = [
    O("ij,ik,il,jk,jl,kl"),
    O.from_edges(combinations(range(7), 2)),
    O.from_edges((i, i + 1) for i in range(60)),
    O.from_edges((0, i + 1) for i in range(40)),
]


def read_back(picture):
    """The factors that a reader sees: where each line ends, which way it points, and its label."""
    factors = Counter()
    for stroke in picture.strokes:
        ends = [int(abs(picture.vertices - end).argmin()) for end in stroke.curve[[0, 3]]]
        heading = stroke.head[0] - stroke.head[2]
        if (heading * (stroke.curve[3] - stroke.curve[0]).conjugate()).real < 0:
            ends.reverse()
        name, _, count = stroke.label.partition("\N{MULTIPLICATION SIGN}")
        factors[*ends, name or "M"] += int(count or 1)
    return factors


def least_distance(points):
    return min((abs(a - b) for a, b in combinations(points, 2)), default=np.inf)


@given(graphs(12, names=("M", "N", "obj")) | graphs(12, max_vertices=2))
def test_a_picture_shows_its_observable(observable):
    picture = sketch(observable, observable.names)
    assert read_back(picture) == Counter(observable.edges)
    points = np.concatenate([picture.vertices, *[stroke.head for stroke in picture.strokes]])
    assert ((points.real > -1e-9) & (points.real < picture.size.real + 1e-9)).all()
    assert ((points.imag > -1e-9) & (points.imag < picture.size.imag + 1e-9)).all()


@pytest.mark.parametrize(
    "observables",
    [gi.observables(max_degree=4), gi.observables(3, names=("M", "N")), LARGE],
    ids=["quartic", "two matrices", "large"],
)
def test_nothing_overlaps(observables):
    for observable in observables:
        picture = sketch(observable, observable.names)
        heads = [stroke.head.mean() for stroke in picture.strokes]
        labels = [stroke.label_at for stroke in picture.strokes if stroke.label]
        assert least_distance(picture.vertices) > 3 * VERTEX_RADIUS, observable
        assert least_distance(heads + labels) > 0.17, observable
        clearance = abs(np.subtract.outer(heads + labels, picture.vertices)).min()
        assert clearance > VERTEX_RADIUS + 0.1, observable


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_formats_are_reproducible(name, start, tmp_path):
    contents = set()
    for _ in range(2):
        O("M_ij N_ji M_ii").draw(tmp_path / name)
        contents.add((tmp_path / name).read_bytes())
    (content,) = contents
    assert content.startswith(start)


def test_the_command_draws_a_sheet(tmp_path):
    path = tmp_path / "cubic.png"
    assert app.run(["draw", "--degree", 3, "--columns", 13, "--caption", "none", "-o", path]) == 0
    ink = imread(path)[..., :3].min(axis=2) < 0.5
    # Blank bands of half an edge or more part the 13 columns and the 4 rows.
    for axis, cells in ((0, 13), (1, 4)):
        assert (np.diff(np.flatnonzero(ink.any(axis=axis))) > 50).sum() == cells - 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ij", "-o", "a.jpg"], ".png, .svg or .pdf"),
        (["ij", "-o", "none/a.png"], "no folder"),
        (["ij", "--columns", 0, "-o", "a.png"], "at least 1"),
        (["ij", "--caption", "name", "-o", "a.png"], "formula, text, none"),
        (["--degree", 6, "-o", "a.png"], "up to 2,500 observables"),
        (["-o", "a.png"], "choose observables"),
        (["ij"], "--output"),
    ],
)
def test_mistakes(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert app.run(["draw", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_drawing_into_given_axes():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert gi.draw(LARGE[:3], ax=right, caption="text") is figure
    assert right.collections
    assert not left.collections


def test_a_notebook_shows_the_picture_and_the_formula():
    picture = ElementTree.fromstring(O("M_ij^2 N_jk")._repr_svg_())
    texts = ["".join(text.itertext()) for text in picture.iter(SVG + "text")]
    assert texts == ["M", "M", "N", "i", "j", "k", "∑i,j,k Mij2 Njk"]
    assert O("ij").draw()._repr_png_().startswith(b"\x89PNG")


def test_a_graph_too_large_to_draw():
    huge = O("ij") ** 300
    assert huge._repr_svg_() is None
    with pytest.raises(gi.LimitError, match="500 vertices"):
        huge.draw()


def test_the_notebook_picture_needs_no_matplotlib():
    code = "import sys, graphinv; graphinv.Observable('ij')._repr_svg_(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "graphinv.drawing.svg" in loaded
    assert "matplotlib" not in loaded


def test_vectors_spaces_and_a_free_index_are_shown(tmp_path):
    observable, spaces = gi.Observable("A_ij b_i A_kj->j"), "A(hidden,in) b(hidden)"
    picture = sketch(observable, observable.names, Spaces(spaces))
    free, *others = picture.fills
    assert (picture.free, len(picture.circles)) == (0, 4)
    assert others[0] == others[1] != free
    assert sorted(stroke.label for stroke in picture.strokes) == ["A", "A", "b"]
    assert to_svg(observable, spaces=spaces).count("<circle") == 4
    gi.draw([observable, 2 * observable + 1], tmp_path / "sheet.png", spaces=spaces)
    assert (tmp_path / "sheet.png").stat().st_size > 1000
