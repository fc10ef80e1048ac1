"""Rectangles, vectors and free indices: notation, enumeration and counting."""

from itertools import combinations_with_replacement, product

import pytest

import graphinv as gi
from graphinv.graphs import FREE, Spaces, vector_colour

LAYERS = "A(hidden,in) b(hidden) B(out,hidden)"


def test_counts_are_those_of_the_reference(reference):
    for case in (case for case in reference("typed").values() if "spaces" in case):
        spaces = case["spaces"]
        for degree, expected in enumerate(case["counts_by_degree"], 1):
            assert gi.count(degree, spaces=spaces) == expected
            if degree <= 4:
                listed = gi.observables(degree, spaces=spaces)
                assert len(set(listed)) == len(listed) == expected
                assert listed == sorted(listed) == [gi.Observable(str(o)) for o in listed]
                Spaces(spaces).check(listed)
        assert gi.count(max_degree=2, spaces=spaces) == case["parameters"]


def test_free_counts_are_those_of_the_reference(reference):
    counts = reference("typed")["square, one free index"]["counts_by_degree"]
    assert [gi.count(k, free=1) for k in range(1, len(counts) + 1)] == counts


def every_graph(spaces, degree, free):
    """All multisets of factors on enough vertices of each space, with a free index if asked."""
    factors = [
        (ends[0], ends[-1], name if len(sides) == 2 else vector_colour(name))
        for name, sides in Spaces(spaces).items()
        for ends in product(*([(s, v) for v in range(2 * degree)] for s in sides))
    ]
    found = set()
    for edges in combinations_with_replacement(factors, degree):
        roots = [[(v, v, FREE)] for v in {v for edge in edges for v in edge[:2]}] if free else [[]]
        found |= {gi.Observable.from_edges([*edges, *root]) for root in roots}
    return found


@pytest.mark.parametrize("free", [0, 1])
@pytest.mark.parametrize("spaces", ["M(D,D)", "A(s,s) v(s)", "A(s,t) B(t,s) v(t)"])
def test_enumeration_equals_brute_force(spaces, free):
    expected = every_graph(spaces, 2, free)
    assert gi.observables(2, spaces=spaces, free=free) == sorted(expected)


@pytest.mark.parametrize(
    "filters",
    [
        {"free": 1},
        {"free": 1, "connected": True, "max_vertices": 3},
        {"free": 1, "symmetric": True, "zero_diagonal": True},
        {"spaces": LAYERS, "free": "hidden", "connected": True},
        {"spaces": LAYERS, "free": 1, "max_vertices": 4},
        {"spaces": LAYERS, "names": ("A", "b"), "connected": True},
        {"spaces": "A(s,s) v(s) B(t,t)", "symmetric": True, "zero_diagonal": True},
        {"spaces": "A(s,s) W(s,t)", "zero_diagonal": True, "max_vertices": 3},
    ],
    ids=str,
)
def test_burnside_agrees_with_enumeration(filters):
    assert gi.count(max_degree=3, **filters) == len(set(gi.observables(max_degree=3, **filters)))


@pytest.mark.parametrize(
    ("text", "canonical", "latex"),
    [
        ("v_a A_ab v_b", "A_ij v_i v_j", r"\sum_{i,j} A_{ij} v_{i} v_{j}"),
        ("bc,ca,ab -> c", "ij,jk,ki->i", r"\sum_{j,k} M_{ij} M_{jk} M_{ki}"),
        ("b_{i1}^2->i1", "b_i^2->i", "b_{i}^{2}"),
        ("ij,ji->", "ij,ji", r"\sum_{i,j} M_{ij} M_{ji}"),
    ],
)
def test_notation(text, canonical, latex):
    observable = gi.Observable(text)
    assert observable == gi.Observable(canonical) == gi.Observable(str(observable))
    assert sorted(observable.latex().split()) == sorted(latex.split())
    assert gi.Observable.from_edges(observable.edges) == observable


def test_a_vector_is_not_a_diagonal_and_a_free_index_is_no_factor():
    assert gi.Observable("v_i") != gi.Observable("v_ii")
    assert gi.Observable("ij->i") != gi.Observable("ij->j")
    assert gi.Observable("A_ij v_j->i").ranks == {"A": 2, "v": 1}
    assert gi.Observable("ij,jk,ki->i").degree == 3
    assert gi.Observable("ij->i") * gi.Observable("ij->j") == gi.Observable("ij,ki->i")
    assert gi.Observable("ij->i") ** 2 * "ii" == gi.Observable("ij,ik,ll->i")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("T_ijk", "rank 3"),
        ("v_i v_ij", "v is used as a vector"),
        ("ij->k", "one index of the factors"),
        ("ij->ij", "one index of the factors"),
        ("ij->i,j", "one index of the factors"),
    ],
)
def test_bad_observables(text, cause):
    with pytest.raises(gi.InputError, match=cause):
        gi.Observable(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A_ij A_jk", r"A_ij A_jk breaks.*declare 'A\((\w+),\1\)"),
        ("b_ij", r"use b as a matrix.*b\(hidden,hidden\)"),
        ("C_ij", "do not declare 'C'"),
    ],
)
def test_a_graph_that_breaks_the_spaces_is_named(text, cause):
    with pytest.raises(gi.InputError, match=cause):
        Spaces(LAYERS).check([gi.Observable(text)])


@pytest.mark.parametrize("text", ["", "A", "A(s,t,u)", "A(s) A(s)", "A(s t)", "A()", "A(s) + 1"])
def test_bad_declarations(text):
    with pytest.raises(gi.InputError):
        Spaces(text)


def test_a_declaration_reads_back():
    as_dict = {"A": ("hidden", "in"), "b": ("hidden",), "B": ("out", "hidden")}
    assert Spaces(LAYERS) == Spaces(as_dict) == Spaces(str(Spaces(LAYERS))) == as_dict
    assert Spaces(str(Spaces.square("MN"))).is_default
