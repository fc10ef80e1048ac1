"""The Gaussianity table and the table of parameters, for one ensemble or for many groups."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import graphinv as gi
from graphinv._support.attrs import shared
from graphinv._support.progress import log, track
from graphinv._support.threads import resolve_workers
from graphinv.ensemble.devices import double_precision
from graphinv.ensemble.entrance import Matrices
from graphinv.errors import InputError, LimitError
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike
from wick.model.families import family_named
from wick.model.gaussian import GaussianModel
from wick.stats.gaussian.diagnosis import entrywise
from wick.stats.gaussian.examination import Estimate, Settings, estimate, examine
from wick.stats.gaussian.judgement import judge
from wick.stats.gaussian.null import SIMULATIONS, Bootstrap
from wick.stats.gaussian.rows import tested_degree
from wick.stats.grouping import Group, Groups, Split, group_title, groups_of, tested_quantities
from wick.stats.labelling import Labelling
from wick.stats.verdict import LEVEL

if TYPE_CHECKING:
    import pandas as pd

ModelLike = GaussianModel | Mapping[str, Any] | str | Path

MIN_SIMULATIONS = 100
MAX_OBSERVABLES = 100_000
COLUMNS = ("observed", "predicted", "std", "normalized_difference", "z", "p")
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
    simulations: int = SIMULATIONS,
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
    settings = _settings(family, model, simulations, seed, workers)
    split = Split(by, clusters, block_length)
    return _test({"": matrices}, False, observables, spaces, settings, split)


def compare(
    ensembles: Mapping[Any, Matrices],
    observables: ObservablesLike | None = None,
    *,
    family: str | None = None,
    spaces: SpacesLike | None = None,
    model: ModelLike | None = None,
    by: Labelling | None = None,
    clusters: Labelling | None = None,
    block_length: int | None = None,
    simulations: int = SIMULATIONS,
    seed: int | None = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """`gaussianity` for several ensembles. Their titles are the index level ``ensemble``."""
    if not isinstance(ensembles, Mapping) or not ensembles:
        raise InputError("expected ensembles by title, as in {'data': a, 'noise': b}")
    settings = _settings(family, model, simulations, seed, workers)
    return _test(ensembles, True, observables, spaces, settings, Split(by, clusters, block_length))


def side_by_side(table: pd.DataFrame, column: str = "normalized_difference") -> pd.DataFrame:
    """One column of a long table, with a row for each observable and a column for each group."""
    import pandas as pd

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
    family: str = "general",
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
    split = Split(by, clusters, block_length)
    return estimates({"": matrices}, False, family, split, workers, spaces)


def estimates(
    ensembles: Mapping[Any, Matrices],
    titled: bool,
    family: str | None,
    split: Split,
    workers: int | None,
    spaces: SpacesLike | None = None,
) -> pd.DataFrame:
    """`parameter_table` for several ensembles, whose titles are a level if they are `titled`."""
    import pandas as pd

    groups = _groups(ensembles, titled, split, spaces=spaces)
    kind, threads = family_named(family), resolve_workers(workers)
    fits = [estimate(group, kind, threads) for group in _tracked(groups)]
    table = pd.DataFrame(_parameter_records(groups, fits)).set_index([*groups.columns, "parameter"])
    table = table.astype(float)
    table.attrs = shared(_description(groups, fits))
    return table


def default_degrees(against_model: bool) -> tuple[int, ...]:
    return (1, 2, 3, 4) if against_model else (3, 4)


def require_few(observables: int) -> None:
    if observables > MAX_OBSERVABLES:
        raise LimitError(
            f"got {observables:,} observables or more; a table has at most {MAX_OBSERVABLES:,}, "
            "so choose fewer"
        )


def _settings(
    family: str | None,
    model: ModelLike | None,
    simulations: int,
    seed: int | None,
    workers: int | None,
) -> Settings:
    if isinstance(model, Mapping):
        model = GaussianModel.from_dict(model)
    elif model is not None and not isinstance(model, GaussianModel):
        model = GaussianModel.load(model)
    if model and family and family_named(family).name != model.family:
        raise InputError(f"the model is of the {model.family} family, so leave out {family!r}")
    if not isinstance(simulations, Integral) or not (
        simulations == 0 or simulations >= MIN_SIMULATIONS
    ):
        raise InputError(f"expected 0 simulations or at least {MIN_SIMULATIONS}, not {simulations}")
    bootstrap = Bootstrap(simulations, seed, resolve_workers(workers))
    return Settings(family_named(model.family if model else family), model, bootstrap)


def _test(
    ensembles: Mapping[Any, Matrices],
    titled: bool,
    observables: ObservablesLike | None,
    spaces: SpacesLike | None,
    settings: Settings,
    split: Split,
) -> pd.DataFrame:
    import pandas as pd

    chosen, given = tested_quantities(observables), settings.model
    names = None if chosen is None else tuple({name for q in chosen for name in q.names})
    require_few(len(chosen or ()))
    if given:
        given.require_names(names or ())
        names, spaces = given.names, spaces or given.spaces
    groups = _groups(ensembles, titled, split, names, chosen, spaces)
    listed = _rows(chosen, groups, settings)
    with double_precision():
        results = [examine(group, listed, settings, chosen is None) for group in _tracked(groups)]
    fits, evidence = zip(*results, strict=True)

    texts = [str(quantity) for quantity in listed]
    keys = pd.DataFrame([group.key for group in groups.members], columns=groups.columns)
    index = (
        keys.merge(pd.Series(texts, name="observable"), how="cross")
        .set_index([*groups.columns, "observable"])
        .index
    )
    table = pd.DataFrame({c: np.hstack([e.columns[c] for e in evidence]) for c in COLUMNS}, index)
    titles = [group_title(groups.columns, group.key) for group in groups.members]
    attrs = _description(groups, fits)
    for described, found in zip(attrs.get("groups", ()), evidence, strict=False):
        described["verdict"] = judge([found], texts)
    unequal = [g for g, found in enumerate(evidence) if (found.exchangeable_p or 1) <= LEVEL]
    attrs |= {
        "verdict": judge(evidence, texts, titles),
        "fitted": given is None,
        "parameters": _parameter_records(groups, fits),
        "entries": [
            {"group": titles[g], **picture}
            for g in sorted(unequal, key=lambda g: evidence[g].p)[:_PICTURED_GROUPS]
            for picture in entrywise(evidence[g].stacks, settings.family)
        ],
    }
    table.attrs = shared(attrs)
    return table


def _rows(
    chosen: tuple[Quantity, ...] | None, groups: Groups, settings: Settings
) -> Sequence[Quantity]:
    """The chosen quantities, or else the default ones."""
    spaces, degrees = groups.members[0].stacks.spaces, default_degrees(bool(settings.model))
    if any(group.stacks.spaces != spaces for group in groups.members):
        raise InputError("ensembles that are compared must have the same arrays and spaces")
    if chosen is None:
        filters: dict[str, Any] = {"spaces": spaces, **settings.family.filters}
        require_few(sum(gi.count(degree, **filters) for degree in degrees))
        chosen = tuple(o for degree in degrees for o in gi.observables(degree, **filters))
    top = tested_degree([quantity.degree for quantity in chosen], spaces)
    if beyond := sum(quantity.degree > top for quantity in chosen):
        log.warning(
            f"No z or p for {beyond:,} of the observables: variances of so high a degree are past "
            "the limit on work. Fewer at a time may get them, up to degree 7."
        )
    return chosen


def caption(attrs: Mapping[Any, Any]) -> str:
    """Which model was compared with which matrices, from the attrs of a table."""
    groups = attrs.get("groups", [attrs])
    model, n = groups[0]["model"], attrs["n"]
    source = "fitted to" if attrs["fitted"] else "given for"
    data = f"{n:,} matri{'x' if n == 1 else 'ces'}"
    if len(groups) > 1:
        data = f"each of {len(groups):,} groups, {data} in all"
    sizes = attrs["D"] if isinstance(attrs["D"], Mapping) else {"D": attrs["D"]}
    size = "".join(f", {space} = {D}" for space, D in sizes.items() if D)
    names = f" of {', '.join(model['names'])}" if len(model["names"]) > 1 else ""
    kind = f"{model['family']}, {len(model['parameters'])} parameters"
    return f"Gaussian model{names} ({kind}) {source} {data}{size}"


def _groups(
    ensembles: Mapping[Any, Matrices],
    titled: bool,
    split: Split,
    names: Sequence[str] | None = None,
    observables: Sequence[Quantity] | None = None,
    spaces: SpacesLike | None = None,
) -> Groups:
    """Those of all the ensembles, whose titles lead the keys if they are `titled`."""
    each = {
        title: groups_of(matrices, split, names, observables=observables, spaces=spaces)
        for title, matrices in ensembles.items()
    }
    columns = ["ensemble"] * titled + next(iter(each.values())).columns
    if taken := [c for c in columns if c in _RESERVED or columns.count(c) > 1]:
        raise InputError(f"the result has a column {taken[0]!r} of its own; rename that grouping")
    members = [
        group._replace(key=(title,) * titled + group.key)
        for title, groups in each.items()
        for group in groups.members
    ]
    return Groups(columns, members)


def _tracked(groups: Groups) -> Iterator[Group]:
    """The groups, with progress where there are several."""
    if len(groups.members) == 1:
        yield groups.members[0]
        return
    with track("Groups", len(groups.members)) as advance:
        for group in groups.members:
            yield group
            advance(1)


def _description(groups: Groups, fits: Sequence[Estimate]) -> dict[str, Any]:
    described = [
        {"n": group.stacks.n, "D": model.D, "model": model.to_dict()}
        for group, (model, _) in zip(groups.members, fits, strict=True)
    ]
    if not groups.columns:
        return described[0]
    for group, description in zip(groups.members, described, strict=True):
        description["key"] = dict(zip(groups.columns, group.key, strict=True))
    D = fits[0].model.D if all(model.D == fits[0].model.D for model, _ in fits) else None
    return {"n": sum(group.stacks.n for group in groups.members), "D": D, "groups": described}


def _parameter_records(groups: Groups, fits: Sequence[Estimate]) -> list[dict[str, object]]:
    return [
        dict(zip(groups.columns, group.key, strict=True))
        | {"parameter": name, "value": value, "standard_error": None if error != error else error}
        for group, (model, errors) in zip(groups.members, fits, strict=True)
        for (name, value), error in zip(model.parameters.items(), errors.tolist(), strict=True)
    ]
