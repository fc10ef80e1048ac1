"""Statistics and geometries of arrays that belong to another library, on each device at hand."""

import subprocess
import sys

import numpy as np
import pytest

import graphinv as gi
import wick
from graphinv.ensemble.devices import library_of, to_host
from graphinv.ensemble.entrance import as_stacks
from graphinv.features import ObservableFeatures

torch = pytest.importorskip("torch")

# Eighths below 16 are exact in bfloat16, so every library holds the same numbers.
STACK = np.random.default_rng(0).exponential(8, (24, 6, 6)).round() / 8
GPU = ["cuda", "stream to cuda", "cupy", "jax on a GPU"] * torch.cuda.is_available()
FEW = gi.observables(max_degree=3)[::3]


def placed(array, where):
    if where.startswith("stream"):
        return gi.Ensemble(array).to_device(where.split()[-1])
    if where.startswith("jax"):
        jnp = pytest.importorskip("jax.numpy")
        return jnp.asarray(array, dtype=jnp.bfloat16)
    if where == "cupy":
        return pytest.importorskip("cupy").asarray(array, dtype=np.float32)
    return torch.tensor(array, dtype=torch.bfloat16, device=where, requires_grad=True)


@pytest.fixture(params=["cpu", "jax", "stream to cpu", *GPU])
def where(request):
    return request.param


def on_host(array, like):
    return gi.Ensemble(array, epsilon=gi.Ensemble(like).epsilon)


