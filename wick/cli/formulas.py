"""``wick expect``."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import graphinv as gi
import wick
from graphinv import graphs
from graphinv.cli import Output, Selection
from graphinv.errors import InputError
from wick.cli.options import FamilyOption

if TYPE_CHECKING:
    from wick.engine.builder import Theory
    from wick.symbolic.closed_forms import Choices
    from wick.symbolic.steps import Contraction

    Results = list[tuple[str, wick.Formula, list[Contraction]]]

_LINE = 100


@dataclass
class Question:
    """What is asked of the observables, in place of their expectations."""

    distinct: Annotated[bool, Option("--distinct", help="Sum over indices that differ.")] = False
    cumulant: Annotated[
        bool, Option("--cumulant", help="The connected correlator of all the observables.")
    ] = False
    interaction: Annotated[
        str | None, Option(metavar="V", help="Add g V to the action, and give the series in g.")
    ] = None
    order: Annotated[
        int | None, Option(metavar="K", help="The highest power of g. By default 1.")
    ] = None


@dataclass
class Derivation:
    """How to derive a closed form, and in which variables."""

    basis: Annotated[
        str, Option(metavar="NAME", help="The variables: representation, delta or moments.")
    ] = "representation"
    family: FamilyOption = None
    zero: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="Parameters that are 0, such as mean,XH.")
    ] = None
    keep: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="The only parameters that are not 0.")
    ] = None
    steps: Annotated[bool, Option("--steps", help="List each contraction's value.")] = False
    large_d: Annotated[
        int | None, Option(metavar="ORDER", help="Expand at large D, to this many powers of 1/D.")
    ] = None
    scaling: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=POWER,...",
            help="How parameters grow with D. By default mu1=1,mu2=1/2, which keeps the mean "
            "entries fixed, and 0 for the others.",
        ),
    ] = None

    def powers(self) -> dict[str, str]:
        pairs = [word.partition("=") for text in self.scaling or () for word in text.split(",")]
        if pairs and self.large_d is None:
            raise InputError("--scaling applies to an expansion; give --large-d ORDER too")
        return {name.strip(): power for name, _, power in pairs}


def expect(
    chosen: Selection,
    asked: Question,
    how: Derivation,
    output: Output,
    written: Annotated[
        list[str] | None,
        Argument(metavar="OBSERVABLE...", help="Such as ij,jk,ki or 'M_ij N_ji - 2 M_ii'."),
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Give numbers, for this saved model.")
    ] = None,
) -> None:
    """Derive the expectations of observables by Wick's theorem."""
    chosen.texts = [*(written or ()), *(chosen.texts or ())]
    is_series = asked.interaction is not None
    if how.steps and (asked.distinct or asked.cumulant or is_series):
        raise InputError("choose one of --steps and --distinct, --cumulant or --interaction")
    if asked.cumulant and is_series:
        raise InputError("choose one of --cumulant and --interaction")
    if asked.order is not None and not is_series:
        raise InputError("--order is that of a series; give --interaction V, or --large-d ORDER")
    if model is None:
        _write_formulas(chosen, asked, how, output)
    elif how == Derivation():
        _write_numbers(wick.GaussianModel.load(model), chosen, asked, output)
    else:
        raise InputError("--model gives numbers, so it takes none of the options for formulas")


def _listed(
    chosen: Selection, asked: Question, theory: "Theory", **filters: Any
) -> "list[graphs.Quantity]":
    """In a connected correlator, an observable that was typed twice counts twice."""
    for (degree,) in map(dict.values, chosen.ranges()):
        theory.check_room(degree, gi.count(degree=degree, **chosen.filters(**filters)))
    listed = chosen.observables(**filters)
    typed = list(map(graphs.as_quantity, chosen.texts or ())) if asked.cumulant else []
    return typed + listed[len(set(typed)) :]


