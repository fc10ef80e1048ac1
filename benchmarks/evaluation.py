"""Evaluation against einsum, against its own matrix products, and on two threads."""

import random
import tempfile
import tracemalloc
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import graphinv as gi
from benchmarks.einsum_peer import Peer
from benchmarks.harness import Row, best_time, cold_time, duration, speed_up


def stack(n: int, D: int, seed: int = 0) -> np.ndarray:
    """Positive entries, so that no sum cancels and both sides can be compared closely."""
    return np.random.default_rng(seed).random((n, D, D))


def times(
    observables: Sequence[gi.Observable], n: int, D: int, budget: float = 0.5
) -> tuple[float, float]:
    """`times_on` square matrices."""
    names = sorted({name for observable in observables for name in observable.names})
    return times_on(observables, {name: stack(n, D, s) for s, name in enumerate(names)}, budget)


def times_on(
    observables: Sequence[gi.Observable], stacks: Mapping[str, np.ndarray], budget: float
) -> tuple[float, float]:
    """Our time and the peer's on one thread."""
    plan = gi.Plan(observables)
    with threadpool_limits(1):
        values = plan(stacks, workers=1)
        ours = best_time(lambda: plan(stacks, workers=1), budget)
        return ours, Peer(observables, stacks).best_time(values, budget)


def against_einsum() -> Iterator[Row]:
    """The peer is fastest on a stack that stays in cache, so the main cases come in two sizes."""
    quartic, quintic = gi.observables(max_degree=4), gi.observables(max_degree=5)
    paper = gi.observable_set("pimo28")
    two_matrices = gi.observables(max_degree=3, names=("M", "N"))
    for label, observables, n, D, target in [
        ("all 361 to degree 4", quartic, 827, 100, 20),
        ("all 361 to degree 4", quartic, 50, 100, 20),
        ("all 2,085 to degree 5", quintic, 50, 100, 50),
        ("pimo28", paper, 827, 100, None),
        ("pimo28", paper, 50, 100, None),
        ("all 361", quartic, 20_000, 8, 10),
        ("all 361", quartic, 300, 37, None),
        ("all 361", quartic, 30, 128, None),
        ("all 361", quartic, 8, 257, None),
        ("all 361", quartic, 2, 500, 8),
        ("all 361", quartic, 1, 2000, 8),
        ("all 379 of two matrices to degree 3", two_matrices, 200, 100, None),
        ("all 13,145 to degree 6", gi.observables(max_degree=6), 10, 50, None),
    ]:
        yield speed_up(f"{label}, D = {D}, n = {n:,}", *times(observables, n, D), target)


def against_products() -> Iterator[Row]:
    plan, matrices = gi.Plan(gi.observables(max_degree=4)), stack(400, 100)
    out = np.empty_like(matrices[0])

    def products() -> None:
        for M in matrices:
            np.matmul(M, M, out=out)
            np.matmul(M, M.T, out=out)
            np.matmul(M.T, M, out=out)

    with threadpool_limits(1):
        ours, floor = best_time(lambda: plan(matrices, workers=1)), best_time(products)
    detail = f"{duration(ours)} against {duration(floor)}"
    yield Row(
        "all 361, D = 100: time over M M, M Mᵀ, Mᵀ M alone", ours / floor, "x", None, 1.75, detail
    )


def odd_graphs() -> Iterator[Row]:
    """The worst ratio over single graphs and random sets."""
    chance = random.Random(0)

    def random_graph() -> gi.Observable:
        degree = chance.randint(1, 8)
        vertices = range(chance.randint(2, degree + 1))
        return gi.Observable.from_edges([chance.choices(vertices, k=2) for _ in range(degree)])

    singles = [graph for graph in [random_graph() for _ in range(16)] if graph.degree > 2]
    singles += map(gi.Observable, ["ij,jk,ki", "ij,ik,jk", "ij,jk,kl,lm", "ij,jk,kl,li"])
    sizes = [(2000, 10), (100, 100), (4, 500)]
    for label, sets, shapes in [
        ("single graph of degree 3 to 8", [[graph] for graph in singles], sizes),
        ("K4", [[gi.Observable("ij,ik,il,jk,jl,kl")]], [(2000, 10), (4, 100)]),
        (
            "random set of 10 to degree 8",
            [[random_graph() for _ in range(10)] for _ in "abc"],
            sizes,
        ),
    ]:
        cases = [(times(s, n, D, 0.03), s, D) for s in sets for n, D in shapes]
        (ours, peer), worst, D = min(cases, key=lambda case: case[0][1] / case[0][0])
        ratios = np.array([peer / ours for (ours, peer), _, _ in cases])
        detail = (
            f"worst: {worst[0] if len(worst) == 1 else 'a set'} at D = {D}; median "
            f"{np.median(ratios):.2g}x; {np.sum(ratios < 0.9)} of {len(cases)} under 0.9x"
        )
        yield Row(label, peer / ours, "x", 0.9, detail=detail)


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
    for part in (against_einsum, against_products, odd_graphs, scaling, planning, command):
        yield from part()
