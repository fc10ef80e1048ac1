"""Rectangles, vectors and named axes at the one entrance."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphinv as gi
from graphinv.ensemble.entrance import as_stacks

RNG = np.random.default_rng(0)
NODES = list("abcd")
M = pd.DataFrame(RNG.integers(-5, 5, (4, 4)), NODES, NODES)
SHUFFLED = M.loc[list("cadb"), list("bdca")]


def test_columns_are_matched_with_rows_by_name():
    for frame in (SHUFFLED, SHUFFLED.astype("Float64"), [M, SHUFFLED]):
        assert np.all(gi.evaluate("ii", frame) == np.trace(M))
    numbered = pd.DataFrame(M.to_numpy())
    assert gi.evaluate("ii", numbered.iloc[[2, 0, 3, 1]]) == np.trace(M)


def test_named_axes_of_two_arrays_are_matched():
    v = pd.Series([1.0, 2, 3, 5], NODES)
    assert gi.evaluate("M_ij N_ij", {"M": M, "N": SHUFFLED}) == (M**2).to_numpy().sum()
    at_nodes = gi.evaluate("M_ij v_j->i", {"M": M, "v": v[::-1]})
    np.testing.assert_array_equal(at_nodes, M @ v)
    wide = M.iloc[:2]
    assert gi.evaluate("W_ij v_j", {"W": wide, "v": v[::-1]}) == (wide @ v).sum()


def test_other_nodes_are_refused():
    other = M.rename(index={"a": "z"}, columns={"a": "z"})
    for matrices in ({"M": M, "N": other}, {"M": [M, other], "N": [M, M]}):
        with pytest.raises(gi.InputError, match=r"by name: only .* 'z'"):
            gi.evaluate("M_ij N_ij", matrices)
    with pytest.raises(gi.InputError, match="by name"):
        gi.evaluate("ii", M.rename(columns={"a": "z"}))


def test_rows_and_columns_of_different_things_are_two_spaces():
    table = M.set_axis(list("wxyz"), axis=1)
    assert as_stacks(table).spaces == {"M": ("row", "column")}
    assert gi.evaluate("ij,ij", table) == (M**2).to_numpy().sum()
    with pytest.raises(gi.InputError, match="by name"):
        gi.evaluate("ii", table)


@pytest.mark.parametrize("lazy", [False, True])
def test_mixing_matches_nodes(lazy):
    first, second = gi.Ensemble([M], ["x"]), gi.Ensemble([SHUFFLED], ["x"])
    mixed = (first.to_dask() if lazy else first).mix(second, 0.25, transpose=True)
    np.testing.assert_array_equal(mixed["x"], 0.25 * M + 0.75 * M.T)
    assert mixed[["x"]].nodes == (NODES, NODES)


def test_xarray_brings_labels_and_nodes():
    xr = pytest.importorskip("xarray")
    coords = {"subject": ["p", "q"], "from": SHUFFLED.index, "to": SHUFFLED.columns}
    ensemble = gi.Ensemble(xr.DataArray([SHUFFLED, -SHUFFLED], coords))
    assert (ensemble.labels, ensemble.nodes[1]) == (["p", "q"], list("cadb"))
    assert gi.evaluate("ii", ensemble).tolist() == [np.trace(M), -np.trace(M)]


def test_xarray_beside_graphs_is_matched_by_name():
    xr = pytest.importorskip("xarray")
    graph = nx.from_pandas_adjacency(M, nx.DiGraph)
    stack = xr.DataArray([SHUFFLED], {"subject": ["p"], "i": SHUFFLED.index, "j": SHUFFLED.columns})
    assert gi.evaluate("M_ij N_ij", {"M": [graph], "N": stack}) == (M**2).to_numpy().sum()


def test_stacks_align_with_each_other():
    aligned = as_stacks(SHUFFLED).aligned_with(as_stacks(M), ("b", "a"))
    np.testing.assert_array_equal(aligned.sources[0][:], [M])


def test_a_stack_axis_that_may_be_last_is_not_guessed():
    array = RNG.normal(size=(4, 4, 7))
    for given in (array, gi.Ensemble(array), gi.Ensemble(array)[:2]):
        with pytest.raises(gi.InputError, match=r"moveaxis.*M\(row,column\)"):
            gi.evaluate("ij,ij", given)
    assert gi.evaluate("ij,ij", array, spaces="M(row,column)").shape == (4,)
    assert gi.evaluate("ij,ij", gi.Ensemble(RNG.normal(size=(9, 4, 7)))[:4]).shape == (4,)


def test_spaces_that_cannot_be_known_are_asked_for():
    arrays = {"A": np.ones((9, 5, 3)), "b": np.ones((9, 5))}
    with pytest.raises(gi.InputError, match=r"A\(n5,n3\) b\(n5\)"):
        as_stacks(arrays)
    with pytest.raises(gi.InputError, match=r"A\(n5,n3\) b\(n5\)"):
        as_stacks({name: gi.Ensemble(array) for name, array in arrays.items()})
    with pytest.raises(gi.InputError, match=r"A\(n5,n3\) b\(n5\)"):
        _ = as_stacks(arrays, observables=[gi.Observable("A_ij b_i")]).spaces
    with pytest.raises(gi.InputError, match=r"joins the (columns of A \(3\)|entries of b \(5\))"):
        gi.evaluate("A_ij b_j", arrays)
    with pytest.raises(gi.InputError, match="the space in has size 3"):
        as_stacks(arrays, spaces="A(hidden,in) b(in)")
    assert as_stacks(arrays, spaces="A(hidden,in) b(hidden)").sizes == {"hidden": 5, "in": 3}


@pytest.mark.parametrize("shape", [(1, 3, 5), (3, 1, 5), (3, 5, 1)])
def test_a_files_rows_or_columns_serve_as_vectors(shape):
    vectors = np.arange(15.0).reshape(3, 5)
    values = gi.evaluate("b_i b_i", {"b": gi.Ensemble(vectors.reshape(shape))})
    np.testing.assert_array_equal(values, (vectors**2).sum(axis=1))


def test_masked_dask_arrays_are_refused():
    import dask.array as da

    with pytest.raises(gi.InputError, match="masked"):
        gi.evaluate("ii", da.ma.masked_greater(da.ones((2, 3, 3)), 0))


@pytest.mark.parametrize("lazy", [False, True])
def test_chunks_of_given_lengths(lazy):
    ensemble = gi.Ensemble(RNG.normal(size=(40, 2, 3)))
    stacks = as_stacks(ensemble.to_dask() if lazy else ensemble)
    runs = stacks.reduce(lambda c: [list(c.positions)], list.__add__, lengths=[33, 7], workers=2)
    assert runs == [list(range(33)), list(range(33, 40))]


def test_named_leading_axes_are_matched():
    import xarray as xr

    vectors = pd.DataFrame(RNG.integers(1, 9, (4, 3)))
    values = gi.evaluate("v_i w_i", {"v": vectors, "w": vectors.iloc[[2, 0, 3, 1]]})
    np.testing.assert_array_equal(values, (vectors**2).sum(axis=1))
    runs = xr.DataArray(
        RNG.normal(size=(2, 3, 4, 4)),
        {"run": ["x", "y"], "epoch": [1, 5, 9]},
        ["run", "epoch", *"ij"],
    )
    values = gi.evaluate("M_ij N_ij", {"M": runs, "N": runs[::-1, [2, 0, 1]]})
    np.testing.assert_allclose(values, (runs**2).sum(["i", "j"]))
    with pytest.raises(gi.InputError, match="by name: only the leading axes of N have 'z, 1'"):
        gi.evaluate("M_ij N_ij", {"M": runs, "N": runs.assign_coords(run=["x", "z"])})


def test_a_files_vectors_may_have_several_leading_axes():
    arrays = {"M": RNG.normal(size=(2, 2, 4, 4)), "v": RNG.normal(size=(2, 2, 4))}
    as_loaded = {name: gi.Ensemble(array) for name, array in arrays.items()}
    expected = gi.evaluate("M_ij v_j", arrays).ravel()
    np.testing.assert_array_equal(gi.evaluate("M_ij v_j", as_loaded), expected)
    with pytest.raises(gi.InputError, match="as a vector; got a matrix"):
        gi.evaluate("M_i", as_loaded)


def test_the_advice_for_square_weights_keeps_rows_and_columns_apart():
    weights = gi.Ensemble(np.ones((2, 3, 3)), spaces=("row", "column"))
    with pytest.raises(gi.InputError, match=r"K\(row3,n3\) Q\(row3,n3\)"):
        _ = as_stacks({"Q": weights, "K": weights}).spaces


def test_arrays_that_pair_by_position_need_the_same_leading_axes():
    flat = RNG.normal(size=(6, 4, 4))
    wide, tall = flat.reshape(2, 3, 4, 4), flat.reshape(3, 2, 4, 4)
    squares = (flat**2).sum(axis=(1, 2))
    for first in (flat, gi.Ensemble(flat), tall):
        with pytest.raises(gi.InputError, match=r"N has shape \(2, 3, 4, 4\); expected the same"):
            gi.evaluate("M_ij N_ij", {"M": first, "N": wide})
    with pytest.raises(gi.InputError, match=r"\(3, 2, 4, 4\) and N has shape \(2, 3, 4, 4\)"):
        gi.evaluate("M_ij N_ij", {"M": gi.Ensemble(tall), "N": gi.Ensemble(wide)})
    for first, second in [
        (flat, gi.Ensemble(wide)),
        (gi.Ensemble(tall, list("abcdef")), gi.Ensemble(wide, list("abcdef"))),
    ]:
        np.testing.assert_allclose(gi.evaluate("M_ij N_ij", {"M": first, "N": second}), squares)
