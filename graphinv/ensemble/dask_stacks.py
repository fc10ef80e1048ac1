"""Sources and stacks as Dask graphs, with a task for each block of whole matrices."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from numpy.typing import DTypeLike

from graphinv._support.progress import shown_by
from graphinv.ensemble.sources import Source

T = TypeVar("T")

_TASK_BYTES = 64 << 20
_FEWEST_TASKS = 16


def as_dask_array(source: Source, sizes: tuple[int, ...] | None = None) -> da.Array:
    """A source in blocks of whole matrices, each read by the worker that needs it."""
    n, *shape = source.shape
    size = max(min(_TASK_BYTES // (8 * math.prod(shape)), n // _FEWEST_TASKS), 1)
    step = getattr(source, "step", 1)
    chunks = sizes or math.ceil(size / step) * step, *shape
    if isinstance(source, da.Array):
        return source.rechunk(chunks)
    meta = np.empty((0,) * len(chunks), source.dtype)
    return da.from_array(source, chunks, name=False, getitem=_read, meta=meta)


def _read(source: Source, index: tuple[slice, ...], *_: object) -> np.ndarray:
    return np.asarray(source[index[0]])


def block_tasks(
    stacks: Any, job: Callable[[Any], object], lengths: Sequence[int] | None = None
) -> tuple[list[Delayed], tuple[int, ...]]:
    """A delayed `job` for each block of rows of some `Stacks`, and the sizes of the blocks."""
    leader = next(source for source in stacks.sources if isinstance(source, da.Array))
    if max(leader.numblocks[1:]) > 1:
        leader = leader.rechunk(("auto", -1, -1)[: leader.ndim], block_size_limit=_TASK_BYTES)
    sizes = tuple(int(size) for size in (leader.chunks[0] if lengths is None else lengths) if size)
    arrays = [as_dask_array(source, sizes).to_delayed().ravel() for source in stacks.sources]
    shared = dask.delayed(job, name=f"job-{uuid4().hex}", traverse=False)  # It is sent once.
    tasks = []
    for span, *blocks in zip(pairwise(accumulate(sizes, initial=0)), *arrays, strict=True):
        rows = stacks.part(np.arange(*span), sources=())
        call = dask.delayed(partial(_call, rows), name=f"matrices-{uuid4().hex}")
        tasks.append(call(shared, *blocks))
    return tasks, sizes


def _call(rows: Any, job: Callable[[Any], T], *arrays: np.ndarray) -> T:
    with shown_by(None):
        return job(rows.part(np.arange(rows.n), sources=arrays))


def joined_blocks(
    blocks: list[Delayed], sizes: tuple[int, ...], tail: tuple[int, ...], dtype: DTypeLike
) -> da.Array:
    """Delayed blocks of shape (size, *tail) as one array."""
    pairs = zip(blocks, sizes, strict=True)
    return da.concatenate([da.from_delayed(block, (n, *tail), dtype) for block, n in pairs])


def merged(tasks: list[Delayed], merge: Callable[[T, T], T]) -> T:
    """Merge neighbours in a tree of tasks, from which only the last result comes back."""
    join = dask.delayed(merge, name=f"merge-{uuid4().hex}")
    while len(tasks) > 1:
        paired = [join(*tasks[index : index + 2]) for index in range(0, len(tasks) - 1, 2)]
        tasks = paired + tasks[2 * len(paired) :]
    return tasks[0].compute()
