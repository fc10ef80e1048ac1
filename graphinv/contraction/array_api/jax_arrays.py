"""JAX arrays."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np

from graphinv.contraction.array_api.operations import Array, Block, Library, Routine
from graphinv.contraction.planning.steps import Sizes


def library_for(arrays: Sequence[jax.Array]) -> Library:
    """How to compute with these arrays."""
    narrow = all(jnp.issubdtype(a.dtype, jnp.floating) and a.dtype.itemsize <= 4 for a in arrays)
    dtype = jnp.result_type(jnp.float32 if narrow else float)
    return _Jax(jnp, dtype, accelerated=jax.default_backend() != "cpu")


class _Jax(Library):
    def readable(self, array: Array) -> bool:
        return not (self.accelerated or isinstance(array, jax.core.Tracer))

    def run(self, routine: Routine, sizes: Sizes, *stacks: Array) -> Array:
        # By default, accelerators multiply float32 matrices in a narrower type.
        with jax.default_matmul_precision("highest"):
            return _compiled(self, routine, sizes)(*stacks)

    def over_indices(self, block: Block, length: int, size: int, *arguments: Array) -> Array:
        indices = np.resize(np.arange(length), (-(-length // size), size))
        parts = jax.lax.map(jax.checkpoint(lambda index: block(index, size, *arguments)), indices)
        return jnp.moveaxis(parts, 0, -2).reshape(*parts.shape[1:-1], -1)[..., :length]


@lru_cache(maxsize=32)
def _compiled(library: Library, routine: Routine, sizes: Sizes) -> Callable[..., Array]:
    # Outside jit, JAX would compile each operation on its own.
    return jax.jit(partial(library.run_whole, routine, sizes))
