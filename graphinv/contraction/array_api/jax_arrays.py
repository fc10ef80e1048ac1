"""JAX arrays."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphinv.contraction.array_api.libraries import ACCELERATOR_ENTRIES, CACHED_ENTRIES, Library
from graphinv.contraction.array_api.operations import Array, Routine


def stack(parts: Sequence[Array]) -> Array:
    """One array from a list of equal ones."""
    return jnp.stack([jnp.asarray(part) for part in parts])


def numpy_dtype(array: jax.Array) -> np.dtype:
    """The type, for the checks that all matrices pass."""
    return array.dtype


def on_host(array: jax.Array) -> np.ndarray | None:
    """The numbers, where reading them takes no transfer and disturbs no transformation."""
    if isinstance(array, jax.core.Tracer) or any(d.platform != "cpu" for d in array.devices()):
        return None
    return np.asarray(array)


def run(routine: Routine, stacks: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The values, and the stacks as they were computed with."""
    types = [s.dtype for s in stacks if isinstance(s, jax.Array)]
    narrow = all(jnp.issubdtype(t, jnp.floating) and t.itemsize <= 4 for t in types)
    dtype = jnp.result_type(jnp.float32 if narrow else float)
    stacks = [jnp.asarray(stack, dtype=dtype) for stack in stacks]
    # By default, accelerators multiply float32 matrices in a narrower type.
    with jax.default_matmul_precision("highest"):
        return _compiled(routine, dtype)(*stacks), stacks


@lru_cache(maxsize=32)
def _compiled(routine: Routine, dtype: Any) -> Callable[..., Array]:
    # Outside jit, JAX would compile each operation on its own.
    return jax.jit(partial(_Jax(dtype).run_whole, routine))


class _Jax(Library):
    @property
    def block_entries(self) -> int:
        return CACHED_ENTRIES if jax.default_backend() == "cpu" else ACCELERATOR_ENTRIES

    def over_indices(
        self, block: Callable[..., Array], D: int, size: int, arguments: Sequence[Array]
    ) -> Array:
        indices = np.resize(np.arange(D), (-(-D // size), size))
        parts = jax.lax.map(jax.checkpoint(lambda index: block(index, *arguments)), indices)
        return jnp.moveaxis(parts, 0, -2).reshape(*parts.shape[1:-1], -1)[..., :D]
