"""Drawing matrices from a model, in O(D^2) each."""

import numpy as np

from wick.model.blocks import Blocks, V0_coordinates, VH_coordinates, add_V0, add_VH, root


class Sampler:
    """Scales white noise within each irreducible representation."""

    def __init__(self, blocks: Blocks, D: int) -> None:
        self.D = D
        self.mean = blocks.mean.reshape(-1, 2)
        roots = {name: root(block) for name, block in blocks.covariances.items()}
        self.direct = (roots["X2"] + roots["X3"]) / 2
        self.crossed = (roots["X2"] - roots["X3"]) / 2
        # The two terms above also reach V0 and VH, where transposing swaps T1 with T2.
        swap = np.eye(3)[[1, 0, 2]]
        self.in_V0 = roots["X0"] - np.kron(roots["X2"], np.eye(2))
        self.in_VH = roots["XH"] - np.kron(self.direct, np.eye(3)) - np.kron(self.crossed, swap)

    def draw(self, n: int, generator: np.random.Generator, *, centred: bool = False) -> np.ndarray:
        """(n, m, D, D). Drawing in several calls gives the same matrices as in one."""
        m, D = len(self.mean), self.D
        noise = generator.standard_normal((n, m, D, D))
        matrices = np.einsum("xy,nyij->nxij", self.direct, noise, order="C")
        matrices += np.einsum("xy,nyij->nxij", self.crossed, noise).swapaxes(-1, -2)
        vectors = self.in_VH @ VH_coordinates(noise).reshape(n, 3 * m, D)
        add_VH(matrices, vectors.reshape(n, m, 3, D))
        scalars = (self.in_V0 @ V0_coordinates(noise).reshape(n, 2 * m, 1)).reshape(n, m, 2)
        add_V0(matrices, scalars if centred else scalars + self.mean)
        return matrices
