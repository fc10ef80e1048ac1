"""The Gaussianity table and the table of parameters, for one ensemble or for many groups."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import graphinv as gi
from graphinv._support.attrs import shared
from graphinv._support.progress import log, track
from graphinv._support.threads import resolve_workers
from graphinv.ensemble.devices import double_precision
from graphinv.ensemble.entrance import Matrices
from graphinv.errors import InputError, LimitError
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike
from graphinv.graphs.selection import require_keywords
from wick.model.families import Family, family_named
from wick.model.gaussian import GaussianModel
from wick.stats.gaussian.diagnosis import pictures
from wick.stats.gaussian.examination import Estimate, estimate, examine
from wick.stats.gaussian.judgement import judge
from wick.stats.gaussian.null import Bootstrap
from wick.stats.gaussian.rows import COLUMNS, affordable
from wick.stats.grouping import Ensembles, Group, groups_of, tested_quantities
from wick.stats.labelling import Labelling
from wick.stats.verdict import LEVEL, group_title

ModelLike = GaussianModel | Mapping[str, Any] | str | Path

MAX_OBSERVABLES = 100_000
_PICTURED_GROUPS = 4
_RESERVED = {*COLUMNS, "observable", "parameter", "value", "standard_error"}


def gaussianity(
    matrices: Matrices,
    observables: ObservablesLike | None = None,
    *,
    family: str | None = None,
    spaces: SpacesLike | None = None,
    model: ModelLike | None = None,
    by: Labelling | None = None,
    clusters: Labelling | None = None,
    block_length: int | None = None,
    simulations: int = 400,
    seed: int | None = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """Whether the invariant Gaussian model fits, how far off it is, and why.

    Args:
        matrices: (n, D, D), one matrix, an ensemble, or a mapping from names to those.
        observables: By default all of degree 3 and 4 that differ in the family, and against a
            given model those of degree 1 and 2 as well. The verdict is then on the whole model.
            With observables or polynomials that you choose, it is on just those.
        family: The family to fit: "general" (the default), "symmetric", "correlation", "five"
            or "iid".
        spaces: Which axes are permuted together, as in ``"A(hidden,in) b(hidden)"``.
        model: A model, or its file, to test against in place of a fitted one.
        by: What splits the matrices into groups that are tested apart. Leading axes, as ``1``,
            ``(1, 2)`` or ``{"epoch": 1}``; a label for each matrix; a mapping from labels or
            positions to groups; or a DataFrame, matched by label if a column or its index has them.
        clusters: Matrices that are not independent of each other, given in the same ways.
        block_length: Take each run of this many matrices as a cluster. By default a length is
            chosen if neighbouring matrices are alike.
        simulations: The number of ensembles drawn for the rows' p, or 0 for the normal tail.
        seed: Of those draws.
        workers: The number of threads. By default, every core.

    Returns:
        A row for each observable, and for each group, with the columns `observed`, `predicted`,
        `std`, `normalized_difference`, `z` and `p`. ``attrs`` has the `verdict`, the records of
        the `parameters`, `n`, `D`, and the `model` or else each of the `groups`. Where indices are
        not exchangeable, its `entries` have their means and standard deviations.
    """
    chosen, given = tested_quantities(observables), _given(model, family)
    kind = family_named(given.family if given else family)
    names = tuple(sorted({name for quantity in chosen or () for name in quantity.names}))
    require_few(len(chosen or ()))
    if given:
        given.require_names(names)
        names, spaces = given.names, spaces or given.spaces
    groups = groups_of(
        matrices, by, clusters, block_length, spaces=spaces, names=names, observables=chosen
    )
    listed = _rows(chosen, groups, kind, given)
    bootstrap = Bootstrap(simulations, seed, resolve_workers(workers))
    with double_precision():
        found = [examine(g, listed, not chosen, kind, given, bootstrap) for g in _tracked(groups)]
    index = pd.Index(list(map(str, listed)), name="observable")
    table = _stacked(groups, [pd.DataFrame(each.columns, index, COLUMNS) for each in found])

    parameters = _parameters(groups, [each.estimate for each in found])
    attrs = dict(parameters.attrs)
    if "groups" in attrs:
        for description, each in zip(attrs["groups"], found, strict=True):
            description["verdict"] = judge([each], index)
    unequal = [each for each in found if (each.exchangeable_p or 1) <= LEVEL]
    attrs["verdict"], attrs["fitted"] = judge(found, index), given is None
    attrs["parameters"] = parameters.reset_index().replace({float("nan"): None}).to_dict("records")
    attrs["entries"] = [
        {"group": group_title(each.group.key), **picture}
        for each in sorted(unequal, key=lambda each: each.p)[:_PICTURED_GROUPS]
        for picture in pictures(each.group.stacks, kind)
    ]
    table.attrs = shared(attrs)
    return table


def compare(
    ensembles: Mapping[Any, Matrices], observables: ObservablesLike | None = None, **options: Any
) -> pd.DataFrame:
    """`gaussianity`, with any of its `options`, for several ensembles.

    Their titles are the index level ``ensemble``.
    """
    require_keywords(options, gaussianity.__kwdefaults__ or ())
    if not isinstance(ensembles, Mapping) or not ensembles:
        raise InputError("expected ensembles by title, as in {'data': a, 'noise': b}")
    return gaussianity(Ensembles(ensembles), observables, **options)


def side_by_side(table: pd.DataFrame, column: str = "normalized_difference") -> pd.DataFrame:
    """One column of a long table, with a row for each observable and a column for each group."""
    levels = list(range(table.index.nlevels - 1))
    if not levels:
        raise InputError("this table has one group; make one with wick.compare or with by=")
    parts = table[column].groupby(level=levels if len(levels) > 1 else 0, sort=False)
    wide = pd.DataFrame({key: part.droplevel(levels) for key, part in parts})
    wide.attrs = {}
    return wide


def parameter_table(
    matrices: Matrices,
    *,
    family: str | None = "general",
    spaces: SpacesLike | None = None,
    by: Labelling | None = None,
    clusters: Labelling | None = None,
    block_length: int | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """The fitted parameters with their standard errors, a row for each and for each group.

    The errors come from the spread between matrices, or between clusters, so they do not assume
    that the data is Gaussian. The arguments are those of `gaussianity`.
    """
    groups = groups_of(matrices, by, clusters, block_length, spaces=spaces)
    kind, threads = family_named(family), resolve_workers(workers)
    return _parameters(groups, [estimate(group, kind, threads) for group in _tracked(groups)])


def default_degrees(given: GaussianModel | None) -> tuple[int, ...]:
    return (1, 2, 3, 4) if given else (3, 4)


def require_few(observables: int) -> None:
    if observables > MAX_OBSERVABLES:
        raise LimitError(
            f"got {observables:,} observables; a table has at most {MAX_OBSERVABLES:,}"
        )


def _rows(
    chosen: Sequence[Quantity] | None,
    groups: Sequence[Group],
    family: Family,
    given: GaussianModel | None,
) -> Sequence[Quantity]:
    """The chosen quantities, or else the default ones."""
    spaces = groups[0].stacks.spaces
    if any(group.stacks.spaces != spaces for group in groups):
        raise InputError("ensembles that are compared must have the same arrays and spaces")
    if chosen is None:
        filters: dict[str, Any] = {"spaces": spaces, **family.filters}
        require_few(sum(gi.count(k, **filters) for k in default_degrees(given)))
        chosen = [o for k in default_degrees(given) for o in gi.observables(k, **filters)]
    if beyond := sum(~affordable(chosen, spaces)):
        log.warning(
            f"No z or p for {beyond:,} of the observables: variances of so high a degree are past "
            "the limit on work. Fewer at a time may get them, up to degree 7."
        )
    return chosen


def _given(model: ModelLike | None, family: str | None) -> GaussianModel | None:
    if isinstance(model, Mapping):
        model = GaussianModel.from_dict(model)
    elif model is not None and not isinstance(model, GaussianModel):
        model = GaussianModel.load(model)
    if model and family and family_named(family).name != model.family:
        raise InputError(f"the model is of the {model.family} family, so leave out {family!r}")
    return model


def _tracked(groups: Sequence[Group]) -> Iterator[Group]:
    """The groups of a table, with progress where there are several."""
    if taken := groups[0].key.keys() & _RESERVED:
        raise InputError(f"the result has its own column {taken.pop()!r}; rename that grouping")
    if len(groups) == 1:
        yield from groups
        return
    with track("Groups", len(groups)) as advance:
        for group in groups:
            yield group
            advance(1)


def _stacked(groups: Sequence[Group], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The groups' tables one below another, with their keys as levels of the index."""
    if not groups[0].key:
        return tables[0]
    keys = [tuple(group.key.values()) for group in groups]
    return pd.concat(tables, keys=keys, names=[*groups[0].key, tables[0].index.name])


def _parameters(groups: Sequence[Group], estimates: Sequence[Estimate]) -> pd.DataFrame:
    """The table of parameters. Its attrs describe the matrices and the model of each group."""
    tables, described = [], []
    for group, (model, errors) in zip(groups, estimates, strict=True):
        values = pd.Series(model.parameters).rename_axis("parameter")
        tables.append(pd.DataFrame({"value": values, "standard_error": errors}))
        described.append({"n": group.stacks.n, "D": model.D, "model": model.to_dict()})
    attrs: dict[str, Any] = described[0]
    if groups[0].key:
        attrs = {
            "n": sum(group.stacks.n for group in groups),
            "D": attrs["D"] if all(each["D"] == attrs["D"] for each in described) else None,
            "groups": [d | {"key": group.key} for d, group in zip(described, groups, strict=True)],
        }
    table = _stacked(groups, tables)
    table.attrs = shared(attrs)
    return table
