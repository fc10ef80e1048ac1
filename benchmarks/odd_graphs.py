"""Single graphs and random sets, which share little work, against einsum."""

import random
from collections.abc import Iterator

import numpy as np

import graphinv as gi
from benchmarks.evaluation import times
from benchmarks.harness import Row


def run() -> Iterator[Row]:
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
