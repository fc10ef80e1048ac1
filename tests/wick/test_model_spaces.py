import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import graphinv as gi
import wick
from tests.wick.orbits import DECLARATIONS, dense_fit, flat, random_arrays
from wick.model.blocks import Spectrum
from wick.model.irreducibles import shifted, transform
from wick.model.moments import moments

TYPED = json.loads((Path(__file__).parents[1] / "reference" / "typed.json").read_text())
SIZES = [(4, 3, 2), (2, 1, 3), (3, 2, 1), (1, 5, 2)]
CASES = [
    pytest.param(declared, sizes, id=f"{name} {sizes}")
    for name, declared in DECLARATIONS.items()
    for sizes in SIZES
    if max(sizes[: len(gi.graphs.Spaces(declared).spaces)]) > 1
]


@pytest.mark.parametrize("name", [name for name in TYPED if "spaces" in TYPED[name]])
def test_the_reference_expectations(name):
    case = TYPED[name]
    model = wick.fit({x: np.array(a) for x, a in case["arrays"].items()}, spaces=case["spaces"])
    assert len(model.parameters) == case["parameters"]
    found = model.expect([row["text"] for row in case["observables"]])
    assert found == pytest.approx([row["expectation"] for row in case["observables"]], rel=1e-9)


@pytest.mark.parametrize(("declared", "sizes"), CASES)
def test_a_fit_is_the_average_over_permutations(declared, sizes):
    arrays = random_arrays(declared, sizes)
    model, low = wick.fit(arrays, spaces=declared), gi.observables(max_degree=2, spaces=declared)
    assert len(model.parameters) == len(low)
    averages = gi.evaluate(low, arrays, spaces=declared).mean(axis=0)
    assert model.expect(low) == pytest.approx(averages, rel=1e-10)

    # The sampler's map, applied to each basis vector, is a root of the dense covariance.
    (mean, covariance), layout, blocks = dense_fit(arrays, declared), model.layout, model.blocks
    ends = np.cumsum([np.prod(shape) for shape in layout.shapes])
    parts = zip(np.split(np.eye(ends[-1]), ends[:-1], axis=1), layout.shapes, strict=True)
    basis = [part.reshape(-1, *shape) for part, shape in parts]
    roots = {name: Spectrum(block).root for name, block in blocks.covariances.items()}
    drawn = dict(zip(layout.names, transform(layout, basis, roots, blocks.mean), strict=True))
    factor = flat(drawn) - mean
    assert factor.T @ factor == pytest.approx(covariance, abs=1e-12)


def test_a_rectangle_needs_no_declaration_and_has_five_parameters():
    matrices = random_arrays("M(row,column)", (5, 3))["M"]
    model = wick.fit(matrices)
    assert model.D == {"row": 3, "column": 5}
    centred = matrices - matrices.mean(axis=(1, 2), keepdims=True)
    columns, rows = centred.mean(axis=1, keepdims=True), centred.mean(axis=2, keepdims=True)
    assert model.parameters == pytest.approx(
        {
            "mu1": matrices.mean() * np.sqrt(15),
            "X0_11": matrices.mean(axis=(1, 2)).var() * 15,
            "XH_11": (columns**2).mean() * 15 / 4,
            "XH_22": (rows**2).mean() * 15 / 2,
            "XHH": ((centred - rows - columns) ** 2).mean() * 15 / 8,
        }
    )
    assert wick.GaussianModel(model.D, model.parameters) == model
    assert model.sample(2).shape == (2, 3, 5)


def test_independent_entries_in_any_spaces():
    declared = "A(h,in) b(h) c(h) M(h,h)"
    arrays = random_arrays(declared, (4, 3))
    model = wick.fit(arrays, family="iid", spaces=declared)
    expected = {f"mean_{x}": a.mean() for x, a in arrays.items()}
    expected |= {f"variance_{x}_{x}": a.var() for x, a in arrays.items()}
    expected["variance_b_c"] = np.cov(arrays["b"].ravel(), arrays["c"].ravel(), ddof=0)[0, 1]
    assert model.parameters == pytest.approx(expected)
    assert model.general().expect("b_i A_ij A_kj c_k") == pytest.approx(
        model.expect("b_i A_ij A_kj c_k")
    )
    drawn = model.sample(20_000)
    found = wick.fit(drawn, family="iid", spaces=declared).parameters
    assert found == pytest.approx(expected, abs=0.02)


