"""Two samples to compare, from two ensembles or from one with groups, and what is paired."""

from collections.abc import Hashable, Sequence

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sparse_stacks import AnyStacks, as_any_stacks
from graphinv.errors import InputError
from graphinv.graphs import Quantity, SpacesLike, Usage
from wick.stats.labelling import Labelling, labels_of, members_of, numbered
from wick.stats.two_sample.permutation import Design
from wick.stats.verdict import group_title

Clusters = Labelling | tuple[Labelling, Labelling]


def samples_of(
    a: Matrices,
    b: Matrices | None,
    observables: Sequence[Quantity] | None,
    spaces: SpacesLike | None,
    by: Labelling | None,
    clusters: Clusters | None,
    paired: bool | None,
) -> tuple[dict[str, AnyStacks], Design]:
    """The two by title, as the arguments of `two_sample` say, and how to exchange matrices."""
    if b is None and by is None:
        by = getattr(a, "classes", None)
    if (b is None) == (by is None):
        raise InputError("give two ensembles, or one with by= (--by) that makes two groups of it")
    if paired and clusters is not None:
        raise InputError("give paired or clusters, not both; a pair is a cluster in both groups")
    usage = None if observables is None else Usage.of(observables)
    given = [as_any_stacks(each, usage, spaces) for each in (a, b) if each is not None]
    keys = [] if clusters is None else _cluster_keys(clusters, given)
    if by is None:
        samples = dict(zip("ab", given, strict=True))
        axes = max((sample.leading_shape for sample in given), key=len)
        if clusters is None and sum(size > 1 for size in axes) > 1:
            raise InputError(
                f"got matrices on the leading axes {axes}, which may not be independent; name the "
                "axis of the subjects or runs, as in clusters=0 or --clusters 0, or reshape them"
            )
    else:
        groups = {group_title(key): rows for key, rows in members_of(by, given[0])}
        if len(groups) != 2:
            raise InputError(f"expected two groups to compare, got {listing(groups)}")
        samples = {title: given[0].take(groups[title]) for title in sorted(groups)}
        keys = keys and [keys[row] for title in samples for row in groups[title]]
    (_, first), (title, second) = samples.items()
    samples[title] = second.aligned_with(first, ("the second sample", "the first"))
    numbers = numbered(keys or _pair_keys(first, second, paired))
    return samples, Design.of(numbers, np.arange(len(numbers)) >= first.n)


def _cluster_keys(clusters: Clusters, samples: Sequence[AnyStacks]) -> list[Hashable]:
    specs: Sequence[Labelling] = [clusters] * len(samples)
    if isinstance(clusters, tuple) and len(clusters) == len(samples) and np.iterable(clusters[0]):
        specs = clusters
    elif isinstance(clusters, list | np.ndarray) and len(clusters) == sum(s.n for s in samples):
        specs = [clusters[: samples[0].n], clusters[samples[0].n :]]
    pairs = zip(specs, samples, strict=False)
    return [key for spec, s in pairs for key in labels_of(spec, s, "cluster")[1]]


def _pair_keys(first: AnyStacks, second: AnyStacks, paired: bool | None) -> Sequence[Hashable]:
    """Matrices with one label are a pair. Pairing independent ones only costs power."""
    labels = [*(first.labels or ()), *(second.labels or ())]
    if len(set(labels)) < len(labels) and paired is not False:
        return labels
    if paired and first.n != second.n:
        raise InputError(f"cannot pair {first.n:,} matrices with {second.n:,}; name clusters")
    return [*range(first.n)] * 2 if paired else range(first.n + second.n)
