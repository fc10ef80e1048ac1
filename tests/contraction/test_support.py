"""The compilation cache, Ctrl-C, the thread pool and a container's limits."""

import itertools
import logging
import os
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from numba.core import caching, config, event

from graphinv._support import jit, threads

SOURCE = """
from graphinv._support.jit import kernel

@kernel("a small kernel")
def triple(x):
    return 3 * x
"""


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """Gives the same kernel as a new process would see it, with its cache beside its source."""
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "small.py").write_text(SOURCE)
    return lambda: runpy.run_path(str(tmp_path / "small.py"), run_name=__name__)["triple"]


def was_loaded(kernel):
    assert kernel(14) == 42
    return bool(kernel.stats.cache_hits)


def flip_machine_code(stored):
    start = stored.index(b"triple") if b"ELF" not in stored else stored.index(b"ELF") + 64
    return stored[:start] + bytes(200) + stored[start + 200 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[: len(b) // 2], flip_machine_code])
def test_a_damaged_cache_is_compiled_again_and_mended(new_kernel, tmp_path, suffix, damage):
    assert not was_loaded(new_kernel())
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert not was_loaded(new_kernel())
    assert was_loaded(new_kernel())


def test_code_for_other_types_under_the_same_name_is_not_used(new_kernel, tmp_path):
    kernel = new_kernel()
    assert (kernel(1), kernel(0.5)) == (3, 1.5)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert new_kernel()(0.5) == 1.5


def test_a_full_disk_is_only_noted(new_kernel, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(27, "File too large")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", refuse)
    jit._say_once.cache_clear()
    with caplog.at_level(logging.WARNING, "graphinv"):
        assert not was_loaded(new_kernel())
        assert not was_loaded(new_kernel())
    assert caplog.text.count("File too large") == caplog.text.count("Compiling a small") == 1


def test_each_processor_has_files_of_its_own(new_kernel, tmp_path):
    new_kernel()(1)
    environment = os.environ | {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CACHE_DIR": "",
        "PYTHONPATH": str(Path(jit.__file__).parents[2]),
    }
    script = "import small; small.triple(1)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


@pytest.mark.filterwarnings("error")
def test_ctrl_c_in_a_finaliser_stops_a_compilation(new_kernel):
    class Interrupting:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    class Once(event.Listener):
        pending = True

        def on_start(self, _):
            if self.pending:
                self.pending = False
                Interrupting()

        def on_end(self, _):
            pass

    kernel, before = new_kernel(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with event.install_listener("numba:run_pass", Once()), pytest.raises(KeyboardInterrupt):
            kernel(1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert not kernel.signatures
    assert kernel(1) == 3


@pytest.mark.parametrize("count", [1, 3])
def test_an_ordered_map_reads_only_a_little_ahead(count):
    items = itertools.count()
    results = threads.ordered_map(lambda item: item**2, items, count)
    assert list(itertools.islice(results, 50)) == [item**2 for item in range(50)]
    assert next(items) <= 60
    results.close()


def test_an_error_cancels_the_jobs_that_are_running():
    started, seen = threading.Event(), []

    def job(fails):
        if fails:
            started.wait()
            raise ZeroDivisionError
        started.set()
        while not threads.cancelled():
            pass
        seen.append("cancelled")

    with pytest.raises(ZeroDivisionError):
        list(threads.ordered_map(job, [True, False], 2))
    assert seen == ["cancelled"]
    assert not threads.cancelled()


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "5000000\n"}),
        ("0::/job/step", {"job/memory.max": "5000000\n", "job/step/memory.max": "max\n"}),
        ("3:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "5000000\n"}),
    ],
)
def test_a_containers_memory_is_the_limit(tmp_path, monkeypatch, membership, files):
    for name, text in {"own": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(threads, "_CGROUPS", tmp_path)
    assert threads.memory_limit.__wrapped__() == 5_000_000


def test_the_default_threads_are_those_that_joblib_allows(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert threads.resolve_workers(None) == 1