def test_declared_models_survive_files_pickles_and_their_repr(tmp_path):
    declared = DECLARATIONS["matrix and vector"] + " W(D,in)"
    model = wick.fit(random_arrays(declared, (4, 3), n=9), spaces=declared)
    model.save(tmp_path / "model.json")
    for copy in [
        wick.GaussianModel.load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(model)),
        wick.GaussianModel(model.D, model.parameters, spaces=declared, n=9),
    ]:
        assert (copy, copy.n, repr(copy)) == (model, 9, repr(model))


def test_the_distance_between_rectangles_is_the_dense_one():
    declared = DECLARATIONS["recurrent"]
    first, second = (random_arrays(declared, (2, 3), n=12, seed=seed) for seed in (1, 2))
    (m, A), (n, B) = dense_fit(first, declared), dense_fit(second, declared)
    squared = (
        ((m - n) ** 2).sum() + np.trace(A + B) - 2 * np.sqrt(np.linalg.eigvals(A @ B).real).sum()
    )
    models = [wick.fit(arrays, spaces=declared) for arrays in (first, second)]
    assert models[0].wasserstein(models[1]) == pytest.approx(np.sqrt(squared))


def test_ensembles_on_leading_axes_each_have_their_own_moments_and_maps():
    declared = DECLARATIONS["recurrent"] + " b(state)"
    arrays = random_arrays(declared, (3, 4), n=30)
    layout = wick.fit(arrays, spaces=declared).layout
    batched = [arrays[name].reshape(3, 10, *arrays[name].shape[1:]) for name in layout.names]
    blocks = moments(layout, batched)
    maps = {name: Spectrum(block).root for name, block in blocks.covariances.items()}
    together = transform(layout, shifted(layout, batched, -blocks.mean), maps, blocks.mean)
    for k in range(3):
        part = [array[k] for array in batched]
        alone = moments(layout, part)
        assert alone.vector() == pytest.approx(blocks.vector()[k])
        own = {name: matrix[k] for name, matrix in maps.items()}
        expected = transform(layout, shifted(layout, part, -alone.mean), own, alone.mean)
        assert all(np.allclose(a[k], b) for a, b in zip(together, expected, strict=True))


def test_what_the_spaces_rule_out_is_refused():
    declared = DECLARATIONS["two layers"]
    arrays = random_arrays(declared, (4, 3, 2))
    model = wick.fit(arrays, spaces=declared)
    for call, message in [
        (lambda: wick.fit(arrays), "spaces"),
        (lambda: wick.fit(arrays, spaces=declared, family="symmetric"), "general and iid take"),
        (lambda: model.expect("A_ij A_jk"), "breaks the spaces"),
        (lambda: wick.GaussianModel(4, model.parameters, spaces=declared), "size of each space"),
        (lambda: model.kl(wick.fit(arrays["A"])), "the model is of"),
        (lambda: model.logpdf(random_arrays(declared, (5, 3, 2))), "D_hidden = 5"),
    ]:
        with pytest.raises(gi.InputError, match=message):
            call()


@pytest.mark.parametrize("shape", [(300, 200), (200, 200)])
def test_first_rows_that_differ_from_the_rest_cost_no_digits(shape):
    matrices = np.random.default_rng(0).normal(size=(2, *shape)) + 1e6
    matrices[:, :50] += 100
    expected = wick.fit(matrices[:, ::-1, ::-1]).parameters
    assert wick.fit(matrices).parameters == pytest.approx(expected, rel=1e-7, abs=1e-7)
    assert expected["mu1"] == pytest.approx(matrices.mean() * np.sqrt(matrices[0].size), rel=1e-14)
