"""Rectangles, vectors and values at each node, against einsum on one thread."""

import tracemalloc
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

import graphinv as gi
from benchmarks.evaluation import times_on
from benchmarks.harness import Row, speed_up

RECTANGLE = "M(row,column)"
_SHAPES = [
    (48, 192),
    (1536, 384),
    (384, 1536),
    (5000, 8),
    (8, 5000),
    (20_000, 32),
    (12, 6),
    (3, 2),
]
_STACK_ENTRIES = 60_000, 500_000


def per_matrix(
    observables: Sequence[gi.Observable], shapes: Mapping[str, tuple[int, ...]]
) -> np.ndarray:
    """Our time and the peer's. Each side has the length of stack that suits it best."""
    entries = sum(map(np.prod, shapes.values()))
    random = np.random.default_rng(0).random
    seconds = []
    for n in {max(total // entries, 1) for total in _STACK_ENTRIES}:
        stacks = {name: random((n, *shape)) for name, shape in shapes.items()}
        seconds.append(np.array(times_on(observables, stacks, budget=0.15)) / n)
    return np.min(seconds, axis=0)


def against_einsum() -> Iterator[Row]:
    connected = gi.observables(max_degree=4, spaces=RECTANGLE, connected=True)
    long_stack = {"M": np.random.default_rng(0).random((827, 192, 48))}
    label = f"all {len(connected)} connected to degree 4, 192 x 48, n = 827"
    yield speed_up(label, *times_on(connected, long_stack, budget=0.5), 15)
    for shape, target in [((192, 48), 15), *[(shape, 3) for shape in _SHAPES]]:
        label = "all {} connected to degree 4, {:,} x {:,}, best n".format(len(connected), *shape)
        yield speed_up(label, *per_matrix(connected, {"M": shape}), target)

    layer = "A(hidden,in) b(hidden) B(out,hidden)"
    shapes = {"A": (192, 48), "b": (192,), "B": (48, 192)}
    connected = gi.observables(max_degree=3, spaces=layer, connected=True)
    label = f"all {len(connected)} connected to degree 3 of two 192 x 48 matrices and a vector"
    yield speed_up(label, *per_matrix(connected, shapes))

    at_nodes = gi.observables(max_degree=3, free=1, connected=True)
    label = f"all {len(at_nodes)} connected to degree 3 at each node, D = 100"
    yield speed_up(label, *per_matrix(at_nodes, {"M": (100, 100)}))


def memory() -> Iterator[Row]:
    plan = gi.Plan(gi.observables(max_degree=4, spaces=RECTANGLE))
    tall = np.random.default_rng(0).random((50_000, 384))
    tracemalloc.start()
    plan(tall)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    yield Row("peak memory over the input's, degree 4, 50,000 x 384", peak / tall.nbytes, "x")


def run() -> Iterator[Row]:
    yield from against_einsum()
    yield from memory()
