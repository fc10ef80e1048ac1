import hashlib
import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

import graphinv as gi
from graphinv.graphs import growth
from graphinv.graphs.selection import selected

FILTERS = {
    "all": {},
    "connected": {"connected": True},
    "two_matrices": {"names": ("M", "N")},
    "three_matrices": {"names": ("M", "N", "P")},
    "symmetric": {"symmetric": True},
    "symmetric_zero_diagonal": {"symmetric": True, "zero_diagonal": True},
}


@pytest.mark.parametrize("kind", FILTERS)
def test_counts_by_formula_and_by_enumeration(reference, kind):
    for degree, expected in enumerate(reference("counts")[kind], 1):
        assert gi.count(degree=degree, **FILTERS[kind]) == expected
        if expected < 75_000:
            assert len(set(gi.observables(degree=degree, **FILTERS[kind]))) == expected


def test_counts_with_few_vertices(reference):
    for vertices, counts in reference("counts")["max_vertices"].items():
        for degree, expected in enumerate(counts, 1):
            assert gi.count(degree=degree, max_vertices=int(vertices)) == expected
            assert len(gi.observables(degree=degree, max_vertices=int(vertices))) == expected


@pytest.mark.parametrize(
    ("connected", "symmetric", "zero_diagonal", "max_vertices"),
    list(itertools.product([False, True], [False, True], [False, True], [None, 1, 2, 4])),
)
def test_filters_combine(connected, symmetric, zero_diagonal, max_vertices):
    expected = {
        graph.undirected() if symmetric else graph
        for graph in gi.observables(max_degree=4, names=("M", "N"))
        if not (connected and len(graph.components()) > 1)
        and not (zero_diagonal and any(row == column for row, column, _ in graph.edges))
        and graph.vertex_count <= (max_vertices or 8)
    }
    filters = {
        "max_degree": 4,
        "names": ("N", "M"),
        "connected": connected,
        "symmetric": symmetric,
        "zero_diagonal": zero_diagonal,
        "max_vertices": max_vertices,
    }
    assert gi.observables(**filters) == sorted(expected)
    assert gi.count(**filters) == len(expected)


def test_a_high_degree_on_two_vertices():
    # Spread 31 edges over four places. No such spread survives swapping the vertices.
    assert len(gi.observables(degree=31, max_vertices=2)) == 34 * 33 * 32 // 6 // 2
    assert gi.count(degree=31, max_vertices=2) == 34 * 33 * 32 // 6 // 2


def test_enumerated_graphs_are_canonical():
    assert all(gi.Observable(str(graph)) == graph for graph in gi.observables(max_degree=5))


@pytest.mark.parametrize("symmetric", [False, True])
def test_compiled_growth_equals_interpreted(symmetric):
    kind, _, _ = selected(3, {"spaces": "M(s,s) N(s,s) v(s)", "symmetric": symmetric})
    sides = np.array([(0, 0, 2), (0, 0, 2), (0, 0, 1)])
    arguments = growth._connected_codes(kind, 3, False), sides, 10, symmetric, True
    np.testing.assert_array_equal(
        growth._compiled_growth()(*arguments), growth.grow_graphs(*arguments)
    )


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_text_and_order_are_pinned(hash_seed):
    """They are the column names and order of users' files."""
    script = (
        "import graphinv as gi; print(*gi.observables(max_degree=6), "
        "*gi.observables(max_degree=4, names=('M', 'N')), *gi.observables(6, symmetric=True))"
    )
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    text = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert text.startswith(
        "ii ij ii,ii ii,ij ij,ij ij,ik ij,ji ij,jj ij,jk ij,kj ii,jj ii,jk ij,kl ii,ii,ii "
    )
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "7e29179d8890c141"


def test_too_many_graphs_are_refused_with_the_count():
    with pytest.raises(gi.LimitError, match="257,150,093"):
        gi.observables(degree=11)
    with pytest.raises(gi.LimitError, match="at least"):
        gi.iter_observables(max_degree=10**9)
    with pytest.raises(gi.LimitError, match="degree 1000"):
        gi.count(degree=1000)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"degree": 2, "max_degree": 3},
        {"degree": 0},
        {"degree": 2.5},
        {"degree": 2, "max_vertices": 0},
        {"degree": 2, "names": ()},
        {"degree": 2, "names": ("M", "M")},
        {"degree": 2, "names": ("M_1",)},
        {"degree": 2, "names": 2},
    ],
)
@pytest.mark.parametrize("function", [gi.count, gi.observables])
def test_bad_filters(function, arguments):
    with pytest.raises(gi.InputError):
        function(**arguments)


@pytest.mark.parametrize("function", [gi.count, gi.observables, gi.iter_observables])
def test_a_mistyped_filter_lists_the_right_ones(function):
    with pytest.raises(TypeError, match=r"'conected'; .* connected, "):
        function(degree=2, conected=True)


def test_names_may_be_an_array_and_the_default_space_is_called_d():
    assert gi.count(degree=2, names=np.array(["M", "N"])) == 37
    assert gi.count(degree=1, spaces="M(D,D) v(other)", free="D") == 3


def test_named_sets():
    table = gi.observable_set("pimo28")
    assert len(set(table)) == 28
    assert set(gi.observable_set("pimo13")) == set(gi.observables(max_degree=2))
    assert table[27] == gi.Observable("ij,jk,kl,lm")
    assert gi.observable_set("PIMO23") == table[:23]
    assert gi.observable_set("pimo10") == table[13:23]
    assert gi.observable_set("pimo15") == table[13:]
    high, low = gi.observable_set("high-node"), gi.observable_set("low-node")
    assert sorted(high + low) == sorted(table)
    assert gi.Observable("ij,jk") in high
    assert gi.Observable("ij,jk,ki") in low
    with pytest.raises(gi.InputError, match="pimo28"):
        gi.observable_set("pimo29")


def test_high_degrees_are_counted_alike_with_and_without_a_vertex_limit():
    assert gi.count(degree=30) == gi.count(degree=30, max_vertices=59) + 1
    assert gi.count(degree=20, spaces="M(row,column)") == gi.count(
        degree=20, spaces="M(row,column)", max_vertices=40
    )
