"""``wick expect``."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphinv as gi
import wick
from graphinv.cli import Output, Selection
from graphinv.errors import InputError
from wick.cli.options import FamilyOption

if TYPE_CHECKING:
    from graphinv.graphs import Quantity
    from wick.engine.builder import Theory
    from wick.symbolic.closed_forms import Choices
    from wick.symbolic.formula import Formula
    from wick.symbolic.steps import Contraction

    Result = tuple[str, Formula, list[Contraction]]

_LINE = 100


@dataclass
class Question:
    """What is asked of the observables, in place of their expectations."""

    distinct: Annotated[
        bool, typer.Option("--distinct", help="Sum over indices that all differ.")
    ] = False
    cumulant: Annotated[
        bool, typer.Option("--cumulant", help="The connected correlator of all the observables.")
    ] = False
    interaction: Annotated[
        str | None,
        typer.Option(
            "--interaction", metavar="V", help="Add g V to the action, and give the series in g."
        ),
    ] = None
    order: Annotated[
        int | None,
        typer.Option("--order", metavar="K", help="The highest power of g. By default 1."),
    ] = None


@dataclass
class Derivation:
    """How to derive a closed form, and in which variables."""

    basis: Annotated[
        str | None,
        typer.Option(
            "--basis", metavar="NAME", help="representation (the default), delta or moments."
        ),
    ] = None
    family: FamilyOption = None
    zero: Annotated[
        list[str] | None,
        typer.Option("--zero", metavar="NAME,...", help="Parameters that are 0, such as mean,XH."),
    ] = None
    keep: Annotated[
        list[str] | None,
        typer.Option("--keep", metavar="NAME,...", help="The only parameters that are not 0."),
    ] = None
    steps: Annotated[
        bool, typer.Option("--steps", help="List the contractions and what each contributes.")
    ] = False
    large_d: Annotated[
        int | None,
        typer.Option(
            "--large-d", metavar="ORDER", help="Expand at large D, to this many powers of 1/D."
        ),
    ] = None
    scaling: Annotated[
        list[str] | None,
        typer.Option(
            "--scaling",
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
        typer.Argument(
            metavar="OBSERVABLE...", help="Such as ij,jk,ki or 'M_ij N_ji' or 'ij,ij - 2 ij,ji'."
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="FILE", help="Give numbers, for this saved model."),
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
) -> "list[Quantity]":
    """In a connected correlator, an observable that was typed twice counts twice."""
    from graphinv.graphs import as_quantity

    for (degree,) in map(dict.values, chosen.ranges()):
        theory.check_room(degree, gi.count(degree=degree, **chosen.filters(**filters)))
    listed = chosen.observables(**filters)
    typed = list(map(as_quantity, chosen.texts or ())) if asked.cumulant else []
    return typed + listed[len(set(typed)) :]


def _write_numbers(
    model: "wick.GaussianModel", chosen: Selection, asked: Question, output: Output
) -> None:
    from graphinv.graphs import Spaces
    from wick.engine.builder import Theory

    if chosen.spaces is not None and Spaces(chosen.spaces) != model.spaces:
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
    from wick.model.families import family_named
    from wick.symbolic.closed_forms import basis_for
    from wick.symbolic.derivation import theory_of

    choices: Choices = {
        "basis": how.basis or "representation",
        "family": how.family,
        "names": chosen.filters().get("names", ()),
        "spaces": chosen.spaces,
        # Until the arrays are known, assume that --zero and --keep leave no variables.
        "keep": () if how.zero or how.keep else None,
    }
    theory = theory_of(basis_for([], **choices))
    listed = _listed(chosen, asked, theory, **family_named(how.family).filters)
    choices["names"] = {*choices["names"], *(name for q in listed for name in q.names)}
    choices["zero"], choices["keep"], scaling = how.zero, how.keep or None, how.powers()
    steps = [wick.contractions(quantity, **choices) for quantity in listed] if how.steps else []
    formulas = wick.formulas(
        listed,
        distinct=asked.distinct,
        connected=asked.cumulant,
        interaction=asked.interaction,
        order=asked.order,
        **choices,
    )
    titles = ["; ".join(map(str, listed))] if asked.cumulant else list(map(str, listed))
    titles = [title for title in titles for _ in range(len(formulas) // len(titles))]
    if how.large_d is not None:
        formulas = [formula.large_d(how.large_d, scaling) for formula in formulas]
    results = list(zip(titles, formulas, steps or repeat([]), strict=False))
    output.write(
        None if output.format in ("text", "latex", "json") else _table(results, asked),
        text=lambda: "\n".join(line for result in results for line in _text(*result[1:])),
        latex=lambda: _latex(results),
        json=lambda: [_data(*result) for result in results],
    )


def _equation(formula: "Formula") -> str:
    """On one line if that fits, and otherwise a term to a line."""
    text = formula.text()
    return text if len(text.partition("\n")[0]) <= _LINE else formula.text("\n    ")


def _alike(step: "Contraction") -> str:
    return f"{step.multiplicity} contraction{'s' * (step.multiplicity > 1)} like"


def _text(formula: "Formula", steps: "list[Contraction]") -> Iterator[str]:
    for step in steps:
        yield f"{_alike(step)} {_equation(step.contribution)}\n"
    yield _equation(formula) + "\n"


def _latex(results: "list[Result]") -> str:
    from wick.symbolic.writing import latex_document

    paragraphs = []
    for _, formula, steps in results:
        paragraphs += [f"{_alike(s)} ${s.contribution.latex()}$" for s in steps]
        paragraphs.append(f"${formula.latex()}$")
    return latex_document(paragraphs)


def _data(title: str, formula: "Formula", steps: "list[Contraction]") -> dict[str, Any]:
    listed = [{"multiplicity": s.multiplicity, **s.contribution.to_dict()} for s in steps]
    return {"observable": title, **formula.to_dict(), **({"steps": listed} if steps else {})}


def _table(results: "list[Result]", asked: Question) -> dict[str, list[Any]]:
    rows: list[dict[str, Any]] = []
    for title, formula, steps in results:
        rows += [
            {"observable": title, "contraction": step.contribution.title}
            | {"multiplicity": step.multiplicity, "formula": step.contribution.right_side()}
            for step in steps
        ] or [{"observable": title, "formula": formula.right_side()}]
        if asked.interaction is not None:
            rows[-1]["quantity"] = formula.title
    return {column: [row[column] for row in rows] for column in rows[0]}
