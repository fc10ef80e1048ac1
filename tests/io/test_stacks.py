import operator
import pickle

import numpy as np
import pytest

import graphinv as gi
from graphinv.ensemble.entrance import as_stacks

A = np.array([[1.0, 2.0], [3.0, 4.0]])
STACK = np.stack([A, 2 * A, 3 * A])


def whole(stacks):
    chunks = [arrays for _, arrays in stacks.chunks()]
    return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]


@pytest.mark.parametrize(
    ("matrices", "cause"),
    [
        (np.ones((2, 2, 5)), "moveaxis"),
        (np.ones(4), r"shape \(4,\)"),
        (np.ones((0, 2, 2)), "empty"),
        ([], "empty"),
        ({}, "empty mapping"),
        ([[1, 2], [3]], "ragged"),
        (A + 1j, "complex"),
        (np.ma.masked_array(A), "masked"),
        ([np.ma.masked_array(A)], "masked"),
        ([["a", "b"], ["c", "d"]], "text"),
        ("verbs.npz", "graphinv.load"),
        (None, "NoneType"),
        ({"M": A, "N": A + 1j}, "N: got an array of complex"),
    ],
)
def test_bad_matrices_are_described(matrices, cause):
    with pytest.raises(gi.InputError, match=cause):
        as_stacks(matrices)


@pytest.mark.parametrize("matrices", [A, {"M": A, "K": A}])
def test_a_missing_name_is_reported(matrices):
    with pytest.raises(gi.InputError, match="also use 'N'"):
        as_stacks(matrices, ("M", "N"))


@pytest.mark.parametrize(
    "flavour",
    [
        STACK.astype(">f8"),
        STACK.astype(">f4"),
        np.asfortranarray(STACK),
        np.repeat(STACK, 2, axis=2)[:, :, ::2],
        STACK.astype(np.uint8),
        STACK.astype(np.float16),
        STACK.astype(np.longdouble),
        STACK.tolist(),
        np.frombuffer(b"." + STACK.tobytes(), offset=1).reshape(STACK.shape),
    ],
)
def test_every_flavour_arrives_ready(flavour):
    ((_, (chunk,)),) = as_stacks(flavour).chunks()
    assert chunk.dtype in (np.float32, np.float64)
    assert (chunk.flags.c_contiguous, chunk.flags.aligned) == (True, True)
    assert chunk.tolist() == STACK.tolist()


def test_ready_arrays_are_not_copied_and_others_come_in_bounded_chunks():
    ((_, (chunk,)),) = as_stacks(STACK).chunks()
    assert chunk is STACK
    large = np.broadcast_to(np.uint8(1), (500, 100, 100))
    sizes = [arrays[0].nbytes for _, arrays in as_stacks(large).chunks()]
    assert sum(sizes) == 8 * large.size
    assert max(sizes) <= 16 << 20


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_precision_is_that_of_the_input(dtype):
    assert as_stacks({"M": A, "N": A.astype(dtype)}).epsilon == np.finfo(dtype).eps


def test_labelled_ensembles_are_aligned_by_label():
    first = gi.Ensemble(STACK, ["a", "b", "c"])
    stacks = as_stacks({"M": first, "N": gi.Ensemble(-STACK[::-1], ["c", "b", "a"])}, ("N", "M"))
    assert stacks.labels == ["a", "b", "c"]
    assert np.array_equal(whole(stacks), [-STACK, STACK])
    with pytest.raises(gi.InputError, match="labels of N have 'd'; only those of M have 'c'"):
        as_stacks({"M": first, "N": gi.Ensemble(STACK, ["a", "b", "d"])})


def test_reduce_merges_in_order_and_chunks_know_their_matrices():
    stacks = as_stacks(np.arange(7.0).reshape(7, 1, 1)).take([6, 1, 2, 5, 0])
    names = stacks.reduce(lambda c: [c.describe(i) for i in range(c.n)], operator.add, size=2)
    assert names == [f"matrix {index}" for index in (6, 1, 2, 5, 0)]
    values = stacks.reduce(lambda c: c.sources[0].ravel().tolist(), operator.add, size=2)
    assert values == [6, 1, 2, 5, 0]


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_names_its_matrix(value, word):
    broken = STACK.copy()
    broken[2, 0, 1] = value
    stacks = as_stacks(gi.Ensemble(broken, ["run", "walk", "eat"]))
    with pytest.raises(gi.InputError, match=rf"matrix 'eat' has {word} at \[0, 1\]"):
        stacks.reduce(lambda c: c.require_finite(0, c.sources), lambda *_: None, size=2)


def test_an_ensemble_picks_by_label_position_mask_and_slice():
    e = gi.Ensemble(STACK, ["a", "b", "c"])
    assert e["b"].tolist() == e[1].tolist() == e[-2].tolist() == (2 * A).tolist()
    for key in (["c", "a"], np.array(["c", "a"]), [2, 0], slice(None, None, -2)):
        picked = pickle.loads(pickle.dumps(e[key]))
        assert (picked.labels, np.asarray(picked).tolist()) == (["c", "a"], STACK[::-2].tolist())
    assert e[np.array([False, True, True])].labels == ["b", "c"]
    with pytest.raises(gi.InputError, match="no matrix is labelled 'z'"):
        e[["a", "z"]]


@pytest.mark.parametrize(("labels", "cause"), [("aba", "'a' came twice"), ("ab", "2 labels for 3")])
def test_labels_are_one_to_a_matrix(labels, cause):
    with pytest.raises(gi.InputError, match=cause):
        gi.Ensemble(STACK, list(labels))


def test_mixing_goes_by_label():
    first = gi.Ensemble(STACK, list("abc"))
    second = gi.Ensemble(10 * STACK[::-1], list("cba"))
    assert np.allclose(first.mix(second, 0.8), 2.8 * STACK)
    assert np.allclose(first.mix(second, 0.5, transpose=True), STACK / 2 + 5 * STACK.swapaxes(1, 2))
    assert np.array_equal(first.mix(second, 1), STACK)
    with pytest.raises(gi.InputError, match="by label"):
        first.mix(gi.Ensemble(STACK), 0.5)
