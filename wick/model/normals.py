"""White noise for samples."""

import numpy as np

from graphinv._support.jit import kernel


@kernel("the sampler")
def fill_normal(generator: np.random.Generator, out: np.ndarray) -> None:
    """The generator's own normals, a quarter sooner."""
    for i in range(len(out)):
        out[i] = generator.standard_normal()
