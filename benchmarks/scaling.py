"""Evaluation on two threads and on more matrices, and what a call, a plan and the command cost."""

import tempfile
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import graphinv as gi
from benchmarks.evaluation import stack
from benchmarks.harness import Row, best_time, cold_time, speed_up


def scaling() -> Iterator[Row]:
    plan = gi.Plan(gi.observables(max_degree=4))

    def seconds(matrices: np.ndarray, workers: int) -> float:
        return best_time(lambda: plan(matrices, workers=workers), 1.5)

    for n, D in [(2000, 100), (100_000, 8), (1, 1000), (1, 2000)]:
        matrices = stack(n, D)
        label = f"two threads against one, D = {D}, n = {n:,}"
        yield speed_up(label, seconds(matrices, 2), seconds(matrices, 1), 1.7)
    growth = seconds(stack(8270, 100), 1) / seconds(stack(827, 100), 1)
    yield Row("time for ten times the matrices", growth, "x", at_most=11)

    matrices = stack(4, 100)
    tracemalloc.start()
    plan(matrices, workers=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    yield Row(
        "peak memory a thread, degree 4, D = 100", peak / matrices[0].nbytes, "matrices", None, 12
    )

    small = stack(1, 4)[0]
    call = best_time(lambda: [plan(small) for _ in range(1000)]) / 1000
    yield Row("a call of a plan on one 4 x 4 matrix", call * 1e6, "µs", at_most=50)


def planning() -> Iterator[Row]:
    observables = gi.observables(max_degree=6)
    seconds = best_time(lambda: gi.Plan(observables).workspace_bytes(100))
    yield Row("plan for all 13,145 to degree 6", seconds, "s", at_most=10)


def command() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "stack.npy"), Path(folder, "values.csv")
        np.save(source, stack(827, 100))
        arguments = "-m", "graphinv", "evaluate", source, "--max-degree", "4", "-o", result
        seconds = cold_time(*arguments, budget=3)
    yield Row("`graphinv evaluate`, all 361, D = 100, n = 827, to CSV", seconds, "s")


def run() -> Iterator[Row]:
    for part in (scaling, planning, command):
        yield from part()
