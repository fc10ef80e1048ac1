import itertools
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import graphinv as gi
from graphinv._support.threads import blas_threads

A = np.array([[1.0, 2.0], [3.0, 4.0]])
MANY = np.broadcast_to(A, (60_000, 2, 2))


def test_shapes():
    assert gi.evaluate("ij,ik", A) == 58
    assert np.shape(gi.evaluate("ij,ik", A)) == ()
    assert gi.evaluate(["ij,ik"], A).shape == (1,)
    assert gi.evaluate("ij,ik", [A, 2 * A]).tolist() == [58, 232]
    assert gi.evaluate(["ij,ik"], [A]).shape == (1, 1)
    assert gi.evaluate(iter(["ij,kj", "ii", "ij,kj"]), [A]).tolist() == [[52, 5, 52]]
    assert gi.evaluate([], [A]).shape == (1, 0)
    assert gi.evaluate("pimo28", [A]).shape == (1, 28)


def test_narrow_types_do_not_wrap():
    assert gi.evaluate("ij,ij", np.full((2, 2), 200, np.uint8)) == 160000
    assert gi.evaluate("ij,ij", np.full((2, 2), 2**32, np.int64)) == 2**66
    assert gi.evaluate("ij,ij", np.full((2, 2), 300, np.float16)) == 360000
    assert gi.evaluate("ij,ij", np.full((2, 2), 2.0**100, np.float32)) == 2.0**202
    assert gi.evaluate("ij,jk", np.ones((3, 3), bool)) == 27


def test_array_flavours(tmp_path):
    np.save(tmp_path / "a.npy", A)
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    strided = np.kron(A, np.ones((2, 2)))[::2, ::2]
    for flavour in (A.astype(">f8"), np.asfortranarray(A), strided, mapped, A.tolist()):
        assert gi.evaluate("ij,ik", flavour) == 58
        np.testing.assert_array_equal(flavour, [[1, 2], [3, 4]])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("entry", [(0, 1), (18, 17), (7, 18)])
@pytest.mark.parametrize(("graph", "dtype"), [("ii", float), ("ii", np.float32), ("ii,ij", float)])
def test_the_first_matrix_that_is_not_finite_is_named(bad, workers, entry, graph, dtype):
    stack = np.zeros((8000, 19, 19), dtype)
    stack[(5000, *entry)] = stack[7900, 0, 0] = bad
    with pytest.raises(gi.InputError, match=r"matrix 5000 has (NaN|infinity)"):
        gi.evaluate(graph, stack, workers)


@pytest.mark.parametrize("graph", ["M_ii N_ij", "M_ij N_ij", "M_ij N_jk N_ki", "M_ij N_jk -> k"])
def test_nan_is_found_where_it_is_not_read_or_meets_only_zeros(graph):
    with pytest.raises(gi.InputError, match=r"of M has NaN at \[0, 1\]"):
        gi.evaluate(graph, {"M": [[1, np.nan], [3, 4]], "N": np.zeros((2, 2))})


def test_huge_entries_that_are_not_read_are_no_fault():
    assert gi.evaluate("ii", np.where(np.eye(9), 1, 1.7e308)) == 9


def test_a_tree_copies_no_matrix():
    assert gi.Plan("ij,jk,kl,lm").workspace_bytes(3000) < 8 * 3000**2 / 100


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("D", [2, 400, 1030])
def test_overflow_and_nan_are_named_by_label(D):
    stack = np.ones((2, D, D))
    stack[1] = 1e200
    with pytest.raises(gi.InputError, match="ij,jk,ki overflows float64 on matrix 'run'"):
        gi.evaluate(["ij", "ij,jk,ki"], gi.Ensemble(stack, ["eat", "run"]), workers=4)
    stack[1, -1, 0] = np.nan
    with pytest.raises(gi.InputError, match="matrix 'run' has NaN"):
        gi.evaluate("ii", gi.Ensemble(stack, ["eat", "run"]), workers=4)


def test_a_missing_name_and_bad_workers():
    with pytest.raises(gi.InputError, match="'N'"):
        gi.evaluate("M_ij N_ij", {"M": A})
    with pytest.raises(gi.InputError, match="workers"):
        gi.evaluate("ij", A, workers=0)


def test_impossible_work_is_refused():
    complete = gi.Observable.from_edges(itertools.combinations(range(9), 2))
    with pytest.raises(gi.LimitError, match="operations"):
        gi.evaluate(complete, np.ones((100, 100)))
    with pytest.raises(gi.LimitError, match="GB"):
        gi.evaluate("ij,ji", np.broadcast_to(1.0, (10**6, 10**6)))


def test_work_is_shared():
    plan = gi.Plan(gi.observables(max_degree=4))
    assert plan.step_counts()["matrix products"] == 3
    assert plan.workspace_bytes(100) <= 12 * 8 * 100**2
    assert "matrix products" in str(plan)
    assert "<table>" in plan._repr_html_()
    assert gi.Plan(gi.observables(max_degree=5)).step_counts()["matrix products"] <= 10


def test_two_bridged_cliques_need_no_nested_loop():
    plan = gi.Plan("ij,ik,il,jk,jl,kl,la,ab,ac,ad,bc,bd,cd")
    assert plan.flops(1000) < 5 * 1000**4


def test_plans_pickle():
    assert pickle.loads(pickle.dumps(gi.Plan("ij,ik")))(A).tolist() == 58
    assert pickle.loads(pickle.dumps(gi.Plan(["ij,ik"])))(A).tolist() == [58]


def test_concurrent_callers():
    plan = gi.Plan("ij,ik")
    with ThreadPoolExecutor(4) as pool:
        assert all((values == 58).all() for values in pool.map(plan, [MANY] * 8))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_worker_processes(method):
    plan = gi.Plan("ij,ik")
    assert (plan(MANY, workers=2) == 58).all()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert (pool.apply_async(plan, (MANY, 2)).get(timeout=120) == 58).all()


def test_blas_limits_nest_and_are_restored():
    def limits():
        return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}

    with blas_threads(1):
        pass
    before = limits()
    first, second = blas_threads(1), blas_threads(2)
    first.__enter__()
    second.__enter__()
    assert limits() <= {1}
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert limits() == before


def run_python(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_a_second_process_compiles_nothing():
    gi.evaluate("ij", A)
    finished = run_python("import graphinv as gi; print(gi.evaluate('ij,jk,ik', [[1, 2], [3, 4]]))")
    assert (finished.stdout, finished.stderr) == ("160.0\n", "")


def test_no_writable_cache_and_a_processor_without_wide_vectors():
    script = """
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = refuse  # How Numba finds out that a folder is read-only.
import numpy as np, graphinv as gi
M = np.arange(169).reshape(13, 13) % 7
values = gi.evaluate(["ij,jk,ki", "ij,kj,kl,il", "ij,jk,kl"], M).tolist()
assert values == [np.sum(M @ M * M.T), np.sum((M @ M.T) ** 2), np.sum(M @ M @ M)]
print(gi.evaluate("ij,ik", [[1, 2], [3, 4]]))
"""
    finished = run_python(script, NUMBA_CPU_NAME="generic")
    assert finished.stdout == "58.0\n", finished.stderr
    assert "Compiling" in finished.stderr
