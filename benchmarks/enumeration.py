"""Enumeration against pynauty, counting, and the memory that streaming takes."""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pynauty

import graphinv as gi
from benchmarks.harness import Row, cold_time, duration, speed_up

Edges = tuple[tuple[int, int], ...]


def certificate(edges: Edges, size: int) -> tuple[object, ...]:
    """nauty takes simple graphs, so each bundle of parallel edges becomes a coloured vertex."""
    bundles = sorted(Counter(edges).items(), key=lambda bundle: bundle[1])
    adjacency: dict[int, list[int]] = {vertex: [] for vertex in range(size)}
    colours: dict[int, set[int]] = {0: set(range(size))}
    for vertex, ((row, column), copies) in enumerate(bundles, size):
        adjacency[row].append(vertex)
        adjacency[vertex] = [column]
        colours.setdefault(copies, set()).add(vertex)
    graph = pynauty.Graph(len(adjacency), True, adjacency, list(colours.values()))
    return size, *(copies for _, copies in bundles), pynauty.certificate(graph)


def grow_with_pynauty(parents: list[tuple[Edges, int]]) -> int:
    """Add an edge to each graph in every way, and count the different results."""
    seen = set()
    for edges, size in parents:
        ends = [(row, column) for row in range(size + 1) for column in range(size + 1)]
        for edge in [*ends, (size, size + 1)]:
            seen.add(certificate((*edges, edge), max(size, max(edge) + 1)))
    return len(seen)


def peak_memory(*arguments: str | Path) -> tuple[float, float]:
    """The seconds and the peak resident gigabytes of a Python process."""
    watcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", watcher, sys.executable, *arguments])
    return time.perf_counter() - start, int(peak) / (1e9 if sys.platform == "darwin" else 1e6)


def run() -> Iterator[Row]:
    # A whole process, so that nothing of the lower degrees is remembered.
    script = "import graphinv; assert len(graphinv.observables(degree=8)) == 533046"
    cold_time("-c", script)
    ours = cold_time("-c", script, budget=5)
    parents = [(tuple(edge[:2] for edge in o.edges), o.vertex_count) for o in gi.observables(7)]
    start = time.perf_counter()
    assert grow_with_pynauty(parents) == 533046
    yield speed_up("all 533,046 graphs of degree 8", ours, time.perf_counter() - start, 10)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graphs.csv")
        seconds, peak = peak_memory("-m", "graphinv", "enumerate", "--degree", "9", "-o", path)
        assert path.read_bytes().count(b"\n") == 1 + gi.count(degree=9)
    yield Row("`graphinv enumerate`, degree 9, to a file", peak, "GB", None, 2, duration(seconds))

    seconds = cold_time("-m", "graphinv", "count", "--degree", "20")
    yield Row("`graphinv count --degree 20`", seconds, "s", at_most=1)
