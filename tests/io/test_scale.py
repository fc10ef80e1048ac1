import json
import socket
import tracemalloc
from concurrent.futures import Executor, Future
from functools import partial

import numpy as np
import pytest

import graphinv as gi
import wick
from graphinv.cli.commands import app
from graphinv.io import cells, files, save

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

STACK = np.random.default_rng(0).normal(1, 1, size=(240, 5, 5))
OBSERVABLES = ["ij,ik", "ij,jk,ki", "ii,jk,kj"]
VALUES = partial(gi.evaluate, OBSERVABLES)


def parameters(matrices):
    return np.array(list(wick.fit(matrices).parameters.values()))


def departures(matrices):
    return wick.gaussianity(matrices, OBSERVABLES[1:]).to_numpy()


@pytest.mark.parametrize("chunking", [(50, 5, 5), (240, 2, 3), (7, 1, 5), ((0, 200, 0, 40), 5, 5)])
def test_any_chunking_gives_a_lazy_array_of_the_same_values(chunking):
    values = VALUES(da.from_array(STACK, chunking))
    assert isinstance(values, da.Array)
    assert np.array_equal(values.compute(), VALUES(STACK))


def test_dask_shapes_and_mappings():
    lazy = da.from_array(STACK, (50, 3, 3))
    assert gi.evaluate("ij,ik", lazy[0]).compute() == gi.evaluate("ij,ik", STACK[0])
    assert (gi.evaluate("ii", lazy).shape, VALUES(lazy[0]).shape) == ((240,), (3,))
    values = gi.evaluate("M_ij N_jk", {"M": lazy, "N": STACK[::-1]})
    assert np.array_equal(
        values.compute(), gi.evaluate("M_ij N_jk", {"M": STACK, "N": STACK[::-1]})
    )


def test_nothing_is_computed_until_asked_and_a_fault_names_its_matrix():
    broken = STACK.copy()
    broken[123, 0, 0] = np.nan
    values = VALUES(da.from_array(broken, (50, 5, 5)))
    with pytest.raises(gi.InputError, match="matrix 123 has NaN"):
        values.compute()


def results_and_peak(source):
    tracemalloc.start()
    results = [job(source()) for job in (VALUES, parameters, departures)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return results, peak


def test_a_file_streams_in_a_fraction_of_its_size(tmp_path, monkeypatch):
    stack = np.random.default_rng(1).integers(10, size=(1000, 40, 40)).astype(float)
    monkeypatch.setattr(files, "IN_MEMORY_BYTES", 200_000)
    monkeypatch.setattr("graphinv.ensemble.stacks.CHUNK_BYTES", 200_000)
    monkeypatch.setattr("graphinv.io.saving.CHUNK_BYTES", 200_000)
    monkeypatch.setattr(cells, "BLOCK_CHARACTERS", 20_000)
    for job in (VALUES, parameters, departures):
        job(stack)  # which imports and compiles
    expected, workspace = results_and_peak(lambda: stack)
    for suffix in ("npy", "h5", "txt"):
        save(path := tmp_path / f"large.{suffix}", stack)
        gi.load(path)  # imports the reader
        results, peak = results_and_peak(partial(gi.load, path))
        assert peak - workspace < stack.nbytes / 2
        for result, right in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, right, rtol=1e-7)


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


class Forgetful(Executor):
    """Runs each task twice, as a cluster does when it loses a worker and the result with it."""

    _max_workers, tasks = 1, 0

    def submit(self, function, *arguments):
        self.tasks += 1
        function(*arguments)
        (future := Future()).set_result(function(*arguments))
        return future


@pytest.mark.parametrize("job", [VALUES, parameters, departures])
def test_a_task_that_is_run_again_changes_nothing(job):
    with dask.config.set(scheduler=(executor := Forgetful())):
        result = np.asarray(job(da.from_array(STACK, (24, 5, 5))))
    assert executor.tasks >= 10
    np.testing.assert_allclose(result, job(STACK), rtol=1e-9)


@pytest.mark.parametrize("in_memory_bytes", [100, 10**9])
def test_commands_work_on_the_scheduler(cluster, tmp_path, monkeypatch, capsys, in_memory_bytes):
    monkeypatch.setattr(files, "IN_MEMORY_BYTES", in_memory_bytes)
    monkeypatch.chdir(tmp_path)
    save("a.npz", gi.Ensemble(STACK, range(240)))
    line = (
        f"evaluate a.npz --observable ij,ik --format json --scheduler {cluster.scheduler_address}"
    )
    tasks_before = cluster.scheduler.n_tasks
    assert app.run(line.split()) == 0
    assert cluster.scheduler.n_tasks > tasks_before
    values = [row["ij,ik"] for row in json.loads(capsys.readouterr().out)]
    assert values == gi.evaluate("ij,ik", STACK).tolist()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch, capsys):
    monkeypatch.setattr("graphinv.cli.data._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert app.run(["evaluate", "a.npz", "--scheduler", address]) == 2
    assert f"no Dask scheduler answers at {address}" in capsys.readouterr().err