@pytest.mark.parametrize("family", ["general", "correlation"])
def test_fit_and_density(where, family):
    stack = STACK if family == "general" else (STACK + STACK.mT) * (1 - np.eye(6))
    data = placed(stack, where)
    found, expected = (wick.fit(each, family=family) for each in (data, on_host(stack, data)))
    np.testing.assert_allclose(found.expect(FEW), expected.expect(FEW), rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(found.logpdf(data), expected.logpdf(stack), rtol=1e-10)


def test_gaussianity(where):
    data = placed(STACK, where)
    found, expected = (wick.gaussianity(each, FEW) for each in (data, on_host(STACK, data)))
    numbers = [table.select_dtypes("number") for table in (found, expected)]
    np.testing.assert_allclose(*numbers, rtol=1e-6, atol=1e-6)
    assert expected.attrs["verdict"]["significant"]
    for key in ("significant", "exchangeable_p", "any_gaussian_p", "explained"):
        assert found.attrs["verdict"][key] == pytest.approx(expected.attrs["verdict"][key])


def test_declared_spaces(where):
    spaces = "R(s,s) U(s,t) V(t,s) b(s)"
    parts = STACK[:, :3, :3], STACK[:, :3, 3:5], STACK[:, 3:5, :3], STACK[:, 5, :3]
    arrays = dict(zip("RUVb", parts, strict=True))
    # The vector stays on the host, and must follow the others.
    data = {name: each if name == "b" else placed(each, where) for name, each in arrays.items()}
    graphs = ["R_ij U_jk V_ki", "b_i b_j R_ij", "U_ij U_kj b_i b_k"]
    found, expected = (wick.gaussianity(each, graphs, spaces=spaces) for each in (data, arrays))
    numbers = [table.select_dtypes("number") for table in (found, expected)]
    np.testing.assert_allclose(*numbers, rtol=1e-6, atol=1e-6)


def test_two_sample(where):
    halves = STACK[:12], STACK[12:]
    found = wick.two_sample(*[placed(half, where) for half in halves], FEW)
    numbers = [table.select_dtypes("number") for table in (found, wick.two_sample(*halves, FEW))]
    np.testing.assert_allclose(*numbers, rtol=1e-6, atol=1e-6)


def test_geometries_and_features(where):
    from graphinv.geometry import neighbors, unusual

    data, host = placed(STACK, where), on_host(STACK, placed(STACK, where))
    for find in (lambda each: neighbors(each, 0, FEW), lambda each: unusual(each, FEW)):
        np.testing.assert_allclose(*[find(each).select_dtypes("number") for each in (data, host)])
    features = ObservableFeatures(FEW).fit_transform(data)
    assert features.dtype == np.float64
    np.testing.assert_array_equal(features, gi.evaluate(FEW, STACK))


@pytest.mark.parametrize("where", ["stream to cpu", "jax", *GPU])
def test_chunks_stay_in_the_library_in_float64(where, monkeypatch):
    monkeypatch.setattr("graphinv.ensemble.devices.is_on_gpu", lambda _: True)
    monkeypatch.setattr("graphinv.ensemble.devices.ACCELERATOR_CHUNK_BYTES", 2 * STACK[0].nbytes)
    rows = [5, 0, 3, 3]
    stacks = as_stacks(placed(STACK, where)).take(rows)
    arrays = stacks.reduce(lambda chunk: chunk.sources, tuple.__add__, on_device=True)
    assert [library_of(array) is not None for array in arrays] == [True, True]
    np.testing.assert_array_equal(np.vstack([*map(to_host, arrays)]), STACK[rows], strict=True)
    # These sums need more digits than float32 has.
    plan = gi.Plan(["M_ij^5 M_jk^2", "ij,jk,ki"])
    np.testing.assert_allclose(plan(stacks), plan(STACK[rows]), rtol=1e-14, strict=True)


def test_a_mapped_file_streams_without_a_warning(tmp_path, recwarn):
    np.save(tmp_path / "stack.npy", STACK[::-1].astype(">f4"))
    np.save(tmp_path / "plain.npy", STACK[::-1])
    for name in ("stack.npy", "plain.npy"):
        streamed = gi.load(tmp_path / name).to_device("cpu")
        np.testing.assert_array_equal(gi.evaluate(FEW, streamed), gi.evaluate(FEW, STACK[::-1]))
    assert not recwarn


def test_a_stream_names_the_matrix_at_fault(where, monkeypatch):
    monkeypatch.setattr("graphinv.ensemble.stacks.CHUNK_BYTES", 5 * STACK[0].nbytes)
    stack = STACK.copy()
    stack[17, 1, 2] = np.nan
    with pytest.raises(gi.InputError, match=r"matrix 17 has NaN at \[1, 2\]"):
        gi.evaluate("ii", gi.Ensemble(placed(stack, where)))


def test_a_stream_whose_nodes_come_in_another_order():
    M = gi.Ensemble(STACK, nodes=[list("abcdef")] * 2)
    N = gi.Ensemble(STACK[:, ::-1, ::-1], nodes=[list("fedcba")] * 2).to_device("cpu")
    found = gi.evaluate("M_ij N_ij", {"M": M, "N": N})
    np.testing.assert_array_equal(found, (STACK**2).sum((1, 2)), strict=True)


def test_a_stack_kept_on_a_card_keeps_its_type(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1 << 30, 1 << 30))
    kept = gi.Ensemble(STACK.astype(np.float32)).to_device("cpu")
    assert kept.dtype == np.float32
    np.testing.assert_array_equal(gi.evaluate("ij", kept[[3, 1]]), STACK[[3, 1]].sum((1, 2)))


def test_nothing_is_streamed_to_a_device_without_float64(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_mps", True)
    assert not as_stacks(gi.Ensemble(STACK).to_device("cpu")).placed


@pytest.mark.parametrize("name", ["cuda:99", "meta", "gpu"])
def test_a_missing_device_is_refused(name):
    with pytest.raises(gi.InputError, match=f"no device '{name}'; choose one of cpu"):
        gi.Ensemble(STACK).to_device(name)


def test_no_array_library_loads_for_numpy():
    code = (
        "import sys, graphinv; graphinv.Ensemble([[1]]); print({'torch', 'jax'} & {*sys.modules})"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "set()\n"