def _write_numbers(
    model: "wick.GaussianModel", chosen: Selection, asked: Question, output: Output
) -> None:
    from wick.engine.builder import Theory

    if chosen.spaces is not None and graphs.Spaces(chosen.spaces) != model.spaces:
        raise InputError(f"the model has the spaces '{model.spaces}'; leave out --spaces")
    listed = _listed(chosen, asked, Theory(model.spaces), spaces=model.spaces)
    titles = list(map(str, listed))
    if asked.cumulant:
        value = model.cumulant(listed, distinct=asked.distinct)
        output.write({"observable": ["; ".join(titles)], "cumulant": [value]})
    elif asked.interaction is not None:
        order = 1 if asked.order is None else asked.order
        series = model.series(listed, asked.interaction, order, distinct=asked.distinct)
        output.write({"observable": titles, **{f"g**{k}": c for k, c in enumerate(series.T)}})
    else:
        values = model.expect(listed, distinct=asked.distinct)
        output.write({"observable": titles, "predicted": values})


def _write_formulas(chosen: Selection, asked: Question, how: Derivation, output: Output) -> None:
    from wick.symbolic.writing import latex_document

    results = _derived(chosen, asked, how)
    output.write(
        None if output.format in ("text", "latex", "json") else _table(results, asked),
        text=lambda: "\n\n".join(lead + _text(formula) for lead, formula in _equations(results)),
        latex=lambda: latex_document(f"{lead}${f.latex()}$" for lead, f in _equations(results)),
        json=lambda: [_data(*result) for result in results],
    )


def _derived(chosen: Selection, asked: Question, how: Derivation) -> "Results":
    """Each formula, with the text of its observable and with its steps."""
    from wick.model.families import family_named
    from wick.symbolic.closed_forms import basis_for, check_expansion
    from wick.symbolic.derivation import theory_of

    names, scaling = chosen.filters().get("names", ()), how.powers()
    choices: Choices = {"basis": how.basis, "family": how.family, "spaces": chosen.spaces}
    # Until the arrays are known, assume that --zero and --keep leave no variables.
    least = basis_for([], {**choices, "names": names, "keep": () if how.zero or how.keep else None})
    listed = _listed(chosen, asked, theory_of(least), **family_named(how.family).filters)
    choices["names"] = {*names, *(name for quantity in listed for name in quantity.names)}
    choices["zero"], choices["keep"] = how.zero, how.keep or None
    if how.large_d is not None:
        interaction = gi.Polynomial(asked.interaction or 0)
        check_expansion(basis_for([interaction], choices), how.large_d, scaling)
    steps = [wick.contractions(quantity, **choices) for quantity in listed] if how.steps else []
    formulas = wick.formulas(
        listed,
        distinct=asked.distinct,
        connected=asked.cumulant,
        interaction=asked.interaction,
        order=asked.order,
        **choices,
    )
    if how.large_d is not None:
        formulas = [formula.large_d(how.large_d, scaling) for formula in formulas]
    titles = ["; ".join(map(str, listed))] if asked.cumulant else list(map(str, listed))
    titles = [title for title in titles for _ in range(len(formulas) // len(titles))]
    return list(zip(titles, formulas, steps or [[]] * len(titles), strict=True))


def _table(results: "Results", asked: Question) -> dict[str, Any]:
    """A row for each formula, or for each of its steps."""
    rows: list[tuple[Any, ...]] = [
        (title, contribution.title, count, contribution.right_side())
        for title, _, steps in results
        for _, count, contribution in steps
    ]
    columns = ["observable", "contraction", "multiplicity", "formula"]
    if not rows:
        rows = [(title, formula.right_side(), formula.title) for title, formula, _ in results]
        columns = ["observable", "formula", *(["quantity"] if asked.interaction else [])]
    return {name: [row[place] for row in rows] for place, name in enumerate(columns)}


def _equations(results: "Results") -> "Iterator[tuple[str, wick.Formula]]":
    """Each formula after its contractions, with the words that lead to each."""
    for _, formula, steps in results:
        for _, count, contribution in steps:
            yield f"{count} {'contractions' if count > 1 else 'contraction'} like ", contribution
        yield "", formula


def _text(formula: "wick.Formula") -> str:
    """On one line if that fits, and otherwise a term to a line."""
    text = formula.text()
    return text if len(text.partition("\n")[0]) <= _LINE else formula.text("\n    ")


def _data(title: str, formula: "wick.Formula", steps: "list[Contraction]") -> dict[str, Any]:
    listed = [{"multiplicity": s.multiplicity, **s.contribution.to_dict()} for s in steps]
    return {"observable": title, **formula.to_dict(), **({"steps": listed} if steps else {})}
