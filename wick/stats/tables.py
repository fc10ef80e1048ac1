"""The Gaussianity table and the table of parameters, for one ensemble or for many groups."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import graphinv as gi
from graphinv._support.progress import log, track
from graphinv.errors import InputError, LimitError
from graphinv.graphs import ObservablesLike, as_observables
from wick.model.families import family_named, sorted_names
from wick.model.gaussian import GaussianModel
from wick.stats.grouping import Group, Groups, Split, group_title, groups_of
from wick.stats.measurement import Measurement, Settings, estimate, measure, tested_degree
from wick.stats.null import SIMULATIONS
from wick.stats.verdict import Verdict, judge

if TYPE_CHECKING:
    import pandas as pd

MIN_SIMULATIONS = 100
MAX_OBSERVABLES = 100_000
COLUMNS = ("observed", "predicted", "std", "normalized_difference", "z", "p")
_RESERVED = {*COLUMNS, "observable", "parameter", "value", "standard_error"}


def gaussianity(
    matrices: Any,
    observables: ObservablesLike | None = None,
    *,
    family: str | None = None,
    model: GaussianModel | str | Path | None = None,
    by: Any = None,
    clusters: Any = None,
    block_length: int | None = None,
    simulations: int = SIMULATIONS,
    seed: int | None = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """How far the averages of observables are from those of the fitted Gaussian model.

    Args:
        matrices: (n, D, D), one matrix, an ensemble, or a mapping from names to those.
        observables: By default all of degree 3 and 4 that differ in the family, and against a
            given model those of degree 1 and 2 as well.
        family: The family to fit: "general" (the default), "symmetric", "correlation", "five"
            or "iid".
        model: A model, or its file, to test against in place of a fitted one.
        by: What splits the matrices into groups that are tested apart. Leading axes, as ``1``,
            ``(1, 2)`` or ``{"epoch": 1}``; a label for each matrix; a mapping from labels or
            positions to groups; or a DataFrame, matched by label if a column or its index has them.
        clusters: Matrices that are not independent of each other, given in the same ways.
        block_length: Take each run of this many matrices as a cluster.
        simulations: The number of ensembles drawn to calibrate p, or 0 for the normal tail.
        seed: Of those draws.
        workers: The number of threads. By default, every core.

    Returns:
        A row for each observable, and for each group, with the columns `observed`, `predicted`,
        `std`, `normalized_difference`, `z` and `p`. ``attrs`` has the `verdict`, the records of
        the `parameters`, `n`, `D`, and the `model` or else each of the `groups`.
    """
    settings = _settings(family, model, simulations, seed, workers)
    return _test({"": matrices}, False, observables, settings, Split(by, clusters, block_length))


def compare(
    ensembles: Mapping[Any, Any],
    observables: ObservablesLike | None = None,
    *,
    family: str | None = None,
    model: GaussianModel | str | Path | None = None,
    by: Any = None,
    clusters: Any = None,
    block_length: int | None = None,
    simulations: int = SIMULATIONS,
    seed: int | None = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """`gaussianity` for several ensembles. Their titles are the index level ``ensemble``."""
    if not isinstance(ensembles, Mapping) or not ensembles:
        raise InputError("expected ensembles by title, as in {'data': a, 'noise': b}")
    settings = _settings(family, model, simulations, seed, workers)
    return _test(ensembles, True, observables, settings, Split(by, clusters, block_length))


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
    matrices: Any,
    *,
    family: str = "general",
    by: Any = None,
    clusters: Any = None,
    block_length: int | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """The fitted parameters with their standard errors, a row for each and for each group.

    The errors come from the spread between matrices, or between clusters, so they do not assume
    that the data is Gaussian. The arguments are those of `gaussianity`.
    """
    return estimates({"": matrices}, False, family, Split(by, clusters, block_length), workers)


def estimates(
    ensembles: Mapping[Any, Any],
    titled: bool,
    family: str | None,
    split: Split,
    workers: int | None,
) -> pd.DataFrame:
    import pandas as pd

    study = _study(ensembles, titled, None, split)
    fits = [estimate(group, family, workers) for group in _tracked(study)]
    table = pd.DataFrame(_parameter_records(study, fits)).set_index([*study.columns, "parameter"])
    table = table.astype(float)
    table.attrs = _description(study, [model for model, _ in fits])
    return table


def default_degrees(against_model: bool) -> tuple[int, ...]:
    return (1, 2, 3, 4) if against_model else (3, 4)


def _settings(family: str | None, model: Any, simulations: int, *rest: Any) -> Settings:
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
    name = model.family if model else family_named(family).name
    return Settings(name, model, simulations, *rest)


def _test(
    ensembles: Mapping[Any, Any], titled: bool, observables: Any, settings: Settings, split: Split
) -> pd.DataFrame:
    import pandas as pd

    listed = None if observables is None else as_observables(observables)[0]
    if listed == ():
        raise InputError("got no observables to test")
    names = listed and sorted_names(name for observable in listed for name in observable.names)
    if settings.model:
        settings.model.require_names(names or ())
        names = settings.model.names
    study = _study(ensembles, titled, names, split)
    if listed is None:
        kind, names = family_named(settings.family), study.members[0].stacks.names
        degrees = default_degrees(settings.model is not None)
        listed = tuple(
            o for degree in degrees for o in gi.observables(degree, names=names, **kind.filters)
        )
    if len(listed) > MAX_OBSERVABLES:
        raise LimitError(
            f"got {len(listed):,} observables; a table has at most {MAX_OBSERVABLES:,}"
        )
    top = tested_degree(listed, len(study.members[0].stacks.names))
    if beyond := sum(observable.degree > top for observable in listed):
        log.warning(
            f"No z or p for {beyond:,} of the observables: variances of so high a degree are past "
            "the limit on work. Fewer at a time may get them, up to degree 7."
        )
    results = [measure(group, listed, settings) for group in _tracked(study)]

    texts = [str(observable) for observable in listed]
    keys = [(*group.key, text) for group in study.members for text in texts]
    index = pd.MultiIndex.from_tuples(keys, names=[*study.columns, "observable"])
    table = pd.DataFrame(
        _joined(results, COLUMNS),
        index if study.columns else index.get_level_values(0),
    )
    clustered = study.members[0].clusters is not None
    rows = [f"{key[-1]} in {group_title(study.columns, key)}" for key in keys if study.columns]
    table.attrs = _description(study, [result.model for result in results]) | {
        "verdict": _verdict(rows or texts, results, clustered),
        "fitted": settings.model is None,
        "parameters": _parameter_records(study, [(r.model, r.standard_errors) for r in results]),
    }
    for described, result in zip(table.attrs.get("groups", ()), results, strict=False):
        described["verdict"] = _verdict(texts, [result], clustered)
    return table


def caption(attrs: Mapping[Any, Any]) -> str:
    """Which model was compared with which matrices, from the attrs of a table."""
    groups = attrs.get("groups", [attrs])
    model, n = groups[0]["model"], attrs["n"]
    source = "fitted to" if attrs["fitted"] else "given for"
    data = f"{n:,} matri{'x' if n == 1 else 'ces'}"
    if len(groups) > 1:
        data = f"each of {len(groups):,} groups, {data} in all"
    size = f", D = {attrs['D']}" if attrs["D"] else ""
    names = f" of {', '.join(model['names'])}" if len(model["names"]) > 1 else ""
    kind = f"{model['family']}, {len(model['parameters'])} parameters"
    return f"Gaussian model{names} ({kind}) {source} {data}{size}"


def _study(ensembles: Mapping[Any, Any], titled: bool, names: Any, split: Split) -> Groups:
    studies = {title: groups_of(matrices, split, names) for title, matrices in ensembles.items()}
    columns = ["ensemble"] * titled + next(iter(studies.values())).columns
    if taken := [c for c in columns if c in _RESERVED or columns.count(c) > 1]:
        raise InputError(f"the result has a column {taken[0]!r} of its own; rename that grouping")
    groups = [
        group._replace(key=(title,) * titled + group.key)
        for title, study in studies.items()
        for group in study.members
    ]
    return Groups(columns, groups)


def _tracked(study: Groups) -> Iterator[Group]:
    """The groups, with progress where there are several."""
    if len(study.members) == 1:
        yield study.members[0]
        return
    with track("Groups", len(study.members)) as advance:
        for group in study.members:
            yield group
            advance(1)


def _joined(results: Sequence[Measurement], columns: Sequence[str]) -> dict[str, np.ndarray]:
    return {name: np.hstack([result.columns[name] for result in results]) for name in columns}


def _verdict(rows: Sequence[str], results: Sequence[Measurement], clustered: bool) -> Verdict:
    evidence = _joined(results, ["normalized_difference", "p", "correlation", "correlated"])
    return judge(rows, evidence, clustered)


def _description(study: Groups, models: Sequence[GaussianModel]) -> dict[str, Any]:
    described = [
        {"n": group.stacks.n, "D": model.D, "model": model.to_dict()}
        for group, model in zip(study.members, models, strict=True)
    ]
    if not study.columns:
        return described[0]
    for group, description in zip(study.members, described, strict=True):
        description["key"] = dict(zip(study.columns, group.key, strict=True))
    sizes = {model.D for model in models}
    n = sum(group.stacks.n for group in study.members)
    return {"n": n, "D": sizes.pop() if len(sizes) == 1 else None, "groups": described}


def _parameter_records(
    study: Groups, fits: Sequence[tuple[GaussianModel, np.ndarray]]
) -> list[dict[str, Any]]:
    return [
        dict(zip(study.columns, group.key, strict=True))
        | {"parameter": name, "value": value, "standard_error": None if error != error else error}
        for group, (model, errors) in zip(study.members, fits, strict=True)
        for (name, value), error in zip(model.parameters.items(), errors.tolist(), strict=True)
    ]
