import subprocess
import sys
from collections import Counter
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.path import Path

import graphinv as gi
from graphinv.cli.commands import app
from graphinv.drawing import to_svg
from graphinv.drawing.shapes import INK
from graphinv.drawing.sketch import VERTEX_RADIUS, sketch
from graphinv.testing import graphs

O = gi.Observable  # noqa: E741
SVG = "{http://www.w3.org/2000/svg}"
LARGE = [
    O("ij,ik,il,jk,jl,kl"),
    O.from_edges(combinations(range(7), 2)),
    O.from_edges((i, i + 1) for i in range(60)),
    O.from_edges((0, i + 1) for i in range(40)),
]


def parts_of(observable):
    """The vertices by their letters, and each edge's curve, arrowhead and label if it has one."""
    shapes = sketch(observable, observable.names, None).shapes
    vertices = np.array([shape.centre for shape in shapes if shape.kind == "circle"])
    curves = [shape.points for shape in shapes if shape.kind == "curve"]
    heads, labels = [], {}
    for shape in shapes:
        if shape.kind == "polygon" and shape.colour != "#fff":
            heads.append(shape.points)
        elif shape.kind == "italic" and shape.colour != INK:
            labels[len(heads) - 1] = shape
    return vertices, curves, heads, labels


def least_distance(points):
    return min((abs(a - b) for a, b in combinations(points, 2)), default=np.inf)


@given(graphs(12, names=("M", "N", "obj")) | graphs(12, max_vertices=2))
def test_a_picture_shows_its_observable(observable):
    """A reader sees where each line ends, which way it points, and its label."""
    vertices, curves, heads, labels = parts_of(observable)
    factors = Counter()
    for number, (curve, head) in enumerate(zip(curves, heads, strict=True)):
        ends = [int(abs(vertices - end).argmin()) for end in curve[[0, 3]]]
        if ((head[0] - head[2]) * (curve[3] - curve[0]).conjugate()).real < 0:
            ends.reverse()
        label = labels[number].text if number in labels else ""
        name, _, count = label.partition("\N{MULTIPLICATION SIGN}")
        factors[*ends, name or "M"] += int(count or 1)
    assert factors == Counter(observable.edges)
    points, size = (
        np.concatenate([vertices, *heads]),
        sketch(observable, observable.names, None).size,
    )
    assert abs(points.real).max() < size.real / 2 + 1e-9
    assert abs(points.imag).max() < size.imag / 2 + 1e-9


@pytest.mark.parametrize(
    "observables",
    [gi.observables(max_degree=4), gi.observables(3, names=("M", "N")), LARGE],
    ids=["quartic", "two matrices", "large"],
)
def test_nothing_overlaps(observables):
    for observable in observables:
        vertices, _, heads, labels = parts_of(observable)
        marks = [head.mean() for head in heads] + [label.centre for label in labels.values()]
        assert least_distance(vertices) > 3 * VERTEX_RADIUS, observable
        assert least_distance(marks) > 0.17, observable
        assert abs(np.subtract.outer(marks, vertices)).min() > VERTEX_RADIUS + 0.1, observable


def test_the_petersen_graph_has_few_crossings():
    _, curves, _, _ = parts_of(O.from_edges(nx.petersen_graph().edges))
    inner = [np.linspace(curve[0], curve[3], 50)[1:-1] for curve in curves]
    lines = [Path(np.column_stack([points.real, points.imag])) for points in inner]
    crossings = sum(a.intersects_path(b, filled=False) for a, b in combinations(lines, 2))
    assert 2 <= crossings <= 5  # No drawing has fewer, and the usual star has five.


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
    picture = ElementTree.fromstring(to_svg(observable, spaces=spaces, formula=False))
    ring, free, *others = picture.iter(SVG + "circle")
    assert [ring.get("cx"), ring.get("cy")] == [free.get("cx"), free.get("cy")]
    assert others[0].get("fill") == others[1].get("fill") != free.get("fill")
    assert sorted(text.text for text in picture.iter(SVG + "text")) == list("AAbijk")
    gi.draw([observable, 2 * observable + 1], tmp_path / "sheet.png", spaces=spaces)
    assert (tmp_path / "sheet.png").stat().st_size > 1000
