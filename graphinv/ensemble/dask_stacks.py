"""Sources and stacks as Dask graphs, with a task for each block of whole matrices."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Protocol, Self, TypeVar
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from numpy.typing import DTypeLike

from graphinv._support.progress import shown_by, track
from graphinv.ensemble.sources import Mixture, Source


class Rows(Protocol):
    """What a task needs of `Stacks`."""

    sources: tuple[Source, ...]

    def part(self, start: int, stop: int, sources: tuple[Source, ...]) -> Self: ...


R = TypeVar("R", bound=Rows)
T = TypeVar("T")

_TASK_BYTES = 64 << 20
_FEWEST_TASKS = 16


def _shared(value: object) -> Delayed:
    """One node of the graph that many tasks read, so that it is sent once."""
    return dask.delayed(value, name=f"shared-{uuid4().hex}", traverse=False)


def joined_blocks(
    blocks: list[Delayed], sizes: tuple[int, ...], tail: tuple[int, ...], dtype: DTypeLike
) -> da.Array:
    """Delayed blocks of shape (size, *tail) as one array."""
    shapes = ((size, *tail) for size in sizes)
    return da.concatenate(
        [da.from_delayed(block, shape, dtype) for block, shape in zip(blocks, shapes, strict=True)]
    )


def _spans(sizes: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    return pairwise(accumulate(sizes, initial=0))


def _read(source: Source, start: int, stop: int) -> np.ndarray:
    return np.asarray(source[start:stop])


def as_dask_array(source: Source, sizes: tuple[int, ...] | None = None) -> da.Array:
    """A source in blocks of whole matrices, each read by the worker that needs it."""
    n, *shape = source.shape
    if sizes is None:
        size = max(min(_TASK_BYTES // (8 * math.prod(shape)), n // _FEWEST_TASKS), 1)
        step = getattr(source, "step", 1)  # matrices that the file stores together
        sizes = da.core.normalize_chunks(-(-size // step) * step, (n,))[0]
    if isinstance(source, da.Array):
        return source.rechunk((sizes, *shape))
    if isinstance(source, np.ndarray):
        return da.from_array(source, (sizes, *shape), name=False)
    shared = _shared(source)
    blocks = [dask.delayed(_read)(shared, start, stop) for start, stop in _spans(sizes)]
    return joined_blocks(blocks, sizes, tuple(shape), source.dtype)


def mix_lazily(mixture: Mixture) -> Source:
    """A mixture that stays in a Dask graph."""
    first, second = (as_dask_array(s).astype(float) for s in (mixture.first, mixture.second))
    second = second.swapaxes(1, -1) if mixture.transpose else second
    return mixture.weight * first + (1 - mixture.weight) * second


def _call(rows: R, job: Callable[[R], T], *arrays: np.ndarray) -> T:
    with shown_by(None):
        return job(rows.part(0, len(arrays[0]), arrays))


def block_tasks(
    stacks: R, job: Callable[[R], object], lengths: Sequence[int] | None = None
) -> tuple[list[Delayed], tuple[int, ...]]:
    """A delayed `job` for each block of rows, and the sizes of the blocks."""
    leader = next(source for source in stacks.sources if isinstance(source, da.Array))
    if max(leader.numblocks[1:]) > 1:
        leader = leader.rechunk(("auto", -1, -1)[: leader.ndim], block_size_limit=_TASK_BYTES)
    sizes = tuple(int(size) for size in (leader.chunks[0] if lengths is None else lengths) if size)
    arrays = [as_dask_array(source, sizes).to_delayed().ravel() for source in stacks.sources]
    shared = _shared(job)
    tasks = []
    for index, (start, stop) in enumerate(_spans(sizes)):
        rows = stacks.part(start, stop, ())
        call = dask.delayed(partial(_call, rows), name=f"matrices-{uuid4().hex}")
        tasks.append(call(shared, *(blocks[index] for blocks in arrays)))
    return tasks, sizes


def reduce_on_workers(
    stacks: R,
    job: Callable[[R], T],
    merge: Callable[[T, T], T],
    description: str,
    lengths: Sequence[int] | None,
) -> T:
    """`Stacks.reduce` as a tree of tasks, from which only the last result comes back."""
    level, _ = block_tasks(stacks, job, lengths)
    join = dask.delayed(merge, name=f"merge-{uuid4().hex}")
    while len(level) > 1:
        paired = [join(*level[index : index + 2]) for index in range(0, len(level) - 1, 2)]
        level = paired + level[2 * len(paired) :]
    with track(description):
        return level[0].compute()
