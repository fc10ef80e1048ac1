"""The time of the Gaussianity test, each in a new process with the kernels cached."""

from collections.abc import Iterator

import wick
from benchmarks.harness import DATA, Row, cold_time

START = "import numpy as np, wick; noise = np.random.default_rng(0).standard_normal; "
UNLIKE = (
    "x = noise((100, 80, 11, 11)); a, b, c = noise((3, 100, 1, 1, 1)); "
    "wick.gaussianity(x + a * x.mT + b + c * x[..., :1] * np.eye(11), by=0)"
)
LAYER = (
    "wick.gaussianity({'A': noise((6, 1536, 384)), 'b': noise((6, 1536))}, "
    "spaces='A(hidden,residual) b(hidden)')"
)


def run() -> Iterator[Row]:
    wick.gaussianity(wick.demo_ensemble())  # The first evaluation after installing compiles.
    yield Row("`wick demo`", cold_time("-m", "wick", "demo"), "s", at_most=4)
    if (verbs := DATA / "verbs-object.npz").exists():
        seconds = cold_time("-m", "wick", "gaussianity", verbs)
        yield Row("`wick gaussianity`, 827 x 100 x 100, with diagnosis", seconds, "s", at_most=10)
    for work, script, bound in [
        ("100 groups of 80, D = 11", "wick.gaussianity(noise((100, 80, 11, 11)), by=0)", 8),
        ("100 unlike groups of 80, D = 11", UNLIKE, 8),
        ("1,000 groups of 80, D = 11", "wick.gaussianity(noise((1000, 80, 11, 11)), by=0)", 65),
        ("two matrices, D = 25", "wick.gaussianity(dict(zip('MN', noise((2, 100, 25, 25)))))", 5),
        ("six matrices of 1,536 x 384 with their biases", LAYER, None),
    ]:
        yield Row(f"`gaussianity`, {work}", cold_time("-c", START + script), "s", at_most=bound)
