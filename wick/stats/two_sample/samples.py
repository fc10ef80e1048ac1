"""Two samples to compare, from two ensembles or from one with groups, and what is paired."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.sparse_stacks import AnyStacks, as_any_stacks
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import Quantity, SpacesLike, Usage
from wick.stats.grouping import Split, group_title
from wick.stats.labelling import Labelling, label_columns, members_of

Clusters = Labelling | tuple[Labelling, Labelling]


class Samples(NamedTuple):
    """`clusters` has a number for each matrix of the first sample and then of the second."""

    first: AnyStacks
    second: AnyStacks
    titles: tuple[str, str]
    clusters: np.ndarray

    @property
    def in_second(self) -> np.ndarray:
        return np.arange(len(self.clusters)) >= self.first.n


def samples_of(
    given: tuple[Matrices, Matrices | None],
    observables: Sequence[Quantity] | None,
    spaces: SpacesLike | None,
    split: Split,
    paired: bool | None,
) -> Samples:
    """Check and divide the matrices as the arguments of `two_sample` say. Nothing is read."""
    split.check()
    by, clusters, _ = split
    usage = None if observables is None else Usage.of(observables)
    samples = [as_any_stacks(each, usage, spaces) for each in given if each is not None]
    if len(samples) == 1 and by is None:
        by = getattr(given[0], "classes", None)
    if (len(samples) == 2) == (by is not None):
        raise InputError("give two ensembles, or one with by= (--by) that makes two groups of it")
    axes = max((s.leading_shape for s in samples if isinstance(s, Stacks)), key=len, default=())
    if by is None and clusters is None and sum(size > 1 for size in axes) > 1:
        raise InputError(
            f"got matrices on the leading axes {axes}, which may not be independent; name the axis "
            "of the subjects or runs, as in clusters=0 or --clusters 0, or reshape them to one axis"
        )
    if paired and clusters is not None:
        raise InputError("give paired or clusters, not both; a pair is a cluster in both groups")
    keys = None if clusters is None else _cluster_keys(clusters, samples)
    titles = ["a", "b"]
    if by is not None:
        columns = label_columns(by, _rows_of(samples[0]), "group")
        groups = {group_title(list(columns), key): r for key, r in members_of(columns).items()}
        titles = sorted(groups)
        if len(groups) != 2:
            raise InputError(f"expected two groups to compare, got {listing(titles) or 'none'}")
        rows = [groups[title] for title in titles]
        samples = [samples[0].take(each) for each in rows]
        keys = keys and [keys[row] for row in np.concatenate(rows)]
    first, second = samples
    if isinstance(first, Stacks) and isinstance(second, Stacks):
        second = as_stacks(second, first.names).aligned_with(
            first, ("the second sample", "the first")
        )
    numbers: dict[object, int] = {}
    keys = keys or _pair_keys(first, second, paired)
    numbered = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    return Samples(first, second, (titles[0], titles[1]), numbered)


def _rows_of(sample: AnyStacks) -> Stacks:
    """Stacks with the sample's labels, which is all that a table of groups is matched with."""
    if isinstance(sample, Stacks):
        return sample
    return as_stacks(Ensemble(np.broadcast_to(0, (sample.n, 1, 1)), sample.labels))


def _cluster_keys(clusters: Clusters, samples: Sequence[AnyStacks]) -> list[object]:
    specs: Sequence[Labelling] = [clusters] * len(samples)
    if isinstance(clusters, tuple) and len(clusters) == len(samples) and np.iterable(clusters[0]):
        specs = clusters
    elif isinstance(clusters, list | np.ndarray) and len(clusters) == sum(s.n for s in samples):
        specs = [clusters[: samples[0].n], clusters[samples[0].n :]][: len(samples)]
    pairs = zip(specs, samples, strict=True)
    tables = [label_columns(spec, _rows_of(sample), "cluster") for spec, sample in pairs]
    return [key for table in tables for key in zip(*table.values(), strict=True)]


def _pair_keys(first: AnyStacks, second: AnyStacks, paired: bool | None) -> list[object]:
    """Matrices with one label are a pair. Pairing independent ones only costs power."""
    labels = [*(first.labels or ()), *(second.labels or ())]
    shares_labels = len(set(labels)) < len(labels)
    if shares_labels and paired is not False:
        return list(labels)
    if paired and first.n != second.n:
        raise InputError(f"cannot pair {first.n:,} matrices with {second.n:,}; name clusters")
    return [*range(first.n)] * 2 if paired else [*range(first.n + second.n)]
