"""Evaluation against einsum, and against its own matrix products."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

import graphinv as gi
from benchmarks.einsum_peer import Peer
from benchmarks.harness import Row, best_time, duration, speed_up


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


def run() -> Iterator[Row]:
    yield from against_einsum()
    yield from against_products()
