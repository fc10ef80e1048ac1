"""The two loops that decide how fast a model is sampled."""

import numpy as np

from graphinv._support.jit import kernel

_PURPOSE = "the kernels of the Gaussian model"


@kernel(_PURPOSE)
def fill_normal(generator: np.random.Generator, out: np.ndarray) -> None:
    """The generator's own normals, a quarter sooner."""
    for i in range(len(out)):
        out[i] = generator.standard_normal()


@kernel(_PURPOSE)
def add_scaled(out: np.ndarray, weights: np.ndarray, source: np.ndarray, turned: bool) -> None:
    """out[k] += weights[k] * source[k], or its transpose, whose rows go four at a time."""
    n, R, C = out.shape
    for k in range(n):
        weight, whole = weights[k], R - R % 4 if turned else 0
        for top in range(0, whole, 4):
            for j in range(C):
                for i in range(4):
                    out[k, np.uint64(top + i), j] += weight * source[k, j, np.uint64(top + i)]
        for i in range(R - whole):
            row = np.uint64(whole + i)  # An unsigned index needs no check for being negative.
            for j in range(C):
                out[k, row, j] += weight * (source[k, j, row] if turned else source[k, row, j])
