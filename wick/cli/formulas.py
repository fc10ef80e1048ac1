"""``wick expect``."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import wick
from graphinv.cli import Output, Selection
from graphinv.errors import InputError
from wick.cli.options import FamilyOption

if TYPE_CHECKING:
    from graphinv.graphs import Observable
    from wick.symbolic.formula import Formula
    from wick.symbolic.steps import Contraction

_LINE = 100


@dataclass
class Derivation:
    """What to derive, and in which variables."""

    basis: Annotated[
        str | None,
        typer.Option(
            "--basis", metavar="NAME", help="representation (the default), delta or moments."
        ),
    ] = None
    family: FamilyOption = None
    steps: Annotated[
        bool, typer.Option("--steps", help="List the contractions and what each contributes.")
    ] = False
    cumulant: Annotated[
        bool, typer.Option("--cumulant", help="The connected correlator of all the observables.")
    ] = False
    order: Annotated[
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
        if pairs and self.order is None:
            raise InputError("--scaling applies to an expansion; give --large-d ORDER too")
        return {name.strip(): power for name, _, power in pairs}


def expect(
    chosen: Selection,
    how: Derivation,
    output: Output,
    written: Annotated[
        list[str] | None,
        typer.Argument(metavar="OBSERVABLE...", help="Such as ij,jk,ki or 'M_ij N_ji'."),
    ] = None,
    distinct: Annotated[
        bool, typer.Option("--distinct", help="Sum over indices that all differ.")
    ] = False,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="FILE", help="Give numbers, for this saved model."),
    ] = None,
) -> None:
    """Derive the expectations of observables by Wick's theorem."""
    from graphinv.graphs import Observable
    from wick.model.families import family_named

    chosen.texts = [*(written or ()), *(chosen.texts or ())]
    if model is not None:
        if how != Derivation():
            raise InputError("--model gives numbers, so it takes none of the options for formulas")
        _write_numbers(wick.GaussianModel.load(model), chosen, distinct, output)
        return
    listed = chosen.observables(**family_named(how.family).filters)
    if how.cumulant:  # An observable that was typed twice counts twice.
        typed = [Observable(text) for text in chosen.texts]
        listed = typed + listed[len(set(typed)) :]
    if how.steps + distinct + (how.cumulant or how.order is not None) > 1:
        raise InputError("choose one of --steps, --distinct, and --cumulant or --large-d")
    names = {name for observable in listed for name in observable.names}
    settings: dict[str, Any] = {
        "basis": how.basis or "representation",
        "family": how.family,
        "names": names | set(chosen.filters().get("names", ())),
    }
    formulas = _formulas(listed, how, distinct, settings)
    steps = [wick.contractions(o, **settings) if how.steps else [] for o in listed]
    titles = ["; ".join(map(str, listed))] if how.cumulant else list(map(str, listed))
    results = list(zip(titles, formulas, steps, strict=False))
    output.write(
        None if output.format in ("text", "latex", "json") else _table(results),
        text=lambda: "\n".join(line for result in results for line in _text(*result[1:])),
        latex=lambda: _latex(results),
        json=lambda: [_data(*result) for result in results],
    )


def _formulas(
    listed: "list[Observable]", how: Derivation, distinct: bool, settings: dict[str, Any]
) -> "list[Formula]":
    from wick.symbolic.closed_forms import connected_formula

    scaling = how.powers()
    if how.order is not None:
        groups = [listed] if how.cumulant else [[observable] for observable in listed]
        return [wick.large_d(g, order=how.order, scaling=scaling, **settings) for g in groups]
    if how.cumulant:
        return [connected_formula(listed, **settings)]
    return wick.formulas(listed, distinct=distinct, **settings)


def _write_numbers(model: Any, chosen: Selection, distinct: bool, output: Output) -> None:
    listed = chosen.observables(names=model.names)
    values = model.expect(listed, distinct=distinct)
    output.write({"observable": list(map(str, listed)), "predicted": values})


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


def _latex(results: "list[tuple[str, Formula, list[Contraction]]]") -> str:
    from wick.symbolic.writing import latex_document

    paragraphs = []
    for _, formula, steps in results:
        paragraphs += [f"{_alike(s)} ${s.contribution.latex()}$" for s in steps]
        paragraphs.append(f"${formula.latex()}$")
    return latex_document(paragraphs)


def _data(title: str, formula: "Formula", steps: "list[Contraction]") -> dict[str, Any]:
    listed = [{"multiplicity": s.multiplicity, **s.contribution.to_dict()} for s in steps]
    return {"observable": title, **formula.to_dict(), **({"steps": listed} if steps else {})}


def _table(results: "list[tuple[str, Formula, list[Contraction]]]") -> dict[str, list[Any]]:
    rows: list[dict[str, Any]] = []
    for title, formula, steps in results:
        rows += [
            {"observable": title, "contraction": step.contribution.title}
            | {"multiplicity": step.multiplicity, "formula": step.contribution.right_side()}
            for step in steps
        ] or [{"observable": title, "formula": formula.right_side()}]
    return {column: [row[column] for row in rows] for column in rows[0]}
